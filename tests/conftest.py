import os
import sys
from pathlib import Path

import pytest

from feedline.core import config, native

# Cloud clients must never look for credentials on the network, nor report to it.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    RAY_USAGE_STATS_ENABLED="0",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    JAX_PLATFORMS="cpu",
)

SHARED_DATA = Path(os.environ.get("FEEDLINE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_addoption(parser):
    parser.addoption("--peers", action="store_true", help="run MindSpore and TensorFlow, and record their results")
    parser.addoption("--require-native", action="store_true", help="fail unless the native kernels are active")


def pytest_configure(config):
    if config.getoption("--require-native") and not native.ACTIVE:
        raise pytest.UsageError(f"the native kernels are not active: {native.REASON}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "live_peer" in item.fixturenames:
            item.add_marker(pytest.mark.recorded)
        if "peer" in item.keywords and not config.getoption("--peers"):
            item.add_marker(pytest.mark.skip(reason="compares with a peer library; pass --peers"))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real sample files, which are not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real sample files; set FEEDLINE_TEST_DATA to their folder")
    return SHARED_DATA


@pytest.fixture(scope="session")
def peer_python():
    """A function from a peer's name to the interpreter of its own environment, which it installs if need be."""
    from benchmarks.peers import python_of

    return python_of


@pytest.fixture(scope="session")
def live_peer(request, peer_python):
    """As `peer_python` with --peers. Otherwise it gives None, for which tests/support/peers.py reads a recording."""
    return peer_python if request.config.getoption("--peers") else lambda name: None


@pytest.fixture(scope="module", params=["made", pytest.param("real", marks=pytest.mark.peer)])
def real_files(request):
    """For a comparison that runs on made-up inputs (None), and with --peers also on the sample files (their folder)."""
    return request.getfixturevalue("shared_data") if request.param == "real" else None


@pytest.fixture(autouse=True)
def _no_scaler_of_pyav():
    """PyAV keeps one for each thread. A process that another thread forks would hang as it frees this thread's."""
    if kept := getattr(sys.modules.get("av.video.frame"), "_thread_local", None):
        vars(kept).clear()


@pytest.fixture(autouse=True)
def _own_defaults(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(config, "_defaults", config._Defaults())
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
