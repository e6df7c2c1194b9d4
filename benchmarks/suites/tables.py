"""Wide Parquet beside hand-written pyarrow, and the other readers beside the release. All count CPU time."""

import functools
import json
import random
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import Case, Contender

COLUMNS, FILES, GROUPS, GROUP_ROWS, BATCH = 200, 4, 2, 32_768, 8192
WINDOW, SIDE_BY_SIDE = 16_384, 32


def per_cpu_second(batches: Callable[[], Iterable[Any]]) -> float:
    """The best of three epochs, with all threads counted."""
    rates = []
    for _ in range(3):
        start = time.process_time()
        rows = sum(len(columns[0]) for columns in batches())
        rates.append(rows / (time.process_time() - start))
    return max(rates)


def write_wide(data: Path, folder: Path) -> None:
    """Features as a recommender has them: floats, and a fifth of category numbers."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng, rows = np.random.default_rng(0), GROUPS * GROUP_ROWS
    for file in range(FILES):
        columns = {
            f"c{n}": rng.random(rows, np.float32) if n % 5 else rng.integers(0, 1000, rows) for n in range(COLUMNS)
        }
        pq.write_table(pa.table(columns), folder / f"{file}.parquet", row_group_size=GROUP_ROWS)


def wide_feedline(folder: Path) -> float:
    import feedline as fl

    loader = fl.ParquetDataset(folder, shuffle=True).batch(BATCH).loader(seed=0)
    return per_cpu_second(lambda: loader)


def wide_pyarrow(folder: Path) -> float:
    """The same shuffle: row groups side by side in a random order, through a buffer of the same size."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)

    def batches() -> Iterator[list[Any]]:
        files = [pq.ParquetFile(path) for path in sorted(folder.glob("*.parquet"))]
        parts = [(file, group) for file in files for group in range(file.num_row_groups)]
        parts = [parts[place] for place in rng.permutation(len(parts))]
        held: list[Any] = []
        for first in range(0, len(parts), SIDE_BY_SIDE):
            wave = parts[first : first + SIDE_BY_SIDE]
            readers = [
                file.iter_batches(max(1024, BATCH // len(wave)), [group], use_threads=False) for file, group in wave
            ]
            for fresh in zip(*readers, strict=True):
                held += fresh
                if sum(map(len, held)) >= WINDOW:
                    pool = pa.concat_batches(held)
                    pool = pool.take(rng.permutation(len(pool)))
                    given = (len(pool) - WINDOW // 3) // BATCH * BATCH
                    held = [pool.slice(given)]
                    for start in range(0, given, BATCH):
                        yield [column.to_numpy() for column in pool.slice(start, BATCH).columns]
        yield [column.to_numpy() for column in pa.concat_batches(held).columns]

    return per_cpu_second(batches)


def write_rows(kind: str, data: Path, folder: Path) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghij", k=rng.randrange(2, 9))) for _ in range(1000)]
    rows = [
        {"id": n, "text": " ".join(rng.choices(words, k=12))} | {f"x{k}": round(rng.gauss(), 6) for k in range(6)}
        for n in range(20_000)
    ]
    if kind == "parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.write_table(pa.Table.from_pylist(rows * 50), folder / "rows", row_group_size=100_000)
    head = ",".join(rows[0]) + "\n" if kind == "csv" else ""
    forms: dict[str, Callable[[Any], str]] = {
        "csv": lambda row: ",".join(map(str, row.values())),
        "jsonl": json.dumps,
        "text": lambda row: row["text"] + "\n" * (row["id"] % 3 == 0),
    }
    (folder / "rows").write_text(
        head + "".join(forms[kind](row) + "\n" for row in rows) * (100 if kind == "text" else 25)
    )


def read_rows(kind: str, folder: Path) -> float:
    import feedline as fl

    sources = {"jsonl": fl.JsonLinesDataset, "text": fl.TextFileDataset, "parquet": fl.ParquetDataset}
    source = sources.get(kind, functools.partial(fl.CSVDataset, column_types="infer"))
    loader = source(folder / "rows", shuffle=False).batch(256).loader()
    return per_cpu_second(lambda: loader)


def beside_the_release(kind: str) -> Case:
    read = functools.partial(read_rows, kind)
    contenders = {"feedline": Contender(read), "the release": Contender(read, "release")}
    return Case(f"read-{kind}", "rows/CPU-s", functools.partial(write_rows, kind), contenders, bar=0.95)


WIDE = {"feedline": Contender(wide_feedline), "pyarrow": Contender(wide_pyarrow)}
CASES = [
    Case("parquet-wide", "rows/CPU-s", write_wide, WIDE, bar=0.7),
    *map(beside_the_release, ("csv", "jsonl", "text", "parquet")),
]
