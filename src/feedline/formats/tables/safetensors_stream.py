"""Batches as length-prefixed safetensors files, for consumers without Arrow. `docs/other-languages.md` has the layout.

The safetensors library would copy each batch into one block of bytes. Here the arrays go to the sink as they lie.
"""

import datetime
import json
import struct
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from feedline.core.columns import Array
from feedline.core.exact import exact_array

VERSION = 1
MAX_HEADER_BYTES = 100_000_000
"""The safetensors library reads no longer header."""

Layout = dict[str, Any]

_DTYPES = {"b1": "BOOL", "f2": "F16", "f4": "F32", "f8": "F64"} | {
    f"{kind}{size}": f"{kind.upper()}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)
}


def _dtype(array: Array) -> str | None:
    return _DTYPES.get(f"{array.dtype.kind}{array.dtype.itemsize}")


def _as_array(value: Any) -> Array:
    # A NumPy string would lose its trailing NULs.
    return np.array(value, object) if isinstance(value, str | bytes) else np.asarray(value)


def _element(array: Array) -> Any:
    """What all the items are: `str`, `bytes`, a NumPy type, or None if they are other objects."""
    if array.dtype.kind != "O":
        return {"U": str, "S": bytes}.get(array.dtype.kind, array.dtype.name)
    return next((kind for kind in (str, bytes) if all(isinstance(item, kind) for item in array.flat)), None)


class _Tensors:
    """The tensors of one batch. `add` stores a value, and returns the layout that says how to put it together again."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.arrays: dict[str, Array] = {}
        self._columns = frozenset(columns)

    def _store(self, path: tuple[str, ...], array: Array) -> str:
        name = ".".join(path)
        while name == "__metadata__" or name in self.arrays or (name in self._columns and (name,) != path):
            name += "_"
        self.arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        return name

    def add(self, path: tuple[str, ...], value: Any) -> Layout | None:
        if value is None:
            return None
        if isinstance(value, Mapping):
            return {"kind": "record", "fields": [[str(k), self.add((*path, str(k)), v)] for k, v in value.items()]}
        if isinstance(value, list | tuple):
            return self._sequence(path, value)
        if isinstance(value, datetime.date | datetime.time):
            value = value.isoformat()
        array = _as_array(value)
        if (element := _element(array)) in (str, bytes):
            return self._text(path, array, element)
        if element is not None:
            return self._numbers(path, array)
        if array.ndim or isinstance(value, np.ndarray):
            return self.add(path, array.tolist())
        what = f"{value}, which does not fit 64 bits" if isinstance(value, int) else f"a {type(value).__name__}"
        raise ValueError(f"it holds {what}; leave it out with project, or convert it with TypeCast")

    def _numbers(self, path: tuple[str, ...], array: Array) -> Layout:
        original = array.dtype.name
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        elif array.dtype.kind in "mM":
            array = array.astype(np.int64)
        if _dtype(array) is None:
            raise ValueError(f"it holds {original}, which safetensors has no type for; add TypeCast")
        layout = {"kind": "numbers", "data": self._store(path, array)}
        return layout if original == array.dtype.name else {**layout, "original_type": original}

    def _text(self, path: tuple[str, ...], array: Array, element: type) -> Layout:
        items = array.ravel().tolist()
        if element is str:
            items = [item.encode() for item in items]
        return {
            "kind": "text" if element is str else "bytes",
            "shape": list(array.shape),
            "data": self._store(path, np.frombuffer(b"".join(items), np.uint8)),
            "offsets": self._store((*path, "offsets"), np.cumsum([0, *map(len, items)], dtype=np.int64)),
        }

    def _sequence(self, path: tuple[str, ...], items: Sequence[Any]) -> Layout | None:
        kinds = set(map(type, items))
        if kinds and (kinds <= {str, np.str_} or kinds <= {bytes, np.bytes_}):
            return self.add(path, np.array(items, object))
        if kinds in ({bool}, {int}, {float}) and (numbers := exact_array(items)).dtype != object:
            return self.add(path, numbers)
        members = [item for item in items if item is not None]
        if all(isinstance(item, np.ndarray | np.generic | str | bytes | int | float) for item in members):
            arrays = list(map(_as_array, members))
            forms = {(_element(array), array.ndim) for array in arrays}
            if len(forms) == 1 and forms.pop()[0] is not None:
                return self._ragged(path, arrays, np.array([item is not None for item in items]))
        return {"kind": "list", "items": [self.add((*path, str(at)), item) for at, item in enumerate(items)]}

    def _ragged(self, path: tuple[str, ...], arrays: list[Array], present: Array) -> Layout:
        layout = {
            "kind": "ragged",
            "values": self.add(path, np.concatenate([array.ravel() for array in arrays])),
            "shapes": self._store((*path, "shapes"), np.array([array.shape for array in arrays], np.int64)),
        }
        return layout if present.all() else {**layout, "present": self._store((*path, "present"), present)}


class SafetensorsStream:
    """Each batch is a whole safetensors file, after its length. Nothing is written of a batch that is refused."""

    def __init__(self, sink: BinaryIO, columns: Sequence[str]) -> None:
        self._sink, self._columns = sink, tuple(columns)

    def _write(self, arrays: Mapping[str, Array], state: Any, **metadata: str) -> None:
        header: dict[str, Any] = {
            "__metadata__": {"feedline_stream": str(VERSION), "__state__": json.dumps(state), **metadata}
        }
        # With the widest types first, every tensor is aligned, and safetensors allows no padding between them.
        ordered, size = sorted(arrays.items(), key=lambda entry: -entry[1].itemsize), 0
        for name, array in ordered:
            header[name] = {"dtype": _dtype(array), "shape": array.shape, "data_offsets": [size, size + array.nbytes]}
            size += array.nbytes
        text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode(errors="replace")
        text += b" " * (-len(text) % 8)
        if len(text) > MAX_HEADER_BYTES:
            raise ValueError(
                f"this batch needs a header of {len(text):,} bytes for its {len(arrays):,} tensors, and safetensors "
                f"allows {MAX_HEADER_BYTES:,}; use smaller batches, or leave out nested columns with project"
            )
        self._sink.write(struct.pack("<QQ", 8 + len(text) + size, len(text)) + text)
        for _, array in ordered:
            self._sink.write(array.reshape(-1).data)
        self._sink.flush()

    def write(self, batch: Sequence[Any], state: Any) -> None:
        tensors, layouts = _Tensors(self._columns), []
        for name, value in zip(self._columns, batch, strict=True):
            try:
                layouts.append([name, tensors.add((name,), value)])
            except ValueError as error:
                raise ValueError(f"cannot stream column {name!r}: {error}") from error
        self._write(tensors.arrays, state, __end__="false", __columns__=json.dumps(layouts))

    def end(self, state: Any, error: str | None = None) -> None:
        """Writes the final marker, without which a consumer must take the producer for dead."""
        self._write({}, state, __end__="true", **({} if error is None else {"__error__": error}))
