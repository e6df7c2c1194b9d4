"""The kernels give the same bytes on every processor, although Pillow does not. `scripts/test-arm` runs this."""

import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

from feedline.core import native
from feedline.deferred.rounding import PILLOW_FUSES
from tests.support.kernel_results import results

OTHER = os.environ.get("FEEDLINE_TEST_OTHER_PYTHON")
pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the kernels")


@pytest.fixture(scope="module")
def ours():
    return results()


@pytest.mark.skipif(not OTHER, reason="scripts/test-arm gives it an interpreter for another processor")
def test_another_processor_gives_the_same_bytes(ours, tmp_path):
    command = [OTHER, "-m", "tests.support.kernel_results", tmp_path / "results.npz"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    theirs = np.load(tmp_path / "results.npz")
    assert [name for name in ours if not np.array_equal(ours[name], theirs[name])] == []


@pytest.mark.filterwarnings("ignore:feedline.s native kernels are not active")
def test_pillow_gives_the_same_bytes_except_where_it_fuses(ours, monkeypatch):
    monkeypatch.setattr(native, "ACTIVE", False)
    for name, twin in results().items():
        allowed = PILLOW_FUSES and name.startswith(("blend", "warp BI"))
        assert np.abs(ours[name].astype(float) - twin).max() <= allowed, name


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other builds of Pillow may fuse")
def test_pillow_is_not_taken_to_fuse_on_x86():
    assert not PILLOW_FUSES
