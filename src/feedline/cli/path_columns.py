"""Follows the columns of a table that hold the paths of images or sounds, for `feedline check`."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl
from feedline.core.errors import is_machine_fault, warn
from feedline.formats.audio_folder import AUDIO_EXTENSIONS
from feedline.formats.images.image_folder import IMAGE_EXTENSIONS

_ROWS_LOOKED_AT = 200
_MOST_FOLDERS = 200
_ENDINGS = (*IMAGE_EXTENSIONS, *AUDIO_EXTENSIONS)


def _text(value: Any) -> str | None:
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    return value if isinstance(value, str) else None


class _Followed(fl.Transform, builtin=True):
    """`open_by_name` makes the operator that decodes a file of that name."""

    label = "Opening the file"

    def __init__(self, column: str, root: str, open_by_name: Callable[[str], fl.Transform]) -> None:
        self.column, self.root, self._open_by_name = column, root, open_by_name

    def compute(self, value: Any) -> Any:
        if not (name := _text(value)):
            raise ValueError(f"the column {self.column!r} has no path here")
        path = os.path.normpath(os.path.join(self.root, name))
        try:
            return self._open_by_name(path).compute(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            if is_machine_fault(error):
                raise
            raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _roots(table: str) -> Iterator[str]:
    """Where relative paths may start: beside the table, here, one folder up, or up to two folders beneath it."""
    folder = os.path.dirname(table) or "."
    yield from (folder, ".", os.path.join(folder, ".."))
    beneath = itertools.chain(Path(folder).glob("*/"), Path(folder).glob("*/*/"))
    yield from sorted(map(str, itertools.islice(beneath, _MOST_FOLDERS)))


def _root_of(column: str, names: list[str], table: str) -> str:
    def found(root: str) -> int:
        return sum(os.path.isfile(os.path.join(root, name)) for name in names)

    if found(root := next(_roots(table))) == len(names):
        return root
    best = max(_roots(table), key=found)
    if not found(best):
        warn(f"none of the first files in the column {column!r} was found. Name their folder with --root")
    elif not os.path.samefile(best, root):
        warn(f"the paths in the column {column!r} were taken to start at {best}. --root names another folder")
    return best


def followed(dataset: fl.Dataset, table: str, root: str | None, open_by_name: Callable[[str], Any]) -> fl.Dataset:
    """The table with each file in place of its path. A column is followed if most of its first rows name such files."""
    with dataset.loader(as_dict=True, on_error="skip", max_errors=None, workers=0) as loader:
        rows = list(itertools.islice(loader, _ROWS_LOOKED_AT))
    for column in dataset.get_col_names():
        texts = list(filter(None, (_text(row[column]) for row in rows)))
        names = [text for text in texts if text.strip().lower().endswith(_ENDINGS)]
        if not names or 2 * len(names) < len(texts):
            continue
        if any("://" in name for name in names):
            warn(f"the column {column!r} holds addresses, and those files were not fetched")
        else:
            dataset = dataset.map(_Followed(column, root or _root_of(column, names, table), open_by_name), column)
    return dataset
