"""Hive's partitions: folders named like `year=2024`, which hold the value of a column for the files below them."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from feedline.core.notices import Notice, report
from feedline.formats.tables.arrow_columns import arrow
from feedline.io.files import File
from feedline.io.paths import with_slashes

_NULL = "__HIVE_DEFAULT_PARTITION__"


def _partition_of(file: File) -> dict[str, str | None]:
    folders = (file.name if file.remote else with_slashes(file.path)).split("/")[:-1]
    pairs = (folder.partition("=") for folder in folders if "=" in folder[1:])
    return {unquote(key): None if value == _NULL else unquote(value) for key, _, value in pairs}


def report_unread_partitions(files: Sequence[File], columns: Sequence[str]) -> None:
    """For formats that do not read them."""
    first = _partition_of(files[0])
    for file in files[1:] if first.keys() - columns else ():
        if keys := [
            key for key, value in _partition_of(file).items() if key not in columns and first.get(key) != value
        ]:
            advice = "To keep it, read each folder by itself and add the column with map, or convert to Parquet"
            report(Notice("partitions", f"the partition {keys[0]!r} is not read as a column", advice, str(file)))
            return


def partition_columns(files: Sequence[File]) -> dict[str, Any]:
    """For each key, an Arrow array with its value for each file: int64 if that changes none, and otherwise text."""
    found = list(map(_partition_of, files))
    columns, pa = {}, arrow()
    for key in dict.fromkeys(key for values in found for key in values):
        texts = [values.get(key) for values in found]
        whole = all(text is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts)
        columns[key] = pa.array(texts, pa.string()).cast(pa.int64() if whole else pa.string())
    return columns
