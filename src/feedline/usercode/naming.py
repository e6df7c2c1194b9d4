"""Finds out which row and which file a failed sample was, for its message."""

import bisect
import operator
import os
import sys
import traceback
from typing import Any

from feedline.core.describe import qualified_name
from feedline.deferred import current, with_file

_LONGEST_PATH = 4096
_MOST_FILES = 3
_LONGEST_ENDING = 8


def row_beneath(dataset: Any, index: int) -> tuple[Any, Any]:
    """The dataset inside torch's `Subset` and `ConcatDataset` that serves this index, and its own key for it."""
    data: Any = sys.modules.get("torch.utils.data")
    try:
        while data is not None:
            if isinstance(dataset, data.Subset):
                dataset, index = dataset.dataset, dataset.indices[index]
                index = operator.index(index) if hasattr(index, "__index__") else index
            elif isinstance(dataset, data.ConcatDataset):
                index %= len(dataset)
                member = bisect.bisect_right(dataset.cumulative_sizes, index)
                dataset, index = dataset.datasets[member], index - [0, *dataset.cumulative_sizes][member]
            else:
                break
    except (AttributeError, LookupError, TypeError, ZeroDivisionError):
        pass  # A subclass that works otherwise, or an index that is itself the fault.
    return dataset, index


def name_row(dataset: Any, index: int) -> str | None:
    """None where the index is the dataset's own."""
    inner, key = row_beneath(dataset, index)
    if inner is dataset:
        return None
    return f"index {key!r:.200} of {qualified_name(type(inner))}, through index {index} of {type(dataset).__name__}"


def _as_file(value: Any) -> str | None:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not (isinstance(path, str) and len(path) < _LONGEST_PATH and path.isprintable()):
        return None
    folder, ending = os.path.dirname(path), os.path.splitext(path)[1]
    missing = 1 < len(ending) <= _LONGEST_ENDING and os.path.isdir(folder) and not os.path.exists(path)
    return path if missing or os.path.isfile(path) else None


def _files_in_hand(error: BaseException) -> str | None:
    """The files whose paths the user's code had in its variables when it failed, as for `cv2.imread(path)`."""
    for frame, _ in list(traceback.walk_tb(error.__traceback__))[1:]:
        if frame.f_code.co_name != "<module>":
            files = list(dict.fromkeys(filter(None, map(_as_file, frame.f_locals.values()))))
            if files:
                return " or ".join(files[:_MOST_FILES])
    return None


def with_files_in_hand(error: Exception) -> Exception:
    """Marks the error with its sample's file.

    That is the one that Pillow opened last, if any. An error that names a file itself gets no mark.
    """
    if isinstance(error, OSError) and error.filename is not None:
        return error
    current.file = current.file or _files_in_hand(error)
    return with_file(error)
