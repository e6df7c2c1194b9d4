"""Where the tokens of a file start, how many there are, and of which type."""

import io
import math
import os
import struct
from typing import Any, NamedTuple

import numpy as np

from feedline.formats.tokens.megatron import indexed_type
from feedline.io.files import File

_HEAD_BYTES = 2**14
_LLM_C_HEADER = 1024
_LLM_C_TYPES: dict[bytes, np.dtype[Any]] = {
    struct.pack("<2i", 20240520, 1): np.dtype("<u2"),
    struct.pack("<2i", 20240801, 7): np.dtype("<u4"),
}
_COMPRESSED = (".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".npz")
_NOT_TOKENS = (".txt", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".arrow")


class Layout(NamedTuple):
    offset: int
    tokens: int
    dtype: np.dtype[Any]


def _npy(head: bytes) -> Layout:
    stream, form = io.BytesIO(head), np.lib.format
    read = form.read_array_header_1_0 if form.read_magic(stream) == (1, 0) else form.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    if dtype.kind not in "iu":
        raise ValueError(f"it holds {dtype}, and token ids are integers")
    if fortran_order and sum(side > 1 for side in shape) > 1:
        raise ValueError("it is stored column by column; save np.ascontiguousarray() of it")
    return Layout(stream.tell(), math.prod(shape), dtype)


def _declared(file: File, head: bytes) -> Layout | None:
    index = File(f"{os.path.splitext(file.path)[0]}.idx", file.options)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return _npy(head)
    if head[:8] in _LLM_C_TYPES:
        return Layout(_LLM_C_HEADER, int.from_bytes(head[8:12], "little"), _LLM_C_TYPES[head[:8]])
    if index.is_file():
        dtype = indexed_type(index.found(), file)
        return Layout(0, file.size // dtype.itemsize, dtype)
    return None


def _check_narrow(head: bytes) -> None:
    """Read as uint16, every second value of wider ids is an upper half. No vocabulary brings that to 16."""
    halves = np.frombuffer(head[: len(head) // 4 * 4], "<u2").reshape(-1, 2)
    if len(halves) >= 8 and halves[:, 1].max() < min(16, halves[:, 0].max() // 4):
        raise ValueError(
            'it does not say its type, and looks wider than uint16. Pass dtype=, such as "uint32", or restore its .idx'
        )


def layout_of(file: File, dtype: np.dtype[Any] | None) -> Layout:
    if file.path.lower().endswith(_COMPRESSED):
        raise ValueError("it is compressed, so its rows cannot be read in any order; unpack it first")
    # Bytes of text can be tokens, but only for someone who says so.
    if file.path.lower().endswith(_NOT_TOKENS) and (dtype is None or dtype.itemsize > 1):
        raise ValueError("by its name it holds text or a table, not bare token ids; `feedline convert` makes those")
    head = file.read(0, _HEAD_BYTES)
    if (layout := _declared(file, head)) is None:
        if dtype is None:
            _check_narrow(head)
            dtype = np.dtype("<u2")
        if file.size % dtype.itemsize:
            raise ValueError(f"its {file.size:,} bytes are no whole number of {dtype} tokens")
        return Layout(0, file.size // dtype.itemsize, dtype)
    if dtype is not None and dtype.name != layout.dtype.name:
        raise ValueError(f"it says that it holds {layout.dtype.name}, not {dtype.name}; leave dtype out")
    if (size := layout.offset + layout.tokens * layout.dtype.itemsize) != file.size:
        raise ValueError(f"it has {file.size:,} bytes, and its header describes {size:,}")
    return layout
