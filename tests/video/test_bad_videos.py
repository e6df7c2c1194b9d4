"""A bad video is an error that names it and can be skipped. It opens nothing else, and allocates nothing large."""

import errno
import io
import os

import av
import numpy as np
import pytest

import feedline as fl
from feedline import audio, video
from feedline.io.files import File
from tests.support.signals import encoded, sound
from tests.support.videos import encode, numbered, numbers, picture, remuxed, write_folder


def streamable():
    """An MP4 whose tables come before its frames."""
    return remuxed(numbered(), "mp4", muxer={"movflags": "frag_keyframe+empty_moov"})


def damaged_in_the_second_group():
    data = bytearray(numbered())
    with av.open(io.BytesIO(numbered())) as container:
        packet = list(container.demux(video=0))[12]
        data[packet.pos + packet.size // 2 : packet.pos + packet.size] = bytes(packet.size - packet.size // 2)
    return bytes(data)


BAD = {
    "empty": (lambda: b"", "the file is empty"),
    "text": (lambda: b"<html>" * 99, "not a whole video in a known format: it starts with b'<html>"),
    "sound": (lambda: encoded(sound()), "no video stream"),
    "mp4 without its tables": (lambda: numbered()[:2000], "not a whole video"),
    "half an mp4": (lambda: streamable()[:4000], "the file ends after 4,000"),
    "half an mkv": (lambda: numbered(40, "matroska")[:4000], "the file ends after 4,000 of its"),
    "half an avi": (lambda: numbered(40, "avi")[:9000], "the file ends after 9,000 of its"),
    "rare colours": (lambda: encode([picture(0)], colorspace=8), "cannot convert its yuv420p pixels"),
    "damaged frame": (damaged_in_the_second_group, r"damaged at or before frame \d+ \(0\.\d+ s\)"),
}


@pytest.mark.parametrize("kind", BAD)
def test_it_is_named_and_can_be_skipped(tmp_path, kind):
    make, says = BAD[kind]
    (write_folder(tmp_path, 2) / "class0/bad.mp4").write_bytes(make())
    dataset = fl.VideoFolderDataset(tmp_path).map(video.Decode())
    with pytest.raises(fl.DataError, match=rf"Decode failed on .*bad\.mp4.*{says}"):
        list(dataset)
    with pytest.warns(fl.FeedlineWarning, match="bad.mp4"):
        assert len(list(dataset.loader(on_error="skip"))) == 2


def test_damage_fails_only_the_frames_that_depend_on_it():
    data = damaged_in_the_second_group()
    assert numbers(video.Decode(0, 12)(data)) == list(range(12))
    assert numbers(video.Decode(24)(data)) == list(range(24, 40))
    with pytest.raises(ValueError, match="damaged at or before frame 20"):
        video.Decode(20, 21)(data)


@pytest.mark.parametrize("format", ["mp4", "matroska", "avi", "mpegts"])
def test_changed_bytes_give_frames_or_a_value_error(format):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60):
        data = np.frombuffer(numbered(20, format), np.uint8).copy()
        data[rng.integers(len(data), size=4)] = rng.choice([0, 127, 255], 4)
        try:
            assert len(video.UniformClip(3)(data)) == 3
        except ValueError:
            refused += 1
    assert refused


@pytest.mark.parametrize("format", ["mp4", "mpegts"])
def test_size_limits_hold_before_a_frame_is_decoded(format, monkeypatch):
    data = encode([picture(0, 96, 128)] * 3, format=format)
    with monkeypatch.context() as patch:
        patch.setattr("feedline.video.packets.Track.decode", None)
        with pytest.raises(ValueError, match="128 x 96 pixels, more than max_pixels=12,287"):
            video.Decode(max_pixels=128 * 96 - 1)(data)
    assert len(video.Decode(max_pixels=128 * 96, max_bytes=3 * 128 * 96 * 3)(data)) == 3
    monkeypatch.setattr("feedline.video.packets.Track.decode", None)
    with pytest.raises(ValueError, match="more than max_pixels=12,287"):
        video.Decode(max_pixels=128 * 96 - 1)(data)
    with pytest.raises(ValueError, match="200,000 frames of 128 x 96 take 7,372,800,000 bytes, more than max_bytes"):
        video.UniformClip(200_000)(data)


@pytest.mark.parametrize("operator", [video.Decode(), audio.Decode()], ids=["video", "audio"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.ffconcat", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, operator, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(numbered(20, "mpegts"))
    (tmp_path / name).write_text(text)
    with av.open(name) as followed:
        assert followed.streams.video
    for given in (name, text.encode()):
        with pytest.raises(ValueError, match="not a whole .*it starts with"):
            operator(given)


@pytest.mark.parametrize("reads", range(5))
def test_a_failing_disk_is_not_taken_for_damage(tmp_path, monkeypatch, reads):
    left = iter(range(reads))

    class Failing(io.FileIO):
        def read(self, count):
            if next(left, None) is None:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return super().read(min(count, 1000))

    write_folder(tmp_path, 1)
    monkeypatch.setattr(File, "open", lambda file, *_: Failing(file.path))
    with pytest.raises(OSError, match="Input/output"):
        video.Decode()(next(tmp_path.glob("*/*")))
