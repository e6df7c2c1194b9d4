"""Textured test images. On a flat one, a wrong crop cannot be told from a right one."""

import io

import numpy as np
from PIL import Image


def textured(height, width, channels=3, seed=0):
    rng = np.random.default_rng([seed, height, width])
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x * rng.uniform(0.05, 0.6) + y * rng.uniform(0.05, 0.6) + c) for c in range(channels)]
    pixels = 128 + 80 * np.stack(waves, axis=-1) + rng.normal(0, 25, (height, width, channels))
    return pixels.clip(0, 255).astype(np.uint8)


def encoded(pixels, format="JPEG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def write_image_folder(root, classes=3, each=6):
    """JPEGs of different sizes, named `<class>/<number>.jpg`."""
    for label in range(classes):
        (root / f"class{label}").mkdir(parents=True)
        for number in range(each):
            pixels = textured(40 + 7 * number, 90 - 5 * number + label, seed=label)
            (root / f"class{label}" / f"{number}.jpg").write_bytes(encoded(pixels, subsampling=number % 3))
    return root
