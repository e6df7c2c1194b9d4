"""TFRecord files of `Example` messages."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core.errors import warn
from feedline.formats.records.example_message import example_class
from feedline.formats.records.tfrecord_framing import frame
from feedline.formats.writer import Row, Unfit, Writer, is_numeric, kind_of, plain


class TFRecordWriter(Writer):
    """A feature is a flat list of bytes, int64 or float32, so arrays lose their shapes."""

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__(columns)
        self._kinds: dict[str, str] = {}
        self._rounded: set[str] = set()

    def write_file(self, path: str, rows: Iterator[tuple[int, Row]]) -> None:
        message = example_class()
        with open(path, "xb") as file:
            for number, row in rows:
                example = message()
                for name, value in zip(self.columns, row, strict=True):
                    kind, items = self._feature(name, number, plain(value))
                    getattr(example.features.feature[name], kind).value.extend(items)
                    getattr(example.features.feature[name], kind).SetInParent()
                file.write(frame(example.SerializeToString(deterministic=True)))

    def _feature(self, name: str, row: int, value: Any) -> tuple[str, list[Any]]:
        if is_numeric(value):
            kind, items = self._numbers(name, row, np.ravel(value))
        else:
            items = value.ravel().tolist() if isinstance(value, np.ndarray) else value
            kind, items = "bytes_list", list(map(plain, items)) if isinstance(items, list) else [value]
            if not all(isinstance(item, str | bytes) for item in items):
                raise Unfit(name, row, f"is {kind_of(value)}, and TFRecord holds int64, floats, text and bytes")
            items = [item.encode() if isinstance(item, str) else item for item in items]
        # An empty list says nothing about its column's type.
        if not items:
            return self._kinds.get(name, kind), items
        if (first := self._kinds.setdefault(name, kind)) != kind:
            raise Unfit(
                name,
                row,
                f"is {kind_of(value)}, but earlier rows made it {first.removesuffix('_list')}; give it one type",
            )
        return kind, items

    def _numbers(self, name: str, row: int, values: Any) -> tuple[str, list[Any]]:
        if values.dtype.kind != "f" and self._kinds.get(name) != "float_list":
            return "int64_list", values.astype(np.int64).tolist()
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        if values.dtype != np.float32 and not np.array_equal(narrow, values, equal_nan=True):
            if (np.isinf(narrow) != np.isinf(values)).any():
                raise Unfit(name, row, "is too large for float32, the only float of TFRecord")
            if name not in self._rounded:
                self._rounded.add(name)
                warn(f"Column {name!r} is rounded from {values.dtype} to float32, the only float of TFRecord.")
        return "float_list", narrow.tolist()
