"""The same expressions with our operators and with MindSpore's, on a real photograph.

Left out, because MindSpore 2.10 departs from its own manual there: NormalizePad with channels last, OneHot of several
labels with smoothing, AdjustHue and the gain of AdjustGamma on floats, and the policies, where RandAugment gives some
black images. The policies are compared with torchvision instead.
"""

import pickle
import subprocess

import numpy as np
import pytest

import feedline as fl
from feedline import transforms, vision
from tests.support import evaluate_operators

pytestmark = pytest.mark.peer

QUAD = "[(0, 0), (200, 0), (200, 150), (0, 150)], [(10, 20), (190, 5), (170, 140), (25, 130)]"
MODES = "BGR2BGRA BGR2RGBA BGR2RGB BGR2GRAY RGB2GRAY"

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
    0.8: [
        *("AdjustBrightness(1.3)(image)", "AdjustContrast(0.6)(image)", "AdjustSaturation(1.5)(image)"),
        *("AdjustSharpness(2.0)(image)", "AdjustGamma(0.6, 0.9)(image)", "AutoContrast(2.0)(image)"),
        *("RandomColor((0.4, 0.4))(image)", "RandomSharpness((0.3, 0.3))(image)", "GaussianBlur(5)(image)"),
        *("GaussianBlur((3, 9), (0.5, 3.0))(image)", "RandomAdjustSharpness(3.0, 1.0)(image)"),
        *("Resize(70, antialias)(image)", "ResizedCrop(5, 9, 100, 120, 50, antialias)(image)"),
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
    ("RandomResizedCrop(8, interpolation=Inter.NEAREST)", "np.ptp(op(image).mean(2))"),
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


@pytest.fixture(scope="module")
def results(shared_data, peer_python, tmp_path_factory):
    photograph = vision.Decode()(sorted((shared_data / "imagenet").glob("*/*"))[7].read_bytes())
    image = vision.Resize((151, 201))(photograph)
    inputs = {
        "image": image,
        "floats": image.astype(np.float32) / 255,
        "boxes": np.array([[10, 20, 50, 40], [100, 70, 80, 60]], np.float32),
        "vector": np.array([4, 1, 4, 7, 1, 3], np.int32),
        "ones": np.ones((20, 28, 3), np.uint8),
        "ramp": np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, 2),
    }
    expressions = [expression for expression, _ in FIXED] + [many(*pair) for pair in RANDOM]
    fl.config.set_seed(0)
    ours = [text.replace("antialias", "antialias=False") for text in expressions]
    theirs = [text.replace(", antialias", "") for text in expressions]
    path = tmp_path_factory.mktemp("mindspore") / "exchange"
    path.write_bytes(pickle.dumps((theirs, {name: (x.tobytes(), x.dtype.str, x.shape) for name, x in inputs.items()})))
    subprocess.run([peer_python("mindspore"), evaluate_operators.__file__, path], check=True, capture_output=True)
    expected = pickle.loads(path.read_bytes())
    actual = evaluate_operators.evaluate(ours, inputs, vision, transforms)

    def pair(expression):
        at = expressions.index(expression)
        for result in (actual[ours[at]], expected[theirs[at]]):
            assert not isinstance(result, str), result
        unpacked = [np.frombuffer(data, kind).reshape(shape) for data, kind, shape in expected[theirs[at]]]
        return zip(actual[ours[at]], unpacked, strict=True)

    return pair


@pytest.mark.parametrize(("expression", "tolerance"), FIXED)
def test_the_results_agree(results, expression, tolerance):
    for actual, expected in results(expression):
        assert actual.shape == expected.shape
        if expected.dtype.kind == "U":
            assert actual.tolist() == expected.tolist()
            continue
        assert actual.dtype == expected.dtype
        assert np.abs(actual.astype(float) - expected).mean() <= tolerance


@pytest.mark.parametrize(("operator", "measure"), RANDOM)
def test_the_distributions_agree(results, operator, measure):
    ((actual, expected),) = results(many(operator, measure))
    shares = np.linspace(0.1, 0.9, 9)
    ours, theirs = actual.astype(float), expected.astype(float)
    spread = theirs.std()
    assert spread > 0
    assert abs(ours.mean() - theirs.mean()) < 0.15 * spread, (np.quantile(ours, shares), np.quantile(theirs, shares))
    assert ours.std() == pytest.approx(spread, rel=0.15)
