"""Reading whole local files, with patience for a machine's passing faults."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from feedline.core.errors import PipelineMistake, is_machine_fault

T = TypeVar("T")

_PAUSES = (0.05, 0.25, 1.0)


class FilePath(bytes):
    """Stands in a column for the content of a file that is not read yet."""


class FileChanged(PipelineMistake):
    """A file is no longer what the dataset found. No sample is to blame, so none is skipped."""

    def __init__(self, name: str, size: int | None = None, size_now: int | None = None) -> None:
        super().__init__(name, size, size_now)

    def __str__(self) -> str:
        name, size, size_now = self.args
        sizes = "" if size_now in (None, size) else f" (from {size:,} to {size_now:,} bytes)"
        return f"{name} has changed{sizes} since the dataset was made; make the dataset again"


def retrying(action: Callable[[], T]) -> T:
    """Calls `action`, up to four times if the machine or the network is at fault."""
    for pause in _PAUSES:
        try:
            return action()
        except OSError as error:
            if not is_machine_fault(error):
                raise
            time.sleep(pause)
    return action()


def read_file(path: str | bytes | os.PathLike[str]) -> NDArray[np.uint8]:
    def read() -> NDArray[np.uint8]:
        with open(os.fsdecode(path), "rb", buffering=0) as file:
            return np.frombuffer(bytearray(file.read()), np.uint8)

    return retrying(read)
