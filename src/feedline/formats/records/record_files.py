"""What the formats with one record after another share: streaming, resuming, and finding the bad records.

A format says how each file opens and how records become columns. Parsing must treat each record alone, since blocks
are cut differently after a resume, and an index puts records of many files side by side.
"""

import contextlib
import copy
import functools
import itertools
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

import numpy as np

from feedline.core.columns import Array
from feedline.core.describe import digest
from feedline.core.errors import explain_error
from feedline.core.notices import Notice, naming_rows, report
from feedline.core.source import BadRecord, Block, ReadTask, Source
from feedline.formats.records.framing import BLOCK_BYTES, Framing, LostRest, Records, cut_stream
from feedline.formats.records.offset_index import IndexedRecords, RecordStream
from feedline.formats.records.salvage import sound_content
from feedline.io.compression import compression_of, open_content, pass_over
from feedline.io.fetching import Range
from feedline.io.files import File, identity, looking_at
from feedline.io.supply import BLOCK
from feedline.io.text import as_utf8

_LARGEST_TO_SEARCH = 64 * 2**20
_MOST_SAMPLED_FILES = 32


@dataclass(frozen=True)
class Opening:
    """How to get at a file's records, the first of which lies at or after `offset` and `place` of its content.

    With `in_header`, that place is the end of the header's line. `notices` tell of what lies above it and is not read.
    """

    framing: Framing
    compression: str | None
    encoding: str = "utf-8"
    offset: int = 0
    place: int = 0
    in_header: bool = False
    notices: tuple[Notice, ...] = ()

    @property
    def as_stored(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"

    def open(self, file: File, offset: int) -> BinaryIO:
        if self.encoding == "utf-8":
            return open_content(file, offset, self.compression)
        return pass_over(as_utf8(open_content(file, 0, self.compression), self.encoding), offset)


class _NoRecord(ValueError):
    def __str__(self) -> str:
        return f"no record starts at byte {self.args[0]:,}, as the loaded state says. It or the file is damaged"


def _from_byte(file: File, begin: int) -> File:
    """The lines before a range are not counted, so messages say where the count starts."""
    return replace(file, given=f"{file.name}, from byte {begin:,}") if begin else file


class RecordFiles(RecordStream, builtin=True):
    """Its parts are its files. A subclass defines `unit`, `opening` and `parse`."""

    files: Sequence[File]
    prunes = False
    """Whether `parse` gives just the `columns` of a narrowed copy."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files = files
        self._row_bytes: int | None = None

    def opening(self, file: File) -> Opening:
        raise NotImplementedError

    def block(self, records: Records) -> Block:
        return Block(self.parse(records), records.offset)

    def compression(self, file: File) -> str | None:
        return compression_of(file.read(0, 10))

    def records(
        self, file: File, offset: Sequence[int] | None = None, opening: Opening | None = None, reports: bool = False
    ) -> Generator[Records]:
        """With `reports`, it tells of what it leaves out, which a mere look at the file must not."""
        opening = opening or self.opening(file)
        start, place = offset or (opening.offset, opening.place)
        size = file.size if opening.as_stored else None
        on_blank = functools.partial(self._report_blank, file, opening) if reports else None
        salvage = None
        if opening.compression is not None and opening.encoding == "utf-8":
            salvage = functools.partial(sound_content, file, opening.compression)
        if reports:
            report(*opening.notices)
        after_a_line = opening.framing.unit == "line" and opening.offset < start != size
        if start < opening.offset or (size is not None and start > size):
            raise _NoRecord(start)
        with opening.open(file, start - after_a_line) as stream:
            if after_a_line and stream.read(1) not in (b"\n", b"\r"):
                raise _NoRecord(start)
            yield from cut_stream(stream, opening.framing, start, place, size, on_blank, salvage)
        if not file.remote:
            file.open().close()

    def _report_blank(self, file: File, opening: Opening, lines: Array) -> None:
        if len(lines := lines[lines > opening.place] if opening.in_header else lines):
            advice = "Pass keep_blank=True to keep such rows, as a zip with another dataset needs"
            place = f"line {lines[0]:,} of {file}"
            report(Notice(f"blank rows of {self.files[0]}", "a blank row is left out", advice, place, len(lines)))

    def first_records(self) -> tuple[File, Records] | None:
        """The first block of the data, from which a format learns its columns."""
        damaged: list[tuple[File, LostRest]] = []
        for file in self.files:
            with looking_at(self.label, file), contextlib.closing(self.records(file)) as blocks:
                try:
                    records = next(blocks, None)
                except LostRest as error:
                    # The pass reports it, where it can be skipped.
                    damaged.append((file, error))
                    if len(damaged) == _MOST_SAMPLED_FILES:
                        break
                    continue
                if records is not None:
                    self._row_bytes = int((records.spans[:, 1] - records.spans[:, 0]).mean())
                    return file, records
        for file, cause in damaged:
            with looking_at(self.label, file):
                raise cause
        return None

    def sample_after(self, file: File, records: Records) -> Iterator[Records]:
        """The first blocks of the next files, where `first_records` gave too little to judge the columns by."""
        size, start = len(records.data), self.files.index(file) + 1
        for other in self.files[start : start + _MOST_SAMPLED_FILES - 1]:
            if size >= BLOCK_BYTES:
                return
            try:
                with contextlib.closing(self.records(other)) as blocks:
                    more = next(blocks, None)
            except ValueError:
                # The pass reports the damage, at its place.
                return
            if more is not None:
                size += len(more.data)
                yield more

    def parts(self) -> Sequence[File]:
        return self.files

    def read_tasks(self, part: File, offset: Any, end: int | None = None) -> Iterator[ReadTask]:
        """The lost rest of a file is one bad record. Its offset is that of the record before it, and then a 1."""
        passed_over = offset[2] if offset and len(offset) > 2 else 0
        last = None
        try:
            for last in self.records(part, offset and offset[:2], reports=True):
                wanted = len(last) if end is None else int(np.searchsorted(last.spans[:, 0], end - last.base))
                if wanted > passed_over:
                    yield functools.partial(self._blocks, part, last[passed_over:wanted])
                if wanted < len(last):
                    return
                passed_over = 0
        except LostRest as error:
            if offset and last is None:
                raise _NoRecord(offset[0]) from error
            cause = ValueError(f"{explain_error(error)}. The rest of the file cannot be read")
            lost = BadRecord(cause, offset if last is None else [*last[-1:].offset, 1])
            yield lambda: [lost]

    def resumes_at(self, offset: Any, record: int, part: File | None) -> bool:
        if offset is None:
            return record == 0
        if not (isinstance(offset, list | tuple) and len(offset) >= 2 and list(offset[2:]) in ([], [1])):
            return False
        if not all(type(number) is int and 0 <= number <= min(offset[0] + 1, 2**62) for number in (*offset, record)):
            return False
        if part is None or part.remote or not self.opening(part).as_stored:
            return True
        try:
            with contextlib.closing(self.records(part, offset[:2])) as blocks:
                return any(first.offset[0] == offset[0] for first in itertools.islice(blocks, 1))
        except ValueError:
            return False  # The records before any damage come first, so there is none here.

    def has_ranges(self, part: File) -> bool:
        opening = self.opening(part)
        return opening.as_stored and getattr(opening.framing, "at_each_newline", False)

    def range_tasks(self, part: File, begin: int, end: int, offset: Any) -> Iterator[ReadTask]:
        if begin > self.opening(part).offset:
            if offset is None:
                with part.open(begin - 1) as stream:
                    offset = [begin - 1 + len(stream.readline()), 1]
            part = _from_byte(part, begin)
        yield from self.read_tasks(part, offset, end)

    def locate_in_range(self, part: File, begin: int, record: int) -> str:
        if not self._finds_lines(part):
            return self.locate(_from_byte(part, begin), record)
        with contextlib.suppress(OSError, ValueError):
            record += sum(int(np.searchsorted(each.spans[:, 0], begin - each.base)) for each in self.records(part))
        return self.locate(part, record)

    def _blocks(self, part: File, records: Records) -> Iterable[Block | BadRecord]:
        try:
            with naming_rows(lambda row: f"{self.unit} {records[row:].place:,} of {part}"):
                return [self.block(records)]
        except ValueError as error:
            if len(records) == 1:
                cause = ValueError(str(error)) if self._finds_lines(part) else self.placed(error, records)
                return [BadRecord(cause, records.offset)]
        # Lazily, since the first bad record usually ends the pass.
        middle = len(records) // 2
        return (block for half in (records[:middle], records[middle:]) for block in self._blocks(part, half))

    def _finds_lines(self, part: File) -> bool:
        """Whether it is quick to read the file again for a record's line."""
        return self.unit == "line" and not part.remote and part.size <= _LARGEST_TO_SEARCH

    def locate(self, part: File, record: int) -> str:
        if self._finds_lines(part):
            left = record
            with contextlib.suppress(OSError, ValueError), contextlib.closing(self.records(part)) as blocks:
                for records in blocks:
                    if left < len(records):
                        return f"line {records[left:].place:,} of {part}"
                    left -= len(records)
        return f"record {record:,} of {part}"

    def identity(self) -> str:
        return digest(identity(self.files), repr(self.framing_settings()), *map(str, self.specs()))

    def remote_ranges(self, part: File) -> Iterable[Range]:
        return [(part, 0, BLOCK)] if part.remote else []

    def weight(self, part: File) -> int:
        return part.size

    def row_bytes(self) -> int:
        if self._row_bytes is None:
            self.first_records()
        return self._row_bytes or 1

    @functools.cached_property
    def seekable(self) -> bool:
        return not any(file.remote or self.compression(file) for file in self.files)

    def indexed(self) -> Source:
        return self._indexed

    @functools.cached_property
    def _indexed(self) -> Source:
        return IndexedRecords(self)

    def narrowed(self, names: Collection[str]) -> Self | None:
        if not self.prunes:
            return None
        narrow = copy.copy(self)
        narrow.columns = tuple(name for name in self.columns if name in names)
        vars(narrow).pop("_indexed", None)
        return narrow
