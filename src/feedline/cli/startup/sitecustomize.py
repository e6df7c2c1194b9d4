"""`feedline launch` puts this folder on PYTHONPATH, so that the programs that a script starts run this file first.

It does what `feedline.torch.install()` does, but imports nothing until the program makes its first DataLoader. A script
can still set up its environment before it imports torch, and a program without loaders pays nothing. In the same way,
`--mindspore` waits until the program imports MindSpore.
"""

import contextlib
import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

_MODULE = "torch.utils.data.dataloader"
MINDSPORE = "FEEDLINE_LAUNCH_MINDSPORE"
"""The environment variable that passes `--mindspore` on to other programs."""


def _take_over(kind: Any) -> None:
    original = kind.__init__

    @functools.wraps(original)
    def stand_in(loader: Any, /, *arguments: Any, **keywords: Any) -> None:
        importlib.import_module("feedline.torch.installing").initialize(original, loader, *arguments, **keywords)

    vars(stand_in)["installed_by_feedline"] = True
    kind.__init__ = stand_in


def _take_over_mindspore(module: Any) -> None:
    importlib.import_module("feedline.cli.mindspore_modules").install()


class _WhenImported:
    def __init__(self, name: str, then: Callable[[Any], None]) -> None:
        self._name, self._then, self._finding = name, then, False

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._name or self._finding:
            return None
        # It stays in place, since a program may only be asking whether the module exists.
        self._finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding = False
        # A child process may belong to another environment.
        if spec is not None and importlib.util.find_spec("feedline") is not None:
            execute = spec.loader.exec_module

            def execute_and_install(module: Any) -> None:
                execute(module)
                if self in sys.meta_path:
                    sys.meta_path.remove(self)
                    self._then(module)

            spec.loader.exec_module = execute_and_install
        return spec


def install() -> None:
    if _MODULE in sys.modules:
        importlib.import_module("feedline.torch").install()
    else:
        sys.meta_path.insert(0, _WhenImported(_MODULE, lambda module: _take_over(module.DataLoader)))
    if os.environ.get(MINDSPORE) and "mindspore" in sys.modules:
        _take_over_mindspore(sys.modules["mindspore"])
    elif os.environ.get(MINDSPORE):
        sys.meta_path.insert(0, _WhenImported("mindspore", _take_over_mindspore))


def _run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    ours = sys.modules.pop(__name__)
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    install()
    _run_the_hidden_one()
