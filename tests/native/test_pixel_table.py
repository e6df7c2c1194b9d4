"""The last pass gives the table's very bits, whether it looks them up or finds a formula for them."""

import numpy as np
import pytest

from feedline.core import native
from feedline.vision.fusion.parameters import Kind, native_operator

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")

LEVELS = np.tile(np.arange(256, dtype=np.float32), (3, 1))
MEAN, STD = np.float32([[0.485], [0.456], [0.406]]), np.float32([[0.229], [0.224], [0.225]])
PLAIN = (LEVELS - MEAN * 255) / (STD * 255)


def changed(table, value):
    table = table.copy()
    table[2, 77] = value
    return table


TABLES = {
    "none": None,
    "a cast": LEVELS,
    "normalized": PLAIN,
    "divided first": (LEVELS / 255 - MEAN) / STD,
    "multiplied first": (LEVELS * np.float32(1 / 255) - MEAN) / STD,
    "falling through a negative zero": (LEVELS - 128) / np.float32(-2),
    "one entry off by a bit": changed(PLAIN, np.nextafter(PLAIN[2, 77], np.float32(9))),
    "one entry not a number": changed(PLAIN, np.nan),
    "constant": LEVELS * 0,
    "integers": LEVELS.astype(np.int32),
    "halves": PLAIN.astype(np.float16),
}


def written(images, table, mirror, planar):
    flip = [native_operator({"kind": Kind.FLIP_X})] * mirror
    values = None if table is None else table.view(np.uint8)
    job = native.kernels.ImageJob(flip, [0] * mirror, np.zeros(len(images), np.uint64), 3, values, planar, 0)
    job.add_arrays([images])
    size = images.size * (1 if table is None else table.itemsize)
    memory = np.zeros(size + 64, np.uint8)
    target = memory[-memory.ctypes.data % 64 :][:size]
    job.write_to(target, *images.shape[1:3])
    job.run()
    return target.tobytes()


def assert_written_as_looked_up(shape, table, mirror, planar):
    images = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    expected = images if table is None else table[np.arange(3), images]
    expected = expected[:, :, ::-1] if mirror else expected
    assert written(images, table, mirror, planar) == (expected.transpose(0, 3, 1, 2) if planar else expected).tobytes()


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_each_table_layout_and_width(name, mirror, planar):
    for width in (7, 8, 9, 23, 64):
        assert_written_as_looked_up((2, 40, width), TABLES[name], mirror, planar)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("width", [224, 227])
def test_batches_that_are_written_past_the_cache(width, planar):
    assert_written_as_looked_up((30, 224, width), PLAIN, True, planar)
