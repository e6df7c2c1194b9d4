"""The values of MDS columns. Compressed images stay bytes, for `Decode`, and nothing is ever unpickled."""

import decimal
import functools
import itertools
import json
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.spec import Spec

Decoder = Callable[[memoryview], Any]

_TYPES = {8: "uint8", 9: "int8", 16: "uint16", 17: "int16", 18: "float16", 32: "uint32", 33: "int32", 34: "float32"}
_TYPES |= {64: "uint64", 65: "int64", 66: "float64"}


def _text(data: memoryview) -> str:
    return str(data, "utf-8")


def _scalar(dtype: str, data: memoryview) -> Any:
    return np.frombuffer(data, dtype).reshape(())[()]


def _array(dtype: str | None, shape: tuple[int, ...] | None, data: memoryview) -> Array:
    """What the encoding's name leaves open comes first: a byte for the type, and one for the form of the shape."""
    if dtype is None:
        dtype, data = _TYPES[data[0]], data[1:]
    if shape is None:
        axes, width = data[0] >> 2, 2 ** (data[0] & 3)
        shape, data = tuple(np.frombuffer(data, f"<u{width}", axes, 1).tolist()), data[1 + axes * width :]
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _pixels(data: memoryview) -> Array:
    from PIL import Image

    width, height, length = struct.unpack_from("<3I", data)
    mode, pixels = _text(data[12 : 12 + length]), data[12 + length :]
    if width * height > 8 * len(pixels):
        raise ValueError(f"{len(pixels):,} bytes are too few for {width:,} x {height:,} pixels")
    return np.array(Image.frombytes(mode, (width, height), bytes(pixels)))


def _several(decode: Decoder, skip: int, data: memoryview) -> list[Any]:
    """After `skip` bytes: a count, that many lengths, and the items."""
    (count,) = struct.unpack_from("<I", data, skip)
    ends = np.cumsum([skip + 4 + 4 * count, *np.frombuffer(data, "<u4", count, skip + 4).tolist()]).tolist()
    if ends[-1] != len(data):
        raise ValueError("the lengths of its items do not add up")
    return [decode(data[begin:end]) for begin, end in itertools.pairwise(ends)]


_PLAIN: dict[str, Decoder] = {
    "bytes": bytes,
    "jpeg": bytes,
    "png": bytes,
    "pil": _pixels,
    "str": _text,
    "json": lambda data: json.loads(_text(data)),
    "str_int": lambda data: int(_text(data)),
    "str_float": lambda data: float(_text(data)),
    "str_decimal": lambda data: decimal.Decimal(_text(data)),
    "jpeg_array": functools.partial(_several, bytes, 0),
    "jpegarray": functools.partial(_several, bytes, 0),
    "list[jpeg]": functools.partial(_several, bytes, 4),
    "list[png]": functools.partial(_several, bytes, 4),
    "list[pil]": functools.partial(_several, _pixels, 4),
}


@functools.cache
def decoding(encoding: str) -> tuple[Decoder, Spec]:
    """Raises ValueError for an encoding that is unknown or unsafe."""
    name, *details = encoding.split(":")
    if encoding == "pkl":
        raise ValueError("it is pickled, and unpickling could run any code")
    if encoding in _PLAIN:
        return _PLAIN[encoding], Spec()
    if (dtype := "int64" if encoding == "int" else encoding) in _TYPES.values():
        return functools.partial(_scalar, dtype), Spec((), np.dtype(dtype))
    if name == "ndarray" and len(details) <= 2 and all(kind in _TYPES.values() for kind in details[:1]):
        kind = details[0] if details else None
        shape = tuple(map(int, details[1].split(","))) if len(details) == 2 else None
        return functools.partial(_array, kind, shape), Spec(shape, None if kind is None else np.dtype(kind))
    raise ValueError(f"its encoding {encoding!r} is unknown")
