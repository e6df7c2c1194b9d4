"""The augmentation policies with torchvision's float32 magnitudes.

The last bit shows: a shift of 16 pixels is 15.999999 there, and so becomes 15.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch

from feedline.core.rng import Rng
from feedline.vision.edits import Change, Edit, EditOperator
from feedline.vision.policies import Policy

_SCALED = ("shear", "shift_pixels", "degrees", "factor")


class Float32Magnitudes(EditOperator, builtin=True):
    """Draws as `policy` does. The two versions of torchvision round the thresholds of solarizing differently."""

    random = True

    def __init__(self, policy: Policy, v2: bool) -> None:
        self.fill_value = policy.fill_value
        self._policy = policy
        bins, limits = policy.highest + 1, policy.limits
        self._thresholds = (255 * torch.linspace(1, 0, bins).double() if v2 else torch.linspace(255, 0, bins)).tolist()
        # For each magnitude, a policy whose limits are that magnitude's amounts.
        self._at_limit = [copy.copy(policy) for _ in range(bins)]
        scales = [torch.linspace(0, getattr(limits, name), bins).tolist() for name in _SCALED]
        for magnitude, (variant, *amounts) in enumerate(zip(self._at_limit, *scales, strict=True)):
            share = limits.shift_share * magnitude / policy.highest
            variant.limits = replace(limits, shift_share=share, **dict(zip(_SCALED, amounts, strict=True)))
        self._drawing = copy.copy(policy)
        vars(self._drawing)["operation"] = self._operation

    def _operation(self, name: str, magnitude: int, sign: int, height: int, width: int) -> list[Edit]:
        if name == "Solarize":
            return [Edit(Change.SOLARIZE, (self._thresholds[magnitude], 255))]
        if name == "Posterize":
            return self._policy.operation(name, magnitude, sign, height, width)
        return self._at_limit[magnitude].operation(name, self._policy.highest, sign, height, width)

    def edits(self, height: int, width: int, rng: Rng) -> Sequence[Edit]:
        return self._drawing.edits(height, width, rng)

    @property
    def label(self) -> str:
        return self._policy.label

    def __repr__(self) -> str:
        return repr(self._policy)
