"""Frame indexes in the cache directory."""

import os
from pathlib import Path

import pytest

import feedline as fl
from feedline import video
from feedline.video import stored
from tests.support.videos import numbered, numbers


@pytest.fixture
def builds(monkeypatch, tmp_path):
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "cache"))
    stored._remembered.cache_clear()
    calls, build = [], stored.build_index
    monkeypatch.setattr(stored, "build_index", lambda *arguments: calls.append(1) or build(*arguments))
    return calls


def kept(tmp_path):
    return [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_files_index_is_built_once_and_replaced_when_the_file_changes(tmp_path, builds):
    (path := tmp_path / "a.mp4").write_bytes(numbered(20))
    assert [numbers(video.Decode(-1)(path)) for _ in range(2)] == [[19], [19]]
    assert len(builds) == len(kept(tmp_path)) == 1
    os.utime(path, (1, 1))
    video.Decode(-1)(path)
    path.write_bytes(numbered(30))
    assert numbers(video.Decode(-1)(path)) == [29]
    assert (len(builds), len(kept(tmp_path))) == (3, 1)


def test_a_damaged_index_is_built_again(tmp_path, builds):
    (path := tmp_path / "a.mp4").write_bytes(numbered(20))
    video.Decode(-1)(path)
    (file,) = kept(tmp_path)
    whole = file.read_bytes()
    for damaged in (b"", whole[:-3], whole[:90] + bytes([whole[90] ^ 1]) + whole[91:]):
        file.write_bytes(damaged)
        assert numbers(video.Decode(-1)(path)) == [19]
        assert file.read_bytes() == whole


def test_bytes_leave_an_index_on_disk_only_if_it_took_a_whole_decode(tmp_path, builds):
    for _ in range(2):
        video.Decode(-1)(numbered(20))
    assert (len(builds), kept(tmp_path)) == (1, [])
    for _ in range(2):
        video.Decode(-1)(numbered(20, "avi"))
        stored._remembered.cache_clear()
    assert (len(builds), len(kept(tmp_path))) == (2, 1)


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, builds):
    (tmp_path / "cache").touch()
    (path := tmp_path / "a.mp4").write_bytes(numbered(20))
    with pytest.warns(fl.FeedlineWarning, match="FEEDLINE_CACHE_DIR"):
        assert numbers(video.Decode(-1)(path)) == [19]


def test_an_index_of_format_1_opens():
    index = stored.from_bytes((Path(__file__).parent / "index-1.bin").read_bytes(), "sample")
    assert index.packets[:6].tolist() == [0, 3, 2, 4, 1, 7]
    assert (len(index), index.duration, index.picture.shape, index.regular) == (20, 0.8, (48, 64, 3), True)
    assert index.starts[:, :2].tolist() == [[0, 0], [12, 12]]
