"""From a chunk to what the loop gets: tuples or dicts, of NumPy's values or a framework's."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.errors import require
from feedline.plan.node import Node
from feedline.runtime.passes import Deliver

OUTPUTS = ("numpy", "torch", "jax", "mindspore")

Convert = Callable[[Any], Any]


def _everywhere(convert: Convert, value: Any) -> Any:
    """Converts the numbers in a value. Arrays of text become lists, which is how frameworks hold it."""
    if isinstance(value, np.ndarray | np.generic):
        return convert(np.asarray(value)) if value.dtype.kind in "biufc" else value.tolist()
    if type(value) is dict:
        return {key: _everywhere(convert, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_everywhere(convert, item) for item in value)
    return value


def _to_torch(torch: Any, label: bool, array: Any) -> Any:
    if label and array.dtype.kind in "iu":
        array = array.astype(np.int64)
    elif not (array.flags.writeable and array.dtype.isnative) or min(array.strides, default=0) < 0:
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def converters(plan: Node, output: str) -> list[Convert] | None:
    """A function for each column, or None if the values stay as they are."""
    if output == "numpy":
        return None
    purpose = f'output="{output}"'
    leaves: list[Convert]
    if output == "torch":
        torch, labels = require("torch", "torch", purpose), plan.labels
        leaves = [functools.partial(_to_torch, torch, name in labels) for name in plan.columns]
    elif output == "jax":
        leaves = [require("jax", "jax", purpose).device_put] * len(plan.columns)
    else:
        tensor = require("mindspore", "mindspore", purpose).Tensor
        leaves = [lambda array: tensor.from_numpy(np.require(array, requirements=["C", "W"]))] * len(plan.columns)
    return [functools.partial(_everywhere, leaf) for leaf in leaves]


def delivery(plan: Node, convert: Sequence[Convert] | None, as_dict: bool) -> Deliver:
    names, named = plan.columns, plan.named

    def deliver(chunk: Chunk) -> Iterable[Any]:
        columns: Sequence[Iterable[Any]] = chunk.columns
        if convert is not None:
            columns = [map(function, column) for function, column in zip(convert, columns, strict=True)]
        if not named:
            return columns[0]
        rows = zip(*columns, strict=True)
        return (dict(zip(names, row, strict=True)) for row in rows) if as_dict else rows

    return deliver
