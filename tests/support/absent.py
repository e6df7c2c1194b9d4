"""A pytest plugin for environments without torch and the other large libraries: `-p tests.support.absent`.

A test module that imports one still loads, and only those of its tests that use the library are skipped.
"""

import builtins
import importlib.util
import re

import pytest

_LIBRARIES = (
    *("aiohttp", "albumentations", "cv2", "datasets", "jax", "jieba", "moto", "pandas", "polars", "sentencepiece"),
    *("tifffile", "tokenizers", "torch", "torchvision", "transformers", "webdataset"),
)
ABSENT = [name for name in _LIBRARIES if importlib.util.find_spec(name) is None]
_MISSING = re.compile(r"No module named \\?'(\w+)")


def _absent_in(text):
    return next((name for name in _MISSING.findall(text) if name in ABSENT), None)


class _StandIn:
    """For a library or anything in it. It can be named and derived from, and fails when it is used."""

    def __init__(self, library):
        self._library = library

    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":
            raise AttributeError(name)
        return self

    def __call__(self, *arguments, **keywords):
        raise ModuleNotFoundError(f"No module named {self._library!r}")

    def __mro_entries__(self, bases):
        return (type("Absent", (), {"__new__": self}),)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    original = builtins.__import__

    def lenient(name, globals=None, *arguments, **keywords):
        try:
            return original(name, globals, *arguments, **keywords)
        except ImportError as error:
            library = _absent_in(f"{error} {error.__cause__}")
            if not (library and (globals or {}).get("__name__", "").startswith("tests.")):
                raise
            return _StandIn(library)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "__import__", lenient)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    # The text also has the errors of worker processes and of scripts that the test ran.
    if report.failed and (library := _absent_in(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], f"needs {library}")
    return report
