import colorsys

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy import ndimage, stats
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

from feedline import vision
from feedline.core import native
from feedline.core.rng import Rng
from feedline.vision import edits
from feedline.vision.edits import Change, Edit
from feedline.vision.warp import rotation
from tests.support.draws import assert_follows, assert_share, outcomes
from tests.support.images import textured

SMALL = textured(12, 14)
BLENDS = [
    (vision.AdjustBrightness(1.3), lambda image: F.adjust_brightness(image, 1.3)),
    (vision.AdjustContrast(0.4), lambda image: F.adjust_contrast(image, 0.4)),
    (vision.AdjustSaturation(1.8), lambda image: F.adjust_saturation(image, 1.8)),
    (vision.AdjustHue(-0.3), lambda image: F.adjust_hue(image, -0.3)),
    (vision.AdjustSharpness(2.5), lambda image: F.adjust_sharpness(image, 2.5)),
    (vision.AdjustGamma(1.7, 0.9), lambda image: F.adjust_gamma(image, 1.7, 0.9)),
]
LEVELS = [
    (vision.AutoContrast(), F.autocontrast),
    (vision.AutoContrast(4, [0, 255]), lambda image: ImageOps.autocontrast(image, 4, [0, 255])),
    (vision.Equalize(), F.equalize),
    (vision.Invert(), F.invert),
    (vision.Posterize(3), lambda image: F.posterize(image, 3)),
    (vision.Solarize(100), lambda image: F.solarize(image, 100)),
    (vision.Grayscale(), F.rgb_to_grayscale),
    (vision.Grayscale(3), lambda image: F.rgb_to_grayscale(image, 3)),
]


def each(pairs):
    return pytest.mark.parametrize(("operator", "reference"), pairs, ids=[repr(pair[0]) for pair in pairs])


@each(BLENDS + LEVELS)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_bytes_equal_torchvision_on_pil_images(operator, reference, mode, photo):
    image = Image.fromarray(photo).convert(mode)
    expected = reference(image)
    assert operator(image) == Image.fromarray(np.array(expected))
    np.testing.assert_array_equal(operator(np.array(image)), expected, strict=True)


@each(BLENDS)
def test_floats_agree_with_torchvision_on_tensors(operator, reference, photo):
    floats = photo.astype(np.float32) / 255
    expected = reference(torch.from_numpy(floats).permute(2, 0, 1)).permute(1, 2, 0).numpy()
    np.testing.assert_allclose(operator(floats).clip(0, 1), expected, atol=2e-4, strict=True)


@each(BLENDS + LEVELS[:-2])
def test_alpha_a_single_channel_and_a_palette_are_respected(operator, reference):
    rgba = textured(20, 24, 4)
    np.testing.assert_array_equal(operator(rgba), np.dstack([operator(rgba[..., :3]), rgba[..., 3]]))
    np.testing.assert_array_equal(operator(rgba[..., :1]), operator(rgba[..., 0])[..., None], strict=True)
    indexed = Image.fromarray(rgba[..., :3]).quantize(16)
    assert operator(indexed) == operator(indexed.convert("RGB"))


def test_operators_on_levels_refuse_floats():
    with pytest.raises(TypeError, match="got float32; move it before Normalize"):
        vision.Equalize()(SMALL.astype(np.float32))


@pytest.fixture(params=[True, False], ids=["simd", "portable"])
def kernel(request):
    if not native.ACTIVE:
        pytest.skip("needs the native kernels")
    native.kernels.allow_simd(request.param)
    yield
    native.kernels.allow_simd(True)


def assert_kernel_equals_pillow(image, chain):
    expected, actual = image, np.empty_like(image)
    for edit in chain:
        expected = edits._edit_in_python(expected, edit, (7, 8, 9))
    edits.edit_natively([image], [edits.for_kernel(chain, (7, 8, 9))], [actual])
    np.testing.assert_array_equal(actual, expected, str(chain))


def test_the_kernel_equals_pillow_on_chains_of_edits(kernel):
    rng = Rng(0)
    for _ in range(400):
        height, width = (rng.choice([1, 2, 3, 17, 40, 67]) for _ in range(2))
        image = textured(height, width) // rng.choice([1, 1, 3, 255])
        turn = rotation(rng.uniform(-180, 180), (width / 2, height / 2))
        options = [
            *(Edit(Change(number), (rng.choice([0, 1, 2**24, *rng.randoms(6) * 2]),)) for number in (0, 1, 2, 4)),
            *(Edit(Change.HUE, (rng.uniform(-0.5, 0.5),)), Edit(Change.POSTERIZE, (rng.below(9),))),
            *(Edit(Change.SOLARIZE, (rng.uniform(0, 255), 200)), Edit(Change.AUTO_CONTRAST), Edit(Change.EQUALIZE)),
            *(Edit(Change.WARP_NEAREST, turn), Edit(Change.WARP_BILINEAR, turn)),
            Edit(Change.WARP_NEAREST, (1, 0, rng.below(9) - 4, 0, 1, rng.below(9) - 4)),
        ]
        assert_kernel_equals_pillow(image, [rng.choice(options) for _ in range(rng.below(4))])


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_the_kernel_shifts_the_hue_of_every_colour_as_pillow_does():
    colours = np.arange(2**24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    assert_kernel_equals_pillow(colours, [Edit(Change.HUE, (-0.21,))])


def test_hsv_agrees_with_colorsys_and_converts_back(photo):
    floats = photo[::4, ::4] / 255
    hsv = vision.RgbToHsv(is_hwc=True)(floats)
    np.testing.assert_allclose(hsv, np.apply_along_axis(lambda rgb: colorsys.rgb_to_hsv(*rgb), 2, floats), atol=1e-12)
    batch = hsv.transpose(2, 0, 1)[None]
    np.testing.assert_allclose(vision.HsvToRgb()(batch)[0].transpose(1, 2, 0), floats, atol=1e-12)


@pytest.mark.parametrize("name", vision.ConvertMode.__members__)
def test_each_conversion_does_what_its_name_says(name):
    source, target = name.removeprefix("COLOR_").replace("GRAY", "Y").split("2")
    image = textured(9, 11, len(source))
    planes = {"A": np.full((9, 11), 255), **dict(zip(source, image.transpose(2, 0, 1), strict=True))}
    planes = dict.fromkeys("RGB", planes.get("Y")) | planes
    planes["Y"] = 0.299 * planes["R"] + 0.587 * planes["G"] + 0.114 * planes["B"]
    expected = np.dstack([planes[letter] for letter in target]).squeeze()
    np.testing.assert_allclose(vision.ConvertColor(vision.ConvertMode[name])(image), expected, atol=0.51)


def test_blur_agrees_with_scipy(photo):
    expected = ndimage.gaussian_filter(photo.astype(float), (2.0, 0.7, 0), mode="mirror", radius=(4, 1, 0))
    np.testing.assert_allclose(vision.GaussianBlur((3, 9), (0.7, 2.0))(photo), expected, atol=1.5)
    np.testing.assert_array_equal(vision.GaussianBlur(5)(photo), vision.GaussianBlur(5, 1.1)(photo))


@pytest.mark.parametrize(
    ("operator", "fixed"),
    [
        (vision.RandomAdjustSharpness(3, 0.3), vision.AdjustSharpness(3)),
        (vision.RandomAutoContrast(5, prob=0.3), vision.AutoContrast(5)),
        (vision.RandomEqualize(0.3), vision.Equalize()),
        (vision.RandomInvert(0.3), vision.Invert()),
        (vision.RandomGrayscale(0.3), vision.Grayscale(3)),
        (vision.RandomVerticalFlip(0.3), np.flipud),
    ],
)
def test_it_happens_with_its_probability(operator, fixed):
    image = textured(24, 24)
    changed = [not np.array_equal(result, image) for result in outcomes(operator, image)]
    assert_share(changed, 0.3)
    np.testing.assert_array_equal(operator.compute(image, rng=Rng(changed.index(True))), fixed(image))


def drawn(operator, count=1500):
    return [operator.edits(9, 9, Rng(key)) for key in range(count)]


def test_jitter_has_torchvisions_ranges_and_every_order():
    chains = drawn(vision.RandomColorAdjust(1.4, (0.5, 0.7), 0.2, 0.1))
    reference = v2.ColorJitter(1.4, (0.5, 0.7), 0.2, 0.1)
    for change in list(Change)[:4]:
        low, high = getattr(reference, change.name.lower())
        assert_follows([dict(chain)[change][0] for chain in chains], stats.uniform(low, high - low))
        assert_share((chain[0].change is change for chain in chains), 1 / 4)
    assert len({tuple(dict(chain)) for chain in chains}) == 24
    np.testing.assert_array_equal(vision.RandomColorAdjust()(SMALL), SMALL)


def test_amounts_are_uniform():
    for kind, fixed in [
        (vision.RandomColor, vision.AdjustSaturation),
        (vision.RandomSharpness, vision.AdjustSharpness),
    ]:
        assert_follows([edit.amounts[0] for (edit,) in drawn(kind())], stats.uniform(0.1, 1.8))
        np.testing.assert_array_equal(kind((0.3, 0.3))(SMALL), fixed(0.3)(SMALL))
    bits = [edit.amounts[0] for (edit,) in drawn(vision.RandomPosterize((2, 5)))]
    for count in range(2, 6):
        assert_share(np.equal(bits, count), 1 / 4)
    ranges = [edit.amounts for (edit,) in drawn(vision.RandomSolarize((10, 11)))]
    for ends, share in [((10, 11), 0.5), ((10, 255), 0.25), ((11, 255), 0.25)]:
        assert_share((found == ends for found in ranges), share)


def test_lighting_varies_along_imagenets_first_component():
    shifts = np.array(outcomes(vision.RandomLighting(0.5), np.full((1, 1, 3), 128, np.uint8)))[:, 0, 0] - 127.5
    assert_follows(shifts.sum(axis=1) / np.sqrt(3), stats.norm(0, 0.5 * 55.46))
    assert np.corrcoef(shifts.T).min() > 0.95
