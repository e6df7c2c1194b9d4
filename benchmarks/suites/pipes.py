"""The standard DataPipes tutorial on 150,000 rows, against the pipes that torch still has, under its own loader."""

import csv
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate

FILES, ROWS, FEATURES, BATCH = 6, 150_000, 20, 50


def prepare(data: Path, folder: Path) -> None:
    import numpy as np

    rng = np.random.default_rng(0)
    for number in range(FILES):
        with open(folder / f"sample_data{number}.csv", "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["label", *(f"c{column}" for column in range(FEATURES))])
            labels, features = rng.integers(0, 10, ROWS // FILES), rng.random((ROWS // FILES, FEATURES))
            writer.writerows([label, *row] for label, row in zip(labels.tolist(), features.tolist(), strict=True))


def _measure(loader: type, rows: Any, workers: int, convert: bool) -> float:
    import numpy as np

    if convert:
        rows = rows.map(lambda row: {"label": np.array(row[0], np.int32), "data": np.array(row[1:], np.float64)})
    batches = loader(dataset=rows, batch_size=BATCH, shuffle=True, num_workers=workers)
    seen: list[int] = []

    def size(batch: Any) -> int:
        seen.append(len(batch["label" if convert else 0]))
        return seen[-1]

    figure = rate(batches, size)
    assert sum(seen) == ROWS, f"{sum(seen):,} rows arrived"
    return figure


def _is_table(name: str) -> bool:
    return name.endswith(".csv")


def ours(folder: Path, workers: int, convert: bool) -> float:
    import feedline.datapipes as dp
    from feedline.torch import DataLoader

    files = dp.iter.FileOpener(dp.iter.FileLister(str(folder)).filter(filter_fn=_is_table), mode="rt")
    return _measure(DataLoader, files.parse_csv(delimiter=",", skip_lines=1).shuffle(), workers, convert)


def theirs(folder: Path, workers: int, convert: bool) -> float:
    from torch.utils.data import DataLoader, IterDataPipe
    from torch.utils.data.datapipes import iter as pipes

    class ParseCsv(IterDataPipe):
        """torch has no parser of its own, so this is the leanest that a user would write."""

        def __init__(self, source: Any) -> None:
            self.source = source

        def __iter__(self) -> Iterator[list[str]]:
            for _, stream in self.source:
                next(stream)
                yield from csv.reader(stream.file_obj, delimiter=",")
                stream.close()

    # Its workers need the filter, and divide the files so that each parses only its own.
    names = pipes.FileLister(str(folder)).filter(filter_fn=_is_table).sharding_filter()
    return _measure(DataLoader, ParseCsv(pipes.FileOpener(names, mode="rt")).shuffle(), workers, convert)


def _case(name: str, convert: bool, bar: float) -> Case:
    contenders = {
        "feedline": Contender(functools.partial(ours, workers=0, convert=convert)),
        "torch pipes": Contender(functools.partial(theirs, workers=0, convert=convert)),
        f"torch pipes, {CORES} workers": Contender(functools.partial(theirs, workers=CORES, convert=convert)),
    }
    return Case(name, "rows/s", prepare, contenders, bar)


CASES = [_case("pipes-tutorial", True, 1.5), _case("pipes-parsing", False, 3.0)]
