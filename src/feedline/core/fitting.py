"""One pass over a dataset, for operators that learn their parameters from it."""

from collections.abc import Iterator, Sequence
from typing import Any

_ROWS = 4096


def check_dataset(dataset: Any) -> None:
    if not (hasattr(dataset, "loader") and hasattr(dataset, "project")):
        raise TypeError(f"dataset must be a Dataset, not {type(dataset).__name__}")
    if dataset._endless:
        raise ValueError("the dataset is endless, so no pass over it would end; call take() on it first")


def column_batches(dataset: Any, columns: Sequence[str], *, ragged: bool) -> Iterator[tuple[Any, ...]]:
    """Arrays of some thousand rows, or lists if `ragged`. The dataset counts no epoch for it."""
    check_dataset(dataset)
    batches = dataset.project(list(columns)).batch(_ROWS, ragged=columns if ragged else ())
    batches.set_init_step(0)
    with batches.loader(seed=0) as loader:
        yield from loader
