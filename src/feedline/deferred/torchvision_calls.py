"""The functions of torchvision that do more to a Pillow image than call Pillow. timm's transforms use them too."""

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from PIL import Image

from feedline.core.native import kernels
from feedline.deferred.patches import Patch, shortcut
from feedline.deferred.pixels import Pixels
from feedline.deferred.rounding import PILLOW_FUSES
from feedline.deferred.state import current
from feedline.deferred.storage import any_pixels, derived
from feedline.deferred.tally import Event
from feedline.deferred.tensor_tables import table_of

_V1, _V2 = "torchvision.transforms.transforms", "torchvision.transforms.v2"
# Classes by module and name, with the attributes that decide what they do. A subclass may do anything.
_TO_TENSOR: dict[tuple[str, str], tuple[str, ...]] = {
    (_V1, "ToTensor"): (),
    (_V1, "PILToTensor"): (),
    (f"{_V2}._deprecated", "ToTensor"): (),
    (f"{_V2}._type_conversion", "PILToTensor"): (),
    (f"{_V2}._type_conversion", "ToImage"): (),
    ("timm.data.transforms", "MaybeToTensor"): (),
    ("timm.data.transforms", "MaybePILToTensor"): (),
    ("timm.data.transforms", "ToTensor"): ("dtype",),
}
_POINTWISE: dict[tuple[str, str], tuple[str, ...]] = {
    (_V1, "ConvertImageDtype"): ("dtype",),
    (_V1, "Normalize"): ("mean", "std"),
    (f"{_V2}._misc", "ConvertImageDtype"): ("dtype",),
    (f"{_V2}._misc", "ToDtype"): ("dtype", "scale"),
    (f"{_V2}._misc", "Normalize"): ("mean", "std"),
    (f"{_V2}._type_conversion", "ToPureTensor"): (),
}


def _setting(value: Any) -> Hashable:
    """None for a value that could change unseen."""
    if type(value) is torch.Tensor and value.ndim == 1 and value.is_cpu and not value.requires_grad:
        return (value.dtype, *value.tolist())
    if type(value) in (list, tuple):
        return tuple(value) if all(isinstance(item, int | float) for item in value) else None
    return value if isinstance(value, int | float | torch.dtype) else None


def _key(step: Any, known: dict[tuple[str, str], tuple[str, ...]]) -> Hashable:
    kind = type(step)
    if (names := known.get((kind.__module__, kind.__qualname__))) is None:
        return None
    own = vars(step)
    if own.get("_forward_hooks") or own.get("_forward_pre_hooks") or "forward" in own or "transform" in own:
        return None
    settings = [_setting(getattr(step, name)) for name in names]
    return None if None in settings else (kind, *settings)


def _watched() -> bool:
    """Whether anything would notice that torch's operators are not called, such as a hook or a default device."""
    modules = torch.nn.modules.module
    hooks = modules._global_forward_hooks or modules._global_forward_pre_hooks
    return bool(hooks or torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack())


def _keeps_subclasses() -> bool:
    """The setting of `tv_tensors.set_return_type`."""
    helpers = sys.modules.get("torchvision.tv_tensors._torch_function_helpers")
    return getattr(helpers, "_TORCHFUNCTION_SUBCLASS", False)


def _through_table(image: Any, key: Hashable, steps: Sequence[Callable[[Any], Any]]) -> Any:
    # With a side of 1, strides do not show the layout.
    if not isinstance(image, Image.Image) or image.mode != "RGB" or 1 in image.size or _watched():
        return NotImplemented
    if not (pixels := any_pixels(image)) or not (table := table_of((key, _keeps_subclasses()), steps)):
        return NotImplemented
    return table.apply(pixels)


def _compose(compose: Any, image: Any, /) -> Any:
    steps = compose.transforms
    if type(steps) not in (list, tuple) or not steps or not isinstance(image, Image.Image):
        return NotImplemented
    done = 0
    while done < len(steps):
        image, done = _fused(image, steps, done) or (steps[done](image), done + 1)
    return image


def _fused(image: Any, steps: Sequence[Any], start: int) -> tuple[Any, int] | None:
    """Runs to-tensor and the pointwise steps after it, if they begin at `start`. Also gives where they end."""
    block = current.block
    if block is None or (first := _key(steps[start], _TO_TENSOR)) is None:
        return None
    keys, end = [first], start + 1
    while end < len(steps) and (key := _key(steps[end], _POINTWISE)) is not None:
        keys.append(key)
        end += 1
    tensor = _through_table(image, tuple(keys), steps[start:end])
    if tensor is NotImplemented:
        return None
    block.tally[Event.RAN, " + ".join([type(step).__name__ for step in steps[start:end]])] += 1
    return tensor, end


def _adjust_hue(img: Any, hue_factor: Any) -> Any:
    if type(hue_factor) is not float or not -0.5 <= hue_factor <= 0.5 or not isinstance(img, Image.Image):
        return NotImplemented
    if PILLOW_FUSES or img.mode != "RGB" or not (pixels := any_pixels(img)):
        return NotImplemented
    shifted = Pixels(pixels.size, kernels.rgb_shift_hue(pixels.data(), pixels.size, hue_factor))
    return derived(Image.Image(), shifted, "RGB")


def patches(version: int) -> list[Patch]:
    """For the first or the second version of the transforms, which must have been imported."""
    if version == 2:
        v2 = sys.modules[_V2]
        hue_kernels = v2.functional._utils._KERNEL_REGISTRY[v2.functional.adjust_hue]
        return [
            shortcut(v2.Compose, "forward", _compose),
            shortcut(hue_kernels, Image.Image, _adjust_hue, "adjust_hue"),
        ]
    functional = sys.modules["torchvision.transforms.functional"]

    def to_tensor(pic: Any) -> Any:
        return _through_table(pic, "to_tensor", [functional.to_tensor])

    return [
        shortcut(sys.modules[_V1].Compose, "__call__", _compose),
        shortcut(functional, "to_tensor", to_tensor, "to_tensor"),
        shortcut(functional.F_pil, "adjust_hue", _adjust_hue, "adjust_hue"),
    ]
