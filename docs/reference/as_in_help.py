"""A Griffe extension that makes the reference show what `help()` shows.

Griffe reads the source without running it, so by itself it would miss what `shared_args` fills in.
"""

import inspect
from typing import Any

import griffe

from docs.reference import names

QUIET: griffe.GoogleOptions = {"warnings": False}


class AsInHelp(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        for path, value in names.everything():
            found = pkg[path.removeprefix("feedline.")]
            target = found.final_target if found.is_alias else found
            # Griffe shows a section as a session of the interpreter only under the plural.
            text = (inspect.getdoc(value) or "").replace("\nExample:\n", "\nExamples:\n")
            target.docstring = griffe.Docstring(text, parent=target, parser="google", parser_options=QUIET)
            if target.is_class:
                _show_constructor(target)


def _show_constructor(kind: griffe.Class) -> None:
    """Gives a class the signature that it inherits, or that its `__new__` has, without the private parameters."""
    found = (base.members["__init__"] for base in (kind, *kind.mro()) if "__init__" in base.members)
    if (constructor := next(found, kind.members.get("__new__"))) is not None:
        public = [parameter for parameter in constructor.parameters if not parameter.name.startswith("_")]
        constructor.parameters = griffe.Parameters(*public)
        kind.members["__init__"] = constructor
