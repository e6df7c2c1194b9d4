"""Caches keep the names that the release gave them. After a rename or a move, see `runtime/cache/released.py`."""

import sys

import numpy as np
import pytest

from tests.release import cache_names
from tests.release.test_release import each, recorded

pytestmark = [
    pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning"),
    pytest.mark.skipif(sys.platform != "linux", reason="the recorded paths need /proc"),
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a name holds bytecode, here that of Python 3.11"),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    cache_names.lay_out(folder := tmp_path_factory.mktemp("data"))
    return folder


@each("cache-names-of-plans")
def test_of_plans(name, expected, data, monkeypatch):
    monkeypatch.chdir(data)
    assert cache_names.folders(name) == expected


def test_of_operators():
    expected = recorded("cache-names-of-operators")
    if np.__version__ != "2.4.6":
        # It was given the class np.int8, and a library's class counts by the library's version.
        del expected["Mask(operator=Relational.GT, constant=2, dtype='int8')"]
    assert {text: cache_names.of_operator(text) for text in expected} == expected


def test_of_code_that_mentions_a_public_name():
    expected = recorded("cache-names-of-names")
    assert {path: cache_names.of_public_name(path) for path in expected} == expected
