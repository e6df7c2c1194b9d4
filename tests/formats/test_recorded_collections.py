"""The real image and MindRecord files, against the rows that MindSpore reads and the inputs that it refuses."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from tests.support.cases import check_case, digest, load_cases, open_case, resolve, rows_of

SOURCES = ("CelebA", "Cifar10", "Cifar100", "Mnist", "Coco", "VOC", "ImageFolder", "Manifest", "Mind")
CASES = load_cases(*(f"{name}Dataset" for name in SOURCES))
REFUSED = load_cases(*(f"{name}Dataset" for name in SOURCES), file="refused.json")


def iscrowd_has_a_row_for_each_row_of_segmentation(case):
    document = json.loads(Path(resolve(case["args"][1])).read_text())
    for image, row in zip(document["images"], check_case(case, differing=["iscrowd"]), strict=True):
        own = [found for found in document["annotations"] if found["image_id"] == image["id"]]
        parts = [1 if isinstance(found["segmentation"], dict) else len(found["segmentation"]) for found in own]
        assert row["iscrowd"].ravel().tolist() == np.repeat([found["iscrowd"] for found in own], parts).tolist()
        assert row["iscrowd"].shape == (len(row["segmentation"]), 1)


def voc_classes_are_numbered_over_all_splits(case):
    root = Path(resolve(case["args"][0]))
    names = {
        path.stem: [found.findtext("name") for found in ElementTree.parse(path).findall("object")]
        for path in (root / "Annotations").glob("[0-9]*.xml")
    }
    classes = sorted({name for found in names.values() for name in found})
    ids = (root / "ImageSets" / "Main" / f"{case['kwargs']['usage']}.txt").read_text().split()
    rows = check_case(case, differing=["label"])
    assert [row["label"].tolist() for row in rows] == [[[classes.index(name)] for name in names[id]] for id in ids]


def extensions_match_in_any_case(case):
    root, rows = Path(resolve(case["args"][0])), rows_of(open_case(case))
    capitals = {path.read_bytes() for path in root.glob("*/B.JPG")}
    assert len(rows) == case["rows"] + len(capitals) == 20
    check_case(case, [row for row in rows if row["image"].tobytes() not in capitals])


def manifest_labels_have_one_shape_and_numbering_and_webp_is_kept(case):
    path, options = Path(resolve(case["args"][0])), case["kwargs"]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    names = sorted({entry["name"] for line in lines for entry in line["annotation"]})
    classes = options.get("class_indexing") or {name: number for number, name in enumerate(names)}
    labels = [[classes[entry["name"]] for entry in line["annotation"] if entry["name"] in classes] for line in lines]
    several = max(map(len, labels)) > 1
    expected = [
        ((path.parent / line["source"]).read_bytes(), found if several else found[0])
        for line, found in zip(lines, labels, strict=True)
        if found and line["usage"].lower() == options.get("usage", "train")
    ]
    rows = rows_of(open_case(case))
    assert [(row["image"].tobytes(), row["label"].tolist()) for row in rows] == expected
    assert {row["label"].dtype for row in rows} == {np.dtype(np.int32)}
    check_case(case, [row for row in rows if row["image"][8:12].tobytes() != b"WEBP"], differing=["label"])


DIFFERENCES = {
    iscrowd_has_a_row_for_each_row_of_segmentation: ["coco-instances-stuff", "coco-ms-train-stuff"],
    voc_classes_are_numbered_over_all_splits: [
        "voc2012-detection-train",
        "voc2012-detection-val",
        "voc-ms-detection-val",
    ],
    extensions_match_in_any_case: ["image-folder-extensions"],
    manifest_labels_have_one_shape_and_numbering_and_webp_is_kept: [
        *("manifest-mixed-train", "manifest-mixed-eval", "manifest-mixed-inference", "manifest-class-indexing"),
        *("manifest-ms-test-train", "manifest-ms-test-eval"),
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_rows_are_mindspores_unless_we_differ_for_a_reason(name):
    next((reason for reason, names in DIFFERENCES.items() if name in names), check_case)(CASES[name])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["source"] == "MindDataset"])
def test_mindrecord_gives_the_same_rows_without_its_index(name, tmp_path):
    case = CASES[name]
    paths = resolve(case["args"][0])
    folder = Path(paths[0] if isinstance(paths, list) else paths).parent
    shutil.copytree(folder, tmp_path / "数 据", ignore=shutil.ignore_patterns("*.db"))
    moved = json.loads(json.dumps(paths).replace(str(folder), str(tmp_path / "数 据")))
    check_case(case | {"args": [moved]})


CAUSES = {
    "coco-ms-invalid-detection": r"invalid.json, line 1, column 276: it is not valid JSON",
    "coco-ms-invalid_category_id-detection": r"invalid_category_id.json, annotations\[6\]: its category_id 7 is not",
    "coco-ms-lack_of_images-detection": r"lack_of_images.json: it has no 'images'",
    "voc-ms-detection-invalidxml": r"invalidxml.xml: it is not valid XML: .* line 1, column 0",
    "voc-ms-detection-xmlinvalidbbox": r"invalidbbox.xml, object 2: \(321, 121\) and \(421, 120\) are not",
    "voc-ms-detection-xmlnoobject": r"No such file.*xmlnoobject.jpg",
    "voc-ms-detection-xmlnotexist": r"4176.xml does not exist",
    "manifest-ms-invalidNoSource-train": r"invalidNoSource.manifest, line 2: it has no 'source'",
    "manifest-ms-invalidNoUsage-train": r"invalidNoUsage.manifest, line 1: it has no 'usage'",
}


@pytest.mark.parametrize("name", [name for name in REFUSED if name != "coco-compressed_rle-stuff"])
def test_bad_input_is_refused_with_its_file_place_and_cause(name):
    with pytest.raises(fl.DataError, match=CAUSES[name]):
        rows_of(open_case(REFUSED[name]))


def test_an_annotation_without_objects_is_a_row_once_its_image_is_there(shared_data):
    dataset = open_case(REFUSED["voc-ms-detection-xmlnoobject"], decrypt=lambda path: b"image")
    (row,) = rows_of(dataset)
    assert [row[name].shape for name in ("bbox", "label", "difficult", "truncate")] == [(0, 4), (0, 1), (0, 1), (0, 1)]


def test_compressed_rle_gives_masks_with_the_stated_areas_and_boxes(shared_data):
    case = REFUSED["coco-compressed_rle-stuff"]
    annotations = json.loads(Path(resolve(case["args"][1])).read_text())["annotations"]
    (row,) = rows_of(open_case(case))
    for annotation, runs in zip(annotations, row["segmentation"], strict=True):
        runs = runs[runs >= 0].astype(int)
        mask = np.repeat(np.arange(len(runs)) % 2, runs).reshape(annotation["segmentation"]["size"], order="F")
        y, x = np.nonzero(mask)
        assert mask.sum() == annotation["area"]
        assert [x.min(), y.min(), x.max() - x.min() + 1, y.max() - y.min() + 1] == annotation["bbox"]


def test_decoded_voc_masks_keep_their_class_numbers(shared_data):
    root = shared_data / "formats" / "voc" / "voc2012"
    ids = (root / "ImageSets" / "Segmentation" / "val.txt").read_text().split()
    for name, (image, target) in zip(ids, fl.VOCDataset(root, usage="val", shuffle=False, decode=True), strict=True):
        mask = Image.open(root / "SegmentationClass" / f"{name}.png")
        assert digest(target) == digest(np.array(mask))
        assert target.shape == image.shape[:2] and set(np.unique(target)) <= {*range(21), 255}
