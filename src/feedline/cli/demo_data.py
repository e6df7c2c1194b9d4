"""Draws a small labelled set of JPEGs, so that the demo and the examples need no download."""

import math
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

# The corners of each class's shape, and its colour.
CLASSES = {
    "circle": (48, (220, 60, 50)),
    "hexagon": (6, (240, 200, 40)),
    "square": (4, (50, 170, 80)),
    "triangle": (3, (60, 100, 230)),
}


def _picture(corners: int, colour: tuple[int, int, int], rng: np.random.Generator) -> Image.Image:
    width, height = int(rng.integers(360, 520)), int(rng.integers(300, 420))
    clouds = rng.integers(70, 170, (6, 8, 1)) + rng.integers(-20, 20, (6, 8, 3))
    image = Image.fromarray(clouds.astype(np.uint8)).resize((width, height), Image.Resampling.BICUBIC)
    radius = min(width, height) * rng.uniform(0.25, 0.42)
    x, y = width * rng.uniform(0.4, 0.6), height * rng.uniform(0.4, 0.6)
    angles = rng.uniform(0, math.tau) + np.arange(corners) * math.tau / corners
    outline = [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
    shade = tuple(np.clip(rng.integers(-30, 30, 3) + colour, 0, 255).tolist())
    ImageDraw.Draw(image).polygon(outline, fill=shade, outline=(20, 20, 20), width=3)
    grain = rng.integers(-12, 12, (height, width, 1), np.int16)
    return Image.fromarray(np.clip(np.asarray(image) + grain, 0, 255).astype(np.uint8))


def draw_demo_set(folder: str | os.PathLike[str], count: int = 256) -> Path:
    """Writes `count` images as `folder/<shape>/<number>.jpg`, the same ones each time."""
    rng = np.random.default_rng(0)
    for number in range(count):
        name, (corners, colour) = list(CLASSES.items())[number % len(CLASSES)]
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        _picture(corners, colour, rng).save(Path(folder, name, f"{number:04}.jpg"), quality=90)
    return Path(folder)
