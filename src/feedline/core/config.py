"""Process-wide defaults. A loader reads them when it is made."""

import enum
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feedline.core import checks
from feedline.core.resources import available_cores as available_cores


class ErrorSamplesMode(enum.IntEnum):
    """What `set_error_samples_mode` does with a bad sample.

    Attributes:
        RETURN: raises a `DataError`.
        REPLACE: puts another sample in its place.
        SKIP: leaves it out.
    """

    RETURN = 0
    REPLACE = 1
    SKIP = 2


@dataclass
class _Defaults:
    seed: int | None = None
    workers: int | None = None
    prefetch_size: int = 16
    error_samples_mode: ErrorSamplesMode = ErrorSamplesMode.RETURN
    iterator_output: str = "numpy"
    debug_hooks: tuple[Any, ...] | None = None
    calls: Iterator[int] = field(default_factory=itertools.count)


_defaults = _Defaults()


def set_seed(seed: int) -> None:
    """Sets the seed of every later loader that is not given one.

    Args:
        seed: an integer from 0 to 2**64 - 1. It also seeds `split`, `save`, and random operators that you call
            directly.
    """
    _defaults.seed = checks.integer("seed", seed, 0, 2**64 - 1)
    _defaults.calls = itertools.count()


def get_seed() -> int:
    """The seed from `set_seed`, or 0 if there is none."""
    return _defaults.seed or 0


def chosen_seed() -> int | None:
    return get_seed() if get_debug_mode() else _defaults.seed


def next_call() -> int:
    return next(_defaults.calls)


def set_num_parallel_workers(num: int) -> None:
    """Sets how many threads run built-in operators. It never moves user code off the caller's thread.

    Args:
        num: the number of threads, at least 1. `loader(workers=...)` overrules it.
    """
    _defaults.workers = checks.integer("num", num, 1)


def get_num_parallel_workers() -> int:
    """The number from `set_num_parallel_workers`, or else the number of cores that this process may use."""
    return _defaults.workers or available_cores()


def chosen_workers() -> int | None:
    return _defaults.workers


def set_prefetch_size(size: int) -> None:
    """Accepted and not used: prefetch is bounded in bytes, by `loader(memory=...)`.

    Args:
        size: a number of rows, at least 1. It is only remembered.
    """
    _defaults.prefetch_size = checks.integer("size", size, 1)


def get_prefetch_size() -> int:
    """The value from `set_prefetch_size`, which has no effect."""
    return _defaults.prefetch_size


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    """Sets what later loops over a dataset do with a bad sample, and the default of `loader(on_error=...)`.

    Skipped and replaced samples give warnings. A loop without a loader allows any number of them, as MindSpore does.

    Args:
        error_samples_mode: whether to raise, replace or skip.
    """
    _defaults.error_samples_mode = checks.instance("error_samples_mode", error_samples_mode, ErrorSamplesMode)


def get_error_samples_mode() -> ErrorSamplesMode:
    """The mode from `set_error_samples_mode`, which is RETURN at first."""
    return _defaults.error_samples_mode


def chosen_on_error() -> str:
    return ("raise", "replace", "skip")[_defaults.error_samples_mode]


def set_iterator_output(output: str) -> None:
    """Sets what `create_tuple_iterator`, `create_dict_iterator` and `for row in dataset` give. Loaders do not change.

    With "mindspore", `len(dataset)` also counts the rows if it must, and the functions that you then pass to `map`,
    `filter`, `flat_map` and the batching steps get text as `numpy.str_`.

    Args:
        output: "numpy", the default, or "mindspore" for its tensors. An iterator that is made with `output_numpy=True`
            gives NumPy in any case. `feedline launch --mindspore` sets "mindspore".
    """
    _defaults.iterator_output = checks.choice("output", output, ("numpy", "mindspore"))


def get_iterator_output() -> str:
    """The value from `set_iterator_output`."""
    return _defaults.iterator_output


def choose_debug_hooks(hooks: tuple[Any, ...] | None) -> None:
    """None turns debug mode off."""
    _defaults.debug_hooks = hooks


def chosen_debug_hooks() -> tuple[Any, ...]:
    return _defaults.debug_hooks or ()


def get_debug_mode() -> bool:
    """Whether `set_debug_mode` has turned debug mode on."""
    return _defaults.debug_hooks is not None


def cache_directory() -> Path:
    """Where indexes and caches go: FEEDLINE_CACHE_DIR, or else `feedline` in the user's cache folder."""
    chosen = os.environ.get("FEEDLINE_CACHE_DIR")
    return Path(chosen) if chosen else Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "feedline"
