"""Operators that reach for files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.describe import describe
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.fetching import Range
from feedline.io.files import File, StorageOptions
from feedline.io.local import read_file
from feedline.io.paths import is_url, joined, shown, without_file_scheme


class ReadFile(Transform, builtin=True):
    """Turns a path or a URL into the file's bytes, as a uint8 vector. A loader fetches URLs ahead, many at a time.

    Args:
        root: the folder or URL at which relative paths start.
        storage_options: fsspec's options, such as credentials. They are used for every URL in the column.
    """

    opens_files = True

    def __init__(self, root: str | os.PathLike[str] | None = None, *, storage_options: StorageOptions = None) -> None:
        if root is not None and not isinstance(root, str | os.PathLike):
            raise TypeError(f"root must be a folder's path, not {root!r}")
        if storage_options is not None and not isinstance(storage_options, Mapping):
            raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
        self.root = "" if root is None else os.path.expanduser(root)
        self._options, self._below_url = storage_options, is_url(self.root)
        self.takes_urls = self._below_url or not self.root
        if not self.takes_urls and not os.path.isdir(self.root):
            raise ValueError(f"root must be a folder, and there is none at {self.root}")

    def _path(self, value: Any) -> str:
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if not isinstance(value, str | bytes | os.PathLike):
            raise TypeError(f"it needs a path, and got {type(value).__name__}; check input_columns")
        if is_url(path := os.fsdecode(value)):
            return path
        if self._below_url:
            return joined(self.root, path.lstrip("/"))
        return os.path.join(self.root, without_file_scheme(path))

    def compute(self, path: Any) -> Array:
        path = self._path(path)
        return File(path, self._options).read_sample() if is_url(path) else read_file(path)

    def remote_ranges(self, values: Iterable[Any]) -> Iterator[Range]:
        for value in values:
            try:
                path = self._path(value)
            except TypeError:
                continue
            if is_url(path):
                yield File(path, self._options).as_sample()

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None,), np.dtype(np.uint8))

    def __repr__(self) -> str:
        """Checkpoints hold this text. Credentials are secret, and new ones must not stop a resume."""
        root = self.given_arguments().get("root")
        return "ReadFile()" if root is None else f"ReadFile(root={describe(shown(os.fspath(root)))})"
