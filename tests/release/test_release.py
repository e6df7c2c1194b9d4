"""What worked with the release, and what was stored with it, goes on working. The recordings are never rewritten."""

import json
import shutil
import sys
from importlib import import_module

import numpy as np
import pytest

import feedline as fl
from feedline.core import native
from tests.release import files, operators, runs, surface
from tests.support.stored_pipelines import STORED

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

RELEASE = STORED / "release-0.1.0"


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def each(name, wanted=lambda entry: True):
    entries = {key: entry for key, entry in recorded(name).items() if wanted(entry)}
    return pytest.mark.parametrize(("name", "expected"), entries.items(), ids=entries)


def takes_the_same_calls(old, new):
    """Parameters keep their places and defaults. A required one may become optional, and new ones are optional."""

    def split(parameters):
        star = next((at for at, item in enumerate(parameters) if item.startswith("*")), len(parameters))
        return parameters[:star], [item for item in parameters[star:] if item != "*"]

    def kept(before, after):
        return after == before or after.startswith(f"{before}=")

    (old_places, old_named), (places, named) = split(old), split(new)
    added = places[len(old_places) :] + named
    return (
        len(places) >= len(old_places)
        and all(map(kept, old_places, places))
        and all(any(kept(before, after) for after in added) for before in old_named)
        and all("=" in item or item.startswith("*") or item in old_named for item in added)
    )


@pytest.mark.parametrize(
    "new", [["b", "a=1", "*", "c=2"], ["a", "b=2", "*", "c=2"], ["a", "b=1"], ["a", "b=1", "d", "c=2"]]
)
def test_the_comparison_of_parameters_notices_a_break(new):
    assert not takes_the_same_calls(["a", "b=1", "*", "c=2"], new)


def test_every_public_name_takes_the_same_calls():
    broken = {}
    for path, old in recorded("names").items():
        value = surface.resolve(path)
        if old is not None:
            new = surface.described(value)
            if not (new == old or (isinstance(old, list) and takes_the_same_calls(old, new))):
                broken[path] = (old, new)
    assert not broken


def test_every_exported_name_is_still_exported():
    exported = [path.rpartition(".") for path in recorded("names")]
    exported = [(module, name) for module, _, name in exported if module in surface.MODULES]
    assert not [f"{module}.{name}" for module, name in exported if name not in import_module(module).__all__]


@each("pipe-methods")
def test_pipes_keep_their_methods(name, expected):
    assert set(expected) <= set(surface.pipe_methods()[name])


@each("commands")
def test_commands_keep_their_flags(name, expected):
    now = surface.commands()[name]
    assert expected.items() <= now.items()
    assert "required" not in [default for flag, default in now.items() if flag not in expected]


@each("operators")
def test_operators_keep_their_text_and_draws(name, expected):
    wanted = [item if isinstance(item, str) else pytest.approx(item, rel=1e-4) for item in expected]
    assert operators.results(operators.operators()[name]) == wanted


@each("runs")
def test_runs_give_the_same_batches(name, expected):
    assert runs.run(name)["epochs"] == expected["epochs"]


@each("runs", lambda entry: entry["state"])
def test_checkpoints_resume(name, expected):
    loader = runs.start(name)
    if name == "index, mixed" and not hasattr(np.negative, "__qualname__"):
        # The state names a ufunc beneath a mix, and this NumPy cannot tell that it is the same one.
        with pytest.raises(ValueError, match=r"saved: Map\(x: negative\)"):
            loader.load_state_dict(expected["state"])
        return
    loader.load_state_dict(expected["state"])
    assert runs.digest(runs.some(loader)) == expected["rest"]


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
@each("kernels")
def test_what_was_fused_is_still_fused(name, expected):
    assert set(expected) <= set(runs.kernels(name))


@pytest.fixture
def data(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the recorded paths need /proc")
    files.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "own"))
    return tmp_path


def contents(folder, pattern):
    return {path: (path.stat().st_ino, path.read_bytes()) for path in folder.glob(pattern)}


@each("plans")
def test_plan_files_open(name, expected, data):
    assert files.first_epoch(lambda: fl.from_json(expected["text"])) == expected["rows"]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a cache's name holds bytecode, here that of Python 3.11")
@each("caches")
def test_disk_caches_are_found_and_not_filled_again(name, expected, data):
    folder = shutil.copytree(RELEASE / "caches", data / "rows")
    before = contents(folder, "*/rows.bin")
    assert files.first_epoch(files.CACHES[name]) == expected
    assert contents(folder, "*/rows.bin") == before


@each("indexes")
def test_indexes_are_found_and_not_built_again(name, expected, data):
    folder = shutil.copytree(RELEASE / "indexes", data / "own" / "indexes")
    before = contents(folder, "*/*")
    assert files.first_epoch(files.INDEXES[name]) == expected
    assert contents(folder, "*/*") == before
