"""What the plan's JSON Schema offers, as every language's generator needs it. It uses the standard library alone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def camel(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


@dataclass(frozen=True)
class Named:
    """`name` is what a plan file says, such as `vision.Resize`."""

    name: str

    @property
    def family(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def title(self) -> str:
        short = camel(self.name.rpartition(".")[2])
        return short if short == "WebDataset" else short.removesuffix("Dataset")


@dataclass(frozen=True)
class Enumeration(Named):
    members: list[str]


@dataclass(frozen=True)
class Call(Named):
    """A source, step or object. `parameters` has each one's schema."""

    summary: str
    parameters: dict[str, Any]
    required: list[str]
    has_part: bool
    has_child: bool

    @property
    def positional(self) -> list[str]:
        """The required parameters, or else the first one."""
        return self.required or list(self.parameters)[:1]

    @property
    def named(self) -> list[str]:
        return [key for key in self.parameters if key not in self.positional]


class Schema:
    def __init__(self, path: Path) -> None:
        schema = json.loads(path.read_bytes())
        self._definitions = schema["$defs"]
        self.version: int = schema["properties"]["feedline_plan"]["const"]
        self.sources = [self._call(name) for name in self._choices("source", "op")]
        self.steps = [self._call(name) for name in self._choices("step", "op")]
        self.objects = [self._call(name) for name in self._choices("object", "$object")]
        names = [option["$ref"].rpartition("/")[2] for option in self._definitions["enumeration"]["anyOf"]]
        self.enumerations = [
            Enumeration(name, [member.rpartition(".")[2] for member in self._choices(name, "$enum")]) for name in names
        ]

    def _choices(self, name: str, key: str) -> list[str]:
        return list(self._definitions[name]["properties"][key]["enum"])

    def _call(self, name: str) -> Call:
        summary, fields = self._definitions[name]["description"], self._definitions[name]["properties"]
        args = fields["args"]
        return Call(name, summary, args["properties"], args["required"], "part" in fields, "child" in fields)
