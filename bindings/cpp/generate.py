"""Writes the C++ builders from the plan's JSON Schema. Usage: generate.py SCHEMA HEADER."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from schema_calls import Call, Schema

KEYWORDS = {
    *("operator", "default", "template", "class", "new", "delete", "namespace", "auto", "union"),
    *("signed", "unsigned", "short", "long"),
}
# Common system headers define these as macros.
MACROS = {"FALSE", "TRUE", "DOMAIN", "OVERFLOW"}


def identifier(name: str) -> str:
    return f"{name}_" if name in KEYWORDS | MACROS else name


def builder(call: Call, returns: str, make: str) -> str:
    """The parameters that are not positional are fields of an options struct."""
    declared = [f"Value {identifier(key)}{'' if call.required else ' = {}'}" for key in call.positional]
    pairs = [f'{{"{key}", {identifier(key)}}}' for key in call.positional] + [
        f'{{"{key}", options.{identifier(key)}}}' for key in call.named
    ]
    if call.has_part:
        declared, make = [*declared, "int part"], make.replace("ARGS", "ARGS, part")
    options = ""
    if call.named:
        options = f"struct {call.title}Options {{ Value {', '.join(map(identifier, call.named))}; }};\n"
        declared.append(f"const {call.title}Options& options = {{}}")
    body = make.replace("ARGS", f"Value::Object({{{', '.join(pairs)}}})")
    signature = returns.format(f"{call.title}({', '.join(declared)})")
    return f"{options}/// {call.summary}\n{signature} {{ return {body}; }}\n"


def in_namespace(family: str, code: str) -> str:
    return f"namespace {family} {{\n{code}}}\n" if family else code


def header(schema: Schema) -> str:
    parts = ['// Generated from plan.schema.json.\n#pragma once\n#include "feedline/value.h"\nnamespace feedline {\n']
    parts.append("class Dataset : public Steps {\n public:\n  Dataset(Steps steps) : Steps(std::move(steps)) {}\n")
    parts += [builder(call, "Dataset {} const", f'Then("{call.name}", ARGS)') for call in schema.steps]
    parts.append("};\n")
    parts += [builder(call, "inline Dataset {}", f'Steps().Then("{call.name}", ARGS)') for call in schema.sources]
    for call in schema.objects:
        make = f'Value::Object({{{{"$object", "{call.name}"}}, {{"args", ARGS}}}})'
        parts.append(in_namespace(call.family, builder(call, "inline Value {}", make)))
    for kind in schema.enumerations:
        members = "".join(
            f'inline const Value {identifier(member)} = Value::Object({{{{"$enum", "{kind.name}.{member}"}}}});\n'
            for member in kind.members
        )
        parts.append(in_namespace(kind.family, f"namespace {kind.title} {{\n{members}}}\n"))
    return "".join(parts) + "}  // namespace feedline\n"


if __name__ == "__main__":
    schema, target = map(Path, sys.argv[1:])
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(header(Schema(schema)), encoding="utf-8")
