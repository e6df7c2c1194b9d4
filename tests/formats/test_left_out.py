"""Folders with links, closed doors and strays, in sources and in `feedline check`."""

import io
import json
import os
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import feedline as fl
import feedline.datapipes as dp
from feedline.cli.app import app
from feedline.core import native
from feedline.formats.images import coco


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def picture(format, side=16):
    pixels = np.random.default_rng(0).integers(0, 255, (side, side, 3), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def checked(path):
    result = CliRunner().invoke(app, ["check", str(path), "--json"])
    return result.exit_code, json.loads(result.stdout)


@pytest.fixture
def shards(tmp_path, monkeypatch):
    names = ["en/0.jsonl", "closed/0.jsonl", "en/_extra.jsonl", "en/_SUCCESS"]
    write(tmp_path, {name: json.dumps({"name": name}) for name in names})
    (tmp_path / "en/1.jsonl").symlink_to(tmp_path / "unmounted/1.jsonl")
    (tmp_path / "en/latest.jsonl").symlink_to(tmp_path / "en/0.jsonl")
    (tmp_path / "current").symlink_to(tmp_path / "en")
    # No folder is closed to root, who may be running the tests.
    scandir, access = os.scandir, os.access

    def closed_scandir(path):
        if "closed" in str(path):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", closed_scandir)
    monkeypatch.setattr(
        os, "access", lambda path, *rest, **more: "closed" not in str(path) and access(path, *rest, **more)
    )
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "*/[!_]*.jsonl"])
def test_each_file_is_read_once_and_the_rest_is_one_warning(shards, pattern):
    with pytest.warns(fl.FeedlineWarning) as caught:
        assert list(fl.JsonLinesDataset(shards / pattern)) == [("en/0.jsonl",)]
    (told,) = (str(found.message).replace(f"{shards}/", "") for found in caught)
    assert "cannot be read: closed" in told and "en/1.jsonl" in told and "anyway: current" in told
    assert ("en/_extra.jsonl" in told) == (not pattern) and "_SUCCESS" not in told


def test_check_lists_what_is_left_out(shards):
    status, report = checked(shards)
    (told,) = report["warnings"]
    assert status == 0 and all(name in told for name in ("closed", "1.jsonl", "_extra.jsonl", "current"))


def test_check_compares_files_with_one_another_and_counts_blank_rows(tmp_path):
    write(
        tmp_path,
        {"j/a.jsonl": '{"a": "xxxxxxxx"}\n' * 70_000, "j/b.jsonl": '{"a": "", "b": 1}', "t/a.txt": "a\n\n\nb\n\nc"},
    )
    assert "b.jsonl: the keys ['b'] are not read" in checked(tmp_path / "j")[1]["warnings"][0]
    assert "at least 2 more" in checked(tmp_path / "t")[1]["warnings"][0]
    write(tmp_path, {"c/a.csv": "a,b\n1,2\n", "c/b.csv": "x,y\n1,2\n"})
    status, report = checked(tmp_path / "c")
    assert (status, report["rows"]) == (0, 2) and "Each file can be read by itself" in report["warnings"][0]


@pytest.mark.skipif(not native.ACTIVE, reason="asks the native libjpeg")
def test_check_reports_what_libjpeg_calls_corrupt(tmp_path):
    sound = picture("JPEG", 128)
    write(tmp_path, {"a/0.jpg": sound, "a/1.jpg": sound[:3000] + bytes(2000) + sound[5000:]})
    status, report = checked(tmp_path)
    (fault,) = report["faults"]
    assert status == 1 and fault["sample"].endswith("1.jpg") and "Corrupt JPEG data" in fault["reason"]


def test_class_folders_tell_what_they_leave_out(tmp_path):
    write(tmp_path, dict.fromkeys(["ant/v1/0.jpg", "ant/1.heic", "ant/notes.txt", "cat/0.jpg", "2.jpg"], "x"))
    (tmp_path / "ant/again").symlink_to(tmp_path / "ant/v1")
    (tmp_path / "bee").symlink_to(tmp_path / "unmounted")
    with pytest.warns(fl.FeedlineWarning, match="4 entries are left out") as caught:
        assert len(fl.ImageFolderDataset(tmp_path)) == 2
    assert all(name in str(caught[0].message) for name in ("1.heic", "again", "no class number: bee", "2.jpg"))


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("name", ["../x", "a/../../x", "/../x", "..\\x"])
def test_a_member_cannot_leave_its_archive(tmp_path, kind, name):
    with tarfile.open(tmp_path / "a.tar", "w") as tar, zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        for member in ("a/../fine..txt", name):
            tar.addfile(tarfile.TarInfo(member))
            packed.writestr(member, b"")
    files = dp.iter.IterableWrapper([str(tmp_path / f"a.{kind}")]).open_files("b")
    members = iter(getattr(files, f"load_from_{kind}")())
    assert next(members)[0] == str(tmp_path / f"a.{kind}" / "fine..txt")
    with pytest.raises(fl.DataError, match="leads out of the archive"):
        next(members)


def test_voc_with_other_kinds_of_image(tmp_path):
    images = {
        "JPEGImages/a.png": picture("PNG"),
        "JPEGImages/b.JPG": picture("JPEG", 8),
        "ImageSets/Main/train.txt": "a\nb",
    }
    write(tmp_path, images | {f"Annotations/{name}.xml": "<annotation/>" for name in "ab"})
    assert [len(row[0]) for row in fl.VOCDataset(tmp_path, "Detection", decode=True, shuffle=False)] == [16, 8]


@pytest.mark.parametrize(
    "options",
    [{"task": task} for task in ("Stuff", "Keypoint", "Captioning")] + [{"instance_masks": True, "image_ids": True}],
)
def test_coco_is_parsed_once_into_an_index(tmp_path, monkeypatch, options):
    sound = {
        "bbox": [1, 2, 3, 4],
        "category_id": 1,
        "segmentation": [[0, 0, 5, 0, 5, 5]],
        "keypoints": [1, 2, 2],
        "caption": "é",
    }
    document = {
        "images": [{"id": n, "file_name": "a.png", "height": 8, "width": 8} for n in (1, 2, 3)],
        "annotations": [*(sound | {"image_id": n} for n in (1, 1, 3, 9)), {"image_id": 2}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    write(tmp_path, {"a.png": picture("PNG"), "a.json": json.dumps(document)})

    def everything():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            dataset = fl.CocoDataset(tmp_path, tmp_path / "a.json", shuffle=False, **options)
            loader = dataset.loader(on_error="skip", seed=0)
            rows = [[(value.dtype, value.tolist()) for value in row] for row in loader]
        return rows, dataset.get_class_indexing(), loader.state_dict(), [str(found.message) for found in caught]

    parsed = everything()
    assert len(parsed[0]) == 2 and "such as 9" in parsed[3][0]
    monkeypatch.setattr(coco, "SMALLEST_INDEXED", 0)
    assert everything() == parsed
    monkeypatch.setattr(coco, "parse_annotations", None)
    assert everything() == parsed
