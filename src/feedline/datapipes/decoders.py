"""Handlers for `routed_decode`. Each takes an extension and bytes, and returns None for what is not its own."""

import importlib.util
import io
import json
import pickle
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.errors import require
from feedline.vision.decode import open_image

_IMAGES = frozenset(("jpg", "jpeg", "png", "ppm", "pgm", "pbm", "pnm"))
_NUMBERS = frozenset(("cls", "cls2", "class", "count", "index", "inx", "id"))


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def basichandlers(extension: str, data: bytes) -> Any:
    """Decodes text, class numbers, JSON, pickles and torch's files, for `routed_decode`. For others it returns None.

    Unpickling runs code, so use it only on data that you trust.

    Args:
        extension: the file's extension without its dot, such as "txt", "cls", "json", "pickle" or "pt".
        data: the whole content of the file, as bytes.
    """
    if extension in ("txt", "text", "transcript"):
        return data.decode()
    if extension in _NUMBERS:
        return int(data) if re.fullmatch(rb"\s*[-+]?\d+\s*", data) else None
    if extension in ("json", "jsn"):
        return json.loads(data)
    if extension in ("pyd", "pickle"):
        return pickle.loads(data)
    if extension == "pt":
        return require("torch", "torch", "Decoding .pt files").load(io.BytesIO(data), weights_only=True)
    return None


@dataclass(frozen=True)
class _ImageHandler:
    library: str
    mode: str
    scaled: bool

    def __call__(self, extension: str, data: bytes) -> Any:
        if extension.lower() not in _IMAGES:
            return None
        image = open_image(data).convert(self.mode)
        if self.library == "pil":
            return image
        pixels = np.array(image)
        if self.scaled:
            pixels = pixels.astype(np.float32) / np.float32(255)
        if self.library == "numpy":
            return pixels
        planes = np.ascontiguousarray(np.atleast_3d(pixels).transpose(2, 0, 1))
        return require("torch", "torch", "Decoding images to tensors").from_numpy(planes)


def imagehandler(imagespec: str) -> _ImageHandler:
    """Makes a handler for `routed_decode` that decodes JPEG, PNG and PPM images.

    Args:
        imagespec: the form of the result, such as "rgb8", "pil" or "torchrgb". It starts with "pil" for PIL images,
            "torch" for CHW tensors, or neither for HWC arrays. Then "l", "rgb" or "rgba" names the channels. A last "8"
            gives uint8 instead of floats from 0 to 1.
    """
    match = re.fullmatch(r"(pil|torch|)(l|rgba|rgb|)(8?)", str(imagespec).lower())
    if match is None or not (match[1] or match[2]):
        raise ValueError(f'imagespec must be a name such as "rgb8", "pil" or "torchrgb", not {imagespec!r}')
    return _ImageHandler(match[1] or "numpy", (match[2] or "rgb").upper(), not match[3])
