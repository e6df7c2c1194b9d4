"""How operators describe themselves to the native image kernel. The numbers are those of `native/image/geometry.h`."""

import enum
import functools
from typing import Any

from feedline.core import native
from feedline.vision.modes import Border, Inter


class Kind(enum.IntEnum):
    DECODE = -1
    RESIZE = 0
    RESIZE_SHORTER = 1
    CROP = 2
    CENTER_CROP = 3
    RANDOM_CROP = 4
    RANDOM_RESIZED_CROP = 5
    PAD = 6
    FLIP_X = 7
    FLIP_Y = 8


FILTERS = {Inter.NEAREST: 0, Inter.AREA: 1, Inter.BILINEAR: 2, Inter.BICUBIC: 3, Inter.PILCUBIC: 3, Inter.ANTIALIAS: 4}
BORDERS = {Border.CONSTANT: 0, Border.EDGE: 1, Border.REFLECT: 2, Border.SYMMETRIC: 3}

_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("x", "y", "width", "height", "filter", "border", "attempts"), 0),
    "padding": (0, 0, 0, 0),
    "fill": (0, 0, 0),
    "pad_if_needed": False,
    "round_to_even": False,
    "scale": (1.0, 1.0),
    "ratio": (1.0, 1.0),
    "probability": 1.0,
}


def native_operator(parameters: dict[str, Any]) -> Any:
    return _operator(**{name: tuple(value) if isinstance(value, list) else value for name, value in parameters.items()})


# Not kept by the kernels that use them, since those are pickled.
@functools.lru_cache(1024)
def _operator(kind: Kind, **parameters: Any) -> Any:
    return native.kernels.Operator(**{**_DEFAULTS, **parameters, "kind": int(kind)})
