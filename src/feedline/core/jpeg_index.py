"""The budget of the index that lets a crop skip the rest of its JPEG. The index is in `native/jpeg/block_index.h`."""

import os

from feedline.core import checks
from feedline.core.resources import memory_limit

VARIABLE = "FEEDLINE_JPEG_INDEX"
_LARGEST_DEFAULT = 4 * 2**30
_SHARE_OF_MEMORY = 16


def budget() -> int:
    """In bytes. Processes share an index only if they agree on this, so it does not depend on what is free."""
    import resource  # Windows has neither this module nor the index.

    if chosen := os.environ.get(VARIABLE, "").strip():
        return 0 if chosen == "0" else checks.byte_count(VARIABLE, chosen)
    limits = [memory_limit(), resource.getrlimit(resource.RLIMIT_AS)[0]]
    return min(_LARGEST_DEFAULT, min(limit for limit in limits if limit > 0) // _SHARE_OF_MEMORY)
