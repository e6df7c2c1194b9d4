import importlib

import numpy as np
import pytest
from PIL import Image

from feedline import transforms, vision
from tests.support.draws import assert_share, outcomes
from tests.support.images import encoded, textured

BAD = {
    "AdjustHue(0.6)": "hue_factor must be from -0.5 to 0.5",
    "AdjustBrightness(-1)": "brightness_factor",
    "Affine(0, (2, 0), 1, 0)": "translate",
    "Affine(0, (0, 0), 0, 0)": "scale must be above 0",
    "AutoAugment('imagenet')": "AutoAugmentPolicy",
    "AutoContrast(50)": "below 50",
    "Crop((-1, 0), 3)": "coordinates",
    "GaussianBlur(4)": "odd",
    "Grayscale(2)": "one of 1, 3",
    "Joint([Invert()], masks='image')": "'image' twice",
    "Joint([FiveCrop(3)])": "cannot follow FiveCrop",
    "LinearTransformation(np.eye(3), np.ones(4))": r"\(3, 3\) and \(4,\)",
    "MixBatch(3, mixup_alpha=0, cutmix_alpha=0)": "both be 0",
    "NormalizePad([1], [1], 'int8')": "dtype",
    "Perspective([(0, 0), (1, 1), (2, 2), (0, 5)], [(0, 0), (5, 0), (5, 5), (0, 5)])": "no three on one line",
    "RandAugment(magnitude=31)": "from 0 to 30",
    "RandomAffine(5, (0.2, 0.1))": r"\(lowest, highest\)",
    "RandomColorAdjust(hue=0.6)": "hue",
    "RandomErasing(value='noise')": "'random'",
    "RandomPosterize((0, 3))": "bits",
    "RandomSelectSubpolicy([[(Invert(), 2)]])": "probability",
    "Rotate(5, Inter.ANTIALIAS)": "use Inter.BICUBIC",
    "Solarize((9, 3))": "threshold",
    "UniformAugment([Invert()])": "num_ops",
}


@pytest.mark.parametrize(("call", "message"), BAD.items(), ids=list(BAD))
def test_a_bad_argument_is_refused_at_once(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eval(call, {**vars(vision), "np": np})


@pytest.mark.parametrize("package", [vision, transforms])
@pytest.mark.parametrize("alias", ["transforms", "c_transforms"])
def test_the_old_module_names_hold_the_same_operators(package, alias):
    module = importlib.import_module(f"{package.__name__}.{alias}")
    assert getattr(package, alias) is module
    assert all(getattr(module, name) is getattr(package, name) for name in package.__all__)


def test_py_transforms_decodes_to_pil_and_then_takes_channels_first():
    old, image = vision.py_transforms, textured(20, 30)
    decoded = old.Decode()(encoded(image, "PNG"))
    assert isinstance(decoded, Image.Image)
    result = old.Normalize([0.5, 0.4, 0.3], [2, 2, 2])(old.ToTensor()(decoded))
    np.testing.assert_allclose(result.transpose(1, 2, 0), (image / 255 - (0.5, 0.4, 0.3)) / 2, atol=1e-6)
    erased = old.Cutout(9, 20)(result + 1) == 0
    assert erased.any() and (erased == erased[0]).all()


def test_tensor_operators_agree_with_numpy(photo):
    padded = vision.NormalizePad([1, 2, 3], [2, 4, 8], "float16")(photo)
    expected = np.dstack([(photo - (1, 2, 3)) / (2, 4, 8), photo[..., 0] * 0]).astype(np.float16)
    np.testing.assert_array_equal(padded, expected, strict=True)
    matrix, corner = np.tri(48), photo[:4, :4]
    whitened = vision.LinearTransformation(matrix, np.arange(48))(corner)
    np.testing.assert_allclose(whitened, ((corner.ravel() - np.arange(48)) @ matrix).reshape(4, 4, 3))
    np.testing.assert_array_equal(vision.ToNumpy()(vision.ToPIL()(photo)), photo, strict=True)


def appending(*letters):
    return [lambda text, letter=letter: text + letter for letter in letters]


def test_the_selections_have_their_distributions():
    results = outcomes(vision.UniformAugment(appending(*"abcd"), 2), "")
    assert max(map(len, results)) == 2
    assert_share(("c" in text for text in results), 1 / 4)
    assert_share((text == "" for text in results), 1 / 4)
    a, b, c = appending(*"abc")
    results = outcomes(vision.RandomSelectSubpolicy([[(a, 1), (b, 0.4)], [(c, 0.5)]]), "")
    for text, share in {"ab": 0.2, "a": 0.3, "c": 0.25, "": 0.25}.items():
        assert_share((result == text for result in results), share)
