"""Finds the best way to show a value: as a picture, as tokens, or as text."""

import contextlib
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.video.clips import UniformClip
from feedline.vision.decode import Decode
from feedline.vision.joint import Joint

SIDE = 144
_MOST_TOKENS = 48
_MOST_CHARACTERS = 300
_SHORTEST_SOUND = 1024
_DARKEST_WHITE = 16
_STRIP_FRAMES, _STRIP_SIDE, _STRIP_GAP = 4, 96, 2
_PALETTE = np.array([(230, 60, 60), (40, 190, 90), (60, 120, 255), (250, 200, 30), (200, 80, 220), (30, 200, 210)])
_HEAT = np.array([(8, 6, 40), (90, 20, 120), (205, 65, 85), (250, 160, 30), (252, 252, 190)])


@dataclass
class Cell:
    caption: str
    picture: Image.Image | None = None
    tokens: Sequence[str] = ()
    text: str = ""


def _stretch(values: Array) -> Array:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    stretched: Array = np.clip(np.nan_to_num((values - low) / ((high - low) or 1)), 0, 1)
    return stretched


def _parts(transforms: Sequence[Transform]) -> list[Transform]:
    return [part for step in transforms for part in (step.whole if isinstance(step, Joint) else step).expand()]


def _as_rgb(array: Array, transforms: Sequence[Transform]) -> Array | None:
    """The array as 8-bit RGB if it is an image, with any normalization undone."""
    if array.ndim == 2 and array.dtype.kind != "f" and min(array.shape) > 4:
        array = array[..., None]
    if array.ndim != 3 or array.dtype.kind not in "biuf" or not array.size:
        return None
    if array.shape[2] > 4 and array.shape[0] <= 4:
        array = array.transpose(1, 2, 0)
    if array.shape[2] not in (1, 3, 4):
        return None
    pixels = array[..., :3].astype(np.float32)
    if array.dtype.kind == "f":
        for transform in reversed(_parts(transforms)):
            if transform.label.startswith("Normalize") and transform.builtin:
                mean, std = (np.resize(getattr(transform, name, 0), pixels.shape[2]) for name in ("mean", "std"))
                pixels = pixels * std + mean
        # Between the two usual ranges lie images that were normalized in some other way.
        if pixels.max() < _DARKEST_WHITE:
            pixels = (pixels if pixels.max() <= 1.5 else _stretch(pixels)) * 255
    if not -64 <= pixels.min() <= pixels.max() <= 320:
        pixels = _stretch(pixels) * 255
    return np.broadcast_to(np.rint(pixels).clip(0, 255).astype(np.uint8), (*pixels.shape[:2], 3))


def _fitted(image: Image.Image, side: int = SIDE) -> Image.Image:
    scale = side / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BILINEAR)


def _strip(clip: Array, transforms: Sequence[Transform]) -> Image.Image | None:
    """A few frames from the first to the last, one below the other, if the array is a clip."""
    if clip.ndim != 4 or not clip.size:
        return None
    if clip.shape[0] == 3 and min(clip.shape[1:]) > 4:
        clip = clip.swapaxes(0, 1)  # Channels before time, as 3-D convolutions take them.
    chosen = np.unique(np.linspace(0, len(clip) - 1, _STRIP_FRAMES).round().astype(int))
    frames = [pixels for at in chosen if (pixels := _as_rgb(clip[at], transforms)) is not None]
    if not frames:
        return None
    tiles = [_fitted(Image.fromarray(np.ascontiguousarray(pixels)), _STRIP_SIDE) for pixels in frames]
    pitch = tiles[0].height + _STRIP_GAP
    strip = Image.new("RGB", (tiles[0].width, pitch * len(tiles) - _STRIP_GAP), "white")
    for at, tile in enumerate(tiles):
        strip.paste(tile, (0, at * pitch))
    return strip


def _spectrogram(array: Array) -> Image.Image:
    values = np.abs(array) if array.dtype.kind == "c" else array.astype(np.float64)
    if values.min() >= 0 and values.max() > 100 * np.median(values):
        values = np.log(np.maximum(values, values.max() * 1e-8))
    level = _stretch(values[::-1]) * (len(_HEAT) - 1)
    colours = np.stack([np.interp(level, np.arange(len(_HEAT)), channel) for channel in _HEAT.T], axis=-1)
    return Image.fromarray(colours.astype(np.uint8)).resize((SIDE, SIDE * 2 // 3), Image.Resampling.BILINEAR)


def _waveform(samples: Array) -> Image.Image:
    picture, middle = Image.new("RGB", (SIDE, SIDE // 2), "#f4f6f9"), SIDE // 4
    samples = np.nan_to_num(samples.astype(np.float64))
    for x, piece in enumerate(np.array_split(samples * middle / (np.abs(samples).max() or 1), SIDE)):
        ImageDraw.Draw(picture).line([(x, middle - piece.max()), (x, middle - piece.min())], "#3867d6")
    return picture


def _is_mask(name: str) -> bool:
    return any(word in name.lower() for word in ("mask", "target", "segment"))


def _annotated(pixels: Array, name: str, row: dict[str, Any], box_format: str) -> Image.Image:
    arrays = {key: value for key, value in row.items() if key != name and isinstance(value, np.ndarray)}
    for key, mask in arrays.items():
        if _is_mask(key) and mask.shape in (pixels.shape[:2], (*pixels.shape[:2], 1)) and mask.dtype.kind in "biu":
            classes = mask.reshape(pixels.shape[:2]).astype(np.int64)
            pixels = np.where(classes[..., None] > 0, (pixels + _PALETTE[classes % len(_PALETTE)]) // 2, pixels)
    picture = _fitted(Image.fromarray(pixels.astype(np.uint8)))
    for key, boxes in arrays.items():
        if "box" in key.lower() and boxes.ndim == 2 and boxes.shape[1] >= 4 and boxes.dtype.kind in "iuf":
            for at, (a, b, c, d) in enumerate(np.nan_to_num(boxes[:, :4]) * (picture.width / pixels.shape[1])):
                forms = {"xyxy": (a, b, c, d), "cxcywh": (a - c / 2, b - d / 2, a + c / 2, b + d / 2)}
                left, top, right, bottom = forms.get(box_format, (a, b, a + c, b + d))
                if right > left and bottom > top:
                    ImageDraw.Draw(picture).rectangle(
                        (left, top, right, bottom), outline=tuple(_PALETTE[at % 6].tolist()), width=2
                    )
    return picture


def _encoded(data: Any, name: str) -> Cell:
    caption = f"{name}: {len(data):,} bytes"
    with contextlib.suppress(ValueError):
        return Cell(caption, _fitted(Decode(to_pil=True)(data)))
    with contextlib.suppress(ValueError, ImportError):
        return Cell(caption, _strip(UniformClip(_STRIP_FRAMES)(data), ()))
    return Cell(caption, text=repr(bytes(data[:60])))


def show(name: str, row: dict[str, Any], transforms: Sequence[Transform]) -> Cell:
    """`transforms` are those that the column has been through."""
    value = row[name]
    if isinstance(value, str):
        return Cell(name, text=value[:_MOST_CHARACTERS] + "..." * (len(value) > _MOST_CHARACTERS))
    if isinstance(value, bytes):
        return _encoded(value, name)
    words = isinstance(value, list) and all(isinstance(item, str) for item in value)
    if not (words or isinstance(value, Image.Image) or hasattr(value, "__array__")):
        return Cell(name, text=reprlib.repr(value))
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    array = np.asarray(value)
    if array.ndim == 1 and array.dtype == np.uint8 and len(array) > _MOST_TOKENS:
        return _encoded(array, name)
    caption, plain = f"{name}: {Spec.of(array)}", array.squeeze()
    if array.dtype.kind == "f" and plain.size > 64:
        caption += f" from {array.min():.3g} to {array.max():.3g}"
    heard = any(part.sound for part in _parts(transforms))
    if array.dtype.kind in "fc" and plain.size > 64:
        if max(plain.shape) >= _SHORTEST_SOUND and plain.size <= 2 * max(plain.shape):
            return Cell(caption, _waveform(np.real(plain if plain.ndim == 1 else plain.mean(np.argmin(plain.shape)))))
        if (heard and plain.ndim in (2, 3)) or (array.ndim == 2 and min(array.shape) > 8):
            return Cell(caption, _spectrogram(plain if plain.ndim == 2 else plain[0]))
    if not heard and (strip := _strip(array, transforms)) is not None:
        return Cell(caption, strip)
    if (pixels := _as_rgb(array, transforms)) is not None:
        if _is_mask(name) and plain.ndim == 2 and array.dtype.kind in "biu":
            pixels = (_PALETTE[plain.astype(np.int64) % len(_PALETTE)] * (plain[..., None] > 0)).astype(np.uint8)
        box_format = next((getattr(step, "box_format", "") for step in transforms if hasattr(step, "box_format")), "")
        return Cell(caption, _annotated(pixels, name, row, box_format))
    if array.ndim == 1 and array.dtype.kind in "iuUO":
        return Cell(caption, tokens=[*map(str, array[:_MOST_TOKENS].tolist()), *["..."] * (len(array) > _MOST_TOKENS)])
    return Cell(caption, text=np.array2string(array, precision=3, threshold=24, max_line_width=60))
