import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional as F

import feedline as fl
from feedline import transforms, vision
from feedline.core.rng import Rng
from feedline.testing import check
from tests.support.draws import assert_follows, assert_share, outcomes
from tests.support.images import encoded, textured

BOXES = np.array([[4, 6, 20, 16], [40, 30, 30, 24], [66, 2, 12, 12]], np.float32)
LABELS = np.array([1, 2, 3])
TARGETS = {"masks": ["classes", "objects"], "boxes": "boxes", "labels": "labels", "keypoints": "points"}
MOVERS = [
    *(vision.RandomResizedCrop(70, (0.2, 1)), vision.RandomCrop(50, 9, fill_value=9), vision.CenterCrop((70, 30))),
    *(vision.Pad((1, 2, 3, 4)), vision.RandomHorizontalFlip(), vision.RandomVerticalFlip(), vision.Letterbox(100)),
    *(vision.Resize(90), vision.RandomResize((50, 90)), vision.ResizedCrop(5, 5, 50, 50, 80), vision.PadToSize(90)),
    *(vision.RandomRotation(40, expand=True), vision.RandomAffine(0, (-0.4, 0.4), (0.8, 1.3), 10)),
    *(vision.RandomPerspective(0.3, 1), vision.RandomCropDecodeResize(64).transforms[1]),
    transforms.RandomOrder([transforms.RandomApply([vision.VerticalFlip()]), vision.RandomCrop(40)]),
]


def scene(first_label=1):
    """Objects that can be found again in the image, in both kinds of mask, and by their middles."""
    labels = LABELS + first_label - 1
    objects = np.zeros((3, 60, 80), bool)
    for plane, (x, y, width, height) in zip(objects, BOXES.astype(int), strict=True):
        plane[y : y + height, x : x + width] = True
    classes = np.tensordot(labels, objects, 1)
    points = np.column_stack([BOXES[:, :2] + BOXES[:, 2:] / 2, [2, 2, 2]])
    return np.dstack([classes * 15] * 3).astype(np.uint8), classes, objects, BOXES, labels, points


def assert_consistent(image, classes, objects, boxes, labels, points, tight=True):
    assert image.shape[:2] == classes.shape == objects.shape[1:]
    assert len(objects) == len(boxes) == len(labels) == len(points)
    assert set(np.unique(classes)) - {0} <= set(labels)
    assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= np.add(classes.shape[::-1], 1e-4)).all()
    for plane, (x, y, width, height), label, (px, py, visible) in zip(objects, boxes, labels, points, strict=True):
        np.testing.assert_array_equal(plane, classes == label)
        if plane.sum() < 30:
            continue
        ys, xs = np.nonzero(plane)
        margins = np.array([xs.min() - x, ys.min() - y, x + width - xs.max() - 1, y + height - ys.max() - 1])
        assert margins.min() > -1.01 and (margins.max() < 1.01 or not tight)
        assert not visible or np.hypot(xs + 0.5 - px, ys + 0.5 - py).min() < 1
        assert np.median(image[plane]) == pytest.approx(label * 15, abs=8)


@pytest.mark.parametrize("operator", MOVERS, ids=lambda operator: operator.label)
def test_all_targets_follow_the_image(operator):
    turns = isinstance(operator, vision.RandomRotation | vision.RandomAffine | vision.RandomPerspective)
    for result in outcomes(vision.Joint([operator], **TARGETS), *scene(), count=12):
        assert_consistent(*result, tight=not turns)


def test_targets_follow_the_warps_of_a_policy():
    results = outcomes(vision.Joint([vision.RandAugment(2, 20)], **TARGETS), *scene(), count=30)
    for _, classes, *rest in results:
        assert_consistent(classes[..., None] * 15, classes, *rest, tight=False)
    assert sum(not np.array_equal(result[3], BOXES) for result in results) > 8


@pytest.mark.parametrize("box_format", ["xywh", "xyxy", "cxcywh"])
def test_boxes_agree_with_torchvision(box_format):
    given = tv_tensors.BoundingBoxes(torch.from_numpy(BOXES), format="xywh", canvas_size=(60, 80))
    given = F.convert_bounding_box_format(given, new_format=box_format.upper())
    expected = F.hflip(F.resize(F.crop(F.affine(given, 10, [0, 0], 0.8, [5, 0]), 3, 9, 50, 62), [100, 90]))
    steps = [vision.Affine(10, (0, 0), 0.8, 5), vision.ResizedCrop(3, 9, 50, 62, (100, 90)), vision.HorizontalFlip()]
    _, actual = vision.Joint(steps, boxes="boxes", box_format=box_format)(scene()[0], given.numpy())
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_what_leaves_the_image_is_dropped_with_its_labels():
    joint = vision.Joint([vision.Crop((0, 24), (35, 42))], boxes="b", labels=["id", "name"], keypoints="k")
    image, _, _, boxes, labels, points = scene()
    _, boxes, ids, names, points = joint(image, np.column_stack([boxes, [7, 8, 9]]), labels, ["a", "b", "c"], points)
    assert (boxes.tolist(), ids.tolist(), names) == ([[16, 30, 26, 5, 8]], [2], ["b"])
    assert points.tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("none", [[], np.zeros((0, 4), np.int32)])
def test_an_image_may_have_no_box(none):
    joint = vision.Joint([vision.RandomResizedCrop(9)], masks="m", boxes="b", labels="l", keypoints="k")
    _, masks, boxes, labels, points = joint(scene()[0], np.zeros((0, 60, 80), bool), none, [], [])
    assert (masks.shape, boxes.shape, len(labels), len(points)) == ((0, 9, 9), (0, 4), 0, 0)


def test_a_masks_file_is_decoded_to_class_numbers():
    image, classes, *_ = scene()
    joint = vision.Joint([vision.Decode(), vision.HorizontalFlip(), vision.ToTensor()], masks="mask")
    tensor, mask = joint(encoded(image, "PNG"), encoded(classes.astype(np.uint8), "PNG"))
    np.testing.assert_array_equal(mask, classes[:, ::-1])
    np.testing.assert_allclose(tensor[0] * 255, mask * 15, atol=1e-4)


def test_pil_images_stay_pil_images():
    image, classes, *_ = scene()
    results = vision.Joint([vision.Resize(30)], masks="m")(
        Image.fromarray(image), Image.fromarray(classes.astype("u1"))
    )
    assert [(result.mode, result.size) for result in results] == [("RGB", (40, 30)), ("L", (40, 30))]


def test_mistakes_are_named():
    image, classes, *_ = scene()
    with pytest.raises(ValueError, match="targets cannot follow"):
        vision.Joint([lambda image: image[::2]], masks="mask")(image, classes)
    with pytest.raises(ValueError, match=r"mask of shape \(59, 80\)"):
        vision.Joint([vision.Resize(9)], masks="mask")(image, classes[1:])
    with pytest.raises(ValueError, match="check box_format"):
        vision.Joint([vision.Resize(9)], boxes="boxes", box_format="xyxy")(image, BOXES)
    with pytest.raises(ValueError, match="need boxes="):
        vision.Joint([vision.Resize(9)], labels="labels")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *(("Resize", [30]), ("RandomResize", [30]), ("RandomCrop", [30, 4]), ("RandomResizedCrop", [30])),
        *(("RandomHorizontalFlip", []), ("RandomVerticalFlip", [])),
    ],
)
def test_a_variant_with_boxes_draws_as_its_base_does(name, arguments):
    image, base = textured(60, 80), getattr(vision, name)(*arguments)
    for key, (actual, boxes) in enumerate(
        outcomes(getattr(vision, f"{name}WithBBox")(*arguments), image, BOXES, count=8)
    ):
        np.testing.assert_array_equal(actual, base.run((image,), Rng(key))[0])
        (shown,) = base.run((scene()[0],), Rng(key))
        for x, y, width, height in boxes[boxes[:, 2:].min(axis=1) > 2]:
            assert shown[int(y + height / 2), int(x + width / 2), 0] > 0


def test_bounding_box_augment_changes_only_some_boxes():
    image, _, objects, *_ = scene()
    results = [result for result, _ in outcomes(vision.BoundingBoxAugment(vision.Invert()), image, BOXES, count=300)]
    assert_share((np.array_equal(result[plane], 255 - image[plane]) for result in results for plane in objects), 0.3)
    assert not np.any([result[~objects.any(axis=0)] for result in results])


FOUR = [list(column) for column in zip(*(scene(1 + 3 * at) for at in range(4)), strict=True)]


def test_a_mosaic_keeps_all_targets_in_place():
    joint = vision.Joint([vision.RandomHorizontalFlip(), vision.Mosaic((120, 140)), vision.VerticalFlip()], **TARGETS)
    results = outcomes(joint, *FOUR, count=12)
    for result in results:
        assert_consistent(*result)
    assert set(np.concatenate([result[4] for result in results])) == set(range(1, 13))


def test_the_tiles_of_a_mosaic_meet_in_the_middle_half():
    flat = [np.full((8, 8), level, np.uint8) for level in range(4)]
    results = np.array(outcomes(vision.Mosaic(200), flat, count=300))
    assert (results[:, ::199, ::199] == [[0, 1], [2, 3]]).all()
    assert_follows((results[:, 0] == 0).sum(axis=1), stats.uniform(50, 100))
    assert_follows((results[:, :, 0] == 0).sum(axis=1), stats.uniform(50, 100))


def test_a_mosaic_that_is_not_chosen_leaves_the_rows_own_sample():
    results = outcomes(vision.Joint([transforms.RandomApply([vision.Mosaic(64)])], **TARGETS), *FOUR, count=60)
    plain = [result for result in results if result[0].shape == (60, 80, 3)]
    assert 15 < len(plain) < 45
    assert all(result[4].tolist() == [1, 2, 3] for result in plain)


def test_joint_finds_its_columns_in_a_pipeline_on_real_annotations(shared_data):
    folder = shared_data / "formats" / "coco" / "instances"
    coco = fl.CocoDataset(folder / "images", folder / "instances.json")
    steps = [vision.Decode(), vision.Mosaic(96), vision.RandomAffine(10, (-0.3, 0.3))]
    dataset = coco.sample_with(3).map(vision.Joint(steps, boxes="bbox", labels=["iscrowd", "category_id"]))
    check(dataset, limit=3, workers=(2,))
    rows = list(dataset.loader(as_dict=True))
    assert all(len(row["bbox"]) == len(row["category_id"]) == len(row["iscrowd"]) for row in rows)
    assert max(row["category_id"].max(initial=0) for row in rows) > 1


def test_a_box_that_reaches_past_the_horizon_covers_what_it_does_in_the_image():
    tilt = vision.Perspective([(0, 0), (99, 0), (99, 99), (0, 99)], [(45, 50), (55, 50), (99, 99), (0, 99)])
    _, boxes = vision.Joint([tilt], boxes="bbox")(textured(100, 100), [[0, 0, 100, 100], [0, 0, 100, 300]])
    assert boxes[0].tolist() == boxes[1].tolist()
