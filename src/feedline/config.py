"""Process-wide defaults, under MindSpore's names.

The seed, the number of workers, the iterators' output, the error-samples mode and debug mode have an effect. The other
setters tune MindSpore's engine: they are checked and remembered, so that ported scripts run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from feedline.api import debugging
from feedline.core import checks, left_out
from feedline.core.config import (
    ErrorSamplesMode,
    choose_debug_hooks,
    get_debug_mode,
    get_error_samples_mode,
    get_iterator_output,
    get_num_parallel_workers,
    get_prefetch_size,
    get_seed,
    set_error_samples_mode,
    set_iterator_output,
    set_num_parallel_workers,
    set_prefetch_size,
    set_seed,
)

__all__ = [
    "ErrorSamplesMode",
    "get_auto_num_workers",
    "get_auto_offload",
    "get_autotune_interval",
    "get_callback_timeout",
    "get_debug_mode",
    "get_dynamic_shape",
    "get_enable_autotune",
    "get_enable_shared_mem",
    "get_enable_watchdog",
    "get_error_samples_mode",
    "get_fast_recovery",
    "get_iterator_mode",
    "get_iterator_output",
    "get_monitor_sampling_interval",
    "get_multiprocessing_timeout_interval",
    "get_num_parallel_workers",
    "get_numa_enable",
    "get_prefetch_size",
    "get_seed",
    "set_auto_num_workers",
    "set_auto_offload",
    "set_autotune_interval",
    "set_callback_timeout",
    "set_debug_mode",
    "set_dynamic_shape",
    "set_enable_autotune",
    "set_enable_shared_mem",
    "set_enable_watchdog",
    "set_error_samples_mode",
    "set_fast_recovery",
    "set_iterator_mode",
    "set_iterator_output",
    "set_monitor_sampling_interval",
    "set_multiprocessing_timeout_interval",
    "set_num_parallel_workers",
    "set_numa_enable",
    "set_prefetch_size",
    "set_seed",
]


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: Sequence[debugging.DebugHook] | None = None) -> None:
    """Makes later loops and loaders easy to follow, and slow.

    Each step runs as it is written, on the caller's thread, so breakpoints work. The seed is 0 unless you set one.
    With the same seed, the rows are those of a normal run.

    Args:
        debug_mode_flag: True turns debug mode on, and False off.
        debug_hook_list: hooks from `feedline.debug`, which see each row before and after each operation of a `map`.
            The default prints types and shapes, and `[]` prints nothing.
    """
    given = [debugging.PrintMetaDataHook()] if debug_hook_list is None else debug_hook_list
    hooks = checks.sequence("debug_hook_list", given)
    for hook in hooks:
        checks.instance("each item of debug_hook_list", hook, debugging.DebugHook)
    choose_debug_hooks(hooks if checks.boolean("debug_mode_flag", debug_mode_flag) else None)


@dataclass
class _Hints:
    numa_enable: bool = False
    monitor_sampling_interval: int = 1000
    auto_num_workers: bool = False
    callback_timeout: int = 60
    autotune_interval: int = 0
    enable_shared_mem: bool = True
    auto_offload: bool = False
    enable_watchdog: bool = True
    multiprocessing_timeout_interval: int = 300
    dynamic_shape: bool = False
    fast_recovery: bool = True
    enable_autotune: bool = False
    iterator_mode: tuple[bool, bool] = (False, False)


_hints = _Hints()


def set_numa_enable(numa_enable: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: feedline does not bind workers to NUMA nodes.

    Args:
        numa_enable: True or False. It is only remembered, for `get_numa_enable`.
    """
    _hints.numa_enable = checks.boolean("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    """What `set_numa_enable` was given, or its default. It has no effect."""
    return _hints.numa_enable


def set_monitor_sampling_interval(interval: int) -> None:
    """Accepted for MindSpore scripts, and without effect: `Loader.stats` needs no sampling.

    Args:
        interval: milliseconds, at least 1. It is only remembered, for `get_monitor_sampling_interval`.
    """
    _hints.monitor_sampling_interval = checks.integer("interval", interval, 1)


def get_monitor_sampling_interval() -> int:
    """What `set_monitor_sampling_interval` was given, or its default. It has no effect."""
    return _hints.monitor_sampling_interval


def set_auto_num_workers(enable: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: a loader sizes its threads from the available cores.

    Args:
        enable: True or False. It is only remembered, for `get_auto_num_workers`.
    """
    _hints.auto_num_workers = checks.boolean("enable", enable)


def get_auto_num_workers() -> bool:
    """What `set_auto_num_workers` was given, or its default. It has no effect."""
    return _hints.auto_num_workers


def set_callback_timeout(timeout: int) -> None:
    """Accepted for MindSpore scripts, and without effect: `loader(timeout=...)` limits waiting.

    Args:
        timeout: seconds, at least 1. It is only remembered, for `get_callback_timeout`.
    """
    _hints.callback_timeout = checks.integer("timeout", timeout, 1)


def get_callback_timeout() -> int:
    """What `set_callback_timeout` was given, or its default. It has no effect."""
    return _hints.callback_timeout


def set_autotune_interval(interval: int) -> None:
    """Accepted for MindSpore scripts, and without effect: a loader sizes its tasks as it runs.

    Args:
        interval: a number of steps, at least 0. It is only remembered, for `get_autotune_interval`.
    """
    _hints.autotune_interval = checks.integer("interval", interval, 0)


def get_autotune_interval() -> int:
    """What `set_autotune_interval` was given, or its default. It has no effect."""
    return _hints.autotune_interval


def set_enable_shared_mem(enable: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: worker processes use shared memory by themselves.

    Args:
        enable: True or False. It is only remembered, for `get_enable_shared_mem`.
    """
    _hints.enable_shared_mem = checks.boolean("enable", enable)


def get_enable_shared_mem() -> bool:
    """What `set_enable_shared_mem` was given, or its default. It has no effect."""
    return _hints.enable_shared_mem


def set_auto_offload(offload: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: `loader(device=...)` moves work to a device.

    Args:
        offload: True or False. It is only remembered, for `get_auto_offload`.
    """
    _hints.auto_offload = checks.boolean("offload", offload)


def get_auto_offload() -> bool:
    """What `set_auto_offload` was given, or its default. It has no effect."""
    return _hints.auto_offload


def set_enable_watchdog(enable: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: a worker that dies is always noticed.

    Args:
        enable: True or False. It is only remembered, for `get_enable_watchdog`.
    """
    _hints.enable_watchdog = checks.boolean("enable", enable)


def get_enable_watchdog() -> bool:
    """What `set_enable_watchdog` was given, or its default. It has no effect."""
    return _hints.enable_watchdog


def set_multiprocessing_timeout_interval(interval: int) -> None:
    """Accepted for MindSpore scripts, and without effect: `loader(timeout=...)` limits waiting.

    Args:
        interval: seconds, at least 1. It is only remembered, for `get_multiprocessing_timeout_interval`.
    """
    _hints.multiprocessing_timeout_interval = checks.integer("interval", interval, 1)


def get_multiprocessing_timeout_interval() -> int:
    """What `set_multiprocessing_timeout_interval` was given, or its default. It has no effect."""
    return _hints.multiprocessing_timeout_interval


def set_dynamic_shape(is_dynamic: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: shapes may always vary.

    Args:
        is_dynamic: True or False. It is only remembered, for `get_dynamic_shape`.
    """
    _hints.dynamic_shape = checks.boolean("is_dynamic", is_dynamic)


def get_dynamic_shape() -> bool:
    """What `set_dynamic_shape` was given, or its default. It has no effect."""
    return _hints.dynamic_shape


def set_fast_recovery(fast_recovery: bool) -> None:
    """Accepted for MindSpore scripts, and without effect: resuming is always exact.

    Args:
        fast_recovery: True or False. It is only remembered, for `get_fast_recovery`.
    """
    _hints.fast_recovery = checks.boolean("fast_recovery", fast_recovery)


def get_fast_recovery() -> bool:
    """What `set_fast_recovery` was given, or its default. It has no effect."""
    return _hints.fast_recovery


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    """Accepted for MindSpore scripts, and without effect: a loader sizes its tasks as it runs.

    Args:
        enable: True or False. It is only remembered, for `get_enable_autotune`.
        filepath_prefix: ignored, since no file is written.
    """
    _hints.enable_autotune = checks.boolean("enable", enable)


def get_enable_autotune() -> bool:
    """What `set_enable_autotune` was given, or its default. It has no effect."""
    return _hints.enable_autotune


def set_iterator_mode(do_copy: bool = False, parallel_convert: bool = False) -> None:
    """Accepted for MindSpore scripts, and without effect: you may always keep or change the values.

    Args:
        do_copy: True or False. It is only remembered, for `get_iterator_mode`.
        parallel_convert: True or False. It is only remembered, for `get_iterator_mode`.
    """
    _hints.iterator_mode = checks.boolean("do_copy", do_copy), checks.boolean("parallel_convert", parallel_convert)


def get_iterator_mode() -> dict[str, bool]:
    """What `set_iterator_mode` was given, or its default. It has no effect."""
    return dict(zip(("do_copy", "parallel_convert"), _hints.iterator_mode, strict=True))


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise left_out.missing(__name__, name)
