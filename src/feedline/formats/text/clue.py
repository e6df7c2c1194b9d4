"""The JSON Lines files of the CLUE benchmark."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.exact import text_array
from feedline.formats.records.framing import Records
from feedline.formats.text.json_lines import JSON_ENDINGS, json_object
from feedline.formats.text.text_files import TextRecords
from feedline.io.files import Paths, StorageOptions, find_files

_SPANS = "span1_index span1_text span2_index span2_text"
_COLUMNS = {
    "AFQMC": ("label sentence1 sentence2", "id sentence1 sentence2"),
    "TNEWS": ("keywords label label_desc sentence", "id keywords sentence"),
    "IFLYTEK": ("label label_des sentence", "id sentence"),
    "CMNLI": ("label sentence1 sentence2", "id sentence1 sentence2"),
    "WSC": (f"idx label {_SPANS} text", f"idx {_SPANS} text"),
    "CSL": ("abst id keyword label", "abst id keyword"),
}


def _value(row: dict[str, Any], name: str) -> Any:
    holder = row.get("target") if name.startswith("span") else row
    if not isinstance(holder, dict) or name not in holder:
        key = f"target.{name}" if name.startswith("span") else name
        raise ValueError(f"the key {key!r} is missing from {list(row)}; check task and usage, or use JsonLinesDataset")
    value = holder[name]
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return text_array(value)
    if type(value) is int and -(2**31) <= value < 2**32:
        return np.int32(value) if value < 0 else np.uint32(value)
    if type(value) is float and abs(value) <= float(np.finfo(np.float32).max):
        return np.float32(value)
    raise ValueError(f"{name!r} must be text, a list of texts or a number of 32 bits, not {value!r:.60}")


class CLUE(TextRecords, builtin=True):
    blank = b" \t\r"

    def __init__(
        self, paths: Paths, task: str, usage: str, encoding: str | None = None, storage_options: StorageOptions = None
    ) -> None:
        checks.choice("task", task, _COLUMNS)
        checks.choice("usage", usage, ("train", "test", "eval"))
        super().__init__(find_files("dataset_files", paths, storage_options, JSON_ENDINGS), encoding)
        self.columns = tuple(_COLUMNS[task][usage == "test"].split())

    def parse(self, records: Records) -> Sequence[Column]:
        rows = [json_object(line) for line in records]
        return [[_value(row, name) for row in rows] for name in self.columns]
