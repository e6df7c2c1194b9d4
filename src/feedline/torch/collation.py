"""torch's collation, which here stacks straight into the memory that the batch is delivered in."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate as torch_collate

from feedline.core.columns import Column
from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.plan.batching import BatchInfo, Collator, UnequalMembers
from feedline.usercode.copying import is_plain
from feedline.usercode.map_style import WholeBatch
from feedline.usercode.stacking import already_stacked, is_like, room_for

_STOCK_TENSORS = torch_collate.collate_tensor_fn
_STOCK_ARRAYS = torch_collate.collate_numpy_array_fn
_STOCK_KINDS = {torch.Tensor, np.ndarray, (np.bool_, np.number, np.object_), float, int, str, bytes}
_WORTH_A_LEASE = 64 * 1024


def _stack_tensors(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    first = batch[0]
    if first.is_nested or first.layout is not torch.strided:
        return _STOCK_TENSORS(batch)
    if (stacked := already_stacked(batch)) is not None:
        return stacked
    if len(batch) * first.nbytes < _WORTH_A_LEASE or not all(is_like(each, first) for each in batch):
        return torch.stack(batch)
    return torch.stack(batch, out=room_for(len(batch), first))


def _stack_arrays(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    first, stacked = batch[0], already_stacked(batch)
    if stacked is None:
        shape, dtype = first.shape, first.dtype
        alike = (type(each) is np.ndarray and each.shape == shape and each.dtype == dtype for each in batch)
        if not (is_plain(first) and all(alike)):
            return _STOCK_ARRAYS(batch, collate_fn_map=collate_fn_map)
        if not first.ndim:
            return torch.from_numpy(np.array(batch, first.dtype))
        stacked = room_for(len(batch), first)
        np.concatenate(batch, out=stacked.reshape(len(batch) * len(first), *first.shape[1:]))
    return torch.from_numpy(stacked)


def _replacements(tensors: Callable[..., Any]) -> dict[type, Callable[..., Any]]:
    """Ours for the entries of torch's table that the user has left alone."""
    table = torch_collate.default_collate_fn_map
    if table.get(torch.Tensor) not in (_STOCK_TENSORS, _stack_tensors):
        return {}
    arrays = {np.ndarray: _stack_arrays} if table.get(np.ndarray) is _STOCK_ARRAYS else {}
    return {torch.Tensor: tensors, **arrays}


def take_over_default_collate() -> None:
    """For a worker process, where a `collate_fn` that calls torch's own would take /dev/shm for each batch."""
    torch_collate.default_collate_fn_map.update(_replacements(_stack_tensors))


def _stack_or_name(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    try:
        return _stack_tensors(batch)
    except RuntimeError:
        for member, tensor in enumerate(batch):
            if not tensor.is_nested and tensor.shape != batch[0].shape:
                shapes = f"{tuple(batch[0].shape)} in {{}}, but {tuple(tensor.shape)} in {{}}"
                advice = "Give the samples one shape, or pass a collate_fn that pads"
                raise UnequalMembers(f"a tensor has shape {shapes}. {advice}", (0, member)) from None
        raise


def _stack_ints(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    """Through NumPy, which reads a list in a quarter of torch's time."""
    if set(map(type, batch)) == {int} and (array := np.array(batch)).dtype == np.int64:
        return torch.from_numpy(array).clone()
    return torch.tensor(batch)


def default_collate(samples: Any) -> Any:
    table = torch_collate.default_collate_fn_map | _replacements(_stack_or_name)
    if table.get(int) is torch_collate.collate_int_fn:
        table[int] = _stack_ints
    if type(samples[0]) is tuple and table.keys() <= _STOCK_KINDS and len(set(map(len, samples))) == 1:
        # What torch does with tuples, without its loop over the samples.
        return [torch_collate.collate(column, collate_fn_map=table) for column in zip(*samples, strict=True)]
    return torch_collate.collate(samples, collate_fn_map=table)


class CollateSamples(Collator, builtin=True):
    """A `collate_fn`, or torch's default if that is None. With `user_code`, that too runs where user code does."""

    def __init__(self, function: Callable[[Any], Any] | None, user_code: bool = False) -> None:
        self.function = function
        self.user_code = user_code or function is not None

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        samples: Any = list(members[0])
        if type(whole := samples[0]) is WholeBatch:
            if len(samples) != whole.size or samples[-1] is not whole:
                raise PipelineMistake("__getitems__ gives whole batches, which cannot be cut at other places")
            samples = whole.value
        return ((self.function or default_collate)(samples),)

    def __repr__(self) -> str:
        return "default_collate" if self.function is None else qualified_name(self.function)
