"""Finding the word lists and tables that text operators are built from."""

import os
from typing import Any

FileName = str | os.PathLike[str]


def existing_file(name: str, path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {path!r}")
    if not os.path.isfile(path):
        raise ValueError(f"{name} must be a file, and there is none at {os.fspath(path)}")
    return str(os.fspath(path))
