"""Notices image operators that expect another scale or layout than their pixels have."""

import itertools

import numpy as np

from feedline.core.errors import warn
from feedline.core.spec import Spec
from feedline.plan.node import Node
from feedline.plan.rowwise import Map
from feedline.transforms.casting import TypeCast
from feedline.vision.image import ImageTransform
from feedline.vision.tensors import HWC2CHW, Normalize, ToTensor

_SURELY_LEVELS = 10


def _is_8_bit(node: Node, column: str, operators: int | None = None) -> bool:
    """Whether the column surely holds levels from 0 to 255, after `node` or after its first `operators`."""
    if not (isinstance(node, Map) and node.reads == node.writes == (column,)):
        if isinstance(node, Map) and column not in node.writes:
            return _is_8_bit(node.input, column)
        return node.specs()[column].dtype == np.uint8
    for transform in reversed(node.transforms[:operators]):
        if not isinstance(transform, TypeCast | HWC2CHW | ImageTransform):
            try:
                spec = transform.output_spec(Spec())
            except (TypeError, ValueError):
                return False
            return isinstance(spec, Spec) and spec.dtype == np.uint8
    return _is_8_bit(node.input, column)


def warn_of_unscaled_pixels(node: Map) -> None:
    _warn_of_steps_after_to_tensor(node)
    for place, step in enumerate(node.transforms):
        if not (isinstance(step, Normalize) and len(node.reads) == 1 and node.reads == node.writes):
            continue
        if 0 < step.mean.max() <= 1 and step.std.max() <= 1 and _is_8_bit(node, node.reads[0], place):
            warn(
                "Normalize has means from 0 to 1, but its pixels are from 0 to 255. "
                "Add Rescale(1 / 255, 0) before it, or multiply mean and std by 255"
            )


def _warn_of_steps_after_to_tensor(node: Map) -> None:
    for before, step in itertools.pairwise(node.transforms):
        if not isinstance(before, ToTensor):
            continue
        if isinstance(step, HWC2CHW):
            warn("ToTensor has put the channels first already, so HWC2CHW after it puts the width first. Leave it out")
        elif isinstance(step, Normalize) and min(step.mean.min(), step.std.min()) > _SURELY_LEVELS:
            warn("Normalize has means from 0 to 255, but ToTensor gives 0 to 1. Divide mean and std by 255")
