"""Process-wide defaults, under MindSpore's names.

Only the seed and the number of workers have an effect. The other setters tune MindSpore's engine: they are checked and
remembered, so that ported scripts run. Those that would change results, such as `set_error_samples_mode`, are left out.
"""

from dataclasses import dataclass

from feedline.core import checks
from feedline.core.config import (
    get_num_parallel_workers,
    get_prefetch_size,
    get_seed,
    set_num_parallel_workers,
    set_prefetch_size,
    set_seed,
)

__all__ = [
    "get_auto_num_workers",
    "get_auto_offload",
    "get_autotune_interval",
    "get_callback_timeout",
    "get_dynamic_shape",
    "get_enable_autotune",
    "get_enable_shared_mem",
    "get_enable_watchdog",
    "get_fast_recovery",
    "get_iterator_mode",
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
    "set_dynamic_shape",
    "set_enable_autotune",
    "set_enable_shared_mem",
    "set_enable_watchdog",
    "set_fast_recovery",
    "set_iterator_mode",
    "set_monitor_sampling_interval",
    "set_multiprocessing_timeout_interval",
    "set_num_parallel_workers",
    "set_numa_enable",
    "set_prefetch_size",
    "set_seed",
]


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
    _hints.numa_enable = checks.boolean("numa_enable", numa_enable)


def get_numa_enable() -> bool:
    return _hints.numa_enable


def set_monitor_sampling_interval(interval: int) -> None:
    _hints.monitor_sampling_interval = checks.integer("interval", interval, 1)


def get_monitor_sampling_interval() -> int:
    return _hints.monitor_sampling_interval


def set_auto_num_workers(enable: bool) -> None:
    _hints.auto_num_workers = checks.boolean("enable", enable)


def get_auto_num_workers() -> bool:
    return _hints.auto_num_workers


def set_callback_timeout(timeout: int) -> None:
    _hints.callback_timeout = checks.integer("timeout", timeout, 1)


def get_callback_timeout() -> int:
    return _hints.callback_timeout


def set_autotune_interval(interval: int) -> None:
    _hints.autotune_interval = checks.integer("interval", interval, 0)


def get_autotune_interval() -> int:
    return _hints.autotune_interval


def set_enable_shared_mem(enable: bool) -> None:
    _hints.enable_shared_mem = checks.boolean("enable", enable)


def get_enable_shared_mem() -> bool:
    return _hints.enable_shared_mem


def set_auto_offload(offload: bool) -> None:
    _hints.auto_offload = checks.boolean("offload", offload)


def get_auto_offload() -> bool:
    return _hints.auto_offload


def set_enable_watchdog(enable: bool) -> None:
    _hints.enable_watchdog = checks.boolean("enable", enable)


def get_enable_watchdog() -> bool:
    return _hints.enable_watchdog


def set_multiprocessing_timeout_interval(interval: int) -> None:
    _hints.multiprocessing_timeout_interval = checks.integer("interval", interval, 1)


def get_multiprocessing_timeout_interval() -> int:
    return _hints.multiprocessing_timeout_interval


def set_dynamic_shape(is_dynamic: bool) -> None:
    _hints.dynamic_shape = checks.boolean("is_dynamic", is_dynamic)


def get_dynamic_shape() -> bool:
    return _hints.dynamic_shape


def set_fast_recovery(fast_recovery: bool) -> None:
    _hints.fast_recovery = checks.boolean("fast_recovery", fast_recovery)


def get_fast_recovery() -> bool:
    return _hints.fast_recovery


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    _hints.enable_autotune = checks.boolean("enable", enable)


def get_enable_autotune() -> bool:
    return _hints.enable_autotune


def set_iterator_mode(do_copy: bool = False, parallel_convert: bool = False) -> None:
    _hints.iterator_mode = checks.boolean("do_copy", do_copy), checks.boolean("parallel_convert", parallel_convert)


def get_iterator_mode() -> dict[str, bool]:
    return dict(zip(("do_copy", "parallel_convert"), _hints.iterator_mode, strict=True))
