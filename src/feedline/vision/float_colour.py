"""Colour arithmetic for floating-point images, HW or HWC. Their range is not known, so nothing is clipped."""

import numpy as np

from feedline.core.columns import Array


def grey(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    result: Array = pixels[..., 0] * 0.299 + pixels[..., 1] * 0.587 + pixels[..., 2] * 0.114
    return result


def _away_from(base: Array, pixels: Array, factor: float) -> Array:
    result: Array = base + factor * (pixels - base)
    return result


def contrast(pixels: Array, factor: float) -> Array:
    return _away_from(np.asarray(grey(pixels).mean(dtype=np.float64), pixels.dtype), pixels, factor)


def saturation(pixels: Array, factor: float) -> Array:
    return pixels if pixels.ndim == 2 else _away_from(grey(pixels)[..., None], pixels, factor)


def sharpness(pixels: Array, factor: float) -> Array:
    smooth = pixels.copy()
    rows = pixels[:-2] + pixels[1:-1] + pixels[2:]
    smooth[1:-1, 1:-1] = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] + 4 * pixels[1:-1, 1:-1]) / 13
    return _away_from(smooth, pixels, factor)


def hue(pixels: Array, share: float) -> Array:
    return pixels if pixels.ndim == 2 else from_hsv(to_hsv(pixels) + np.array([share, 0, 0], pixels.dtype))


def to_hsv(pixels: Array) -> Array:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sixths = np.where(
        red == value, green - blue, np.where(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    turns = sixths / np.where(chroma == 0, 1, 6 * chroma) % 1
    return np.stack([turns, chroma / np.where(value == 0, 1, value), value], axis=-1)


def from_hsv(pixels: Array) -> Array:
    turns, strength, value = np.moveaxis(pixels, -1, 0)
    places = ((turns * 6 + offset) % 6 for offset in (5, 3, 1))
    return np.stack([value * (1 - strength * np.clip(np.minimum(at, 4 - at), 0, 1)) for at in places], axis=-1)
