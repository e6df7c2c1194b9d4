"""Random access to record files, through a table of where each record lies.

`spans.bin` holds three little-endian int64 for each record: its begin, its end and its place. The records of files that
are compressed or not UTF-8 are copied to `content.bin`, and their spans point there. `index.json` has each file's
number of records, and whether it was copied. It may also have `lost`: the numbers of the
records that stand for the rest of a damaged file, each with the cause.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core import native, workspace
from feedline.core.columns import Array, Column
from feedline.core.errors import explain_error
from feedline.core.notices import Notice, naming_rows, report
from feedline.core.permutation import Positions
from feedline.core.source import ParallelStream
from feedline.formats.copied_files import copied, in_turn
from feedline.formats.index_store import Advance, IndexedStream, stored_index, stored_notices
from feedline.formats.records.framing import LostRest, Records, Spans, as_spans
from feedline.io import fetching, remote, supply
from feedline.io.faults import FileChanged, retrying, trying_once
from feedline.io.files import File, find_file, looking_at
from feedline.io.mapping import map_file

_REMOTE_GAP = 2**16
"""Records that lie this close are fetched together. A request costs more than the bytes between them."""


class RecordStream(ParallelStream, builtin=True):
    """What an index needs of a format."""

    unit = "byte"
    indexes_damage = False
    """Whether an index takes a file's lost rest for one bad record. Otherwise no index is built."""
    names_records = False
    """Whether it has `record_name`, and its blocks have `names`."""
    lists_spans = False
    """Whether a file that is stored as it is has `listed_spans`, so that an index need not read all of it."""

    def listed_spans(self, opening: Any) -> Spans:
        raise NotImplementedError

    def opening(self, file: File) -> Any:
        raise NotImplementedError

    def records(self, file: File, *, opening: Any = None, reports: bool = False) -> Iterator[Records]:
        raise NotImplementedError

    def parse(self, records: Records) -> Sequence[Column]:
        """Raises ValueError if any record is bad. Only the message for a single record is shown.

        The place of a notice is the number of its record among these.
        """
        raise NotImplementedError

    def record_name(self, record: bytes) -> str:
        raise NotImplementedError

    def framing_settings(self) -> list[Any]:
        """The arguments that decide where records begin and end. An index is kept for each set of them."""
        return []

    def placed(self, error: ValueError, record: Records) -> ValueError:
        return ValueError(f"at {self.unit} {record.place:,}, {explain_error(error)}")


@dataclass(frozen=True)
class _Table:
    """`holders` has, for each file, the file in which its spans lie."""

    firsts: Positions
    spans: Spans
    holders: Sequence[File]
    notices: Sequence[Notice]
    lost: dict[int, str]


class IndexedRecords(IndexedStream[RecordStream], builtin=True):
    def __init__(self, source: RecordStream) -> None:
        super().__init__(source)
        self.is_remote = any(file.remote for file in self.files)

    @functools.cached_property
    def _index(self) -> _Table:
        folder, facts = stored_index(self.files, [self.label, *self.source.framing_settings()], self._build)
        firsts = np.cumsum([0, *facts["counts"]])
        spans = as_spans(map_file(folder / "spans.bin").view("<i8"))
        content = find_file(folder / "content.bin")
        holders = [content if unpacked else file for file, unpacked in zip(self.files, facts["copied"], strict=True)]
        return _Table(firsts, spans, holders, stored_notices(folder), dict(facts.get("lost", ())))

    def _opening(self, file: File) -> Any:
        with looking_at(self.label, file):
            return self.source.opening(file)

    def _build(self, folder: Path, advance: Advance) -> dict[str, Any]:
        counts: list[int] = []
        unpacked, lost = [], []
        if self.source.lists_spans:
            openings = remote.each(self._opening, self.files, self.is_remote)
            listed = list(map(self.source.listed_spans, openings))
            whole = all(spans[-1, 1] <= file.size for spans, file in zip(listed, self.files, strict=True))
            if whole and all(opening.as_stored for opening in openings):
                np.concatenate(listed).astype("<i8").tofile(folder / "spans.bin")
                (folder / "content.bin").touch()
                return {"counts": list(map(len, listed)), "copied": [False] * len(listed)}
        elif all(file.remote for file in self.files) and self._opening(self.files[0]).as_stored:
            self._copies = copied(self.files, folder, advance)
            if self._copies:
                advance = _no_progress
        with open(folder / "spans.bin", "wb") as table, open(folder / "content.bin", "wb") as content:
            for file in in_turn(self.files):
                count = done = 0
                with looking_at(self.source.label, file):
                    opening = self.source.opening(file)
                    try:
                        for records in self.source.records(file, opening=opening, reports=True):
                            shift, used = records.base, int(records.spans[-1, 1])
                            if not opening.as_stored:
                                shift = content.tell()
                                content.write(records.data[:used])
                            table.write((records.spans + np.array([shift, shift, 0])).astype("<i8").tobytes())
                            count += len(records)
                            # How far into a compressed file this is, nobody knows; a third is typical.
                            step = min(used // (1 if opening.compression is None else 3), file.size - done)
                            advance(step)
                            done += step
                    except LostRest as error:
                        if not self.source.indexes_damage:
                            raise
                        lost.append((sum(counts) + count, explain_error(error)))
                        table.write(bytes(24))
                        count += 1
                advance(file.size - done)
                counts.append(count)
                unpacked.append(not opening.as_stored)
        return {"counts": counts, "copied": unpacked} | ({"lost": lost} if lost else {})

    @property
    def part_starts(self) -> Positions:
        return self._index.firsts

    def __len__(self) -> int:
        return int(self._index.firsts[-1])

    def locate(self, index: int) -> str:
        table = self._index
        part = int(np.searchsorted(table.firsts, index, side="right")) - 1
        place = (
            f"line {table.spans[index, 2]:,}"
            if self.source.unit == "line"
            else f"record {index - table.firsts[part]:,}"
        )
        name, (begin, end, _) = None, table.spans[index].tolist()
        if self.source.names_records and index not in table.lost:
            with contextlib.suppress(OSError, ValueError), trying_once():
                name = self.source.record_name(table.holders[part].read(begin, end - begin))
        return f"{place} of {self.source.files[part]}" + ("" if name is None else f", key {name!r}")

    def remote_ranges(self, indices: Positions) -> Iterator[fetching.Range]:
        table, ascending = self._index, np.sort(indices)
        edges, spans = np.searchsorted(ascending, table.firsts), table.spans[ascending].tolist()
        for part in np.flatnonzero(edges[1:] > edges[:-1]).tolist():
            if (file := table.holders[part]).remote:
                yield from (
                    (file, run[0][0], run[-1][1]) for run in _runs(spans[edges[part] : edges[part + 1]], _REMOTE_GAP)
                )

    def read(self, indices: Positions) -> Sequence[Column]:
        table, order = self._index, np.argsort(indices)
        report(*table.notices)
        if table.lost and (lost := table.lost.keys() & indices.tolist()):
            raise ValueError(f"{table.lost[min(lost)]}. The rest of the file cannot be read")
        ascending = indices[order]
        spans = table.spans[ascending]
        edges = np.searchsorted(ascending, table.firsts)
        lengths = spans[:, 1] - spans[:, 0]
        ends, asked = np.cumsum(lengths), np.empty_like(spans)
        data = workspace.allocate((int(ends[-1]),), np.dtype(np.uint8))
        for part in np.flatnonzero(edges[1:] > edges[:-1]).tolist():
            first, last = edges[part], edges[part + 1] - 1
            target = data[ends[first] - lengths[first] : ends[last]]
            try:
                _read_spans(table.holders[part], spans[first : last + 1], target)
            except FileChanged as error:
                # As a mistake it would fail all these rows at once, and the first may be another file's.
                if edges[part + 1] - first < len(indices):
                    raise ValueError(str(error)) from error
                raise
        asked[order] = np.stack([ends - lengths, ends, spans[:, 2]], axis=1)
        records = Records(data.data, asked)
        try:
            with naming_rows(lambda row: self.locate(int(indices[row]))):
                return self.source.parse(records)
        except ValueError as error:
            if self.source.unit == "line":
                raise
            raise self.source.placed(error, records) from None


def _no_progress(count: int) -> None:
    pass


def _runs(spans: list[list[int]], gap: int) -> list[list[list[int]]]:
    runs: list[list[list[int]]] = []
    for span in spans:
        if not runs or span[0] > runs[-1][-1][1] + gap or span[1] > runs[-1][0][0] + supply.BLOCK:
            runs.append([])
        runs[-1].append(span)
    return runs


def _read_spans(file: File, spans: Spans, target: Array) -> None:
    """Fills `target` with the bytes of ascending spans, back to back."""
    if native.ACTIVE and not file.remote:
        with file.open_descriptor() as stream:
            if not retrying(lambda: native.kernels.read_spans(stream.fileno(), file.size, spans, target)):
                raise FileChanged(file.name)
        return
    runs = _runs(spans.tolist(), _REMOTE_GAP if file.remote else 0)
    if file.remote:
        read = fetching.current.get().read_span
        pieces = [read(file, run[0][0], run[-1][1]) for run in runs]
    else:
        pieces = file.read_ranges((run[0][0], run[-1][1] - run[0][0]) for run in runs)
    at, room = 0, target.data
    for run, piece in zip(runs, pieces, strict=True):
        for begin, end, _ in run:
            room[at : at + end - begin] = memoryview(piece)[begin - run[0][0] : end - run[0][0]]
            at += end - begin
