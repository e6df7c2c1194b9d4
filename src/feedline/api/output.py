"""From a chunk to what the loop gets: tuples or dicts, of NumPy's values or a framework's."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.columns import Column
from feedline.core.errors import require
from feedline.plan.node import Node
from feedline.plan.rowwise import Select
from feedline.runtime import Deliver, Device, DeviceStep, Unmixed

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


def _shown(plan: Node, named: Collection[str]) -> list[int]:
    """As in MindData, a column named `_meta-...` is hidden until it is renamed or asked for."""
    places = [at for at, name in enumerate(plan.columns) if name in named or not name.startswith("_meta-")]
    return places or list(range(len(plan.columns)))


def _rows(plan: Node, places: Sequence[int], as_dict: bool) -> Callable[[Sequence[Iterable[Any]]], Iterable[Any]]:
    names, named = [plan.columns[at] for at in places], plan.named

    def rows(columns: Sequence[Iterable[Any]]) -> Iterable[Any]:
        if not named:
            return columns[0]
        tuples = zip(*columns, strict=True)
        return (dict(zip(names, row, strict=True)) for row in tuples) if as_dict else tuples

    return rows


def _asked_for(plan: Node) -> Collection[str]:
    return plan.writes if isinstance(plan, Select) and plan.reads == plan.writes else ()


def delivery(plan: Node, convert: Sequence[Convert] | None, as_dict: bool) -> Deliver:
    places = _shown(plan, _asked_for(plan))
    rows = _rows(plan, places, as_dict)

    def deliver(chunk: Chunk) -> Iterable[Any]:
        if convert is None:
            return rows([chunk.columns[at] for at in places])
        return rows([map(convert[at], chunk.columns[at]) for at in places])

    return deliver


def _on_device(device: Device, value: Any) -> Any:
    """Moves every tensor in a value, and keeps the types of its containers."""
    move = functools.partial(_on_device, device)
    if isinstance(value, device.torch.Tensor):
        return device.copy(value)
    if isinstance(value, device.torch.nn.utils.rnn.PackedSequence):
        # Its batch_sizes must stay on the host.
        data, batch_sizes, *indices = value
        return type(value)(move(data), batch_sizes, *map(move, indices))
    if isinstance(value, list | tuple):
        return type(value)(*map(move, value)) if hasattr(value, "_fields") else type(value)(map(move, value))
    if isinstance(value, MutableMapping):
        mapping = copy.copy(value)
        for key, item in value.items():
            mapping[key] = move(item)
        return mapping
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(record, field.name, move(getattr(value, field.name)))
        return record
    return value


def device_delivery(plan: Node, as_dict: bool, device: Device, steps: Mapping[str, DeviceStep]) -> Deliver:
    """Its call starts the copies, and reading its result waits for them."""
    places, convert = _shown(plan, _asked_for(plan)), converters(plan, "torch")
    rows = _rows(plan, places, as_dict)

    def moved(at: int, value: Any) -> Any:
        assert convert is not None
        if isinstance(value, Unmixed):
            return device.mix(moved(at, value.pixels), value.mix_draw)
        result, step = _on_device(device, convert[at](value)), steps.get(plan.columns[at])
        return result if step is None else device.finish(step, result)

    def column(at: int, values: Column) -> Iterable[Any]:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biufc":
            return moved(at, values)  # type: ignore[no-any-return]
        return [moved(at, value) for value in values]

    def once_there(hand_over: Callable[[], None], columns: Sequence[Iterable[Any]]) -> Iterator[Any]:
        hand_over()
        yield from rows(columns)

    def deliver(chunk: Chunk) -> Iterable[Any]:
        with device.transfer() as hand_over:
            return once_there(hand_over, [column(at, chunk.columns[at]) for at in places])

    return deliver
