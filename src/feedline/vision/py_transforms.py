"""`feedline.vision` as code written for MindSpore 1.x knows it: PIL images before `ToTensor`, and CHW after."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from feedline.core import left_out
from feedline.vision import *  # noqa: F403
from feedline.vision import cropping, decode, erasing, tensors

# The names below are taken from the star import on purpose.
# mypy: disable-error-code="no-redef"


class Decode(decode.Decode, builtin=True):
    """Decodes an image file to an RGB PIL image."""

    def __init__(self) -> None:
        super().__init__(to_pil=True)


class CenterCrop(cropping.CenterCrop, builtin=True):
    """Crops `size` from the middle, rounding its place to even."""

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__(size, round_to_even=True)


class Normalize(tensors.Normalize, builtin=True):
    """Gives `(image - mean) / std` for an image with its channels first."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std, is_hwc=False)


class NormalizePad(tensors.NormalizePad, builtin=True):
    """`Normalize`, then one more channel of zeros."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(mean, std, dtype, is_hwc=False)


class Cutout(erasing.CutOut, builtin=True):
    """Sets random squares to 0, in an image with its channels first."""

    def __init__(self, length: int, num_patches: int = 1) -> None:
        super().__init__(length, num_patches, is_hwc=False)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise left_out.missing(__name__, name)
