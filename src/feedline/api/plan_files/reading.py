"""From a plan file to a dataset. The file only chooses among the catalogue's names, and gives them data."""

import base64
import difflib
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from feedline.api.dataset import Dataset
from feedline.api.plan_files.catalogue import VERSION, catalogue, parameters
from feedline.api.sources.schema import Schema
from feedline.core import checks
from feedline.core.errors import require
from feedline.io.text import without_mark

T = TypeVar("T")

# fsspec imports a module for each protocol, and some of those evaluate what they read.
_PROTOCOLS = ("file", "http", "https", "s3", "s3a", "gs", "gcs", "az", "abfs", "hdfs")
_PATH_PARAMETER = re.compile(r"_(dir|files?|path)$|^(schema|root|directory)$")


def _find(kind: str, name: Any, known: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in known:
        close = difflib.get_close_matches(str(name), known, 1)
        raise ValueError(f"there is no {kind} named {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    return known[name]


def _fields(value: Any, *allowed: str) -> dict[str, Any]:
    if extra := set(checks.instance("this", value, dict)) - set(allowed):
        raise ValueError(f"{sorted(extra)} is not among the fields {list(allowed)}")
    return dict(value)


def _bytes(text: Any) -> bytes:
    return base64.b64decode(text, validate=True)


def _array(value: dict[str, Any]) -> Any:
    dtype = checks.dtype("dtype", checks.instance("dtype", value.get("dtype"), str))
    array = np.frombuffer(_bytes(value["$array"]), dtype.newbyteorder("<")).astype(dtype)
    return array.reshape(checks.sequence("shape", value.get("shape")))[()]


def _arrow(text: str) -> Any:
    table = require("pyarrow", "formats", "this plan").ipc.open_stream(_bytes(text)).read_all()
    table.validate(full=True)
    return table


def _enum(name: Any) -> Any:
    kind, _, member = checks.instance("$enum", name, str).rpartition(".")
    return _find(f"member of {kind}", member, _find("enumeration", kind, catalogue().enums).__members__)


def _schema(content: Any) -> Schema:
    schema = Schema()
    schema.from_json(content)
    return schema


def _object(value: dict[str, Any]) -> Any:
    _fields(value, "$object", "args", "child")
    name = value["$object"]
    result = _call(_find("operator or sampler", name, catalogue().objects), name, value.get("args", {}))
    if "child" in value:
        if not hasattr(result, "add_child"):
            raise ValueError(f"{name} is no sampler, so it has no child")
        result.add_child(_value(value["child"]))
    return result


_TAGS: dict[str, Callable[[Any], Any]] = {
    "$tuple": lambda items: tuple(map(_value, checks.sequence("$tuple", items))),
    "$dict": lambda pairs: {_value(key): _value(item) for key, item in pairs},
    "$slice": lambda ends: ... if ends == "..." else slice(*map(_value, checks.sequence("$slice", ends, [3]))),
    "$dataset": lambda steps: _dataset(steps),
    "$float": float,
    "$bytes": _bytes,
    "$arrow": _arrow,
    "$enum": _enum,
    "$schema": _schema,
}


def _value(value: Any) -> Any:
    if isinstance(value, list):
        return [_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag = next((key for key in value if key.startswith("$")), None)
    if tag is None:
        return {key: _value(item) for key, item in value.items()}
    if tag in ("$object", "$array"):
        return _object(value) if tag == "$object" else _array(_fields(value, "$array", "dtype", "shape"))
    return _find("tag", tag, _TAGS)(_fields(value, tag)[tag])


def _check_paths(paths: Any) -> None:
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        if isinstance(path, str) and ("::" in path or ("://" in path and path.partition("://")[0] not in _PROTOCOLS)):
            raise ValueError(f"a plan may name local paths and {', '.join(_PROTOCOLS)} URLs, but not {path!r}")


def _call(target: Any, name: str, given: Any, *first: Any) -> Any:
    known, starred, keywords = parameters(target), list[Any](), {}
    for key, item in checks.instance("args", given, dict).items():
        parameter, value = _find(f"argument of {name}", key, known), _value(item)
        if _PATH_PARAMETER.search(key):
            _check_paths(value)
        if parameter.kind is parameter.VAR_POSITIONAL:
            starred += checks.sequence(key, value)
        else:
            keywords[key] = value
    return target(*first, *starred, **keywords)


def _step(step: Any, before: Dataset | None) -> Dataset:
    name, part = _fields(step, "op", "args", "part").get("op"), step.get("part")
    if before is None:
        result = _call(_find("source", name, catalogue().sources), str(name), step.get("args", {}))
    else:
        result = _call(_find("step", name, catalogue().steps), str(name), step.get("args", {}), before)
    if isinstance(result, tuple):
        result = result[checks.integer("part", part, 0, len(result) - 1)]
    elif part is not None:
        raise ValueError(f"{name} gives one dataset, so it has no part")
    return checks.instance("the result", result, Dataset)


def _dataset(steps: Any) -> Dataset:
    dataset = None
    for number, step in enumerate(checks.sequence("steps", steps)):
        try:
            dataset = _step(step, dataset)
        except (TypeError, ValueError) as error:
            name = step.get("op") if isinstance(step, dict) else step
            raise ValueError(f"step {number} ({name!s:.40}): {error}") from error
    if dataset is None:
        raise ValueError("steps must start with a source")
    return dataset


def from_json(text: str | bytes) -> Dataset:
    """The dataset of a plan from `Dataset.to_json`. It never imports or evaluates anything that the plan names.

    Running the plan reads the files and URLs that it names, and writes to any cache folder that it names.

    Args:
        text: the plan's JSON text, not the path of its file.
    """
    try:
        plan = json.loads(without_mark(text))
        if isinstance(plan, dict) and "op_type" in plan:
            raise ValueError("this pipeline was serialized by MindSpore. Build it with feedline, and serialize that")
        if not isinstance(plan, dict) or type(plan.get("feedline_plan")) is not int:
            raise ValueError('this is not a plan: it needs a whole number as its "feedline_plan" version')
        if plan["feedline_plan"] > VERSION:
            raise ValueError(f"this plan has format version {plan['feedline_plan']}, and needs a newer feedline")
        return _dataset(_fields(plan, "feedline_plan", "steps", "$schema").get("steps"))
    except json.JSONDecodeError as error:
        looks_like_a_path = not error.pos and "\n" not in error.doc
        advice = "Pass the plan's text, not its path" if looks_like_a_path else "Dataset.to_json() writes a plan"
        raise ValueError(f"this is not JSON: {error}. {advice}") from error
    except RecursionError as error:
        raise ValueError("this plan is nested more deeply than Python's recursion limit allows") from error
