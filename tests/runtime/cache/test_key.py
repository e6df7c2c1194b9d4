"""An edit to the user's script never leaves the rows of the old script in use."""

import importlib
import sys

import numpy as np
import pytest

import feedline as fl

pytestmark = pytest.mark.filterwarnings("ignore:cache.. cannot see all")

IMPORTS = "import collections, contextlib, dataclasses, enum, functools, json, sys, typing\nimport numpy as np\n"
SCRIPTS = {
    "enum value": "class S(enum.Enum):\n A = ?\nm = S.A\nf = lambda x: x * m.value",
    "enum class": "class S(enum.IntEnum):\n A = ?\nf = lambda x: x * int(S.A)",
    "enum method": "class S(enum.Enum):\n A = 1\n def k(self): return ?\nm = S.A\nf = lambda x: x * m.k()",
    "function attribute": "def f(x): return x * f.k\nf.k = ?",
    "default of a dict": "d = collections.defaultdict(lambda: ?)\nf = lambda x: x * d['a']",
    "dict method": "class D(dict):\n def __missing__(self, key): return ?\nd = D()\nf = lambda x: x * d['a']",
    "dict attribute": "class D(dict): pass\nd = D()\nd.k = ?\nf = lambda x: x * d.k",
    "field names": "c = collections.namedtuple('C', 'a b' if ? == 2 else 'b a')(2, 3)\nf = lambda x: x * c.a",
    "tuple method": "class C(typing.NamedTuple):\n a: int\n def k(self): return ?\nc = C(1)\nf = lambda x: x * c.k()",
    "special method": "class V:\n def __len__(self): return ?\nv = V()\nf = lambda x: x * len(v)",
    "post init": "@dataclasses.dataclass\nclass C:\n def __post_init__(self): self.k = ?\nf = lambda x: x * C().k",
    "borrowed name": "@functools.wraps(json.dumps)\ndef f(x): return x * ?",
    "decorated": "@functools.singledispatch\ndef f(x): return x * ?",
    "mask": "m = np.ma.array([2, 3], mask=[? == 2, ? == 3])\nf = lambda x: x * m.sum()",
    "class body": "K = ?\ndef f(x):\n class A: k = K\n return x * A.k",
}


def mapped(function):
    return fl.NumpySlicesDataset({"x": np.arange(1, 3)}, shuffle=False).map(function, "x")


def function_of(script, number):
    names = {"__name__": "script"}
    exec(IMPORTS + script.replace("?", str(number)), names)
    return names["f"]


def values(dataset):
    return [int(x) for (x,) in dataset.loader(workers=0)]


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_an_edit_gives_a_new_cache_and_a_second_run_does_not(script, tmp_path):
    for number in (2, 3, 2):
        kept = values(mapped(function_of(script, number)).cache(tmp_path))
        assert kept == values(mapped(function_of(script, number)))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "script", ["g = np.frompyfunc(lambda x: x * ?, 1, 1)\nf = lambda x: g(x)", "f = lambda x: x * len(sys.argv)"]
)
def test_what_is_hidden_needs_a_key(script, tmp_path):
    with pytest.raises(ValueError, match="Pass a key"):
        mapped(function_of(script, 2)).cache(tmp_path)


def test_a_package_installed_again_under_one_version_gives_a_new_cache(tmp_path, monkeypatch):
    (installed := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(installed)
    for factor in (2, 30):
        (installed / "own_steps.py").write_text(f"__version__ = '1'\ndef scale(x): return x * {factor}\n")
        importlib.invalidate_caches()
        try:
            scale = importlib.import_module("own_steps").scale
            assert values(mapped(scale).cache(tmp_path / "cache")) == [factor, 2 * factor]
        finally:
            sys.modules.pop("own_steps", None)
