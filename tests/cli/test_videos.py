import json
import tarfile

import pytest
from PIL import Image

from feedline.cli.data_paths import recognize
from tests.support.signals import compressed, sound
from tests.support.videos import numbered, write_folder
from tests.video.test_bad_videos import damaged_in_the_second_group


@pytest.fixture
def videos(tmp_path):
    return write_folder(tmp_path / "videos", 3)


def test_check_decodes_every_frame_and_gives_the_sizes(feedline, videos):
    (videos / "class0/bad.mp4").write_bytes(damaged_in_the_second_group())
    done = feedline("check", "videos", "--json")
    report = json.loads(done.out)
    assert (done.code, report["format"], report["rows"]) == (1, "video", 3)
    assert [fault["sample"] for fault in report["faults"]] == [str(videos / "class0/bad.mp4")]
    assert report["sizes"]["video"] == {"smallest": [20, 48, 64, 3], "largest": [40, 48, 64, 3]}
    assert json.loads(feedline("check", "videos/class1", "--json").out)["rows"] == 1


def test_check_opens_the_videos_and_sounds_in_a_shard(feedline, tmp_path):
    members = {"a.mp4": numbered(), "a.webm": compressed(sound(4800)[None], 48000, "libopus", "webm")}
    members |= {"b.mp4": numbered()[:999], "b.webm": members["a.webm"]}
    with tarfile.open(tmp_path / "shard.tar", "w") as tar:
        for name, data in members.items():
            (tmp_path / name).write_bytes(data)
            tar.add(tmp_path / name, name)
    report = json.loads(feedline("check", "shard.tar", "--json").out)
    assert (report["rows"], len(report["faults"])) == (1, 1)
    assert (report["sizes"]["mp4"]["largest"], report["sizes"]["webm"]["largest"]) == ([40, 48, 64, 3], [1, 4800])


def test_webm_files_are_videos_or_sounds_by_their_streams(feedline, tmp_path):
    files = {"audio": compressed(sound(4800)[None], 48000, "libopus", "webm"), "video": numbered(20, "matroska")}
    for kind, data in files.items():
        (tmp_path / kind / "a").mkdir(parents=True)
        (tmp_path / kind / "a/0.webm").write_bytes(data)
        for place in (kind, f"{kind}/a"):
            report = json.loads(feedline("check", place, "--json").out)
            assert (report["format"], report["rows"], report["faults"]) == (kind, 1, [])


def test_thumbnails_and_demos_do_not_decide_the_format(feedline, videos, tmp_path):
    Image.new("RGB", (8, 8)).save(videos / "class0/thumbnail.jpg")
    photos = next((tmp_path / "photos").iterdir())
    (photos / "demo.mp4").write_bytes(numbered())
    paths = videos, videos / "class0", photos.parent, photos
    assert [recognize(str(path)).format for path in paths] == ["video", "video", "images", "images"]


def test_preview_and_profile_give_a_folder_the_usual_steps(feedline, videos, tmp_path):
    assert feedline("preview", "videos", "--count", "1").code == 0
    page = (tmp_path / "preview.html").read_text()
    assert "float32[16, 3, 224, 224]" in page
    assert page.count("<img") >= 4
    report = json.loads(feedline("profile", "videos", "--seconds", "0.2", "--json").out)
    assert "RandomClip" in report["bottleneck"]
    assert "keyframes" in report["remedy"]
