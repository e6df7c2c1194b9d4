"""Writes the Java builders from the plan's JSON Schema. Usage: generate.py SCHEMA FOLDER."""

import html
import itertools
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from schema_calls import Call, Enumeration, Schema, camel

KEYWORDS = """
    abstract assert boolean break byte case catch char class const continue default do double else enum extends false
    final finally float for goto if implements import instanceof int interface long native new null package private
    protected public return short static strictfp super switch synchronized this throw throws transient true try void
    volatile while yield
"""
INHERITED = "clone equals finalize getClass hashCode notify notifyAll toString wait"
RESERVED = {*KEYWORDS.split(), *INHERITED.split()}

# A `double` would turn 90 into 90.0, and the plan would not fit a state that Python saved with 90.
TYPES = {"boolean": "boolean", "integer": "long", "number": "Number", "string": "String", "null": "null"}
BOXED = {"boolean": "Boolean", "long": "Long"}
PATH, OPERATORS = "java.nio.file.Path", "java.util.List<? extends Operator>"
PATH_PARAMETER = re.compile(r"(^|_)(dir|directory|file|path|root)$")


def identifier(name: str) -> str:
    return f"{name}_" if name in RESERVED else name


def lower_camel(name: str) -> str:
    """`TFRecord` is `tfRecord`, `HWC2CHW` is `hwc2chw`, and `drop_remainder` is `dropRemainder`."""
    return identifier(re.sub(r"^[A-Z][A-Z0-9]*?(?=[A-Z][a-z]|$)|^.", lambda head: head[0].lower(), camel(name)))


def class_of(family: str) -> str:
    return camel(family.replace(".", "_")) or "Feedline"


def javadoc(text: str) -> str:
    text = re.sub(r"[@\\*]", lambda found: f"&#{ord(found[0])};", html.escape(text, quote=False))
    text = re.sub("`([^`]+)`", r"<code>\1</code>", text).encode("ascii", "xmlcharrefreplace").decode()
    return f"/** {text} */\n" if text else ""


def block(head: str, members: list[str]) -> str:
    body = textwrap.indent("\n".join(members), "  ")
    return f"{head} {{\n{body}}}\n"


class Generator:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.types = TYPES | {kind.name: f"{class_of(kind.family)}.{kind.title}" for kind in schema.enumerations}

    def types_of(self, key: str, schema: dict[str, Any]) -> list[str]:
        """The Java type of each overload. There is none if only Python code fits the parameter."""
        names = [str(one.get("type") or one.get("$ref")).rpartition("/")[2] for one in schema.get("anyOf", [schema])]
        found = list(dict.fromkeys(self.types.get(name, "Object") for name in names))
        if "Object" in found:
            return [OPERATORS, "Operator"] if key in ("operations", "transforms") else ["Object"]
        types = [kind for kind in found if kind != "null"]
        if "null" in found and types and all(kind in BOXED for kind in types):
            types.append(BOXED[types[0]])
        return [*types, PATH] if "String" in types and PATH_PARAMETER.search(key) else types

    def setters(self, call: Call) -> Iterator[str]:
        for key in call.named:
            for kind in self.types_of(key, call.parameters[key]):
                head = f"public {call.title}Options {lower_camel(key)}"
                value = "java.util.List.of(value)" if kind == "Operator" else "value"
                body = [f'arguments.with("{key}", {value});\nreturn this;\n']
                yield javadoc(f"Sets `{key}`.") + block(f"{head}({kind} value)", body)
                if kind == "Object":
                    body = [f'arguments.withList("{key}", first, second, rest);\nreturn this;\n']
                    several = f"{head}(Object first, Object second, Object... rest)"
                    yield javadoc(f"Sets `{key}` to a list.") + block(several, body)

    def signatures(self, call: Call) -> Iterator[list[tuple[str, str]]]:
        """The positional parameters of each overload, as pairs of a type and a name in the plan."""
        if call.positional and not call.required:
            yield []
        for types in itertools.product(*(self.types_of(key, call.parameters[key]) for key in call.positional)):
            yield list(zip(types, call.positional, strict=True))
            if types == ("Operator",) and not call.has_part:
                yield [("Operator...", call.positional[0])]

    def builders(self, call: Call, returns: str, make: str) -> Iterator[str]:
        """A method for each signature, another that takes a function to set the options, and the options' class."""
        options, setters = f"{call.title}Options", list(self.setters(call))
        part, doc = ["int part"] * call.has_part, javadoc(call.summary)
        for signature in self.signatures(call):
            declared, arguments = [f"{kind} {lower_camel(key)}" for kind, key in signature] + part, "new Arguments()"
            for kind, key in signature:
                value = f"java.util.List.of({lower_camel(key)})" if kind.startswith("Operator") else lower_camel(key)
                arguments += f'.with("{key}", {value})'
            variants = [(declared, arguments)]
            if setters and not any(kind.endswith("...") for kind, _ in signature):
                name = "moreOptions" if "options" in call.positional else "options"
                configured = f"{arguments}.configured({options}::new, {name})"
                variants.append(([*declared, f"java.util.function.Consumer<{options}> {name}"], configured))
            for parameters, given in variants:
                body = f'return {make}("{call.name}", {given}){".part(part)" * call.has_part};\n'
                yield doc + block(f"public {returns} {lower_camel(call.title)}({', '.join(parameters)})", [body])
        if setters:
            constructor = block(f"private {options}(Arguments arguments)", ["this.arguments = arguments;\n"])
            yield javadoc(f"The optional arguments of `{call.name}`.") + block(
                f"public static final class {options}", ["private final Arguments arguments;\n", constructor, *setters]
            )

    def enumeration(self, kind: Enumeration) -> str:
        members = ",\n".join(f'{identifier(member)}("{member}")' for member in kind.members)
        constructor = block(f"{kind.title}(String member)", ["this.member = member;\n"])
        name = block("@Override\npublic String planName()", [f'return "{kind.name}." + member;\n'])
        return javadoc(f"The members of `{kind.name}`.") + block(
            f"public enum {kind.title} implements Enumerated",
            [f"{members};\n", "private final String member;\n", constructor, name],
        )

    def classes(self) -> Iterator[tuple[str, str]]:
        schema = self.schema
        steps = [
            f"static final int PLAN_VERSION = {schema.version};\n",
            "Steps() {}\n",
            "abstract Dataset then(String op, Arguments arguments);\n",
            *(code for call in schema.steps for code in self.builders(call, "Dataset", "then")),
        ]
        doc = javadoc("The steps that a dataset can be given. Each returns a new dataset.")
        yield "Steps", doc + block("public abstract sealed class Steps permits Dataset", steps)
        families: dict[str, list[str]] = {"": []}
        for call in schema.sources:
            families[""] += self.builders(call, "static Dataset", "Dataset.source")
        for call in schema.objects:
            kind = "Sampler" if call.has_child else "Operator"
            families.setdefault(call.family, []).extend(self.builders(call, f"static {kind}", f"new {kind}"))
        for enumeration in schema.enumerations:
            families.setdefault(enumeration.family, []).append(self.enumeration(enumeration))
        for family, members in families.items():
            name = class_of(family)
            doc = javadoc(f"The operators of `feedline.{family}`." if family else "The sources and samplers.")
            yield name, doc + block(f"public final class {name}", [f"private {name}() {{}}\n", *members])


if __name__ == "__main__":
    schema, folder = Path(sys.argv[1]), Path(sys.argv[2], "feedline")
    folder.mkdir(parents=True, exist_ok=True)
    for name, code in Generator(Schema(schema)).classes():
        text = f"// Generated from plan.schema.json.\npackage feedline;\n\n{code}"
        (folder / f"{name}.java").write_text(text, encoding="utf-8")
