"""From a dataset to a plan file."""

import base64
import enum
import inspect
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.api.base import DatasetBase
from feedline.api.calls import Call
from feedline.api.plan_files.catalogue import LEFT_OUT, VERSION, catalogue, exported
from feedline.api.sources.schema import Schema, in_record_order
from feedline.core import checks
from feedline.core.describe import qualified_name


def _base64(data: Any) -> str:
    return base64.b64encode(data).decode()


def _refusal(what: str) -> ValueError:
    return ValueError(f"a plan file holds no Python code, so it cannot hold {what}. Use built-in sources and operators")


def _array(array: Any) -> Any:
    if array.dtype.kind not in "biufc":
        return _value(array.tolist())
    little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return {"$array": _base64(little.tobytes()), "dtype": array.dtype.name, "shape": list(array.shape)}


def _arrow(table: Any) -> Any:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write(table)
    return {"$arrow": _base64(sink.getvalue())}


def _object(value: Any) -> Any:
    name = catalogue().names[type(value)]
    args, kwargs = value._call
    child = getattr(value, "child_sampler", None)
    return {
        "$object": name,
        "args": _arguments(type(value), args, kwargs),
        **({"child": _value(child)} if child else {}),
    }


def _value(value: Any) -> Any:
    if isinstance(value, enum.Enum) and type(value) in catalogue().names:
        return {"$enum": f"{catalogue().names[type(value)]}.{value.name}"}
    if isinstance(value, np.ndarray | np.generic):
        return _array(np.asarray(value))
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return [_value(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [_value(item) for item in value]}
    if isinstance(value, Mapping):
        # The order of columns has a meaning, and many JSON tools sort an object's keys.
        plain = all(isinstance(key, str) and not key.startswith("$") for key in value) and list(value) == sorted(value)
        return (
            {key: _value(item) for key, item in value.items()}
            if plain
            else {"$dict": [[_value(k), _value(v)] for k, v in value.items()]}
        )
    if isinstance(value, bytes):
        return {"$bytes": _base64(value)}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, slice) or value is ...:
        return {"$slice": "..." if value is ... else _value([value.start, value.stop, value.step])}
    return _library_value(value)


def _library_value(value: Any) -> Any:
    if type(value) in catalogue().names:
        return _object(value)
    if isinstance(value, DatasetBase._whole):
        return {"$dataset": _steps(value._calls)}
    if isinstance(value, Schema):
        return {"$schema": {"columns": in_record_order(value), "numRows": value.num_rows}}
    if type(value).__module__.startswith("pyarrow") and hasattr(value, "schema"):
        return _arrow(value)
    if not callable(value) and hasattr(value, "__array__"):
        is_frame = hasattr(value, "columns")
        return _value({str(name): value[name] for name in value.columns} if is_frame else np.asarray(value))
    try:
        return checks.dtype("", value).name
    except TypeError:
        raise _refusal(qualified_name(getattr(value, "function", value))) from None


def _arguments(target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(target.__init__ if inspect.isclass(target) else target)
    bound = signature.bind(*[None] * ("self" in signature.parameters), *args, **kwargs).arguments
    starred = [name for name, parameter in signature.parameters.items() if parameter.kind is parameter.VAR_POSITIONAL]
    return {
        name: _value(list(value) if name in starred else value) for name, value in bound.items() if name not in LEFT_OUT
    }


def _steps(calls: Sequence[Call]) -> list[dict[str, Any]]:
    steps = []
    for number, call in enumerate(calls):
        target = (catalogue().steps if number else catalogue().sources).get(call.name)
        if target is None or call.kind not in (None, target):
            users_class = call.kind if call.kind is not exported().get(call.name) else None
            name = call.name if users_class is None else f"the class {users_class.__qualname__}"
            given = next(iter((*call.args, *call.kwargs.values())), None)
            raise _refusal(name if given is None else f"{name}({qualified_name(given)})")
        step = {"op": call.name, "args": _arguments(target, call.args, call.kwargs)}
        steps.append(step if call.part is None else {**step, "part": call.part})
    return steps


def write_plan(calls: Sequence[Call]) -> str:
    steps = ",\n".join(f"  {json.dumps(step, allow_nan=False)}" for step in _steps(calls))
    return f'{{"feedline_plan": {VERSION}, "steps": [\n{steps}\n]}}\n'
