"""Frame n is the n-th frame of a plain decode, whatever the codec, the container and the seek."""

import functools
import json

import av
import numpy as np
import pytest

from feedline import video
from feedline.io.media import Media
from feedline.video import packets
from feedline.video.indexing import build_index
from tests.support.videos import encode, numbered, numbers, picture, plain_decode, remuxed

COUNT = 150
PICTURES = [picture(number) for number in range(COUNT)]
UNEVEN = np.cumsum(np.random.default_rng(0).choice([10, 33, 40, 250], COUNT))


def x264(parameters, format="mp4", **settings):
    options = {"x264-params": f"scenecut=0:b-adapt=0:{parameters}"}
    return encode(PICTURES, "libx264", format, options=options, **settings)


def x265(parameters, format="mp4", **settings):
    options = {"x265-params": f"log-level=none:scenecut=0:b-adapt=0:{parameters}", "preset": "ultrafast"}
    return encode(PICTURES, "libx265", format, options=options, **settings)


def vpx(codec, format="webm", **settings):
    options = {"cpu-used": "5", "auto-alt-ref": "1", "lag-in-frames": "16"}
    return encode(PICTURES, codec, format, options=options, gop_size=20, **settings)


def mpeg(codec, format, b_frames=2):
    return encode(PICTURES, codec, format, gop_size=12, max_b_frames=b_frames, bit_rate=2_000_000)


def shifted(ticks):
    def change(packets):
        for packet in packets:
            packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
        return packets

    return change


def without_times(packets):
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = 512 * number
    return packets


def all_called_keyframes(packets):
    for packet in packets:
        packet.is_keyframe = True
    return packets


# The video, and its first frame's number.
VIDEOS = {
    "h264": (lambda: x264("keyint=12"), 0),
    "h264, one keyframe": (lambda: x264("keyint=999"), 0),
    "h264, only keyframes": (lambda: x264("keyint=1"), 0),
    "h264, no B-frames": (lambda: x264("keyint=7:bframes=0", "matroska"), 0),
    "h264, open groups": (lambda: x264("keyint=10:open-gop=1"), 0),
    "h264, open groups, mkv": (lambda: x264("keyint=10:open-gop=1", "matroska"), 0),
    "h264, open groups, ts": (lambda: x264("keyint=10:open-gop=1", "mpegts"), 0),
    "h264, intra refresh": (lambda: x264("keyint=12:intra-refresh=1:bframes=0"), 0),
    "h264, interlaced": (lambda: x264("keyint=12:interlaced=1", "mpegts"), 0),
    "h264, 10 bits": (lambda: x264("keyint=12", pix_fmt="yuv420p10le"), 0),
    "h264, variable rate": (lambda: x264("keyint=12", times=UNEVEN), 0),
    "h264, variable rate, mkv": (lambda: x264("keyint=12", "matroska", times=UNEVEN), 0),
    "h264, fragments": (lambda: x264("keyint=12", muxer={"movflags": "frag_keyframe+empty_moov"}), 0),
    "h264, live mkv": (lambda: x264("keyint=12", "matroska", muxer={"live": "1"}), 0),
    "h264, avi": (lambda: x264("keyint=12", "avi"), 0),
    "h264, flv": (lambda: x264("keyint=12", "flv"), 0),
    "h264, bare": (lambda: x264("keyint=12", "h264"), 0),
    "h264, late start": (lambda: remuxed(numbered(COUNT), "mp4", shifted(512 * 200)), 0),
    "h264, edit list": (lambda: remuxed(numbered(COUNT), "mp4", shifted(-512 * 17)), 17),
    "h264, times lost": (lambda: remuxed(numbered(COUNT), "mp4", without_times), 0),
    "h264, false keyframes": (lambda: remuxed(numbered(COUNT), "matroska", all_called_keyframes), 0),
    "h264, begins between keyframes": (lambda: remuxed(x264("keyint=12", "mpegts"), "mpegts", lambda p: p[5:]), 12),
    "hevc, open groups": (lambda: x265("keyint=10:open-gop=1"), 0),
    "hevc, temporal layers": (lambda: x265("keyint=32:temporal-layers=3:bframes=3", "matroska"), 0),
    "hevc, cut at an open group": (lambda: remuxed(x265("keyint=10:open-gop=1", "mpegts"), "mpegts", _from_key), 10),
    "vp8": (lambda: vpx("libvpx"), 0),
    "vp9, variable rate": (lambda: vpx("libvpx-vp9", times=UNEVEN), 0),
    "mpeg4, avi": (lambda: mpeg("mpeg4", "avi"), 0),
    "mpeg4, avi, no B-frames": (lambda: mpeg("mpeg4", "avi", 0), 0),
    "mpeg4, mp4": (lambda: mpeg("mpeg4", "mp4"), 0),
    "mpeg4, false keyframes": (lambda: remuxed(mpeg("mpeg4", "mp4"), "mp4", all_called_keyframes), 0),
    "mpeg2, program stream": (lambda: mpeg("mpeg2video", "mpeg"), 0),
    "mpeg2, ts": (lambda: mpeg("mpeg2video", "mpegts"), 0),
    "wmv": (lambda: mpeg("wmv2", "asf", 0), 0),
    "mjpeg": (lambda: encode(PICTURES, "mjpeg", "avi", pix_fmt="yuvj420p"), 0),
}


def _from_key(packets):
    return packets[[at for at, packet in enumerate(packets) if packet.is_keyframe][1] :]


@functools.cache
def made(name):
    return VIDEOS[name][0]()


def sweep(data, expected, seeks):
    rng = np.random.default_rng(0)
    for _ in range(seeks):
        start, step = int(rng.integers(len(expected))), int(rng.choice([1, 2, 3, 4, 9, 47]))
        part = slice(start, start + step * int(rng.integers(1, 5)), step)
        assert np.array_equal(video.Decode(part.start, part.stop, step)(data), expected[part]), part


@pytest.mark.parametrize("name", VIDEOS)
def test_every_seek_gives_the_frames_of_a_plain_decode(name):
    data = made(name)
    whole = video.Decode()(data)
    assert numbers(whole) == list(range(VIDEOS[name][1], COUNT))
    assert np.array_equal(whole, plain_decode(data))
    sweep(data, whole, 30)


def test_joined_recordings_keep_their_order_and_the_first_size():
    second = encode([picture(number, 72, 96) for number in range(COUNT, COUNT + 60)], format="mpegts", gop_size=10)
    data = x264("keyint=12", "mpegts") + second
    whole = video.Decode()(data)
    assert (numbers(whole), whole.shape[1:]) == (list(range(COUNT + 60)), (48, 64, 3))
    sweep(data, whole, 30)
    assert numbers(video.FramesAt()(data, [5.99, 6, 7])) == [149, 150, 175]


@pytest.fixture
def decoded(monkeypatch):
    """The numbers of the packets that reach a decoder, and of those whose frames come out."""
    seen, decode = {"in": [], "out": []}, packets.Track.decode

    def watching(track, packet, number):
        frames = decode(track, packet, number)
        seen["in"] += [number] * (packet is not None)
        seen["out"] += [frame.pts for frame in frames]
        return frames

    monkeypatch.setattr(packets.Track, "decode", watching)
    return seen


USUAL = ["h264", "h264, open groups, mkv", "h264, open groups, ts", "h264, fragments", "h264, late start", "h264, flv"]


@pytest.mark.parametrize("name", [*USUAL, "h264, edit list", "hevc, open groups", "vp9, variable rate", "vp8", "mjpeg"])
def test_a_usual_file_is_indexed_from_its_packets_and_read_from_the_nearest_keyframe(name, decoded):
    assert build_index(Media.of(made(name), ""), 2**20).regular
    assert len(decoded["out"]) <= 1
    video.Decode(0, 1)(made(name))
    for frame in (59, 100, 125):
        decoded["in"].clear()
        video.Decode(frame, frame + 1)(made(name))
        assert len(decoded["in"]) <= 21


@pytest.mark.parametrize("name", ["h264, one keyframe", "hevc, open groups"])
def test_unwanted_frames_that_nothing_refers_to_are_not_decoded(name, decoded):
    video.Decode(0, 1)(made(name))
    decoded["out"].clear()
    video.Decode(0, 100, 4)(made(name))
    assert 25 <= len(decoded["out"]) <= 70


@pytest.mark.parametrize("claimed", [3, 2**31 - 1])
def test_a_false_frame_count_changes_nothing(claimed):
    data = bytearray(made("mpeg4, avi, no B-frames"))
    for at in (data.index(b"avih") + 24, data.index(b"strh") + 40):
        assert int.from_bytes(data[at : at + 4], "little") == COUNT
        data[at : at + 4] = claimed.to_bytes(4, "little")
    assert numbers(video.Decode()(data)) == list(range(COUNT))
    assert numbers(video.UniformClip(2)(data)) == [0, COUNT - 1]


@pytest.mark.parametrize(
    ("matrix", "upright"),
    [
        ((0, 1, -1, 0), lambda clip: np.rot90(clip, -1, (1, 2))),
        ((0, -1, 1, 0), lambda clip: np.rot90(clip, 1, (1, 2))),
        ((-1, 0, 0, -1), lambda clip: clip[:, ::-1, ::-1]),
        ((-1, 0, 0, 1), lambda clip: clip[:, :, ::-1]),
        ((0, 1, 1, 0), lambda clip: clip.swapaxes(1, 2)),
    ],
)
def test_frames_are_turned_and_mirrored_as_the_file_says(matrix, upright):
    a, b, c, d = (value << 16 for value in matrix)
    data = encode(PICTURES[:9], matrix=[a, b, 0, c, d, 0, 0, 0, 1 << 30])
    assert np.array_equal(video.Decode(3)(data), upright(plain_decode(data)[3:]))


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (3, 0.299, 0.114), (6, 0.299, 0.114), (9, 0.2627, 0.0593)]
)
def test_colours_follow_the_files_matrix_and_range(matrix, red, blue, full):
    colour = np.array([200, 60, 30])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = np.array([(colour[2] - luma) / (2 - 2 * blue), (colour[0] - luma) / (2 - 2 * red)])
    levels = [luma, *(chroma + 128)] if full else [16 + luma * 219 / 255, *(128 + chroma * 224 / 255)]
    planes = np.rint(levels).astype(np.uint8)[:, None, None].repeat(32, 1).repeat(32, 2)
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    data = encode([frame], options={"qp": "0"}, pix_fmt="yuv444p", colorspace=matrix, color_range=1 + full)
    assert np.abs(video.Decode()(data).astype(int) - colour).max() <= 2


def test_real_files_match_what_ffmpeg_reports(shared_data):
    entries = json.loads((shared_data / "video/videos.json").read_text())
    for name, entry in entries.items():
        path = shared_data / "video" / name
        index = build_index(Media.of(path, ""), 2**26)
        assert (len(index), index.regular) == (entry["frames"], True), name
        (first,) = video.Decode(0, 1)(path)
        assert first.shape == (entry["height"], entry["width"], 3), name
        assert np.abs(first[: len(first) // 2].mean((0, 1)) - entry["top_half_mean"]).max() < 1.5, name
        assert len(video.Decode(-1)(path)) == 1
    assert len(entries) > 20


@pytest.mark.parametrize(
    "name", ["discard_first_keyframe.mp4", "h264_10bits.mp4", "h265_video.mp4", "nasa_13013.mp4", "av1_video.mkv"]
)
def test_seeks_in_real_files(shared_data, name):
    path = shared_data / "video/codecs" / name
    sweep(path, plain_decode(path.read_bytes()), 8)
