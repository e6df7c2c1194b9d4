import json
import tarfile
import wave

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline.cli import app
from tests.support.browser import rendered
from tests.support.image_sets import write_celeba, write_coco, write_manifest

SCRIPT = """
import time
import feedline as fl

def augment(x):
    time.sleep(0.01)
    return x

augment.__qualname__ = "<i>augment</i>"
train = fl.NumpySlicesDataset(list(range(40))).map(augment).batch(2)

def broken():
    return {}["key"]
"""


def test_demo_on_a_users_folder(feedline):
    done = feedline("demo", "photos")
    assert done.code == 0
    assert all(part in done.out for part in ("ImageFolder(18 rows)", "images/s", "resumed exactly"))
    assert np.asarray(Image.open("feedline-demo.png")).std() > 20


def test_every_command_has_an_example(feedline):
    for command in app.app.registered_commands:
        name = command.name or command.callback.__name__
        assert f"  feedline {name} " in feedline(name, "--help").out


def test_profile_reports_as_json_html_and_trace(feedline, tmp_path):
    done = feedline("profile", "train.py:train", "--seconds", "0.3", "--json", "--html", "r.html", "--trace", "t.json")
    assert json.loads(done.out)["bottleneck"] == "<i>augment</i>"
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert any("augment" in event["name"] and event["dur"] >= 20_000 for event in events if event["ph"] == "X")
    seen = rendered((tmp_path / "r.html").read_text(), tmp_path)
    assert "Bottleneck: <i>augment</i>" in seen["text"]
    assert "i" not in seen["tags"]
    assert seen["bars"] > 0


def test_profile_and_preview_take_a_data_path(feedline, tmp_path):
    assert "Bottleneck:" in feedline("profile", "photos", "--seconds", "0.1").out
    assert feedline("preview", "photos", "--count", "2").code == 0
    assert "RandomResizedCrop" in (tmp_path / "preview.html").read_text()


def test_check_lists_each_bad_image_with_counts_and_sizes(feedline, tmp_path):
    assert feedline("check", "photos").code == 0
    for name, content in (("class0/[red]0.jpg", b""), ("class2/1.jpg", b"text")):
        (tmp_path / "photos" / name).write_bytes(content)
    done = feedline("check", "photos", "--json")
    report = json.loads(done.out)
    assert (done.code, report["rows"], report["classes"]) == (1, 17, {"class0": 6, "class1": 6, "class2": 5})
    assert [fault["sample"].split("photos/")[1] for fault in report["faults"]] == ["class0/[red]0.jpg", "class2/1.jpg"]
    assert report["sizes"]["image"] == {"smallest": [40, 65, 3], "largest": [75, 92, 3]}
    assert "[red]0.jpg (row 6 of epoch 0): the file is empty" in feedline("check", "photos").out


def test_one_broken_file_hides_nothing_in_the_others(feedline, tmp_path):
    (tmp_path / "shards").mkdir()
    fl.NumpySlicesDataset({"x": [1, 2, 3]}).save(tmp_path / "shards/b.parquet", file_type="parquet")
    (tmp_path / "shards/a.parquet").write_bytes(b"PAR1")
    report = json.loads(feedline("check", "shards", "--json").out)
    assert (report["rows"], len(report["faults"])) == (3, 1)
    assert "a.parquet" in report["faults"][0]["reason"]


@pytest.mark.parametrize("ending", ["mindrecord", "tfrecord", "parquet", "tar"])
def test_convert_keeps_every_image_and_overwrites_nothing(feedline, tmp_path, ending):
    (tmp_path / "out").mkdir()
    assert feedline("convert", "photos", f"out/train.{ending}", "--files", "2", "--shuffle").code == 0
    assert feedline("convert", "out", "again.parquet").code == 0
    for path in ("out", "again.parquet"):
        report = json.loads(feedline("check", path, "--json").out)
        assert (report["rows"], report["faults"], report["classes"]) == (18, [], {"0": 6, "1": 6, "2": 6})
        assert {"smallest": [40, 65, 3], "largest": [75, 92, 3]} in report["sizes"].values()
    assert "overwrite" in feedline("convert", "out", "again.parquet").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("check", "nowhere"), "nowhere does not exist"),
        (("check", "train.py"), "Pass --format"),
        (("demo", "photos/class0"), "Each class needs a folder"),
        (("profile", "train.py"), "train.py:train"),
        (("profile", "train.py:other"), "no dataset or loader named 'other'; it has train"),
        (("preview", "train.py:broken"), "train.py, line 13: KeyError"),
        (("convert", "photos", "out.zip"), "pass --to"),
    ],
)
def test_a_users_mistake_gets_a_message_and_no_traceback(feedline, arguments, message):
    done = feedline(*arguments)
    assert done.code == 2
    assert message in done.err


def checked(feedline, *arguments):
    return json.loads(feedline("check", *arguments, "--json").out)


def test_images_without_class_folders(feedline, tmp_path):
    for name, content in (("1.jpg", b""), ("labels.csv", b"a,b\n1,2\n"), ("README.txt", b"Photographs")):
        (tmp_path / "photos/class0" / name).write_bytes(content)
    for options in ((), ("--format", "images")):
        report = checked(feedline, "photos/class0", *options)
        assert (report["rows"], [fault["sample"] for fault in report["faults"]]) == (5, ["photos/class0/1.jpg"])
    assert feedline("preview", "photos/class1/0.jpg").code == 0


def test_sounds_are_decoded_in_a_plain_folder_and_in_a_tar(feedline, tmp_path):
    (tmp_path / "sounds").mkdir()
    with wave.open("sounds/a.wav", "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)))
    (tmp_path / "sounds/b.wav").write_bytes((tmp_path / "sounds/a.wav").read_bytes()[:100])
    with tarfile.open("sounds.tar", "w") as archive:
        archive.add("sounds")
    for path in ("sounds", "sounds.tar"):
        report = checked(feedline, path)
        assert report["rows"] == len(report["faults"]) == 1
        assert "the file ends after" in report["faults"][0]["reason"]


def test_a_coco_file_finds_its_images(feedline, tmp_path):
    (tmp_path / "coco/annotations").mkdir(parents=True)
    write_coco(tmp_path / "coco/train").rename("coco/annotations/train.json")
    report = checked(feedline, "coco/annotations/train.json")
    assert (report["format"], report["rows"], report["classes"]) == ("coco", 2, {"cat": 2, "sky": 1})
    assert feedline("preview", "coco/annotations/train.json").code == 0


def test_a_folder_with_annotations_is_read_through_them(feedline, tmp_path):
    write_celeba(tmp_path / "faces")
    write_manifest(tmp_path / "listed")
    (tmp_path / "listed/log.json").write_text("{}\n{}\n")
    reports = [checked(feedline, path) for path in ("faces", "listed")]
    assert [(report["format"], report["rows"]) for report in reports] == [("celeba", 3), ("manifest", 3)]


def test_records_are_known_by_their_first_bytes_and_so_are_images_in_them(feedline, tmp_path):
    (tmp_path / "records").mkdir()
    (tmp_path / "records/README.txt").write_text("Photographs")
    photo = (tmp_path / "photos/class0/0.jpg").read_bytes()
    fl.NumpySlicesDataset({"data": [photo, photo[:-200]]}).save("records/train.data", file_type="tfrecord")
    report = checked(feedline, "records")
    assert (report["format"], report["rows"], len(report["faults"])) == ("tfrecord", 1, 1)


def test_arrays_in_a_tar_are_no_faults(feedline):
    columns = {"image": np.ones((2, 5, 4, 1), np.uint8), "label": np.array([[7], [7]])}
    fl.NumpySlicesDataset(columns).save("arrays.tar", file_type="tar")
    report = checked(feedline, "arrays.tar")
    assert (report["faults"], report["classes"], report["sizes"]["image"]["largest"]) == ([], {"7": 2}, [5, 4, 1])


def test_messages_speak_of_the_command_line(feedline, tmp_path):
    assert "train.py:NAME" in feedline("check", "train.py").err
    assert "to_json() writes a plan" in feedline("run", "train.py").err
    assert "to_json() writes a plan" in feedline("run", "photos").err
    assert feedline("convert", "photos", "a.tar").code == 0
    assert "pass --overwrite" in feedline("convert", "photos", "a.tar").err
    (tmp_path / "one.csv").write_text("a,label\nx,1\n")
    assert feedline("check", "one.csv").out.strip().startswith("1 readable sample (csv), 0 faults\n1 class:")
