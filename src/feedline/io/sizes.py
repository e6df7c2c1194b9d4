"""The sizes of very many local files, found without holding the GIL, so that it can be done beside training."""

import errno
import itertools
import os
import threading

import numpy as np

from feedline.core import native
from feedline.core.columns import Array

_AT_ONCE = 4096
# Reading such a file fails as one bad sample. Any other error is the machine's, and must not change a fingerprint.
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG)


class Beforehand(threading.Thread):
    """A thread whose result may never be needed. `file_sizes` ends it when the program ends."""


def file_sizes(root: bytes, names: Array, edges: Array) -> Array:
    """Name i is `names[edges[i] : edges[i + 1]]`, after `root` unless it is absolute. A missing file has size -1."""
    sizes = np.empty(len(edges) - 1, np.int64)
    for start in range(0, len(sizes), _AT_ONCE):
        if isinstance(threading.current_thread(), Beforehand) and not threading.main_thread().is_alive():
            raise SystemExit
        part, bounds = sizes[start : start + _AT_ONCE], edges[start : start + _AT_ONCE + 1]
        if native.ACTIVE:
            native.kernels.file_sizes(root, names, bounds, part)
        else:
            part[:] = [_size(os.path.join(root, names[a:b].tobytes())) for a, b in itertools.pairwise(bounds)]
    for at in np.flatnonzero((sizes < 0) & ~np.isin(-sizes, _NOT_THERE))[:1]:
        path = os.path.join(root, names[edges[at] : edges[at + 1]].tobytes())
        raise OSError(-int(sizes[at]), os.strerror(-int(sizes[at])), os.fsdecode(path))
    return np.maximum(sizes, -1)


def _size(path: bytes) -> int:
    try:
        return -errno.ENOENT if b"\0" in path else os.stat(path).st_size
    except OSError as error:
        return -(error.errno or errno.EIO)
