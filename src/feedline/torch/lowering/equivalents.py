"""The table of torchvision's transforms that change an image's pixels, and our operator for each.

v1 and v2 share an entry, and mostly their attributes. An entry raises `NotLowered` for arguments that it cannot honour.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feedline import transforms, vision
from feedline.core.describe import qualified_name
from feedline.core.transform import Transform
from feedline.torch.lowering.magnitudes import Float32Magnitudes
from feedline.torch.lowering.operators import Grayscale, channels_after
from feedline.torch.lowering.stock import NotLowered, flatten, is_v2, refusing_arguments, transform_name, why_unknown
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
    """What a transform would be given. With `levels`, its values are neither scaled nor normalized yet."""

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
    with refusing_arguments():
        return _TABLE[name](transform, picture)


def rounds(transform: Any) -> bool:
    """Whether its result for a tensor is only close to Pillow's."""
    return transform_name(transform) not in (*_MOVES_ONLY, "CenterCrop", "RandomErasing")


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
    levels = [int(level) for level in ([fill or 0] if fill is None or isinstance(fill, int | float) else fill)]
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


@_entry("RandomVerticalFlip", moves_only=True)
def _(transform: Any, picture: Picture) -> Transform:
    return vision.RandomVerticalFlip(transform.p)


@_entry("ColorJitter")
def _(transform: Any, picture: Picture) -> Transform:
    ranges = {name: getattr(transform, name) for name in ("brightness", "contrast", "saturation", "hue")}
    return vision.RandomColorAdjust(**{name: ends for name, ends in ranges.items() if ends is not None})


@_entry("Grayscale")
def _(transform: Any, picture: Picture) -> Transform:
    return Grayscale(transform.num_output_channels)


for _name in ("RandomGrayscale", "RandomInvert", "RandomEqualize"):
    _entry(_name)(lambda transform, picture: getattr(vision, type(transform).__name__)(prob=transform.p))


@_entry("RandomAutocontrast")
def _(transform: Any, picture: Picture) -> Transform:
    return vision.RandomAutoContrast(prob=transform.p)


@_entry("RandomAdjustSharpness")
def _(transform: Any, picture: Picture) -> Transform:
    return vision.RandomAdjustSharpness(transform.sharpness_factor, transform.p)


@_entry("RandomPosterize")
def _(transform: Any, picture: Picture) -> Transform:
    return transforms.RandomApply([vision.Posterize(transform.bits)], transform.p)


@_entry("RandomSolarize")
def _(transform: Any, picture: Picture) -> Transform:
    return transforms.RandomApply([vision.Solarize(transform.threshold)], transform.p)


def _warping(transform: Any, picture: Picture) -> tuple[Inter, Any]:
    """The filter and the fill."""
    if (mode := _mode(transform)) not in ("nearest", "bilinear", "bicubic"):
        raise NotLowered(f"there is no warp with the {mode} filter")
    return _INTERPOLATIONS[mode], _fill(transform, picture)


@_entry("RandAugment")
def _(transform: Any, picture: Picture) -> Transform:
    strength = transform.magnitude, transform.num_magnitude_bins
    policy = vision.RandAugment(transform.num_ops, *strength, *_warping(transform, picture))
    return Float32Magnitudes(policy, is_v2(transform))


@_entry("TrivialAugmentWide")
def _(transform: Any, picture: Picture) -> Transform:
    policy = vision.TrivialAugmentWide(transform.num_magnitude_bins, *_warping(transform, picture))
    return Float32Magnitudes(policy, is_v2(transform))


@_entry("AutoAugment")
def _(transform: Any, picture: Picture) -> Transform:
    used = transform._policies if is_v2(transform) else transform.policies
    if used != transform._get_policies(transform.policy):
        raise NotLowered("its policies were replaced")
    policy = vision.AutoAugment(vision.AutoAugmentPolicy(transform.policy.value), *_warping(transform, picture))
    return Float32Magnitudes(policy, is_v2(transform))


def _about_the_middle(transform: Any) -> None:
    if transform.center is not None:
        raise NotLowered("it has a center of its own")


@_entry("RandomRotation")
def _(transform: Any, picture: Picture) -> Transform:
    _about_the_middle(transform)
    resample, fill = _warping(transform, picture)
    return vision.RandomRotation(transform.degrees, resample, bool(transform.expand), None, fill)


@_entry("RandomAffine")
def _(transform: Any, picture: Picture) -> Transform:
    _about_the_middle(transform)
    x, y = transform.translate or (0, 0)
    amounts = transform.degrees, (-x, x, -y, y), transform.scale, transform.shear
    return vision.RandomAffine(*amounts, *_warping(transform, picture))


def erasing_value(transform: Any) -> list[float] | None:
    """One number, or one for each channel. None stands for noise."""
    value = transform.value
    if value is None or isinstance(value, str):
        return None
    return [float(level) for level in ([value] if isinstance(value, numbers.Real) else value)]


@_entry("RandomErasing")
def _(transform: Any, picture: Picture) -> Transform:
    value = erasing_value(transform)
    if not (picture.tensor or is_v2(transform)):
        raise NotLowered("it takes no PIL image")
    if value is None or len(value) not in (1, picture.channels) or not set(value) <= set(range(256)):
        raise NotLowered("on an 8-bit image, its value must be a level from 0 to 255, or one for each channel")
    return vision.RandomErasing(transform.p, transform.scale, transform.ratio, value, log_ratio=True, is_hwc=True)


def _inner(transform: Any, picture: Picture) -> list[Transform]:
    """An operator for each member of a container."""
    result: list[Transform] = []
    for member in transform.transforms:
        operators = []
        for step in flatten(member):
            try:
                operators.append(equivalent(step, picture))
            except NotLowered as reason:
                raise NotLowered(f"it holds {qualified_name(step)}, and {reason}") from reason
            if channels_after(operators[-1], picture.channels) != picture.channels:
                raise NotLowered("it may change the number of channels")
        result.append(operators[0] if len(operators) == 1 else transforms.Compose(operators))
    return result


@_entry("RandomApply")
def _(transform: Any, picture: Picture) -> Transform:
    return transforms.RandomApply(_inner(transform, picture), transform.p)


@_entry("RandomOrder")
def _(transform: Any, picture: Picture) -> Transform:
    return transforms.RandomOrder(_inner(transform, picture))


@_entry("RandomChoice")
def _(transform: Any, picture: Picture) -> Transform:
    if len(set(transform.p or ())) > 1:
        raise NotLowered("its choices have unequal weights")
    return transforms.RandomChoice(_inner(transform, picture))
