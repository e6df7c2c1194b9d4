"""Which frames each operator chooses, and what it takes them from."""

import io
import tarfile

import numpy as np
import pytest

import feedline as fl
from feedline import video, vision
from feedline.core.rng import Rng
from feedline.testing import assert_same, check
from tests.support.servers import http_server
from tests.support.videos import encode, numbered, numbers, picture, remuxed, write_folder

# Frame n begins at TIMES[n] milliseconds.
TIMES = [0, 40, 80, 500, 520, 540, 1000, 1040, 1080, 1120]


def uneven(format="mp4"):
    return encode([picture(number) for number in range(len(TIMES))], format=format, times=TIMES, max_b_frames=0)


def draws(operator, data, count):
    return [numbers(operator.compute(data, rng=Rng(key))) for key in range(count)]


@pytest.mark.parametrize(
    "part", [(None, None, 1), (5, 30, 7), (-3, None, 1), (None, -35, 2), (30, 3, -9), (38, 99, 1), (50, 60, 1)]
)
def test_decode_takes_a_slice(part):
    clip = video.Decode(*part)(numbered(40))
    assert (numbers(clip), clip.shape[1:], clip.dtype) == (list(range(40))[slice(*part)], (48, 64, 3), np.uint8)


def test_a_random_clip_has_its_stride_and_every_start_that_fits():
    clips = draws(video.RandomClip(4, 5), numbered(20), 60)
    assert {tuple(clip) for clip in clips} == {tuple(range(start, start + 16, 5)) for start in range(5)}


@pytest.mark.parametrize("format", ["mp4", "matroska", "avi"])
def test_a_rate_that_divides_the_videos_is_a_stride(format):
    data = encode([picture(number) for number in range(20)], format=format, rate=30)
    assert draws(video.RandomClip(5, fps=10), data, 30) == draws(video.RandomClip(5, 3), data, 30)
    assert draws(video.RandomClip(3, 2, fps=15), data, 30) == draws(video.RandomClip(3, 4), data, 30)
    assert numbers(video.FramesAt()(data, np.arange(20, dtype=np.float32) / 30)) == list(range(20))


def test_a_rate_counts_time_where_frames_are_uneven():
    clips = {tuple(clip) for clip in draws(video.RandomClip(3, fps=4), uneven(), 60)}
    assert clips == {(0, 2, 3), (1, 2, 5), (2, 2, 5), (3, 5, 6), (4, 5, 6), (5, 5, 7)}


@pytest.mark.parametrize("rate", [{"stride": 2}, {"fps": 12.5}])
def test_a_short_video_loops_stays_or_fails(rate):
    assert numbers(video.RandomClip(6, **rate)(numbered(5))) == [0, 2, 4, 1, 3, 0]
    assert numbers(video.RandomClip(6, short="repeat_last", **rate)(numbered(5))) == [0, 2, 4, 4, 4, 4]
    assert numbers(video.RandomClip(3, short="error", **rate)(numbered(5))) == [0, 2, 4]
    with pytest.raises(ValueError, match=r"the video has 5 frames in 0\.20 s"):
        video.RandomClip(4, short="error", **rate)(numbered(5))


def test_a_uniform_clip_runs_from_the_first_frame_to_the_last():
    assert numbers(video.UniformClip(4)(numbered(40))) == [0, 13, 26, 39]
    assert numbers(video.UniformClip(1)(numbered(5))) == [2]
    assert numbers(video.UniformClip(4)(numbered(2))) == [0, 0, 1, 1]
    assert numbers(video.UniformClip(2)(numbered(1))) == [0, 0]


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_frames_at_gives_what_is_on_the_screen(format):
    def late(packets):
        for packet in packets:
            packet.pts = packet.dts = packet.pts + int(8 / packet.time_base)
        return packets

    for data in (uneven(format), remuxed(uneven(format), format, late)):
        assert numbers(video.FramesAt()(data, [1.13, 0, 0.499, 0.5, 0.999, 0.5])) == [9, 0, 2, 3, 5, 3]
        assert numbers(video.FramesAt()(data, 1)) == [6]


@pytest.mark.parametrize("time", [-0.1, 0.81, np.nan])
def test_a_time_outside_the_video_is_refused(time):
    with pytest.raises(ValueError, match=rf"no frame is shown at {time} s: the video runs from 0 to 0\.8 s"):
        video.FramesAt()(numbered(20), [0, time])


@pytest.mark.parametrize(
    "make",
    [
        lambda: video.Decode(step=0),
        lambda: video.Decode(1.5),
        lambda: video.RandomClip(0),
        lambda: video.RandomClip(4, 0),
        lambda: video.RandomClip(4, fps=0),
        lambda: video.RandomClip(4, short="pad"),
        lambda: video.UniformClip(-1),
    ],
)
def test_bad_arguments_are_refused_at_once(make):
    with pytest.raises((TypeError, ValueError), match="must"):
        make()


def test_a_folder_gives_undecoded_videos_in_order(tmp_path):
    dataset = fl.VideoFolderDataset(write_folder(tmp_path, 4))
    assert (dataset.get_col_names(), dataset.get_class_indexing()) == (["video", "label"], {"class0": 0, "class1": 1})
    files = sorted(tmp_path.glob("*/*"))
    assert [(bytes(data), label) for data, label in dataset] == [
        (file.read_bytes(), int(file.parent.name[-1])) for file in files
    ]


def test_paths_bytes_tar_members_and_urls_give_the_same_clips(tmp_path):
    import fsspec

    files = sorted(write_folder(tmp_path / "videos").glob("*/*"))
    root = f"memory://{tmp_path.name}"
    with tarfile.open(tmp_path / "shard.tar", "w") as tar:
        for file in files:
            member = tarfile.TarInfo(f"{file.stem}.mp4")
            member.size = file.stat().st_size
            tar.addfile(member, io.BytesIO(file.read_bytes()))
            fsspec.filesystem("memory").pipe(f"{root}/{file.parent.name}/{file.name}", file.read_bytes())
    sources = [
        fl.VideoFolderDataset(tmp_path / "videos"),
        fl.VideoFolderDataset(root),
        fl.NumpySlicesDataset({"video": list(map(str, files))}, shuffle=False),
        fl.NumpySlicesDataset({"video": [f"{root}/{file.parent.name}/{file.name}" for file in files]}, shuffle=False),
        fl.WebDataset(tmp_path / "shard.tar").project("mp4"),
    ]
    expected = [video.UniformClip(3)(file.read_bytes()) for file in files]
    for source in sources:
        assert_same([row[0] for row in source.map(video.UniformClip(3))], expected)


def test_clips_keep_the_one_rule_and_resume(tmp_path):
    steps = [video.RandomClip(3, 2), vision.RandomResizedCrop(16), vision.ToTensor()]
    dataset = fl.VideoFolderDataset(write_folder(tmp_path), shuffle=True).map(steps).batch(2)
    check(dataset, workers=(2,), executor="threads")
    loader = dataset.loader(seed=1, workers=0)
    first = list(loader)
    assert not np.array_equal(first[0][0], next(iter(loader))[0])
    assert_same(list(dataset.loader(seed=1, workers=2, executor="processes")), first)


def test_a_plan_file_gives_the_same_clips(tmp_path):
    dataset = fl.VideoFolderDataset(write_folder(tmp_path, 2)).map(video.RandomClip(3, fps=5, short="repeat_last"))
    assert_same(list(fl.from_json(dataset.to_json()).loader(seed=3)), list(dataset.loader(seed=3)))


def test_storage_options_stay_out_of_descriptions():
    assert repr(video.UniformClip(2, storage_options={"secret": "s3cret"})) == "UniformClip(frames=2)"


@pytest.mark.parametrize(
    "operator",
    [
        vision.RandomResizedCrop(16),
        vision.RandomHorizontalFlip(),
        vision.RandomColorAdjust(0.5, 0.5, 0.5, 0.2),
        vision.RandomRotation(40),
        vision.RandomPerspective(),
        vision.RandAugment(),
        vision.CutOut(8),
        vision.UniformAugment([vision.RandomInvert(), vision.RandomCrop(48, 4)], 2),
    ],
    ids=lambda operator: operator.label,
)
def test_vision_operators_draw_once_for_a_clip(operator):
    still = fl.GeneratorDataset([(numbered(1),)] * 8, "video").map([video.UniformClip(3), operator])
    clips = [clip for (clip,) in still.loader(seed=0)]
    assert all((clip == clip[0]).all() for clip in clips)
    assert len({clip.tobytes() for clip in clips}) > 1


def test_a_cache_of_clips_from_paths_needs_a_key(tmp_path):
    (tmp_path / "list.csv").write_text("video\na.mp4\n")
    for paths in (fl.NumpySlicesDataset({"video": ["a.mp4"]}, shuffle=False), fl.CSVDataset(tmp_path / "list.csv")):
        with pytest.raises(ValueError, match="UniformClip opens files that are not known beforehand"):
            paths.map(video.UniformClip(2)).cache(tmp_path / "cache")


def test_a_clip_from_a_server_is_read_from_its_place_in_the_file():
    rng = np.random.default_rng(0)
    noisy = [picture(number, 192, 256) for number in range(100)]
    for pixels in noisy:
        pixels[64:] = rng.integers(256, size=(128, 256, 3))
    data = encode(noisy, options={"preset": "ultrafast", "qp": "0"}, gop_size=5)
    with http_server() as server:
        server.files["long.mp4"] = data
        assert numbers(video.Decode(0, 1)(f"{server.url}/long.mp4")) == [0]
        server.requests.clear()
        assert numbers(video.Decode(71, 74)(f"{server.url}/long.mp4")) == [71, 72, 73]
        assert any(0.68 < begin / len(data) < 0.72 for _, begin in server.requests)
        server.files["long.mp4"] = numbered(20)
        assert numbers(video.Decode(-1)(f"{server.url}/long.mp4")) == [19]


def test_a_tag_that_is_not_utf_8_does_no_harm():
    data = numbered(5, "matroska")
    assert b"Lavf" in data
    assert numbers(video.Decode()(data.replace(b"Lavf", b"\xe9" * 4))) == [0, 1, 2, 3, 4]
