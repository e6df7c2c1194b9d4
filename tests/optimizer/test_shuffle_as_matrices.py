import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.testing.comparison import assert_same


def parquet(folder):
    rng = np.random.default_rng(0)
    columns = {f"c{n}": rng.integers(0, 99, 90).astype(["f4", "i8", "u1", "?"][n % 4]) for n in range(40)}
    columns |= {"gaps": [None if n % 7 == 0 else 2**60 + n for n in range(90)], "text": list(map(str, range(90)))}
    pq.write_table(pa.table(columns), folder / "a.parquet", row_group_size=20)
    return fl.ParquetDataset(folder, shuffle=True)


def csv_with_bad_rows(folder):
    rows = [",".join(str(n * k) for k in range(30)) if n % 11 else "bad" for n in range(1, 90)]
    (folder / "a.csv").write_bytes(gzip.compress("\n".join(rows).encode()))
    return fl.CSVDataset(folder, ",", [0] * 30, [f"c{n}" for n in range(30)], shuffle=False).shuffle(16)


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("source", [parquet, csv_with_bad_rows])
@pytest.mark.parametrize(
    "steps", [lambda rows: rows, lambda rows: rows.shard(2, 1).take(30).batch(8), lambda rows: rows.map(abs).batch(8)]
)
def test_it_changes_no_row_and_no_checkpoint(tmp_path, source, steps):
    dataset = steps(source(tmp_path))
    plain, fast = (dataset.loader(seed=3, on_error="skip", optimize=optimize) for optimize in (False, True))
    assert "shuffled as matrices" in fast.explain()
    for expected, row in zip(plain, fast, strict=True):
        assert_same(row, expected, "a row")
        assert fast.state_dict() == plain.state_dict()
    assert list(map(str, fast.errors)) == list(map(str, plain.errors))
