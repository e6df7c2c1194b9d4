"""Reads a pickle of plain values and integer arrays, and runs nothing that it names.

Even NumPy's own constructors are replaced, since they would build object arrays, or arrays of any claimed size.
"""

import io
import pickle
import pickletools
import re
from typing import Any

import numpy as np

from feedline.core.columns import Array


def _as_bytes(data: Any, encoding: str = "latin1") -> bytes:
    if isinstance(data, str) and encoding == "latin1":
        return data.encode("latin1")
    if not isinstance(data, bytes | bytearray):
        raise ValueError("an array does not hold plain bytes")
    return bytes(data)


class _Type:
    def __init__(self, name: Any, *flags: Any) -> None:
        if not re.fullmatch("[iu][1248]", name):
            raise ValueError(f"it holds an array of type {name!r:.20}, and only integers are read")
        self.dtype = np.dtype(name)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if state[1] == ">" else "<")


class _Array:
    """Stands for an array until the pickle has given its content."""

    array: Array

    def __init__(self, *ignored: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, fortran, data = state[-4:]
        self.array = np.frombuffer(_as_bytes(data), kind.dtype).reshape(shape, order="F" if fortran else "C")


def _from_buffer(data: Any, kind: _Type, shape: Any, order: str) -> _Array:
    result = _Array()
    result.__setstate__((shape, kind, order == "F", data))
    return result


def _scalar(kind: _Type, data: Any) -> int:
    return int(np.frombuffer(_as_bytes(data), kind.dtype)[0])


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_ins: dict[tuple[str, str], Any] = {
            ("numpy", "ndarray"): _Array,
            ("numpy", "dtype"): _Type,
            ("numpy.core.multiarray", "_reconstruct"): _Array,
            ("numpy.core.multiarray", "scalar"): _scalar,
            ("numpy.core.numeric", "_frombuffer"): _from_buffer,
            ("_codecs", "encode"): _as_bytes,
        }
        if (found := stand_ins.get((module.replace("._core", ".core"), name))) is None:
            raise ValueError(f"it would call {module}.{name}, and only arrays are read")
        # A new object each time, since a pickle can set attributes on whatever it is handed.
        return lambda *arguments: found(*arguments)


def load_arrays(data: bytes) -> dict[Any, Any]:
    """The dict in a pickle, with text for keys. Raises ValueError, with the byte at which reading stopped."""
    file = io.BytesIO(data)
    try:
        # The unpickler sets aside memory for whatever length or memo index it is told, so these are checked first.
        for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
            if opcode.name.endswith("PUT") and isinstance(argument, int) and argument > count:
                raise ValueError("a memo index is out of range")
        file.seek(0)
        content = _Unpickler(file, encoding="latin1").load()
        if not isinstance(content, dict):
            raise ValueError(f"it holds a {type(content).__name__}, not a dict")
        return {
            key.decode("latin1") if isinstance(key, bytes) else key: value.array if type(value) is _Array else value
            for key, value in content.items()
        }
    except (
        pickle.UnpicklingError,
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        EOFError,
        OverflowError,
    ) as error:
        raise ValueError(f"byte {file.tell():,}: the pickle is refused: {error}") from None
