"""Operators that reach for files."""

import os
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.local import read_file


class ReadFile(Transform, builtin=True):
    """Turns a path into the file's bytes, as a uint8 vector. A relative path starts at `root`."""

    opens_files = True

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        if root is not None and not isinstance(root, str | os.PathLike):
            raise TypeError(f"root must be a folder's path, not {root!r}")
        self.root = "" if root is None else os.path.expanduser(root)
        if self.root and not os.path.isdir(self.root):
            raise ValueError(f"root must be a folder, and there is none at {self.root}")

    def compute(self, path: Any) -> Array:
        if isinstance(path, np.ndarray) and path.size == 1:
            path = path.item()
        if not isinstance(path, str | bytes | os.PathLike):
            raise TypeError(f"it needs a path, and got {type(path).__name__}; check input_columns")
        return read_file(os.path.join(self.root, os.fsdecode(path)))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None,), np.dtype(np.uint8))
