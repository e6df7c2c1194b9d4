"""The budget of the index that lets a crop skip the rest of its JPEG. The index is in `native/jpeg/block_index.h`."""

import contextlib
import os
import resource
from pathlib import Path

from feedline.core import checks

VARIABLE = "FEEDLINE_JPEG_INDEX"
_LARGEST_DEFAULT = 4 * 2**30
_SHARE_OF_MEMORY = 16
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def budget() -> int:
    """In bytes. Processes share an index only if they agree on this, so it does not depend on what is free."""
    if chosen := os.environ.get(VARIABLE, "").strip():
        return 0 if chosen == "0" else checks.byte_count(VARIABLE, chosen)
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _GROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(_LARGEST_DEFAULT, min(limit for limit in limits if limit > 0) // _SHARE_OF_MEMORY)
