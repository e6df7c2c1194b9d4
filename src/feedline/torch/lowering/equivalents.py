"""The table of torchvision's transforms that change an image's pixels, and our operator for each.

v1 and v2 share an entry, and mostly their attributes. An entry raises `NotLowered` for arguments that it cannot honour.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feedline import vision
from feedline.core.transform import Transform
from feedline.torch.lowering.stock import NotLowered, is_v2, transform_name, why_unknown
from feedline.vision.modes import Border, Inter

_INTERPOLATIONS = {
    "nearest": Inter.NEAREST,
    "nearest-exact": Inter.NEAREST,
    "bilinear": Inter.BILINEAR,
    "bicubic": Inter.BICUBIC,
    "box": Inter.AREA,
    "lanczos": Inter.ANTIALIAS,
}
_PILLOW_CONSTANTS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}


@dataclass(frozen=True)
class Picture:
    """What a transform would be given. With `levels`, it holds the 8-bit values still, neither scaled nor normalized."""

    channels: int
    tensor: bool
    levels: bool


Entry = Callable[[Any, Picture], Transform]

_TABLE: dict[str, Entry] = {}
_MOVES_ONLY: set[str] = set()


def _entry(name: str, moves_only: bool = False) -> Callable[[Entry], Entry]:
    """A transform that only moves pixels gives the same result before scaling and normalizing as after them."""

    def register(entry: Entry) -> Entry:
        _TABLE[name] = entry
        if moves_only:
            _MOVES_ONLY.add(name)
        return entry

    return register


def equivalent(transform: Any, picture: Picture) -> Transform:
    """An operator on HWC uint8 arrays."""
    name = transform_name(transform)
    if name is None or name not in _TABLE:
        raise NotLowered(why_unknown(transform))
    if name not in _MOVES_ONLY:
        _need_levels(picture)
    try:
        return _TABLE[name](transform, picture)
    except (TypeError, ValueError) as error:
        raise NotLowered(f"our operator refuses its arguments: {error}") from error


def _need_levels(picture: Picture) -> None:
    if not picture.levels:
        raise NotLowered("it works on scaled values, and the kernels on 8-bit ones; move it before the scaling")


def _mode(transform: Any) -> str:
    mode = transform.interpolation
    return str(_PILLOW_CONSTANTS.get(mode) if isinstance(mode, int) else getattr(mode, "value", mode))


def _resampling(transform: Any, picture: Picture) -> Inter:
    mode = _mode(transform)
    if mode not in _INTERPOLATIONS:
        raise NotLowered(f"the kernels have no {mode} filter")
    if picture.tensor and (mode in ("nearest", "box") or not (transform.antialias or mode == "nearest-exact")):
        raise NotLowered(f"torch's {mode} filter with antialias={transform.antialias} is not Pillow's")
    return _INTERPOLATIONS[mode]


def _fill(transform: Any, picture: Picture) -> Any:
    fill = transform.fill
    if isinstance(fill, dict):
        raise NotLowered("its fill depends on the input's type")
    levels = [int(level) for level in ([fill or 0] if fill is None or isinstance(fill, numbers.Real) else fill)]
    if len(levels) not in (1, picture.channels):
        raise NotLowered(f"its fill has {len(levels)} values, and the image {picture.channels} channels")
    return levels[0] if len(levels) == 1 else tuple(levels)


@_entry("Resize")
def _(transform: Any, picture: Picture) -> Transform:
    if transform.max_size is not None:
        raise NotLowered("the kernels have no max_size")
    return vision.Resize(transform.size, _resampling(transform, picture))


@_entry("RandomResizedCrop")
def _(transform: Any, picture: Picture) -> Transform:
    return vision.RandomResizedCrop(transform.size, transform.scale, transform.ratio, _resampling(transform, picture))


@_entry("CenterCrop")
def _(transform: Any, picture: Picture) -> Transform:
    return vision.CenterCrop(transform.size, round_to_even=True)


@_entry("Pad", moves_only=True)
def _(transform: Any, picture: Picture) -> Transform:
    border = Border(transform.padding_mode)
    if border is Border.CONSTANT:
        _need_levels(picture)
    return vision.Pad(transform.padding, _fill(transform, picture), border)


@_entry("RandomCrop", moves_only=True)
def _(transform: Any, picture: Picture) -> Transform:
    padding, border = transform.padding, Border(transform.padding_mode)
    if border is Border.CONSTANT and (padding or transform.pad_if_needed):
        _need_levels(picture)
    if padding and is_v2(transform):
        if transform.pad_if_needed and border in (Border.REFLECT, Border.SYMMETRIC):
            raise NotLowered("it mirrors both of its paddings in one step, and the kernels in two")
        left, right, top, bottom = padding
        padding = (left, top, right, bottom)
    return vision.RandomCrop(transform.size, padding, bool(transform.pad_if_needed), _fill(transform, picture), border)


@_entry("RandomHorizontalFlip", moves_only=True)
def _(transform: Any, picture: Picture) -> Transform:
    return vision.RandomHorizontalFlip(transform.p)
