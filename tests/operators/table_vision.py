import numpy as np

from feedline import vision as v
from tests.support.images import encoded, textured
from tests.support.operator_cases import Case

IMAGES = [textured(30, 44, seed=seed) for seed in range(4)]
FILES = [np.frombuffer(encoded(image), np.uint8) for image in IMAGES]
BOXES = [np.array([[2 + row, 3, 20, 15], [30, 20, 12, 9]], np.float32)[: row % 3] for row in range(4)]
LABELS = [np.arange(len(boxes)) for boxes in BOXES]
ONE_HOT = np.eye(4, dtype=np.int32)
UNDECODED = ["[0-9] encoded bytes", "add Decode first"]
CORNERS = [(0, 0), (43, 0), (43, 29), (0, 29)]
SOME = [v.Invert(), v.RandomHorizontalFlip(), v.RandomRotation(20)]


def on_images(*operators, form=lambda image: image):
    return [Case(operator, [(form(image),) for image in IMAGES], (FILES[0],), UNDECODED) for operator in operators]


def with_boxes(*operators):
    rows = list(zip(IMAGES, BOXES, strict=True))
    return [Case(op, rows, (IMAGES[0], np.ones(3)), [r"shape \(3,\)", "input_columns"]) for op in operators]


def on_batches(operator, labels):
    rows = [(np.roll(IMAGES, row, axis=0), labels) for row in range(3)]
    return Case(operator, rows, (IMAGES[0], labels[0]), [r"\(30, 44, 3\)", "call batch first"])


CASES = [
    *on_images(
        *(v.AdjustBrightness(1.4), v.AdjustContrast(0.6), v.AdjustGamma(0.5, 0.9), v.AdjustHue(-0.2)),
        *(v.AdjustSaturation(1.7), v.AdjustSharpness(2), v.AutoContrast(), v.AutoContrast(3, [0, 255]), v.Equalize()),
        *(v.Invert(), v.Posterize(3), v.Solarize((90, 180)), v.GaussianBlur((3, 5)), v.RandomLighting(0.5)),
        *(v.RandomAdjustSharpness(2), v.RandomAutoContrast(), v.RandomColor(), v.RandomEqualize(), v.RandomInvert()),
        *(v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1), v.RandomGrayscale(0.5), v.RandomPosterize((2, 6))),
        *(v.RandomSharpness(), v.RandomSolarize(), v.Grayscale(), v.Grayscale(3), v.RgbToHsv(True), v.HsvToRgb(True)),
        *(v.ConvertColor(v.ConvertMode.COLOR_RGB2GRAY), v.ConvertColor(v.ConvertMode.COLOR_RGB2BGRA)),
        *(v.AutoAugment(), v.RandAugment(magnitude_std=0.5), v.TrivialAugmentWide(interpolation=v.Inter.BILINEAR)),
        *(v.Affine(20, (0.1, -0.1), 0.8, (5, 10)), v.RandomAffine(20, (-0.1, 0.1), (0.8, 1.2), 5, v.Inter.BILINEAR)),
        *(v.Rotate(30, expand=True), v.RandomRotation(30), v.RandomPerspective()),
        v.Perspective(CORNERS, [(4, 2), (40, 5), (38, 27), (1, 25)]),
        *(v.CenterCrop(33), v.Crop((3, 5), (10, 20)), v.RandomCrop(32, 2), v.Pad((1, 2)), v.PadToSize((33, 50))),
        *(v.FiveCrop(11), v.TenCrop((9, 12)), v.SlicePatches(4, 3), v.SlicePatches(4, 3, v.SliceMode.DROP)),
        *(v.HorizontalFlip(), v.VerticalFlip(), v.RandomHorizontalFlip(), v.RandomVerticalFlip()),
        *(v.Resize(20), v.RandomResize((20, 25)), v.ResizedCrop(2, 3, 20, 30, 12), v.RandomResizedCrop(16)),
        *(v.Letterbox(32), v.CutOut(8, 2), v.Erase(2, 3, 10, 50, (1, 2, 3)), v.ToPIL()),
        *(v.HWC2CHW(), v.ToTensor(), v.Rescale(0.5, 1), v.Normalize([1, 2, 3], [4, 5, 6])),
        *(v.RandomGaussianBlur(5, prob=0.7), v.Resize(20, max_size=24), v.Resize(None, max_size=24)),
        v.NormalizePad([1, 2, 3], [4, 5, 6], "float16"),
        v.RandomSelectSubpolicy([[(SOME[0], 1), (SOME[1], 0.5)], [(SOME[2], 1)]]),
    ),
    *on_images(v.RandomErasing(0.8, value="random"), form=v.ToTensor()),
    *on_images(v.LinearTransformation(np.eye(48, k=1), np.ones(48)), form=v.Resize((4, 4))),
    Case(v.RandomErasing(), [(v.HWC2CHW()(IMAGES[0]),)], (IMAGES[0],), [r"\(30, 44, 3\)", "after HWC2CHW"]),
    Case(v.ScaleJitter(32), [(image,) for image in IMAGES], (FILES[0],), UNDECODED),
    Case(
        v.Views([[v.RandomResizedCrop(16), *SOME, v.ToTensor()], v.Resize(8)]),
        [(file,) for file in FILES],
        ("a.jpg",),
        ["the text 'a.jpg'", "add ReadFile"],
    ),
    Case(v.UniformAugment(SOME), [(image,) for image in IMAGES], None),
    Case(v.ToNumpy(), [(v.ToPIL()(image),) for image in IMAGES], (b"bytes",), ["got bytes", "add Decode"]),
    Case(v.ToType("float32"), [(image,) for image in IMAGES], (None,), ["got NoneType", "input_columns"]),
    *(
        Case(operator, [(file,) for file in FILES], (IMAGES[0],), [r"\(30, 44, 3\)", "remove one Decode"])
        for operator in (v.Decode(), v.RandomCropDecodeResize(16))
    ),
    *with_boxes(
        *(v.ResizeWithBBox(20), v.RandomResizeWithBBox(20), v.RandomCropWithBBox(20), v.RandomResizedCropWithBBox(20)),
        *(v.RandomHorizontalFlipWithBBox(), v.RandomVerticalFlipWithBBox(), v.BoundingBoxAugment(SOME[2], 0.7)),
        v.RandomIoUCrop(),
    ),
    Case(
        v.Joint([*SOME, v.RandomResizedCrop(16)], masks="mask", boxes="boxes", labels="labels"),
        [(image, image[..., 0] // 64, *rest) for image, *rest in zip(IMAGES, BOXES, LABELS, strict=True)],
        (IMAGES[0], IMAGES[0][..., 0], BOXES[2], LABELS[1]),
        ["has 1 entries", "an entry for each of the 2 boxes"],
        knows="",
    ),
    Case(
        v.Mosaic(32),
        [(IMAGES, BOXES, LABELS), (IMAGES[::-1], BOXES, LABELS)],
        (IMAGES[0], BOXES[0], LABELS[0]),
        ["got one ndarray", r"sample_with\(3\)"],
        knows="",
    ),
    on_batches(v.MixUp(4, 0.4), ONE_HOT),
    on_batches(v.MixUpBatch(), ONE_HOT),
    on_batches(v.CutMixBatch(v.ImageBatchFormat.NHWC, prob=0.7), ONE_HOT),
    on_batches(v.MixBatch(4, label_smoothing=0.1), np.arange(4)),
]
