"""Puts feedline behind `torch.utils.data.DataLoader`, for code whose import cannot be changed.

No name is rebound. A loader becomes ours at the moment that torch's `__init__` is called on it. So it does not matter
when or under which name a library imported the class, and every `isinstance` still holds.
"""

import dis
import functools
import inspect
from typing import Any, Self

import torch

from feedline.core.errors import warn
from feedline.torch.dataloader import INSTALLED, DataLoader

TorchLoader: Any = torch.utils.data.DataLoader

_OUR_ATTRIBUTES = frozenset(
    {
        *("seed", "epoch", "errors", "on_error", "max_errors", "optimize", "self_sharding", "distributed", "device"),
        *("_source", "_driver", "_shuffle", "_iterable", "_ranks"),
    }
)


def _clashes(kind: type) -> list[str]:
    """The attributes that a subclass of torch's loader has for itself, and that mean something else in ours."""
    names: set[str] = set()
    for base in set(kind.__mro__) - set(TorchLoader.__mro__):
        names.update(vars(base))
        for function in filter(inspect.isfunction, vars(base).values()):
            steps = dis.get_instructions(inspect.unwrap(function))
            names.update(step.argval for step in steps if step.opname == "STORE_ATTR")
    return sorted(names & _OUR_ATTRIBUTES)


@functools.cache
def _on_our_engine(kind: type) -> type | None:
    """The class with ours put between it and torch's, where its `super()` calls then arrive."""
    if kind is TorchLoader:
        return DataLoader
    if clashes := _clashes(kind):
        warn(
            f"{kind.__qualname__} stays on torch's engine, since its attribute {clashes[0]!r} means something else in "
            "feedline's DataLoader. Rename the attribute to change that"
        )
        return None

    def reduce(loader: Any, protocol: int) -> tuple[Any, ...]:
        return _blank, (kind,), loader.__getstate__()

    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__reduce_ex__": reduce}
    metaclass: Any = type(kind)
    made: type = metaclass(kind.__name__, (kind, DataLoader), names)
    return made


def _blank(kind: type) -> Any:
    return object.__new__(_on_our_engine(kind) or kind)


def initialize(original: Any, loader: Any, /, *arguments: Any, **keywords: Any) -> None:
    """Runs in place of `original`, which is torch's `__init__`."""
    kind: type = type(loader)
    ours = None if isinstance(loader, DataLoader) else _on_our_engine(kind)
    if ours is None:
        original(loader, *arguments, **keywords)
    else:
        object.__setattr__(loader, "__class__", ours)
        DataLoader.__init__(loader, *arguments, **keywords)


class Installation:
    """What `install` returns. Leaving its `with` block undoes the call; loaders that were made in it stay ours."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._original is not None:
            TorchLoader.__init__, self._original = self._original, None


def install() -> Installation:
    """From now on, each `torch.utils.data.DataLoader` that is made is feedline's.

    That includes subclasses, and libraries that were imported before. Use it as a `with` block to limit it to the
    loaders that are made there.

    Example:
        >>> import torch
        >>> import feedline.torch
        >>> with feedline.torch.install():
        ...     loader = torch.utils.data.DataLoader(range(10), batch_size=4)
        >>> isinstance(loader, feedline.torch.DataLoader)
        True
    """
    if hasattr(TorchLoader.__init__, INSTALLED):
        return Installation(None)
    original = TorchLoader.__init__

    @functools.wraps(DataLoader.__init__)
    def stand_in(loader: Any, /, *arguments: Any, **keywords: Any) -> None:
        initialize(original, loader, *arguments, **keywords)

    setattr(stand_in, INSTALLED, True)
    TorchLoader.__init__ = stand_in
    return Installation(original)


def converted(loader: Any, **changes: Any) -> DataLoader[Any]:
    """Our loader with the settings of one of torch's. One of ours is returned as it is, unless there are `changes`."""
    if isinstance(loader, DataLoader) and not changes:
        return loader
    if not isinstance(loader, TorchLoader):
        raise TypeError(f"loader must be a DataLoader, not {type(loader).__name__}")
    names = ("num_workers", "collate_fn", "pin_memory", "timeout", "worker_init_fn", "multiprocessing_context")
    arguments = {name: getattr(loader, name) for name in (*names, "generator", "prefetch_factor", "persistent_workers")}
    if loader.batch_size is None and loader.batch_sampler is not None:
        arguments["batch_sampler"] = loader.batch_sampler
    else:
        arguments |= {"batch_size": loader.batch_size, "drop_last": loader.drop_last}
        if not isinstance(loader.dataset, torch.utils.data.IterableDataset):
            arguments |= _sampling(loader.sampler, loader.dataset)
    return DataLoader(loader.dataset, **arguments | changes)


def _sampling(sampler: Any, dataset: Any) -> dict[str, Any]:
    """torch's two plain samplers become `shuffle`, which resumes in constant time."""
    data, whole = torch.utils.data, getattr(sampler, "data_source", None) is dataset
    if whole and type(sampler) is data.SequentialSampler:
        return {}
    if whole and type(sampler) is data.RandomSampler and not sampler.replacement and len(sampler) == len(dataset):
        return {"shuffle": True} | ({} if sampler.generator is None else {"generator": sampler.generator})
    return {"sampler": sampler}
