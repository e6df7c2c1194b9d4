"""Writes the C++ builders from the plan's JSON Schema. Usage: generate.py SCHEMA HEADER."""

import json
import sys
from pathlib import Path
from typing import Any

KEYWORDS = {
    *("operator", "default", "template", "class", "new", "delete", "namespace", "auto", "union"),
    *("signed", "unsigned", "short", "long"),
}
# Common system headers define these as macros.
MACROS = {"FALSE", "TRUE", "DOMAIN", "OVERFLOW"}


def identifier(name: str) -> str:
    return f"{name}_" if name in KEYWORDS | MACROS else name


def camel(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in name.split("_"))


def builder(name: str, definition: dict[str, Any], returns: str, make: str) -> str:
    """Required arguments are positional, or else the first one is. The rest are fields of an options struct."""
    args = definition["properties"]["args"]
    leading = args["required"] or list(args["properties"])[:1]
    rest = [key for key in args["properties"] if key not in leading]
    declared = [f"Value {identifier(key)}{'' if args['required'] else ' = {}'}" for key in leading]
    pairs = [f'{{"{key}", {identifier(key)}}}' for key in leading] + [
        f'{{"{key}", options.{identifier(key)}}}' for key in rest
    ]
    if "part" in definition["properties"]:
        declared, make = [*declared, "int part"], make.replace("ARGS", "ARGS, part")
    options = ""
    if rest:
        options = f"struct {name}Options {{ Value {', '.join(map(identifier, rest))}; }};\n"
        declared.append(f"const {name}Options& options = {{}}")
    body = make.replace("ARGS", f"Value::Object({{{', '.join(pairs)}}})")
    signature = returns.format(f"{name}({', '.join(declared)})")
    return f"{options}/// {definition['description']}\n{signature} {{ return {body}; }}\n"


def in_namespace(qualified: str, code: str) -> str:
    family = qualified.rpartition(".")[0]
    return f"namespace {family} {{\n{code}}}\n" if family else code


def header(definitions: dict[str, Any]) -> str:
    def names(kind: str, key: str) -> list[str]:
        return list(definitions[kind]["properties"][key]["enum"])

    parts = ['// Generated from plan.schema.json.\n#pragma once\n#include "feedline/value.h"\nnamespace feedline {\n']
    parts.append("class Dataset : public Steps {\n public:\n  Dataset(Steps steps) : Steps(std::move(steps)) {}\n")
    parts += [
        builder(camel(op), definitions[op], "Dataset {} const", f'Then("{op}", ARGS)') for op in names("step", "op")
    ]
    parts.append("};\n")
    for op in names("source", "op"):
        name = "WebDataset" if op == "WebDataset" else camel(op).removesuffix("Dataset")
        parts.append(builder(name, definitions[op], "inline Dataset {}", f'Steps().Then("{op}", ARGS)'))
    for kind in names("object", "$object"):
        make = f'Value::Object({{{{"$object", "{kind}"}}, {{"args", ARGS}}}})'
        parts.append(in_namespace(kind, builder(kind.rpartition(".")[2], definitions[kind], "inline Value {}", make)))
    for option in definitions["enumeration"]["anyOf"]:
        kind = option["$ref"].rpartition("/")[2]
        members = "".join(
            f"inline const Value {identifier(member.rpartition('.')[2])} = "
            f'Value::Object({{{{"$enum", "{member}"}}}});\n'
            for member in names(kind, "$enum")
        )
        parts.append(in_namespace(kind, f"namespace {kind.rpartition('.')[2]} {{\n{members}}}\n"))
    return "".join(parts) + "}  // namespace feedline\n"


if __name__ == "__main__":
    schema, target = map(Path, sys.argv[1:])
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(header(json.loads(schema.read_text())["$defs"]), encoding="utf-8")
