"""Files that are read side by side, or divided among virtual shards, against the serial interpreter."""

import gzip

import pytest

import feedline as fl
from feedline.testing import assert_same
from tests.support.serial import run_serially
from tests.support.stored_pipelines import Noise

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")


@pytest.mark.parametrize(("compressed", "files"), [(True, 35), (True, 4), (False, 4)])
@pytest.mark.parametrize("virtual_shards", [None, 3])
def test_the_rows_come_as_in_the_reference(compressed, files, virtual_shards, tmp_path):
    for number in range(files):
        lines = (f'{{"x": {1000 * number + x}, "y": "{"y" * 2**15 * (x < 3)}"}}\n' for x in range(number * 37 % 90))
        (tmp_path / f"{number}.jsonl").write_bytes((gzip.compress if compressed else bytes)("".join(lines).encode()))
    rows = fl.JsonLinesDataset(tmp_path / "*.jsonl", shuffle=fl.Shuffle.PARTIAL)
    dataset = (rows.shard(1, 0, virtual_shards=3) if virtual_shards else rows).project("x").map(Noise())
    assert "interleaved" in dataset.explain()
    assert_same(list(dataset.loader(seed=4)), run_serially(dataset, 4))
