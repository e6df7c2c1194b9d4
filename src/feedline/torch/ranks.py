"""Keeps a loader that gives each rank its share already from being sharded a second time."""

from typing import Any

from torch.utils.data import DistributedSampler, RandomSampler, SequentialSampler


class _Sharded(DistributedSampler):  # type: ignore[misc]
    """Lightning and Fabric add a sampler of their own to a loader, unless it has one of this class."""

    set_epoch = None


class _Shuffled(RandomSampler, _Sharded):  # type: ignore[misc]
    pass


class _InOrder(SequentialSampler, _Sharded):  # type: ignore[misc]
    pass


class _OfStream(_Sharded):
    def __iter__(self) -> Any:
        return iter(lambda: None, ...)

    def __len__(self) -> int:
        raise TypeError("a stream's sampler has no length")


def mark_as_sharded(sampler: Any) -> None:
    """For a sampler that the loader has made itself."""
    if not isinstance(sampler, _Sharded):
        sampler.__class__ = {RandomSampler: _Shuffled, SequentialSampler: _InOrder}.get(type(sampler), _OfStream)


def ranks_of_sampler(sampler: Any) -> int | None:
    """The number of ranks among which a sampler or batch sampler divides the rows, if it does."""
    for each in (sampler, getattr(sampler, "sampler", None)):
        if isinstance(each, DistributedSampler) and not isinstance(each, _Sharded):
            return int(getattr(each, "num_replicas", 1))
    return None
