"""Layout 1 of COCO's index, written out here, so that a change to it is a choice and comes with a new number."""

import json

import numpy as np

import feedline as fl
from feedline.core import config
from feedline.formats.images import coco


def test_the_stored_form(tmp_path, monkeypatch):
    monkeypatch.setattr(coco, "SMALLEST_INDEXED", 0)
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "cache"))
    document = {
        "images": [{"id": 7, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 7, "bbox": [1, 2, 3, 4], "category_id": 5}],
        "categories": [{"id": 5, "name": "cat"}],
    }
    (tmp_path / "a.json").write_text(json.dumps(document))
    fl.CocoDataset(tmp_path, tmp_path / "a.json")
    (folder,) = (config.cache_directory() / "indexes").glob("*/")
    facts = json.loads((folder / "index.json").read_text())
    assert coco._LAYOUT == 1 and {name: facts[name] for name in ("columns", "classes", "faults")} == {
        "columns": {"bbox": 2, "category_id": 2, "iscrowd": 2},
        "classes": {"cat": [5]},
        "faults": [],
    }
    with np.load(folder / "arrays.npz") as stored:
        arrays = [(stored[name].dtype.name, stored[name].tolist()) for name in stored.files]
    assert arrays[::2] == [("uint8", list(b"a.jpg")), ("float32", [[1, 2, 3, 4]]), ("uint32", [[5]]), ("uint32", [[0]])]
    assert arrays[1::2] == [("int64", [0, 5]), *[("int64", [0, 1])] * 3]
