"""What differs between Windows and the POSIX systems, outside files. For those, see `io/descriptors.py`."""

import importlib
import os
from collections.abc import Callable

POSIX = hasattr(os, "fork")
TEXT_ENCODING = None if POSIX else "utf-8"
"""Where the user names none. Windows' own default is a regional code page, which misreads UTF-8 in silence."""


def at_fork(**hooks: Callable[[], object]) -> None:
    """`os.register_at_fork`, where there are forks."""
    if POSIX:
        os.register_at_fork(**hooks)


def physical_memory() -> int:
    if POSIX:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(importlib.import_module("psutil").virtual_memory().total)
