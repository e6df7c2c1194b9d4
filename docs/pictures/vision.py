"""A picture of each image operator's effect."""

import functools
import io
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from docs.pictures.strip import Example, examples, stretched, strip
from feedline import vision
from feedline.core.rng import Rng

WIDTH, HEIGHT = 128, 96
BOXES = np.array([[14, 34, 50, 46], [82, 38, 32, 46]], np.float32)
NORMAL = "[124, 116, 104], [58, 57, 57]"

# fmt: off
EXAMPLES = examples(
    image=[
        "AdjustBrightness(1.4)", "AdjustContrast(1.8)", "AdjustGamma(2.2)", "AdjustHue(0.25)", "AdjustSaturation(0.3)",
        "AdjustSharpness(6)", "Affine(15, (0.1, 0), 0.8, 10)", "AutoAugment()", "AutoContrast(2)", "CenterCrop(64)",
        "ConvertColor(ConvertMode.COLOR_RGB2BGR)", "Crop((28, 8), (56, 64))", "CutOut(28, 3)", "Equalize()",
        "Erase(20, 60, 40, 50, (255, 0, 255))", "FiveCrop(56)", "GaussianBlur(9)", "Grayscale()", "HWC2CHW()",
        "HorizontalFlip()", "Invert()", "Letterbox(96)", f"Normalize({NORMAL})", f"NormalizePad({NORMAL})",
        "Pad(16, padding_mode=Border.REFLECT)", "PadToSize((112, 160), fill_value=128)", "Posterize(2)",
        "Perspective([(0, 0), (127, 0), (127, 95), (0, 95)], [(25, 10), (105, 0), (127, 95), (0, 80)])",
        "RandAugment(magnitude=15)", "RandomAdjustSharpness(6)", "RandomAffine(20, (-0.1, 0.1), (0.7, 1.1), 10)",
        "RandomAutoContrast(2)", "RandomColor()", "RandomColorAdjust(0.4, 0.4, 0.4, 0.1)", "RandomCrop(64)",
        "RandomEqualize()", "RandomErasing(is_hwc=True)", "RandomGrayscale(0.5)", "RandomHorizontalFlip()",
        "RandomInvert()", "RandomLighting(1.0)", "RandomPerspective(prob=1)", "RandomPosterize((1, 3))",
        "RandomResize(48)", "RandomResizedCrop(96)", "RandomRotation(30)", "RandomSharpness((0, 8))",
        "RandomSelectSubpolicy([[(Invert(), 1), (VerticalFlip(), 0.5)], [(Posterize(2), 1)]])", "RandomSolarize()",
        "RandomVerticalFlip()", "Rescale(-1 / 255, 1)", "Resize((48, 112))", "ResizedCrop(28, 8, 56, 64, 96)",
        "Rotate(20, Inter.BILINEAR, expand=True)", "SlicePatches(2, 2)", "Solarize(150)",
        "TenCrop(56)", "ToNumpy()", "ToPIL()", "ToTensor()", "ToType('float32')", "TrivialAugmentWide()",
        "UniformAugment([Invert(), VerticalFlip(), Posterize(2)])", "VerticalFlip()", "RandomGaussianBlur(9)",
        "ScaleJitter(96, (0.3, 1.2))",
        "Views([[RandomResizedCrop(96, (0.4, 1))], [RandomResizedCrop(48, (0.05, 0.4))]])",
    ],
    file=["Decode()", "RandomCropDecodeResize(96)"],
    floats=["RgbToHsv(is_hwc=True)"],
    hsv=["HsvToRgb(is_hwc=True)"],
    thumbnail=["LinearTransformation(numpy.eye(576) - numpy.eye(576, k=3), numpy.zeros(576))"],
    boxes=[
        "BoundingBoxAugment(Invert(), 0.5)", "RandomCropWithBBox(72)", "RandomHorizontalFlipWithBBox()",
        "RandomResizeWithBBox(56)", "RandomResizedCropWithBBox(96, (0.3, 1))", "RandomVerticalFlipWithBBox()",
        "ResizeWithBBox((56, 112))", "Joint([RandomRotation(15), RandomResizedCrop(96, (0.4, 1))], boxes='bbox')",
        "RandomIoUCrop()",
    ],
    four=["Mosaic(128)"],
    batch=["CutMixBatch(ImageBatchFormat.NHWC)", "MixBatch(2)", "MixUp(2, 4.0)", "MixUpBatch(4.0)"],
)
# fmt: on


@functools.cache
def scene() -> np.ndarray:
    """A house and a tree, in muted colours, so that there is room to change them."""
    shades = np.linspace((95, 140, 200), (205, 205, 190), HEIGHT * 4)
    image = Image.fromarray(np.repeat(shades[:, None], WIDTH * 4, axis=1).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    pen.ellipse((400, 28, 476, 104), (220, 195, 90))
    pen.ellipse((-160, 200, 380, 520), (105, 145, 95))
    pen.ellipse((140, 240, 760, 600), (80, 125, 75))
    pen.rectangle((76, 212, 236, 320), (205, 185, 150))
    pen.polygon([(56, 212), (156, 136), (256, 212)], (165, 70, 55))
    pen.rectangle((96, 248, 132, 320), (85, 60, 50))
    pen.rectangle((164, 236, 216, 280), (70, 100, 145), (215, 215, 205), 5)
    pen.rectangle((382, 250, 402, 336), (95, 70, 50))
    pen.ellipse((328, 152, 456, 280), (50, 100, 60))
    for x in range(16, 512, 32):
        pen.rectangle((x, 346, x + 8, 376), (200, 195, 180))
    return np.array(image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS))


def _inputs(given: str) -> tuple[Any, ...]:
    image, file = scene(), io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    others = [vision.AdjustHue(share)(image) for share in (0.2, 0.45, -0.25)]
    return {
        "image": (image,),
        "file": (file.getvalue(),),
        "floats": (image / 255,),
        "hsv": (vision.RgbToHsv(True)(image / 255),),
        "thumbnail": (vision.Resize((12, 16))(image),),
        "boxes": (image, BOXES),
        "four": ([image, *others], [BOXES] * 4),
        "batch": (np.stack([image, others[1][:, ::-1]]), np.eye(2)),
    }[given]


def _tiles(image: Any, boxes: Any = ()) -> list[Image.Image]:
    pixels = scene() if isinstance(image, bytes) else np.asarray(image)
    if pixels.dtype != np.uint8:
        pixels = stretched(pixels)
    if pixels.ndim == 3 and (pixels.shape[0] == 3 or pixels.shape[2] == 4):
        return [Image.fromarray(plane) for plane in (pixels if pixels.shape[0] == 3 else pixels.transpose(2, 0, 1))]
    tile = Image.fromarray(pixels).convert("RGB")
    for x, y, width, height in boxes:
        ImageDraw.Draw(tile).rectangle((x, y, x + max(0, width - 1), y + max(0, height - 1)), outline="yellow")
    return [tile.resize((WIDTH, HEIGHT), Image.Resampling.NEAREST) if tile.height < 16 else tile]


def _shown(values: tuple[Any, ...], given: str) -> list[Image.Image]:
    if given == "batch":
        return [tile for image in values[0] for tile in _tiles(image)]
    if isinstance(values[0], list):
        whole = [_tiles(image, boxes)[0].reduce(2) for image, boxes in zip(*values, strict=True)]
        return [Image.fromarray(np.vstack([np.hstack(whole[:2]), np.hstack(whole[2:])]))]
    return _tiles(*values) if given in ("boxes", "four") else [tile for image in values for tile in _tiles(image)]


def draw(example: Example) -> Image.Image:
    operator, values = example.operator(vision), _inputs(example.given)
    before = _shown(values, example.given)
    draws: dict[bytes, list[Image.Image]] = {}
    for key in range(30 if operator.random else 1):
        tiles = _shown(operator.run(values, Rng(key)), example.given)
        draws.setdefault(b"".join(tile.tobytes() for tile in tiles), tiles)
    if example.given == "batch":
        # Some draws pair each image with itself, and show nothing.
        def change(tiles: list[Image.Image]) -> float:
            return float(np.abs(np.asarray(tiles[0], float) - before[0]).mean())

        return strip(before, sorted(draws.values(), key=change)[len(draws) * 2 // 3])
    return strip(before, [tile for tiles in list(draws.values())[:3] for tile in tiles])
