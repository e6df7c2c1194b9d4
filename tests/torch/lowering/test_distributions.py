"""Lowered random transforms draw other numbers than torchvision's, from the same distributions."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import transforms as v1
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.autoaugment import _apply_op

from feedline.api.loader import Loader
from feedline.torch.lowering import lower
from feedline.torch.lowering.equivalents import Picture, equivalent
from feedline.vision.edits import edit_image
from tests.support.images import textured
from tests.support.torchvision_sets import repeated

PIXELS = textured(20, 26) // 2 + 40
MEAN, STD = [0.5, 0.4, 0.3], [0.2, 0.3, 0.25]
# The draws are seeded, so this is not a rate of flaky failures.
LEAST_P = 1e-3


def both_epochs(steps, count, pixels=PIXELS):
    dataset = repeated(v1.Compose(steps), pixels, count)
    lowered = lower(dataset)
    assert lowered.whole, lowered.notes
    torch.manual_seed(0)
    theirs = [np.asarray(dataset[index][0]) for index in range(count)]
    return [np.asarray(image) for image, _ in Loader(lowered.elements(), seed=0)], theirs


FEW_OUTCOMES = {
    "crop and flips": lambda T: [T.RandomCrop((21, 27), 1), T.RandomHorizontalFlip(0.3), T.RandomVerticalFlip(0.2)],
    "crop that needs padding": lambda T: [T.RandomCrop((22, 25), pad_if_needed=True, fill=(1, 2, 3))],
    "crop after normalizing": lambda T: [v1.ToTensor(), T.Normalize(MEAN, STD), T.RandomCrop((19, 24))],
    "RandAugment": lambda T: [T.RandAugment(1)],
    "RandAugment, bilinear": lambda T: [T.RandAugment(1, 20, interpolation=InterpolationMode.BILINEAR, fill=99)],
    "TrivialAugmentWide": lambda T: [T.TrivialAugmentWide(2)],
    "order of jitter": lambda T: [T.ColorJitter((1.5, 1.5), (0.5, 0.5), (1.75, 1.75), (0.25, 0.25))],
    "optional edits": lambda T: [T.RandomGrayscale(0.3), T.RandomSolarize(100, 0.6), T.RandomPosterize(3, 0.4)],
    "more of them": lambda T: [
        T.RandomInvert(0.3),
        T.RandomEqualize(0.4),
        T.RandomAutocontrast(),
        T.RandomAdjustSharpness(2),
    ],
    "RandomApply": lambda T: [T.RandomApply([T.Pad(1), T.Grayscale(3)], 0.8)],
    "RandomOrder": lambda T: [T.RandomOrder([T.Pad(2, 50), T.RandomInvert(1), T.Resize((9, 9))])],
}


@pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("recipe", FEW_OUTCOMES)
def test_the_same_images_come_out_as_often(recipe, T):
    ours, theirs = (Counter(image.tobytes() for image in side) for side in both_epochs(FEW_OUTCOMES[recipe](T), 600))
    assert len(theirs) > 1
    common = {outcome for outcome in ours | theirs if ours[outcome] + theirs[outcome] >= 10}
    assert common <= ours.keys() & theirs.keys()
    assert sum(ours[outcome] for outcome in common) > 500
    table = [[side[outcome] for outcome in common] for side in (ours, theirs)]
    assert stats.chi2_contingency(table).pvalue > LEAST_P


def summary(image):
    image = image.astype(np.float64).reshape(image.shape[0], -1)
    rows, columns = np.indices(image.shape)
    return [image.mean(), image.std(), (image * rows).mean(), (image * columns).mean(), np.diff(image).std()]


CONTINUOUS = {
    "RandomResizedCrop": lambda T: [T.RandomResizedCrop(12, (0.2, 0.9), (0.4, 1.2))],
    "ColorJitter": lambda T: [T.ColorJitter(0.6, 0.4, (0.2, 1.1), 0.2)],
    "AutoAugment": lambda T: [T.AutoAugment(T.AutoAugmentPolicy.CIFAR10)],
    "RandomRotation": lambda T: [T.RandomRotation((-10, 50), fill=200)],
    "RandomAffine": lambda T: [T.RandomAffine((0, 20), (0.3, 0.1), (0.6, 1.1), (0, 15, -20, 0))],
    "RandomChoice": lambda T: [T.RandomChoice([T.RandomRotation(30), T.Compose([T.ColorJitter(0.5), T.Pad(1)])])],
    "erasing": lambda T: [v1.ToTensor(), T.Normalize(MEAN, STD), T.RandomErasing(0.7, ratio=(1, 4), value=3)],
    "erasing with noise": lambda T: [v1.ToTensor(), T.RandomErasing(0.9, value="random"), v2.ToPureTensor()],
    "erasing first": lambda T: [v1.ToTensor(), T.RandomErasing(1, value=(1, 0, 0.5)), T.Normalize(MEAN, STD)],
    "erasing of levels": lambda T: [v1.PILToTensor(), T.RandomErasing(1, value=255), T.ConvertImageDtype(torch.float)],
}


@pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("recipe", CONTINUOUS)
def test_the_statistics_of_the_images_agree(recipe, T):
    ramps = np.dstack([*np.indices((20, 26)) * 9, PIXELS[..., 2]]).astype(np.uint8)
    ours, theirs = (np.array([*map(summary, side)]) for side in both_epochs(CONTINUOUS[recipe](T), 500, ramps))
    assert np.ptp(theirs, axis=0).all()
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > LEAST_P / 5


def test_an_erased_patch_is_normalized_exactly():
    steps = [v1.ToTensor(), v1.RandomErasing(1, value=0.3), v1.Normalize(MEAN, STD, inplace=True)]
    ours, theirs = both_epochs(steps, 40)
    assert np.array_equal(np.unique(ours), np.unique(theirs))


@pytest.mark.parametrize("mode", [InterpolationMode.NEAREST, InterpolationMode.BILINEAR])
def test_every_magnitude_of_every_operation_gives_torchvisions_pixels(mode):
    narrow, wide = v1.RandAugment(interpolation=mode), v1.TrivialAugmentWide(interpolation=mode)
    for theirs, space in ((narrow, narrow._augmentation_space(31, (20, 26))), (wide, wide._augmentation_space(31))):
        ours = pickle.loads(pickle.dumps(equivalent(theirs, Picture(3, tensor=False, levels=True))))
        for name, (amounts, signed) in space.items():
            for magnitude, amount in enumerate(amounts.reshape(-1).tolist()):
                for sign in (1, -1) if signed else (1,):
                    expected = _apply_op(Image.fromarray(PIXELS), name, sign * amount, mode, None)
                    result = edit_image(PIXELS, ours._operation(name, magnitude, sign, 20, 26))
                    assert np.array_equal(result, expected), (name, sign * magnitude)
