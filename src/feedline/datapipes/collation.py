"""The default of `collate`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.datapipes.decoders import has_torch


def default_collate() -> Callable[[Any], Any]:
    """torch's where torch is installed, and otherwise one that makes arrays where that makes tensors."""
    if not has_torch():
        return collate_arrays
    from torch.utils.data import default_collate as collate_tensors

    return collate_tensors  # type: ignore[no-any-return]


def collate_arrays(batch: Any) -> Any:
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return {key: collate_arrays([member[key] for member in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(set(map(len, batch))) > 1:
            raise ValueError(f"the members of a batch have different lengths: {sorted(set(map(len, batch)))}")
        columns = [collate_arrays(column) for column in zip(*batch, strict=True)]
        return type(first)(*columns) if hasattr(first, "_fields") else columns
    if not isinstance(first, np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"a batch of {type(first).__name__} cannot be collated; pass collate_fn")
    return np.stack(batch)
