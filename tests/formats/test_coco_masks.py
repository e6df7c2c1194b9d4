"""COCO's instance masks and image ids, against pycocotools."""

import numpy as np
import pytest
from pycocotools import mask as reference

import feedline as fl
from feedline.testing import check
from tests.support.cases import rows_of
from tests.support.image_sets import coco_document, write_coco

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def sized_document(height=24, width=32):
    document = coco_document()
    for image in document["images"]:
        image |= {"height": height, "width": width}
    return document


def opened(root, document, **more):
    return fl.CocoDataset(root, write_coco(root, document), shuffle=False, **more)


@pytest.mark.parametrize(("height", "width"), [(24, 32), (97, 41), (1, 5)])
def test_masks_have_the_pixels_of_pycocotools(tmp_path, height, width):
    rng = np.random.default_rng(height)
    document, expected = sized_document(height, width), []
    template, document["annotations"] = document["annotations"][1], []
    for number in range(300):
        if number % 5:
            points = [rng.uniform(-0.4, 1.4, (rng.integers(3, 9), 2)) * (width, height) for _ in range(number % 3 + 1)]
            # Whole numbers give ties and repeated points.
            shape = [part.round(number % 4).ravel().tolist() for part in points]
            expected.append(reference.decode(reference.merge(reference.frPyObjects(shape, height, width))))
        else:
            expected.append((rng.random((height, width)) < rng.choice([0, 0.1, 0.9, 1])).astype(np.uint8))
            shape = reference.encode(np.asfortranarray(expected[-1]))
            shape["counts"] = shape["counts"].decode()
        document["annotations"].append(template | {"segmentation": shape})
    (row,) = rows_of(opened(tmp_path, document, instance_masks=True))
    assert row["masks"].dtype == np.uint8
    np.testing.assert_array_equal(row["masks"], expected)


def test_each_box_has_a_mask_and_each_row_its_id(tmp_path):
    document = sized_document()
    document["annotations"] += [document["annotations"][0] | {"segmentation": parts} for parts in ([], [[], [1, 2]])]
    dataset = opened(tmp_path, document, instance_masks=True, image_ids=True)
    assert dataset.get_col_names() == ["image", "bbox", "category_id", "iscrowd", "masks", "image_id"]
    first, last = rows_of(dataset)
    assert (first["image_id"], last["image_id"]) == (2**40, 2**40 + 2)
    assert last["masks"].shape == (len(last["bbox"]), 24, 32)
    assert np.flatnonzero(last["masks"][1].T).tolist() == list(range(700, 708))
    assert not last["masks"][2:].any()
    check(dataset)


def test_ids_that_are_not_integers_are_text(tmp_path):
    document = coco_document()
    document["images"][0]["id"] = document["annotations"][1]["image_id"] = "first"
    rows = rows_of(opened(tmp_path, document, task="Captioning", image_ids=True))
    assert [str(row["image_id"]) for row in rows] == ["first", str(2**40 + 2)]


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        (None, "segmentation"),
        ([[1, 2, 3, 4, 5]], "5 numbers"),
        ([[0, 0, 1e9, 0, 5, 5]], "131,072 pixels"),
        ({"counts": [768], "size": [32, 24]}, r"size \[32, 24\], and its image \[24, 32\]"),
        ({"counts": [700, 8], "size": [24, 32]}, "does not cover"),
        ({"counts": [770, -2], "size": [24, 32]}, "does not cover"),
    ],
)
def test_a_bad_mask_fails_only_its_own_row(tmp_path, segmentation, cause):
    document = sized_document()
    document["annotations"][1]["segmentation"] = segmentation
    dataset = opened(tmp_path, document, instance_masks=True)
    with pytest.raises(fl.DataError, match=rf"annotations\[1\]: .*{cause}"):
        list(dataset)
    with pytest.warns(fl.FeedlineWarning, match="skipped"):
        assert len(rows_of(dataset, on_error="skip")) == 1


def test_masks_say_what_they_lack(tmp_path):
    with pytest.raises(fl.DataError, match="'height' and 'width'"):
        list(opened(tmp_path, coco_document(), instance_masks=True))
    with pytest.raises(ValueError, match='task="Detection"'):
        opened(tmp_path, sized_document(), task="Keypoint", instance_masks=True)
    document = sized_document()
    for annotation in document["annotations"]:
        del annotation["segmentation"]
    with pytest.raises(fl.DataError, match="no annotation has the 'segmentation'"):
        opened(tmp_path, document, instance_masks=True)
