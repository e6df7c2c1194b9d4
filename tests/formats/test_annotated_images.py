"""CelebA, COCO, VOC and manifests, on small datasets made here."""

import itertools
import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from feedline.testing import assert_same, check
from tests.support.cases import rows_of
from tests.support.image_sets import (
    SAVED_AS,
    coco_document,
    photo,
    put,
    resave,
    voc_xml,
    write_celeba,
    write_coco,
    write_manifest,
    write_voc,
)
from tests.support.mutation import check_mutations

TASKS = ("Detection", "Stuff", "Panoptic", "Keypoint", "Captioning")


def coco(task):
    return write_coco, lambda root, **more: fl.CocoDataset(root, root / "objects.json", task, **more), ["objects.json"]


# How to write each, how to open it, and its files of text.
LAYOUTS = {
    "celeba": (
        write_celeba,
        lambda root, **more: fl.CelebADataset(root, usage="train", **more),
        ["list_attr_celeba.txt", "list_eval_partition.txt"],
    ),
    "voc": (
        write_voc,
        lambda root, **more: fl.VOCDataset(root, "Detection", **more),
        ["Annotations/a.xml", "ImageSets/Main/train.txt"],
    ),
    "masks": (write_voc, fl.VOCDataset, ["ImageSets/Segmentation/train.txt"]),
    "manifest": (
        write_manifest,
        lambda root, **more: fl.ManifestDataset(root / "data.manifest", **more),
        ["data.manifest"],
    ),
    **{task: coco(task) for task in TASKS},
}


def listed(dataset, *columns):
    return [[row[name].tolist() for name in columns] for row in rows_of(dataset, workers=0)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_follows_the_one_rule_and_resumes_in_a_moved_folder(tmp_path, layout):
    write, read, _ = LAYOUTS[layout]
    write(tmp_path / "old")
    dataset = read(tmp_path / "old", decode=True).map(vision.RandomResizedCrop(8), "image").repeat(2)
    check(dataset, workers=(2,))
    for sent in (pickle.loads(pickle.dumps(dataset)), fl.from_json(dataset.to_json())):
        assert_same(rows_of(sent), rows_of(dataset))
    state = read(tmp_path / "old").loader(seed=1).state_dict()
    shutil.move(tmp_path / "old", tmp_path / "new")
    read(tmp_path / "new").loader().load_state_dict(state)


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("layout", ["celeba", "voc", "manifest", "Captioning"])
def test_files_as_editors_save_them_give_the_same_rows(tmp_path, layout, form):
    (write, read, files), root = LAYOUTS[layout], tmp_path / "我的 数据"
    write(root)
    expected = rows_of(read(root), workers=0)
    for name in files:
        resave(root / name, form)
    assert len(expected) == 2
    assert_same(rows_of(read(root), workers=0), expected)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "masks"])
def test_mutated_annotations_are_read_or_refused(tmp_path, layout):
    write, read, files = LAYOUTS[layout]
    write(tmp_path)
    for name in files:
        check_mutations(tmp_path / name, lambda: rows_of(read(tmp_path), workers=0), 60, names=[str(tmp_path)])


def test_celeba_matches_partitions_by_name_and_finds_its_images(tmp_path):
    write_celeba(tmp_path, "img_align_celeba")
    expected = [[list(photo(0)), [1, 0]], [list(photo(2)), [0, 1]]]
    assert listed(fl.CelebADataset(tmp_path, usage="train", shuffle=False), "image", "attr") == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("list_attr_celeba.txt", "3\n", "4\n", "line 1: it announces 4 images, but the file lists 3"),
        ("list_attr_celeba.txt", "-1 -1", "-1 1x", "line 4: it must hold a file's name and 2 values"),
        ("list_attr_celeba.txt", "-1 -1", "-1 -1 1", "line 4: it must hold"),
        ("list_eval_partition.txt", "jpg 2", "jpg 3", "line 2: it must hold a file's name and 0, 1 or 2"),
        ("list_eval_partition.txt", "face 1", "face 9", "it has no line for face 1.jpg"),
    ],
)
def test_celeba_refuses_lists_that_are_wrong(tmp_path, name, old, new, cause):
    path = write_celeba(tmp_path) / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(fl.DataError, match=f"{name}[,:] {cause}"):
        fl.CelebADataset(tmp_path, usage="train")


def test_coco_columns_for_each_task(tmp_path):
    path = write_coco(tmp_path)

    def last(task):
        dataset = fl.CocoDataset(tmp_path, path, task, shuffle=False)
        assert [row[0].tobytes() for row in dataset] == [photo(0), photo(2)]
        return listed(dataset, *dataset.get_col_names()[1:])[1]

    objects = [[[1, 2, 3, 4.5], [5, 5, 2, 2]], [[7], [1]], [[0], [1]]]
    assert last("Detection") == objects
    assert last("Panoptic") == [*objects, [[12], [12]]]
    outlines = [[1, 2, 3, 4, 5, 6, -1, -1], [7, 8, 9, 10, 11, 12, 13, 14], [700, 8, 60, -1, -1, -1, -1, -1]]
    assert last("Stuff") == [outlines, [[0], [0], [1]]]
    assert last("Keypoint") == [[[1, 2, 2, 0, 0, 0]] * 2, [[1], [1]]]
    assert last("Captioning") == [[["猫 7\u2029"], ["猫 1\u2029"]]]
    assert fl.CocoDataset(tmp_path, path).get_class_indexing() == {"cat": [1], "sky": [7]}
    assert fl.CocoDataset(tmp_path, path, "Panoptic").get_class_indexing() == {"cat": [1, 1], "sky": [7, 0]}


def compressed(runs):
    text = ""
    for place, run in enumerate(runs):
        value, more = run - (runs[place - 2] if place > 2 else 0), True
        while more:
            value, low = divmod(value, 32)
            more = value != (-1 if low & 16 else 0)
            text += chr(48 + low + 32 * more)
    return text


def test_compressed_rle_gives_the_run_lengths(tmp_path):
    rng, document = np.random.default_rng(0), coco_document()
    masks = [rng.integers(0, 2 ** rng.integers(1, 18), size).tolist() for size in range(1, 40)]
    document["annotations"] = [
        {"image_id": 2**40, "iscrowd": 1, "segmentation": {"counts": compressed(runs), "size": [1, sum(runs)]}}
        for runs in masks
    ]
    ((rows,),) = listed(fl.CocoDataset(tmp_path, write_coco(tmp_path, document), "Stuff"), "segmentation")
    assert [[run for run in row if run >= 0] for row in rows] == masks


@pytest.mark.parametrize(
    ("task", "change", "cause"),
    [
        ("Detection", {"bbox": [1, 2, 3]}, "not four numbers"),
        ("Detection", {"bbox": [1, 2, 3, "4"]}, "not four numbers"),
        ("Detection", {"bbox": [1, 2, 3, float("nan")]}, "not four numbers"),
        ("Detection", {"category_id": 1.5}, "is 1.5, not an integer"),
        ("Detection", {"iscrowd": -1}, "is -1, not an integer"),
        ("Stuff", {"segmentation": {"counts": "52", "size": [24, 32]}}, "does not cover a mask of size"),
        ("Stuff", {"segmentation": {"counts": "5~", "size": [24, 32]}}, "is not compressed RLE"),
        ("Stuff", {"segmentation": {"counts": [2**24 + 1]}}, "float32 is exact up to"),
        ("Keypoint", {"keypoints": [1, 2]}, "each point needs three"),
        ("Captioning", {"caption": 3}, "is 3, not text"),
    ],
)
def test_a_bad_coco_annotation_fails_only_its_own_row(tmp_path, task, change, cause):
    document = coco_document()
    document["annotations"][1] |= change
    dataset = fl.CocoDataset(tmp_path, write_coco(tmp_path, document), task, decode=True)
    with pytest.raises(fl.DataError, match=rf"图 0.jpg .*objects.json, annotations\[1\]: .*{cause}"):
        list(dataset)
    with pytest.warns(fl.FeedlineWarning, match="skipped"):
        assert len(rows_of(dataset, on_error="skip")) == 1


def test_coco_says_which_task_fits_and_which_ids_do_not(tmp_path):
    document = coco_document() | {"annotations": [{"image_id": 2**40, "caption": "a"}, {"image_id": 5, "caption": "b"}]}
    path = write_coco(tmp_path, document)
    with pytest.raises(fl.DataError, match="no annotation has the 'bbox' .* Pass task='Captioning'"):
        fl.CocoDataset(tmp_path, path)
    with pytest.warns(fl.FeedlineWarning, match="not in 'images', such as 5"):
        assert len(fl.CocoDataset(tmp_path, path, "Captioning")) == 1
    document["images"][2]["id"] = 2**40
    with pytest.raises(fl.DataError, match=r"images\[2\]: an earlier image has the same id"):
        fl.CocoDataset(tmp_path, write_coco(tmp_path, document), "Captioning")


def test_coco_ids_may_be_written_with_a_point(tmp_path):
    expected = rows_of(fl.CocoDataset(tmp_path, write_coco(tmp_path)))
    path = write_coco(tmp_path, json.loads(json.dumps(coco_document()), parse_int=float))
    assert_same(rows_of(fl.CocoDataset(tmp_path, path)), expected)


def test_the_file_name_is_hidden_until_it_is_renamed(tmp_path):
    dataset = fl.CocoDataset(tmp_path, write_coco(tmp_path), "Captioning", shuffle=False, extra_metadata=True)
    assert list(rows_of(dataset)[0]) == ["image", "captions"]
    assert [row["name"] for row in rows_of(dataset.rename("_meta-filename", "name"))] == ["图 0", "图 2"]


def test_changing_a_row_in_place_does_not_change_the_next_epoch(tmp_path):
    dataset = fl.CocoDataset(tmp_path, write_coco(tmp_path), shuffle=False)
    for row in dataset:
        row[1][:] = 0
    assert listed(dataset, "bbox")[0] == [[[0, 0, 8, 8]]]


def test_voc_detection_keeps_boxes_at_the_edge_and_images_without_objects(tmp_path):
    write_voc(tmp_path)
    columns = ("bbox", "label", "difficult", "truncate")
    train = fl.VOCDataset(tmp_path, "Detection", shuffle=False)
    assert listed(train, *columns) == [[[[0, 0, 10.5, 20], [2, 3, 2, 2]], [[2], [1]], [[1], [0]], [[0], [1]]], [[]] * 4]
    classes = {"ant": 0, "cat": 1, "狗": 2}
    assert train.get_class_indexing() == fl.VOCDataset(tmp_path, "Detection", "val").get_class_indexing() == classes
    assert listed(fl.VOCDataset(tmp_path, "Detection", class_indexing={"cat": 9}), "label") == [[[[9]]]]
    put(tmp_path / "ImageSets/Main/cat_train.txt", "a  1\nb -1\n")
    assert len(fl.VOCDataset(tmp_path, "Detection", "cat_train")) == 1
    with pytest.raises(ValueError, match="test.txt does not exist; usage may be 'train', 'val'"):
        fl.VOCDataset(tmp_path, "Detection", "test")


def test_voc_reads_a_declared_encoding_and_names_an_undeclared_one(tmp_path):
    write_voc(tmp_path)
    text = voc_xml(("狗", (1, 1, 2, 2)))
    put(tmp_path / "Annotations/c.xml", ('<?xml version="1.0" encoding="GBK"?>' + text).encode("gbk"))
    assert fl.VOCDataset(tmp_path, "Detection", "val").get_class_indexing() == {"cat": 0, "狗": 1}
    put(tmp_path / "Annotations/c.xml", text.encode("gbk"))
    with pytest.raises(fl.DataError, match="c.xml, line 3: the byte 0xb9 is not UTF-8 text. Save the file as UTF-8"):
        list(fl.VOCDataset(tmp_path, "Detection", "val"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_not_expanded(tmp_path, encoding):
    write_voc(tmp_path)
    outside = put(tmp_path / "other.txt", "cat")
    for entity in ('"cat"', f'SYSTEM "{outside.as_uri()}"'):
        text = f"<!DOCTYPE annotation [\n<!ENTITY x {entity}>]>" + voc_xml(("&x;", (1, 1, 2, 2)))
        put(tmp_path / "Annotations/c.xml", text.encode(encoding))
        with pytest.raises(fl.DataError, match="c.xml, line 2: it declares an XML entity"):
            list(fl.VOCDataset(tmp_path, "Detection", "val"))


def test_a_voc_number_is_never_read_by_its_prefix(tmp_path):
    write_voc(tmp_path)
    put(tmp_path / "Annotations/c.xml", voc_xml(("ant", (1, 1, "12abc", 20))))
    with pytest.raises(fl.DataError, match="c.xml, object 1: its <xmax> is '12abc', not a number"):
        list(fl.VOCDataset(tmp_path, "Detection", "val"))


def test_masks_keep_their_class_numbers_however_they_were_saved(tmp_path):
    mask, path = write_voc(tmp_path), tmp_path / "SegmentationClass/c.png"
    colours = np.zeros((256, 3), np.uint8)
    colours[[1, 15, 20, 255]] = [128, 0, 0], [192, 128, 128], [0, 64, 128], [224, 224, 192]
    for pixels in (None, mask, colours[mask], np.dstack([mask] * 3)):
        if pixels is not None:
            Image.fromarray(pixels).save(path)
        assert_same(fl.VOCDataset(tmp_path, usage="val", decode=True)[0][1], mask)
    Image.new("RGB", (2, 2), (1, 2, 3)).save(path)
    with pytest.raises(fl.DataError, match=r"colour \[1, 2, 3\] at x=0, y=0 stands for no class"):
        list(fl.VOCDataset(tmp_path, usage="val", decode=True))


def test_manifest_labels_agree_in_number_and_shape_across_usages(tmp_path):
    for classes, expected in [("dcd", [1, 0, 1]), (["dc", "c", "d"], [[1, 0], [0], [1]])]:
        path = write_manifest(tmp_path, classes)
        parts = (listed(fl.ManifestDataset(path, usage, shuffle=False), "label") for usage in ("train", "EVAL"))
        assert [label for (label,) in itertools.chain(*parts)] == expected


@pytest.mark.parametrize("other", ["Café", " café ", "cafe\u0301", "ｃafé"])
def test_class_names_that_look_alike_are_pointed_out(tmp_path, other):
    with pytest.warns(fl.FeedlineWarning, match="two classes, .* that differ only in"):
        assert fl.ManifestDataset(write_manifest(tmp_path, [["café"], [other], ["dog"]])).num_classes() == 3


def test_a_manifest_opens_only_the_files_of_its_usage(tmp_path):
    path = write_manifest(tmp_path)
    (tmp_path / "图 片" / "2.jpg").unlink()
    assert len(list(fl.ManifestDataset(path))) == 2
    with pytest.raises(fl.DataError, match="No such file.*2.jpg"):
        list(fl.ManifestDataset(path, "eval"))
    put(
        path, json.dumps({"source": str(tmp_path / "图 片" / "1.jpg"), "usage": "train", "annotation": [{"name": "a"}]})
    )
    assert fl.ManifestDataset(path)[0][0].tobytes() == photo(1)
