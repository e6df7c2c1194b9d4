"""What each family of kernels makes of some fixed inputs. As a program, it saves that under the name it is given."""

import sys

import numpy as np

import feedline as fl
from feedline import audio, vision
from tests.support.images import encoded

_INTER = vision.Inter


def _noise(height, width):
    """Whole numbers only, so that the input itself is the same everywhere."""
    return np.random.default_rng([height, width]).integers(0, 256, (height, width, 3), np.uint8)


def _operators():
    for inter in (_INTER.NEAREST, _INTER.BILINEAR, _INTER.BICUBIC, _INTER.AREA, _INTER.ANTIALIAS):
        for size in (5, 37, 160):
            yield f"resize {inter.name} {size}", vision.RandomResizedCrop(size, interpolation=inter)
    for inter in (_INTER.NEAREST, _INTER.BILINEAR, _INTER.BICUBIC):
        yield f"warp {inter.name} random", vision.RandomAffine(30, (-0.2, 0.2), (0.5, 2), 10, inter)
        yield f"warp {inter.name} round", vision.Affine(0, (0.1, 0), 1.25, 0, inter)
    for name in ("Brightness", "Contrast", "Saturation", "Sharpness"):
        for factor in (0.6, 1.7, 0.83172):
            yield f"blend {name} {factor}", getattr(vision, f"Adjust{name}")(factor)
    yield "hue", vision.RandomColorAdjust(hue=0.5)
    yield "auto contrast", vision.AutoContrast()
    yield "equalize", vision.Equalize()
    yield "grey", vision.Grayscale(3)
    yield "blur", vision.RandomGaussianBlur(9, prob=1)
    yield "normalize", [vision.Resize(20), vision.Normalize([120, 110, 100], [58, 57, 59]), vision.HWC2CHW()]


def results():
    images = [_noise(40 + 9 * number, 131 - 7 * number) for number in range(12)]
    files = [np.frombuffer(encoded(image, subsampling=at % 3), np.uint8) for at, image in enumerate(images)]
    sound = [np.random.default_rng(0).random(3000, np.float32)]
    cases = [(name, images, operator) for name, operator in _operators()]
    cases += [("decode", files, vision.Decode()), ("decode a crop", files, vision.RandomCropDecodeResize(24))]
    cases += [("resample", sound, audio.Resample(44100, 16000))]
    found = {}
    for name, rows, operator in cases:
        loader = fl.NumpySlicesDataset({"x": rows}, shuffle=False).map(operator).loader(seed=0, workers=0)
        found[name] = np.concatenate([row.ravel() for (row,) in loader])
    return found


if __name__ == "__main__":
    np.savez(sys.argv[1], **results())
