"""Caches in format 1, as a release wrote them, must stay readable."""

import gc
import shutil
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same

STORED = Path(__file__).parents[2] / "stored" / "cache-v1"
COLUMNS = ["array", "number", "text", "bytes", "object"]


def row(x):
    return np.full((2, x), x, np.float32), np.int16(x), f"row {x}", bytes(int(x)), {"half": int(x) / 2}


def indexed(function):
    return fl.NumpySlicesDataset({"x": np.arange(6)}, shuffle=False).filter(bool).map(function, "x", COLUMNS)


def stream(function):
    return fl.GeneratorDataset(lambda: ((x,) for x in range(1, 6)), "x").map(function, "x", COLUMNS)


@pytest.mark.parametrize("build", [indexed, stream])
def test_a_stored_cache_gives_its_rows(build, tmp_path):
    def other_rows():
        return build(lambda x: (0,) * 5).cache(tmp_path, key="1")

    list(other_rows())
    gc.collect()
    (folder,) = tmp_path.iterdir()
    for name in ("index.bin", "rows.bin"):
        shutil.copyfile(STORED / build.__name__ / name, folder / name)
    assert_same(list(other_rows()), [row(x) for x in range(1, 6)])
