"""The same expressions with our operators and with MindSpore's, on a drawing and on a real photograph.

Left out, because MindSpore 2.10 departs from its own manual there: NormalizePad with channels last, OneHot of several
labels with smoothing, AdjustHue and the gain of AdjustGamma on floats, and the policies, where RandAugment gives some
black images. The policies are compared with torchvision instead.
"""

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from tests.support.peers import differences, exactly, nearly, on_both, spread

QUAD = "[(0, 0), (200, 0), (200, 150), (0, 150)], [(10, 20), (190, 5), (170, 140), (25, 130)]"
MODES = "BGR2BGRA BGR2RGBA BGR2RGB BGR2GRAY RGB2GRAY"
KINDS = ("RGB.png", "RGBA.png", "L.png", "LA.png", "P.png", "deep.png", "turned.jpg")

# The largest mean difference, on the scale of the result. MindSpore's arrays go through OpenCV, which rounds
# where Pillow truncates, and blends a warp's edge with the fill.
TOLERANCES = {
    0: [
        *("Crop((10, 20), (50, 70))(image)", "CenterCrop((50, 70))(image)", "CenterCrop((160, 210))(image)"),
        *("HorizontalFlip()(image)", "VerticalFlip()(image)", "Invert()(image)", "Posterize(3)(image)"),
        *("Solarize(100)(image)", "Solarize((50, 120))(image)", "RandomSolarize((99, 99))(image)"),
        *("RandomPosterize(2)(image)", "Erase(5, 10, 30, 40, (1.0, 2.0, 3.0))(image)", "HWC2CHW()(image)"),
        *("Pad((3, 5), (1, 2, 3))(image)", "Pad((1, 2, 3, 4), padding_mode=Border.REFLECT)(image)"),
        *("PadToSize((160, 210))(image)", "PadToSize(220, (3, 7), padding_mode=Border.SYMMETRIC)(image)"),
        *("SlicePatches(2, 4, fill_value=9)(image)", "SlicePatches(4, 2, SliceMode.DROP)(image)"),
        *("FiveCrop((40, 62))(ToPIL()(image))", "TenCrop(40, True)(ToPIL()(image))", "Grayscale()(ToPIL()(image))"),
        *("Grayscale(3)(ToPIL()(image))", "RandomGrayscale(1.0)(ToPIL()(image))", "Equalize()(ToPIL()(image))"),
        *("AdjustHue(0.2)(ToPIL()(image))", "AutoContrast(5.0, [0, 255])(ToPIL()(image))", "ToType(np.int16)(image)"),
        *(f"ConvertColor(ConvertMode.COLOR_{mode})(image)" for mode in MODES.split()),
        "RandomHorizontalFlipWithBBox(1.0)(image, boxes)",
        "RandomVerticalFlipWithBBox(1.0)(image, boxes)",
        "RandomCropWithBBox((157, 205), (1, 2, 3, 4))(image, boxes)",
        "BoundingBoxAugment(Invert(), 1.0)(image, boxes)",
        "RandomHorizontalFlip(1.0)(image, image)",
        *(f"read_image(files['{kind}'], ImageReadMode.{mode})" for kind in KINDS for mode in ("UNCHANGED", "COLOR")),
        *(
            "read_file(files['turned.jpg'])[:4]",
            "Decode()(encode_png(image, 1))",
            "Decode()(encode_png(image[..., 0]))",
        ),
        "[f(x) for f in (get_image_size, get_image_num_channels) for x in (image, image[..., 0], ones[None])]",
        "[f(ToPIL()(image)) for f in (get_image_size, get_image_num_channels)]",
        "HorizontalFlip()(np.stack([image, image]))",
        *("Concatenate(0, vector[:2], vector[3:])(vector)", "Concatenate()(vector, vector)", "Duplicate()(vector)"),
        *("Fill(3)(vector)", "Mask(Relational.GE, 3)(vector)", "OneHot(10)(vector)", "OneHot(10)(vector[:1])"),
        *("PadEnd([9], -1)(vector)", "PadEnd([1, 6])(boxes)", "PadEnd([3])(np.array(['a', 'bc']))"),
        *("Slice(1)(vector)", "Slice([0, -1])(vector)", "Slice(slice(1, 6, 2))(vector)", "Slice(None)(vector)"),
        *("Slice([1, 0], [0, 2])(boxes)", "Slice(..., 1)(boxes)", "Unique()(vector[None])", "TypeCast(np.int8)(boxes)"),
    ],
    1e-5: [
        *("Normalize([120.0, 110.0, 100.0], [50.0, 60.0, 70.0])(image)", "Rescale(0.01, -1.0)(image)"),
        *("NormalizePad([120.0] * 3, [50.0, 60.0, 70.0], is_hwc=False)(HWC2CHW()(image))", "ToTensor()(image)"),
        *("RgbToHsv()(ToTensor(np.float64)(image))", "HsvToRgb(True)(floats)", "OneHot(10, 0.1)(vector[:1])"),
        "LinearTransformation(np.tri(12), np.arange(12.0))(floats[:2, :2])",
        *("AdjustGamma(0.6)(floats)", "AdjustBrightness(0.7)(floats)", "AdjustSaturation(0.5)(floats)"),
        "AdjustContrast(0.5)(floats)",
        *("ResizeWithBBox((70, 90))(image, boxes)[1]", "RandomResizeWithBBox(70)(image, boxes)[1]"),
    ],
    0.01: [f"Perspective({QUAD}, Inter.{name})(ToPIL()(image))" for name in ("NEAREST", "BILINEAR", "BICUBIC")],
    0.8: [
        *(f"read_image(files['{kind}'], ImageReadMode.GRAYSCALE)" for kind in KINDS),
        *("Decode()(encode_jpeg(image))", "Decode()(encode_jpeg(image[..., :1], 20))"),
        *("AdjustBrightness(1.3)(image)", "AdjustContrast(0.6)(image)", "AdjustSaturation(1.5)(image)"),
        *("AdjustSharpness(2.0)(image)", "AdjustGamma(0.6, 0.9)(image)", "AutoContrast(2.0)(image)"),
        *("RandomColor((0.4, 0.4))(image)", "RandomSharpness((0.3, 0.3))(image)", "GaussianBlur(5)(image)"),
        *("GaussianBlur((3, 9), (0.5, 3.0))(image)", "RandomAdjustSharpness(3.0, 1.0)(image)"),
        *("Resize(70, **plain)(image)", "ResizedCrop(5, 9, 100, 120, 50, **plain)(image)"),
        *("Rotate(25)(image)", "Rotate(90, expand=True)(image)", "Rotate(-40, center=(30, 60), fill_value=99)(image)"),
        "RandomRotation((25, 25))(image)",
        *("Affine(20, (0, 0), 1.0, 0)(image)", "Affine(0, (0.1, -0.2), 1.0, 0)(image)"),
        *("Affine(0, (0, 0), 0.7, 0)(image)", "Affine(0, (0, 0), 1.0, (15, 0))(image)"),
        *("Affine(0, (0, 0), 1.0, (0, 15))(image)", "Affine(20, (0.1, -0.2), 0.8, (10, 15))(image)"),
        "RandomAffine((20, 20), (20 / 201, 20 / 201, -30 / 151, -30 / 151), (0.8, 0.8), (9, 9, 5, 5))(image)",
        f"Perspective({QUAD}, Inter.NEAREST)(image)",
    ],
    2: ["AdjustHue(0.2)(image)", f"Perspective({QUAD})(image)", "Rotate(25, Inter.BICUBIC)(image)"],
}
FIXED = [(expression, limit) for limit, expressions in TOLERANCES.items() for expression in expressions]

# Each gives one number about `op`, whose distribution over many calls must be the same.
RANDOM = [
    ("CutOut(12)", "(op(ones.copy()) == 0).mean()"),
    ("RandomErasing(0.7)", "(op(ones.T) == 0).any(1).mean()"),
    ("RandomSolarize((40, 200))", "(op(ramp) != ramp).mean()"),
    ("RandomPosterize((2, 5))", "op(ramp).max()"),
    ("RandomLighting(0.3)", "op(ones * 100)[0, 0, 0]"),
    ("RandomPerspective(0.6, 0.8, Inter.NEAREST)", "np.mean(op(ToPIL()(ones.repeat(4, 0).repeat(4, 1))))"),
    ("RandomResizedCrop(8, interpolation=Inter.NEAREST)", "np.ptp(op(ramp.reshape(256, 1, 3).repeat(256, 1)))"),
    ("RandomCrop(30, 3, True)", "op(ones).mean()"),
    ("UniformAugment([Invert(), Posterize(1), Solarize(7)], 2)", "op(ramp).sum()"),
    ("RandomSelectSubpolicy([[(Invert(), 0.5), (Posterize(1), 0.8)], [(Solarize(7), 0.3)]])", "op(ramp).sum()"),
    ("MixUpBatch(0.5)", "op(np.stack([ones] * 6), np.eye(6))[1][0, 0]"),
    (
        "CutMixBatch(ImageBatchFormat.NHWC, 1.0, 0.8)",
        "op(np.stack([ones.repeat(4, 0).repeat(4, 1)] * 6), np.eye(6))[1][0, 0]",
    ),
    ("MixUp(6, 0.5)", "op(np.stack([ones] * 6), np.eye(6))[1][0, 1]"),
]
DRAWS = 1500


def many(operator, measure):
    return f"[{measure} for op in [{operator}] for _ in range({DRAWS})]"


def drawing(height=151, width=201):
    """Waves of several lengths in each channel, and a block with sharp edges. Integers keep it alike everywhere."""
    y, x, channel = np.ogrid[:height, :width, :3]
    waves = (np.abs((a * x + b * y + 37 * channel * a) % 200 - 100) for a, b in ((1, 2), (3, -1), (-2, 5)))
    pixels = 10 + sum(wave * weight for wave, weight in zip(waves, (12, 7, 4), strict=True)) // 10
    pixels[40:90, 60:110] = (230, 40, 90)
    return pixels.astype(np.uint8)


def write_files(image, folder):
    picture, exif = Image.fromarray(image), Image.Exif()
    for mode in ("RGB", "RGBA", "L", "LA", "P"):
        picture.convert(mode).save(folder / f"{mode}.png")
    Image.fromarray(image[..., 0].astype(np.uint16) * 255).save(folder / "deep.png")
    exif[0x0112] = 6
    picture.save(folder / "turned.jpg", exif=exif)
    return {kind: str(folder / kind) for kind in KINDS}


@pytest.fixture(scope="module")
def results(real_files, live_peer, tmp_path_factory):
    image = drawing()
    if real_files:
        photograph = vision.Decode()(sorted((real_files / "imagenet").glob("*/*"))[7].read_bytes())
        image = vision.Resize((151, 201))(photograph)
    inputs = {
        "image": image,
        "floats": image.astype(np.float32) / 255,
        "boxes": np.array([[10, 20, 50, 40], [100, 70, 80, 60]], np.float32),
        "vector": np.array([4, 1, 4, 7, 1, 3], np.int32),
        "ones": np.ones((20, 28, 3), np.uint8),
        "ramp": np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, 2),
        "files": write_files(image, tmp_path_factory.mktemp("images")),
    }
    setup = """if True:
        from {ds}.transforms import *
        from {ds}.vision import *
        from {ds}.vision.utils import *
        plain = dict(antialias=False) if "{ds}" == "feedline" else dict()
    """
    forms = {expression: nearly if tolerance else exactly for expression, tolerance in FIXED}
    forms |= {many(*pair): spread for pair in RANDOM}
    return on_both(live_peer("mindspore"), None if real_files else "vision", setup, forms, inputs)


@pytest.mark.parametrize(("expression", "tolerance"), FIXED)
def test_the_results_agree(results, expression, tolerance):
    ours, theirs = results(expression)
    if tolerance:
        assert max(apart.mean() for apart, _ in differences(ours, theirs)) <= tolerance
    else:
        assert ours == theirs


@pytest.mark.parametrize(("operator", "measure"), RANDOM)
def test_the_distributions_agree(results, operator, measure):
    fl.config.set_seed(0)  # MindSpore gets none, since it would then repeat one draw in every call.
    (mean, deviation), (their_mean, their_deviation) = results(many(operator, measure))
    assert abs(mean - their_mean) < 0.15 * their_deviation
    assert deviation == pytest.approx(their_deviation, rel=0.15)
