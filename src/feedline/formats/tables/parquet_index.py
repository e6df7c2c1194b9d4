"""Random access to Parquet files. A page cannot be read row by row, so the index is an unpacked copy, `rows.arrow`."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core.columns import Column
from feedline.core.notices import Notice, report
from feedline.core.permutation import Positions
from feedline.core.source import ParallelStream
from feedline.formats.index_store import Advance, IndexedStream, stored_index, stored_notices
from feedline.formats.tables.arrow_columns import arrow, to_column
from feedline.io.files import looking_at

_BATCH_BYTES = 32 * 2**20


class ArrowStream(ParallelStream, builtin=True):
    """What an index needs of a format whose parts are Arrow batches, each with the number of its first row."""

    def schema(self) -> Any:
        raise NotImplementedError

    def row_settings(self) -> list[str]:
        """The arguments that choose the rows. An index is kept for each set of them."""
        return []

    def batches(self, part: Any) -> Iterator[tuple[int, Any]]:
        raise NotImplementedError


class IndexedParquet(IndexedStream[ArrowStream], builtin=True):
    @functools.cached_property
    def _index(self) -> tuple[list[Any], Positions, Positions, list[Notice]]:
        """The mapped batches, the first row of each batch, that of each part, and what the reader reported."""
        pa = arrow()
        settings = [self.label, *map(str, self.source.schema()), *self.source.row_settings()]
        folder, facts = stored_index(self.files, settings, self._build)
        with pa.memory_map(str(folder / "rows.arrow")) as mapped:
            reader = pa.ipc.open_file(mapped)
            batches = [reader.get_batch(number) for number in range(reader.num_record_batches)]
        return batches, np.cumsum([0, *map(len, batches)]), np.cumsum([0, *facts["counts"]]), stored_notices(folder)

    def _build(self, folder: Path, advance: Advance) -> dict[str, Any]:
        pa, source, counts = arrow(), self.source, []
        share = sum(file.size for file in source.files) / max(1, sum(map(source.weight, source.parts())))
        waiting: list[Any] = []
        size = 0
        with pa.ipc.new_file(str(folder / "rows.arrow"), source.schema()) as writer:
            for part in source.parts():
                counts.append(0)
                with looking_at(source.label, part.file):
                    for _, batch in source.batches(part):
                        counts[-1] += len(batch)
                        waiting.append(batch)
                        size += batch.nbytes
                        # A read costs a call for each batch that it touches, so they should be few.
                        if size >= _BATCH_BYTES:
                            writer.write_table(pa.Table.from_batches(waiting).combine_chunks())
                            waiting, size = [], 0
                advance(int(share * source.weight(part)))
            if waiting:
                writer.write_table(pa.Table.from_batches(waiting).combine_chunks())
        return {"counts": counts}

    @property
    def part_starts(self) -> Positions:
        return self._index[2]

    def __len__(self) -> int:
        count = self.source.count()
        return int(self._index[1][-1]) if count is None else count

    def locate(self, index: int) -> str:
        firsts = self.part_starts
        part = int(np.searchsorted(firsts, index, side="right")) - 1
        return self.source.locate(self.source.parts()[part], index - int(firsts[part]))

    def read(self, indices: Positions) -> Sequence[Column]:
        (batches, firsts, _, notices), order = self._index, np.argsort(indices)
        report(*notices)
        ascending = indices[order]
        edges = np.searchsorted(ascending, firsts)
        pieces = [
            batches[number].take(ascending[edges[number] : edges[number + 1]] - firsts[number])
            for number in np.flatnonzero(edges[1:] > edges[:-1]).tolist()
        ]
        table = arrow().Table.from_batches(pieces).take(np.argsort(order))
        return [to_column(array) for array in table.columns]
