import os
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
    parser.addoption("--peers", action="store_true", help="also compare with MindSpore and TensorFlow")
    parser.addoption("--require-native", action="store_true", help="fail unless the native kernels are active")


def pytest_configure(config):
    if config.getoption("--require-native") and not native.ACTIVE:
        raise pytest.UsageError(f"the native kernels are not active: {native.REASON}")


def pytest_collection_modifyitems(config, items):
    for item in items:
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


@pytest.fixture(autouse=True)
def _own_defaults(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(config, "_defaults", config._Defaults())
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
