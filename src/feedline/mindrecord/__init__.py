"""Writing and reading MindRecord files row by row, with the calls of `mindspore.mindrecord`.

To save a whole dataset, use `Dataset.save`. To train on the files, use `MindDataset`.
"""

from typing import TYPE_CHECKING, Any

from feedline.core import left_out
from feedline.mindrecord.reader import FileReader
from feedline.mindrecord.writer import FileWriter

__all__ = ["FileReader", "FileWriter"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise left_out.missing(__name__, name)
