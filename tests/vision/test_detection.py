"""What detection, segmentation and pose need of `Joint` and the operators around it, against torchvision."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import tv_tensors
from torchvision.transforms import v2

import feedline as fl
from feedline import vision
from feedline.core.rng import Rng
from feedline.testing import assert_same
from tests.support.images import textured

IMAGE = textured(60, 80)
BOXES = np.array([[2, 3, 20, 15], [30, 20, 40, 35], [60, 2, 12, 9]], np.float32)


def planes(boxes, height=60, width=80):
    masks = np.zeros((len(boxes), height, width), np.uint8)
    for mask, (x, y, across, down) in zip(masks, boxes.round().astype(int), strict=True):
        mask[y : y + down, x : x + across] = 1
    return masks


def as_torch(boxes):
    return tv_tensors.BoundingBoxes(torch.tensor(boxes), format="XYWH", canvas_size=(60, 80))


@pytest.mark.parametrize(("dtype", "fill"), [("u1", 255), ("i8", -100), ("f4", 255)])
@pytest.mark.parametrize(
    "operator",
    [
        vision.RandomCrop(100, pad_if_needed=True, fill_value=9),
        vision.Letterbox(50),
        vision.Rotate(30, vision.Inter.BILINEAR),
        vision.RandomPerspective(prob=1),
        vision.RandAugment(num_ops=20),
    ],
    ids=lambda operator: operator.label,
)
def test_new_pixels_of_a_mask_are_the_fill_and_of_an_instance_zero(operator, dtype, fill):
    joint = vision.Joint([operator], masks="mask", mask_fill=fill, instance_masks="instances")
    _, mask, instances = joint.compute(IMAGE, np.full((60, 80), 7, dtype), np.ones((2, 60, 80), bool), rng=Rng(1))
    assert mask.dtype == dtype and instances.dtype == bool
    assert set(np.unique(mask)) == {7, fill}
    np.testing.assert_array_equal(instances, [mask == 7] * 2)


def test_a_palette_mask_gets_the_fill_too():
    mask = Image.new("P", (80, 60), 7)
    _, turned = vision.Joint([vision.Rotate(30)], masks="mask", mask_fill=255)(IMAGE, mask)
    assert turned.mode == "P" and set(np.unique(turned)) == {7, 255}


def test_a_fill_that_the_mask_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="mask_fill=-100 does not fit a mask of uint8"):
        vision.Joint([vision.Pad(2)], masks="mask", mask_fill=-100)(IMAGE, IMAGE[..., 0])


def test_instance_masks_move_as_in_torchvision_and_leave_with_their_boxes():
    steps = [vision.HorizontalFlip(), vision.Crop((0, 0), (50, 52)), vision.Resize((100, 104)), vision.Pad(3)]
    joint = vision.Joint(steps, boxes="bbox", labels="label", instance_masks="masks")
    _, boxes, labels, masks = joint(IMAGE, BOXES, np.arange(3), planes(BOXES))

    def reference(value):
        value = v2.functional.crop(v2.functional.horizontal_flip(value), 0, 0, 50, 52)
        return v2.functional.pad(v2.functional.resize(value, [100, 104]), [3])[1:].numpy()

    assert labels.tolist() == [1, 2]
    np.testing.assert_array_equal(masks, reference(tv_tensors.Mask(planes(BOXES))))
    np.testing.assert_allclose(boxes, reference(as_torch(BOXES)))


def test_instance_masks_of_any_count():
    joint = vision.Joint([vision.HorizontalFlip()], boxes="bbox", instance_masks="masks")
    cube = np.random.default_rng(0).integers(0, 2, (5, 5, 5), np.uint8)
    assert_same(joint(textured(5, 5), [[0, 0, 2, 2]] * 5, cube)[2], cube[:, :, ::-1].copy())
    assert joint(IMAGE, [], [])[2].shape == (0, 60, 80)
    with pytest.raises(ValueError, match="instance_masks must have an entry for each of the 3 boxes"):
        joint(IMAGE, BOXES, planes(BOXES[:2]))
    with pytest.raises(ValueError, match=r"must be \(N, 60, 80\)"):
        joint(IMAGE, BOXES, planes(BOXES, 80, 60))


def test_instance_masks_stay_on_their_boxes_in_a_mosaic():
    joint = vision.Joint([vision.Mosaic(96), vision.RandomIoUCrop()], boxes="bbox", instance_masks="masks")
    for key in range(5):
        image, boxes, masks = joint.compute([IMAGE] * 4, [BOXES] * 4, [planes(BOXES)] * 4, rng=Rng(key))
        for mask, box, (*_, across, down) in zip(masks, planes(boxes, *image.shape[:2]), boxes, strict=True):
            assert (mask != box).sum() <= 2 * (across + down) + 4


@pytest.mark.parametrize("shape", [(1, 9), (1, 3, 3), (3, 3), (9,)])
def test_a_mirror_swaps_left_and_right_points(shape):
    points = np.reshape([[40, 5, 2], [10, 20, 1], [0, 0, 0]], shape)

    def after(*steps):
        return vision.Joint(steps, keypoints="points", flip_pairs=[(1, 2)])(IMAGE, points)[1].reshape(3, 3).tolist()

    assert after(vision.HorizontalFlip()) == [[40, 5, 2], [0, 0, 0], [70, 20, 1]]
    assert after(vision.VerticalFlip()) == [[40, 55, 2], [0, 0, 0], [10, 40, 1]]
    half_turn = [[40, 55, 2], [70, 40, 1], [0, 0, 0]]
    assert after(vision.HorizontalFlip(), vision.VerticalFlip()) == after(vision.Rotate(180)) == half_turn


def test_pairs_are_checked_whether_or_not_a_flip_is_drawn():
    with pytest.raises(ValueError, match="at most once"):
        vision.Joint([vision.Pad(1)], keypoints="points", flip_pairs=[(1, 2), (2, 1)])
    with pytest.raises(ValueError, match="names point 1, but .* only 1"):
        vision.Joint([vision.Pad(1)], boxes="bbox", keypoints="points", flip_pairs=[(0, 1)])(IMAGE, BOXES, BOXES[:, :2])


def test_the_iou_crop_draws_as_torchvisions():
    torch.manual_seed(0)
    ours, theirs = [], []
    crop, reference = vision.RandomIoUCrop(trials=5), v2.RandomIoUCrop(trials=5)
    for key in range(500):
        image, boxes, labels = crop.compute(IMAGE, BOXES, np.arange(3), rng=Rng(key))
        assert len(boxes) == len(labels) > 0
        ours.append((*image.shape[:2], len(boxes), boxes[:, :2].sum(), boxes[:, 2:].sum()))
        image, boxes = reference(torch.zeros(3, 60, 80), as_torch(BOXES))
        boxes = boxes[boxes[:, 2] > 0].numpy()
        theirs.append((*image.shape[1:], len(boxes), boxes[:, :2].sum(), boxes[:, 2:].sum()))
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 0.002


def test_the_iou_crop_ends_where_no_region_will_do():
    assert_same(vision.RandomIoUCrop(sampler_options=[0.99], trials=2)(IMAGE, BOXES[:1])[0], IMAGE)
    assert_same(vision.RandomIoUCrop(sampler_options=[0])(IMAGE, [])[0], IMAGE)


def test_scale_jitter_has_torchvisions_sizes():
    for target, factor in [((100, 50), 1.0), ((50, 100), 0.37), ((128, 128), 1.9)]:
        expected = v2.ScaleJitter(target, (factor, factor))(torch.zeros(3, 60, 80)).shape[1:]
        assert vision.ScaleJitter(target, (factor, factor))(IMAGE).shape[:2] == expected
    widths = [vision.ScaleJitter(1000).moves(60, 80, Rng(key))[0].width for key in range(500)]
    assert stats.kstest(widths, stats.uniform(100, 1900).cdf).pvalue > 0.01


@pytest.mark.parametrize(("size", "max_size"), [(20, 27), (33, 50), (None, 41)])
def test_max_size_gives_torchvisions_sizes_fused_or_not(size, max_size):
    images = [textured(height, width) for height in (7, 30, 61, 97) for width in (9, 30, 44, 100)]
    dataset = fl.NumpySlicesDataset(images, shuffle=False).map(vision.Resize(size, max_size=max_size))
    expected = [v2.Resize(size, max_size=max_size)(torch.zeros(1, *image.shape[:2])).shape[1:] for image in images]
    assert [image.shape[:2] for (image,) in dataset] == expected
    assert_same(list(dataset.loader()), list(dataset.loader(optimize=False)))


@pytest.mark.parametrize("size", [(20, 30), 50])
def test_max_size_needs_a_smaller_shorter_side(size):
    with pytest.raises(ValueError, match="max_size=40 needs"):
        vision.Resize(size, max_size=40)


def scenes(**more):
    def rows():
        for count in (3, 2, 3):
            yield IMAGE, BOXES[:count], np.arange(count), *(make(count) for make in more.values())

    return fl.GeneratorDataset(list(rows()), ["image", "bbox", "label", *more], shuffle=False)


CROP = vision.Crop((18, 28), (40, 50))
DROPPING = {
    "joint": lambda rows: rows.map(vision.Joint([CROP], boxes="bbox", labels="label")),
    "with boxes": lambda rows: rows.map(vision.RandomCropWithBBox(4), ["image", "bbox"]),
    "in a container": lambda rows: rows.map(
        fl.transforms.RandomApply([vision.RandomIoUCrop(0.3, 0.4, sampler_options=[0])], 1), ["image", "bbox", "label"]
    ),
    "mosaic": lambda rows: rows.sample_with(3).map(vision.Joint([vision.Mosaic(64)], boxes="bbox", labels="label")),
}


@pytest.mark.parametrize("name", DROPPING)
@pytest.mark.parametrize("make", [np.zeros, lambda count: ["text"] * count])
def test_a_column_that_falls_out_of_step_with_the_boxes_is_reported_once(name, make):
    with pytest.warns(fl.FeedlineWarning) as caught:
        list(DROPPING[name](scenes(crowd=make, number=int)).loader(seed=0))
    messages = [str(warning.message) for warning in caught]
    assert len([message for message in messages if "'crowd'" in message and "labels=" in message]) == 1
    assert not any("'number'" in message for message in messages)


@pytest.mark.filterwarnings("error")
def test_columns_that_are_in_step_or_not_for_each_box_are_not_reported():
    list(scenes(crowd=np.zeros).map(vision.Joint([CROP], boxes="bbox", labels=["label", "crowd"])))
    list(scenes(crowd=np.zeros).map(vision.Joint([vision.HorizontalFlip()], boxes="bbox")))
    list(DROPPING["joint"](scenes(size=lambda count: np.array([60, 80]), name=lambda count: "x" * count)))
