import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import transforms as reference
from torchvision.transforms.autoaugment import _apply_op

from feedline import vision
from feedline.core.rng import Rng
from feedline.vision.edits import Change, edit_image
from tests.support.draws import assert_follows, outcomes
from tests.support.images import textured

FILL = (10, 20, 30)


@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR", "BICUBIC"])
@pytest.mark.parametrize("name", ["RandAugment", "TrivialAugmentWide", "AutoAugment"])
def test_each_operation_gives_torchvisions_pixels(name, interpolation, photo):
    ours = getattr(vision, name)(interpolation=vision.Inter[interpolation], fill_value=FILL)
    size = () if name == "TrivialAugmentWide" else (photo.shape[:2],)
    space = getattr(reference, name)()._augmentation_space(ours.highest + 1, *size)
    image, mode = Image.fromarray(photo), reference.InterpolationMode[interpolation]
    for operation, (magnitudes, signed) in space.items():
        for level in range(0, ours.highest + 1, 1 if interpolation == "NEAREST" else 9) if magnitudes.ndim else [0]:
            sign = -1 if signed and level % 2 else 1
            amount = sign * float(magnitudes[level]) if magnitudes.ndim else 0.0
            expected = np.array(_apply_op(image, operation, amount, mode, list(FILL)))
            actual = edit_image(photo, ours.operation(operation, level, sign, *photo.shape[:2]), FILL)
            np.testing.assert_array_equal(actual, expected, f"{operation} at {level}")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (vision.RandAugment(3, 14), reference.RandAugment(3, 14)),
        (vision.TrivialAugmentWide(), reference.TrivialAugmentWide()),
        *(
            (vision.AutoAugment(p), reference.AutoAugment(reference.AutoAugmentPolicy(p)))
            for p in vision.AutoAugmentPolicy
        ),
    ],
    ids=repr,
)
def test_results_have_torchvisions_distribution(ours, theirs):
    pixels = textured(40, 40) // 2 + np.arange(40, dtype=np.uint8)[:, None] * 2
    torch.manual_seed(0)
    expected = np.array([theirs(Image.fromarray(pixels)) for _ in range(1000)], float)
    actual = np.array(outcomes(ours, pixels), float)
    for measure in (lambda x: x, lambda x: abs(x - pixels), lambda x: x[:, :, :20] - x[:, :, 20:]):
        assert_follows(measure(actual).mean(axis=(1, 2, 3)), measure(expected).mean(axis=(1, 2, 3)))


def test_magnitude_std_spreads_the_magnitude():
    operator = vision.RandAugment(8, 15, magnitude_std=2.0)
    edits = [edit for key in range(1000) for edit in operator.edits(9, 9, Rng(key))]
    factors = np.array([edit.amounts[0] for edit in edits if edit.change is Change.BRIGHTNESS])
    assert_follows(abs(factors - 1) / 0.9 * 30, stats.norm(15, 2))


def test_a_float_image_is_refused_whatever_is_drawn():
    with pytest.raises(TypeError, match="uint8"):
        vision.RandAugment(0)(np.ones((5, 5, 3), np.float32))
