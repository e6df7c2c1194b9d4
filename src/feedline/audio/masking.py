"""SpecAugment's masks."""

from typing import Any

import numpy as np

from feedline.audio.arguments import SOUND
from feedline.audio.base import AudioOperator
from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.rng import Rng


class _Masking(AudioOperator, builtin=True):
    axes = 2
    axis: int

    def __init__(self, iid_masks: bool, width: int, mask_start: int, mask_value: float) -> None:
        self.random = checks.boolean("iid_masks", iid_masks)
        self.width = width
        self.start = checks.integer("mask_start", mask_start, 0)
        self.value = checks.number("mask_value", mask_value)

    def compute(self, value: Any, rng: Rng | None = None) -> Array:
        masked = self.checked(value).copy()
        size, start, width = masked.shape[self.axis], self.start, self.width
        if rng is not None:
            width = rng.below(min(width, size) + 1)
            start = rng.below(size - width + 1)
        elif start + width > size:
            raise ValueError(f"the mask ends at {start + width}, but that axis has the size {size}; shorten the mask")
        np.moveaxis(masked, self.axis, 0)[start : start + width] = self.value
        return masked


@shared_args(SOUND)
class FrequencyMasking(_Masking, builtin=True):
    """Sets a band of a spectrogram (..., frequency, time) to `mask_value`, the same band in every channel.

    Args:
        iid_masks: True draws the band's width and place for each row, as SpecAugment does. False masks the same band in
            all rows.
        freq_mask_param: the width of the band in frequency bins. With `iid_masks`, the width is drawn from 0 to this.
        mask_start: the first bin of the band. It has no effect with `iid_masks`.
        mask_value: shared; see help().
    """

    axis = -2

    def __init__(
        self, iid_masks: bool = False, freq_mask_param: int = 0, mask_start: int = 0, mask_value: float = 0.0
    ) -> None:
        super().__init__(iid_masks, checks.integer("freq_mask_param", freq_mask_param, 0), mask_start, mask_value)


@shared_args(SOUND)
class TimeMasking(_Masking, builtin=True):
    """Sets a run of frames of a spectrogram (..., frequency, time) to `mask_value`, the same run in every channel.

    Args:
        iid_masks: True draws the run's length and place for each row, as SpecAugment does. False masks the same frames
            in all rows.
        time_mask_param: the length of the run in frames. With `iid_masks`, the length is drawn from 0 to this.
        mask_start: the first frame of the run. It has no effect with `iid_masks`.
        mask_value: shared; see help().
    """

    axis = -1

    def __init__(
        self, iid_masks: bool = False, time_mask_param: int = 0, mask_start: int = 0, mask_value: float = 0.0
    ) -> None:
        super().__init__(iid_masks, checks.integer("time_mask_param", time_mask_param, 0), mask_start, mask_value)


def _axis(axis: int) -> int:
    return checks.integer("axis", axis, 1, 2) - 3


class MaskAlongAxis(_Masking, builtin=True):
    """Sets a fixed band or run of frames of a spectrogram (..., frequency, time) to one value.

    Args:
        mask_start: the first frequency or frame that is masked.
        mask_width: how many are masked.
        mask_value: the value that they get.
        axis: 1 for frequency, or 2 for time.
    """

    def __init__(self, mask_start: int, mask_width: int, mask_value: float, axis: int) -> None:
        super().__init__(False, checks.integer("mask_width", mask_width, 1), mask_start, mask_value)
        self.axis = _axis(axis)


class MaskAlongAxisIID(_Masking, builtin=True):
    """Sets a random band or run of frames of a spectrogram (..., frequency, time) to one value, in every channel.

    Args:
        mask_param: the mask's width is drawn from 0 to this.
        mask_value: the value that the masked part gets.
        axis: 1 for frequency, or 2 for time.
    """

    def __init__(self, mask_param: int, mask_value: float, axis: int) -> None:
        super().__init__(True, checks.integer("mask_param", mask_param, 0), 0, mask_value)
        self.axis = _axis(axis)
