"""Batches as an Arrow IPC stream, for consumers in other languages. `docs/other-languages.md` has the layout."""

import json
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from feedline.core.errors import require

VERSION = 1
_CONTROL = ("__state__", "__end__", "__error__")


class BatchStream:
    """Each batch is one row, so that shapes may differ from batch to batch under one schema."""

    def __init__(self, sink: BinaryIO, columns: Sequence[str]) -> None:
        if taken := set(columns) & set(_CONTROL):
            raise ValueError(f"the stream needs the names {sorted(taken)} for itself; rename those columns")
        self._pa = require("pyarrow", "formats", "an Arrow stream")
        self._sink, self._columns = sink, tuple(columns)
        self._schema: Any = None
        self._writer: Any = None

    def _one_list(self, items: Any) -> Any:
        return self._pa.LargeListArray.from_arrays([0, len(items)], items)

    def _encode(self, name: str, value: Any) -> Any:
        pa = self._pa
        if isinstance(value, list) and value and not isinstance(value[0], str | bytes):
            members = [self._encode(name, member) for member in value]
            if len({member.type for member in members}) > 1:
                raise ValueError(f"column {name!r} holds values of several types; add TypeCast")
            return self._one_list(pa.concat_arrays(members))
        array = np.array(value, object) if isinstance(value, str | bytes | list) else np.asarray(value)
        items = array.ravel()
        if array.dtype.kind in "biuf":
            data = pa.array(items)
        elif array.dtype.kind in "US" or {type(item) for item in items} in ({str}, {bytes}):
            binary = array.dtype.kind == "S" or (array.size and isinstance(items[0], bytes))
            data = pa.array(items.tolist(), pa.large_binary() if binary else pa.large_string())
        else:
            raise ValueError(f"column {name!r} holds {type(value).__name__} of {array.dtype}, and not numbers or text")
        shape = pa.array([list(array.shape)], pa.list_(pa.int64()))
        return pa.StructArray.from_arrays([self._one_list(data), shape], ["data", "shape"])

    def _write(self, arrays: list[Any], state: Any, end: bool, error: str | None) -> None:
        pa = self._pa
        arrays += [pa.array([json.dumps(state)]), pa.array([end]), pa.array([error], pa.string())]
        if self._writer is None:
            fields = zip((*self._columns, *_CONTROL), (array.type for array in arrays), strict=True)
            self._schema = pa.schema(fields, {"feedline_stream": str(VERSION)})
            self._writer = pa.ipc.new_stream(self._sink, self._schema)
        for field, array in zip(self._schema, arrays, strict=True):
            if array.type != field.type:
                raise ValueError(f"column {field.name!r} changed from {field.type} to {array.type}; add TypeCast")
        self._writer.write_batch(pa.record_batch(arrays, schema=self._schema))
        self._sink.flush()

    def write(self, batch: Sequence[Any], state: Any) -> None:
        self._write(
            [self._encode(name, value) for name, value in zip(self._columns, batch, strict=True)], state, False, None
        )

    def end(self, state: Any, error: str | None = None) -> None:
        """Writes the final marker, without which a consumer must take the producer for dead."""
        types = self._schema.types if self._schema else [None] * len(self._columns)
        text = error and error.encode(errors="replace").decode()
        self._write([self._pa.nulls(1, kind) for kind in types[: len(self._columns)]], state, True, text)
        self._writer.close()
        self._sink.flush()
