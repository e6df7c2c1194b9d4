import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import transforms as reference
from torchvision.transforms import functional as F

import feedline as fl
from feedline import vision
from feedline.core import native
from feedline.core.rng import Rng
from feedline.testing import check
from feedline.vision import Inter
from tests.support.draws import assert_follows, assert_share, outcomes
from tests.support.images import textured

STARTS, ENDS = [(0, 0), (90, 0), (90, 70), (0, 70)], [(8, 3), (85, 10), (70, 66), (2, 60)]


def assert_nearly_all_equal(actual, expected):
    """The last bit of a coefficient may tip a pixel that lies exactly between two."""
    assert actual.shape == np.shape(expected)
    assert (np.abs(actual.astype(int) - expected) > 1).mean() < 0.002


@pytest.mark.parametrize("name", ["NEAREST", "BILINEAR", "BICUBIC"])
def test_warps_agree_with_torchvision_on_pil_images(name, photo):
    ours, theirs, image = Inter[name], reference.InterpolationMode[name], Image.fromarray(photo)
    height, width = photo.shape[:2]
    for degrees in (0, 17, 90, -133, 180, 630):
        for expand in (False, True) if degrees % 180 != 90 else (True,):
            expected = F.rotate(image, degrees, theirs, expand, fill=[1, 2, 3])
            assert_nearly_all_equal(vision.Rotate(degrees, ours, expand, fill_value=(1, 2, 3))(photo), expected)
    assert_nearly_all_equal(
        vision.Rotate(40, ours, center=(9, 30))(photo), F.rotate(image, 40, theirs, center=[9.5, 30.5])
    )
    affine = vision.Affine(25, (7 / width, -4 / height), 0.8, (10, -15), ours, 99)
    assert_nearly_all_equal(affine(photo), F.affine(image, 25, [7, -4], 0.8, [10, -15], theirs, 99))
    expected = F.perspective(image, np.add(STARTS, 0.5).tolist(), np.add(ENDS, 0.5).tolist(), theirs)
    assert_nearly_all_equal(vision.Perspective(STARTS, ENDS, ours)(photo), expected)
    tilt, expected = vision.Perspective(STARTS, ENDS, ours), F.perspective(image, STARTS, ENDS, theirs)
    assert_nearly_all_equal(np.asarray(tilt(image)), expected)
    moved, points = vision.Joint([tilt], keypoints="points")(image, np.array(STARTS[:2], float))
    assert moved == tilt(image)
    assert points == pytest.approx(np.array(ENDS[:2]), abs=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 2, 5])
@pytest.mark.parametrize("resample", [Inter.NEAREST, Inter.BILINEAR])
def test_any_type_and_number_of_channels_is_warped_plane_by_plane(dtype, channels, resample):
    image, turn = textured(20, 30, channels), vision.Rotate(20, resample, fill_value=9)
    result = turn(image.astype(dtype))
    assert result.dtype == dtype
    np.testing.assert_allclose(result, np.dstack([turn(image[..., at]) for at in range(channels)]), atol=1.001)


def test_a_palette_image_gets_no_new_entries():
    image = Image.fromarray(textured(20, 30)).quantize(8).point(lambda entry: entry * 9)
    result = vision.Rotate(20, Inter.BICUBIC)(image)
    assert result.mode == "P"
    assert set(np.unique(result)) <= set(np.unique(image))


def test_random_warps_have_torchvisions_distribution():
    y, x = np.mgrid[:40, :48]
    pixels = np.dstack([y * 5 + 30, x * 4 + 30, y * 0 + 255]).astype(np.uint8)
    pairs = [
        (vision.RandomRotation((-10, 60)), reference.RandomRotation((-10, 60))),
        (
            vision.RandomAffine(20, (-0.1, 0.1, -0.2, 0.2), (0.6, 1.2), 25),
            reference.RandomAffine(20, (0.1, 0.2), (0.6, 1.2), 25),
        ),
    ]
    torch.manual_seed(0)
    for ours, theirs in pairs:
        actual = np.array(outcomes(ours, pixels, count=600))
        expected = np.array([theirs(Image.fromarray(pixels)) for _ in actual])
        for part in (np.s_[..., 2], np.s_[:, :20, :, 1], np.s_[:, :, :20, 0]):
            assert_follows(actual[part].mean(axis=(1, 2)), expected[part].mean(axis=(1, 2)))


def test_random_perspective_moves_each_corner_inwards():
    moves = [vision.RandomPerspective(0.5, 0.7).moves(400, 800, Rng(key)) for key in range(600)]
    assert_share(map(bool, moves), 0.7)
    corners = np.array([move.matrix(400, 800) @ (799.5, 0.5, 1) for (move,) in filter(None, moves)])
    assert_follows(corners[:, 0] / corners[:, 2], stats.uniform(599, 201))
    assert_follows(corners[:, 1] / corners[:, 2], stats.uniform(0, 101))


def test_crops_agree_with_torchvision(photo):
    image = Image.fromarray(photo)
    for vertical in (False, True):
        assert vision.TenCrop((40, 51), vertical)(image) == F.ten_crop(image, [40, 51], vertical)
    assert vision.FiveCrop(40)(image) == F.five_crop(image, [40])
    assert vision.Crop((3, 9), (20, 30))(image) == F.crop(image, 3, 9, 20, 30)
    assert vision.ResizedCrop(3, 9, 50, 60, 32)(image) == F.resized_crop(image, 3, 9, 50, 60, [32, 32])
    assert (vision.HorizontalFlip()(image), vision.VerticalFlip()(image)) == (F.hflip(image), F.vflip(image))


def test_patches_put_together_give_the_image():
    image = textured(9, 10)
    patches = vision.SlicePatches(2, 6, fill_value=7)(image)
    whole = np.vstack([np.hstack(patches[:6]), np.hstack(patches[6:])])
    np.testing.assert_array_equal(whole, np.pad(image, [(0, 1), (0, 2), (0, 0)], constant_values=7))
    np.testing.assert_array_equal(vision.SlicePatches(2, 3, vision.SliceMode.DROP)(image)[5], image[4:8, 6:9])


def test_letterbox_and_pad_to_size_centre_the_image():
    image = textured(30, 60)
    small = np.array(Image.fromarray(image).resize((40, 20), Image.Resampling.BILINEAR))
    expected = np.pad(small, [(10, 11), (0, 0), (0, 0)], constant_values=114)
    np.testing.assert_array_equal(vision.Letterbox((41, 40))(image), expected)
    np.testing.assert_array_equal(vision.PadToSize((41, 40), fill_value=114)(small), expected)
    with pytest.raises(ValueError, match=r"\(30, 60\) does not fit in \(41, 40\)"):
        vision.PadToSize((41, 40))(image)


def test_random_resize_uses_four_filters_equally():
    image = textured(20, 20)
    results = outcomes(vision.RandomResize(7), image, count=400)
    for interpolation in (Inter.NEAREST, Inter.BILINEAR, Inter.BICUBIC, Inter.AREA):
        expected = vision.Resize(7, interpolation)(image)
        assert_share((np.array_equal(result, expected) for result in results), 1 / 4)


def test_several_columns_and_the_frames_of_a_clip_share_one_draw():
    image, crop = textured(30, 30), vision.RandomCrop(9)
    first, second, clip = crop(image, image[..., 0], np.stack([image] * 2))
    np.testing.assert_array_equal(first[..., 0], second)
    np.testing.assert_array_equal(clip, [first] * 2)
    with pytest.raises(ValueError, match="images of one size"):
        crop(image, image[1:])


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_crops_flips_and_level_operators_join_the_kernel():
    steps = [
        *(vision.Crop((1, 2), 25), vision.RandomVerticalFlip(), vision.HorizontalFlip(), vision.VerticalFlip()),
        *(vision.ResizedCrop(1, 2, 20, 19, 16), vision.AdjustBrightness(1.2), vision.AdjustGamma(0.8)),
        *(vision.Invert(), vision.Solarize(200), vision.Posterize(6), vision.ToType("float32")),
    ]
    for channels in (1, 3, 4):
        images = np.stack([textured(30, 33, channels, seed) for seed in range(6)])
        dataset = fl.NumpySlicesDataset(images, ["image"]).map(steps)
        assert "kernel(Crop + RandomVerticalFlip" in dataset.explain()
        assert "Posterize + ToType)" in dataset.explain()
        check(dataset, workers=(2,))
