"""The Ray executor on a real cluster of two nodes. The scenarios are in `tests.support.ray_driver`."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import feedline as fl
from benchmarks.loopback_ray import sealed_environment
from tests.support.ray_driver import SCENARIOS


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short, open(folder / "log", "w") as log:
        driver = psutil.Popen(
            [sys.executable, "-m", "tests.support.ray_driver", folder],
            cwd=Path(__file__).parents[3],
            env=os.environ | sealed_environment(folder / "home") | {"RAY_TMPDIR": short},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        try:
            driver.wait(280)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in (*driver.children(recursive=True), driver):
                    process.kill()
    assert driver.returncode == 0, (folder / "log").read_text()
    return json.loads((folder / "results.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_ray_executor(results, name):
    assert results[name] is None, results[name]


def test_a_missing_ray_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"pip install 'feedline\[ray\]'"):
        list(fl.NumpySlicesDataset({"x": [1, 2]}).loader(executor="ray"))
