"""Writes plan.schema.json from the signatures of everything that a plan file may name."""

import collections.abc
import enum
import inspect
import json
import os
import types
import typing
from pathlib import Path
from typing import Any

from feedline.api.plan_files.catalogue import VERSION, catalogue, parameters

PATH = Path(__file__).with_name("plan.schema.json")
_JSON_TYPES = {bool: "boolean", int: "integer", str: "string", type(None): "null"}


def ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def record(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def of_annotation(annotation: Any) -> dict[str, Any]:
    origin = typing.get_origin(annotation)
    if origin in (types.UnionType, typing.Union):
        options = [
            of_annotation(option)
            for option in typing.get_args(annotation)
            if typing.get_origin(option) is not collections.abc.Callable
        ]
        options = [option for at, option in enumerate(options) if option not in options[:at]]
        return ref("value") if ref("value") in options else options[0] if len(options) == 1 else {"anyOf": options}
    if annotation is float:
        return ref("number")
    if annotation in _JSON_TYPES or origin is os.PathLike:
        return {"type": _JSON_TYPES.get(annotation, "string")}
    if inspect.isclass(annotation) and issubclass(annotation, enum.Enum):
        return ref(catalogue().names[annotation])
    return ref("value")


def of_call(key: str, name: str, target: Any, **more: Any) -> dict[str, Any]:
    known = parameters(target)
    required = [key for key, parameter in known.items() if parameter.default is parameter.empty]
    args = record({key: of_annotation(parameter.annotation) for key, parameter in known.items()}, *required)
    summary = (inspect.getdoc(target) or "").partition("\n")[0]
    return {
        "description": summary,
        **record({key: {"const": name}, "args": args, **more}, key, *["args"] * bool(required)),
    }


def chosen_by(key: str, names: Any) -> dict[str, Any]:
    """`if` and `then` instead of `oneOf`, so that a validator's message is about the one that was meant."""
    cases = [{"if": {"properties": {key: {"const": name}}}, "then": ref(name)} for name in names]
    return {"type": "object", "required": [key], "properties": {key: {"enum": list(names)}}, "allOf": cases}


def build() -> str:
    known = catalogue()
    text, values = {"type": "string"}, {"type": "array", "items": ref("value")}
    tagged = {
        "$tuple": values,
        "$dict": {"type": "array", "items": {**values, "minItems": 2, "maxItems": 2}},
        "$slice": {"anyOf": [{"const": "..."}, values]},
        "$dataset": ref("steps"),
        "$bytes": text,
        "$arrow": text,
        "$schema": {"type": "object"},
    }
    array = record(
        {"$array": text, "dtype": text, "shape": {"type": "array", "items": {"type": "integer"}}},
        "$array",
        "dtype",
        "shape",
    )
    definitions = {
        "steps": {"type": "array", "minItems": 1, "prefixItems": [ref("source")], "items": ref("step")},
        "source": chosen_by("op", known.sources),
        "step": chosen_by("op", known.steps),
        "object": chosen_by("$object", known.objects),
        "enumeration": {"anyOf": [ref(name) for name in known.enums]},
        "array": array,
        "number": {
            "anyOf": [{"type": "number"}, record({"$float": {"enum": ["inf", "-inf", "nan"]}}, "$float"), ref("array")]
        },
        "value": {
            "anyOf": [
                {"type": ["null", "boolean", "string"]},
                values,
                {"type": "object", "propertyNames": {"pattern": "^([^$]|$)"}, "additionalProperties": ref("value")},
                *map(ref, ("number", "enumeration", "object")),
                *(record({tag: content}, tag) for tag, content in tagged.items()),
            ]
        },
        **{name: of_call("op", name, target) for name, target in known.sources.items()},
        **{
            name: of_call("op", name, target, **({"part": {"type": "integer"}} if name == "split" else {}))
            for name, target in known.steps.items()
        },
        **{
            name: of_call("$object", name, target, **({"child": ref("object")} if name.endswith("Sampler") else {}))
            for name, target in known.objects.items()
        },
        **{
            name: record({"$enum": {"enum": [f"{name}.{member}" for member in kind.__members__]}}, "$enum")
            for name, kind in known.enums.items()
        },
    }
    top = record(
        {"$schema": text, "feedline_plan": {"const": VERSION}, "steps": ref("steps")}, "feedline_plan", "steps"
    )
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"feedline plan, version {VERSION}",
        **top,
    }
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(definition)}" for name, definition in definitions.items())
    return f'{json.dumps(head)[:-1]}, "$defs": {{\n{lines}\n}}}}\n'


if __name__ == "__main__":
    PATH.write_text(build())
