"""Pipes that parse text files. They read a block of lines at a time, and give what a loop over the lines would."""

import contextlib
import csv
import functools
import io
import itertools
import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from feedline.core import checks
from feedline.core.describe import describe
from feedline.core.docstrings import shared_args
from feedline.core.notices import Notice, report
from feedline.core.transform import Transform
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import Call, mapped
from feedline.datapipes.streams import consumed, name_and_stream
from feedline.io.paths import shown
from feedline.io.text import known_encoding, without_mark
from feedline.plan.node import Node
from feedline.plan.pipes import Parse, Parsed, ParseFailure, Piped, Run

_BLOCK_CHARACTERS = 2**16


class _Lines:
    """The lines of a file after the first `skip`, in blocks. `count` have been read."""

    def __init__(self, file: Any, name: Any, skip: int, codec: tuple[str, str] | None) -> None:
        self._file, self.name, self._skip, self._codec = file, shown(str(name)), skip, codec
        self.count, self.ended = 0, False

    def __iter__(self) -> Iterator[list[Any]]:
        lines = iter(self._file)
        read = getattr(self._file, "readlines", lambda size: list(itertools.islice(lines, 256)))
        try:
            for _ in itertools.islice(lines, self._skip):
                self.count += 1
            while block := read(_BLOCK_CHARACTERS):
                if self._codec is not None and isinstance(block[0], bytes):
                    block = self._decoded(block, *self._codec)
                if not self.count and isinstance(block[0], str):
                    block[0] = without_mark(block[0])
                self.count += len(block)
                yield block
            self.ended = True
        except UnicodeDecodeError as error:
            raise ParseFailure(self._undecodable_line()) from ValueError(_advice(error))
        except Exception as error:
            raise ParseFailure(self.count + 1) from error

    def _decoded(self, block: list[bytes], encoding: str, errors: str) -> list[str]:
        decoded: list[str] = []
        try:
            decoded.extend(line.decode(encoding) for line in block)
        except UnicodeDecodeError as error:
            if errors == "ignore":
                finding = f"bytes that are not {encoding} are dropped, such as {error.object[error.start]:#04x}"
                advice = 'Pass the file\'s encoding, or errors="replace" or "strict"'
                place = f"line {self.count + len(decoded) + 1:,} of {self.name}"
                report(Notice("dropped bytes", finding, advice, place))
            try:
                decoded.extend(line.decode(encoding, errors) for line in block[len(decoded) :])
            except UnicodeDecodeError:
                self.count += len(decoded)
                raise
        return decoded

    def _undecodable_line(self) -> int:
        """A text file decodes ahead of its reader, so the line must be looked for."""
        if isinstance(self._file, io.TextIOWrapper):
            with contextlib.suppress(OSError, ValueError):
                self._file.seek(0)
                self._file.reconfigure(errors="surrogateescape")
                for number, line in enumerate(self._file, 1):
                    if re.search("[\udc80-\udcff]", line):
                        return number
        return self.count + 1


def _advice(error: UnicodeDecodeError) -> str:
    return f"the byte {error.object[error.start]:#04x} is not {error.encoding}; pass the file's encoding"


class _TextParser(Planned[Any]):
    _label: str

    def __init__(
        self, source_datapipe: Any, skip_lines: int, decode: bool, encoding: str, errors: str, return_path: bool
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self._skip = checks.integer("skip_lines", skip_lines, 0)
        self._codec = (known_encoding(encoding), errors) if checks.boolean("decode", decode) else None
        self._return_path = checks.boolean("return_path", return_path)

    def _node(self, build: Build) -> Node:
        return Parse(build.plan(self.source_datapipe), self._read, self._label, "line")

    def _name(self, method: str, **options: Any) -> None:
        """The label holds what decides how many elements a file has, since checkpoints count those."""
        given = {"skip_lines": self._skip, **options} if self._skip else options
        self._label = f"{method}({', '.join(f'{name}={describe(value)}' for name, value in given.items())})"

    def _read(self, name: Any, stream: Any) -> Generator[Parsed, None, None]:
        with consumed(stream) as file:
            for elements, places in self._blocks(_Lines(file, name, self._skip, self._codec)):
                yield Parsed(list(zip(itertools.repeat(name), elements)) if self._return_path else elements, places)

    def _blocks(self, lines: _Lines) -> Iterator[Parsed]:
        raise NotImplementedError


@functional_datapipe("readlines")
@shared_args(PIPE)
class LineReader(_TextParser):
    """Gives each line of each `(name, stream)` pair, by default as `(name, line)`.

    As a method, it is `pipe.readlines`.

    Args:
        source_datapipe, skip_lines: shared; see help().
        strip_newline: True takes the line ending off each line.
        decode, encoding, errors, return_path: shared; see help().
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        *,
        skip_lines: int = 0,
        strip_newline: bool = True,
        decode: bool = False,
        encoding: str = "utf-8",
        errors: str = "ignore",
        return_path: bool = True,
    ) -> None:
        super().__init__(source_datapipe, skip_lines, decode, encoding, errors, return_path)
        self._strip = checks.boolean("strip_newline", strip_newline)
        self._name("readlines")

    def _blocks(self, lines: _Lines) -> Iterator[Parsed]:
        for block in lines:
            if self._strip:
                ends = "\r\n" if isinstance(block[0], str) else b"\r\n"
                block = [line.strip(ends) for line in block]
            yield Parsed(block, range(lines.count - len(block) + 1, lines.count + 1))


def _csv_blocks(lines: _Lines, options: dict[str, Any]) -> Iterator[Parsed]:
    """Rows, or where a block has nothing that needs a parser, bare lines for `_fields` to split."""
    dialect = csv.reader([], **options).dialect
    special = [mark for mark in (dialect.quotechar, dialect.escapechar, "\r") if mark]
    splits = not dialect.skipinitialspace and dialect.quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE)
    for block in (blocks := iter(lines)):
        first = lines.count - len(block) + 1
        text = "".join(block).replace("\r\n", "\n") if splits and isinstance(block[0], str) else ""
        bare = text.removesuffix("\n").split("\n")
        short = len(text) <= csv.field_size_limit() or max(map(len, bare)) <= csv.field_size_limit()
        if text and short and len(bare) == len(block) and not any(mark in text for mark in special):
            yield Parsed(bare, range(first, first + len(bare)))
        else:
            reader = csv.reader(itertools.chain(block, itertools.chain.from_iterable(blocks)), **options)
            yield from _parsed_by_csv(reader, lines, first)


def _parsed_by_csv(reader: Any, lines: _Lines, first: int) -> Iterator[Parsed]:
    """Goes on until a row ends where a block does. The rows before a damaged one are still delivered."""
    rows, places, place, seen = [], [], first, lines.count
    try:
        for row in reader:
            # Only inside quotes does the reader ask for a line beyond its row.
            if lines.ended:
                finding = "a quote is never closed, so the rest of the file is read as one field"
                advice = "Pass quoting=csv.QUOTE_NONE if quotes are ordinary characters in this file"
                report(Notice("open quote", finding, advice, f"line {place:,} of {lines.name}"))
            rows.append(row)
            places.append(place)
            if (place := first + reader.line_num) > seen:
                yield Parsed(rows, places)
                if place > lines.count:
                    return
                rows, places, seen = [], [], lines.count
    except (ParseFailure, csv.Error, ValueError) as error:
        yield Parsed(rows, places)
        if isinstance(error, ParseFailure):
            raise
        raise ParseFailure(place) from error


def _fields(rows: Iterable[Any], delimiter: str) -> list[Any]:
    return [row if type(row) is list else row.split(delimiter) if row else [] for row in rows]


class SplitFields(Transform, builtin=True):
    """The last part of `parse_csv`. As a step of its own it comes after shuffling and sharding, on the workers.

    Until then a row is one string, which takes a fraction of the memory and none of the garbage collector's time.
    """

    holds_gil = True

    def __init__(self, delimiter: str, as_tuple: bool, with_path: bool) -> None:
        self._delimiter, self._as_tuple, self._with_path = delimiter, as_tuple, with_path

    def compute(self, *values: Any, **keywords: Any) -> Any:
        return tuple(self.compute_chunk(values))

    def compute_chunk(self, *columns: Any, **keywords: Any) -> Any:
        (elements,) = columns
        rows = _fields([row for _, row in elements] if self._with_path else elements, self._delimiter)
        rows = list(map(tuple, rows)) if self._as_tuple else rows
        return [(pair[0], row) for pair, row in zip(elements, rows, strict=True)] if self._with_path else rows


@functional_datapipe("parse_csv")
@shared_args(PIPE)
class CSVParser(_TextParser):
    """Gives a list of strings for each row of each `(name, stream)` pair.

    As a method, it is `pipe.parse_csv`.

    Args:
        source_datapipe, skip_lines, decode, encoding, errors, return_path: shared; see help().
        as_tuple: True gives each row as a tuple instead of a list.
        **fmtparams: arguments for `csv.reader`, such as `delimiter=";"`. Nothing is guessed.
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        *,
        skip_lines: int = 0,
        decode: bool = True,
        encoding: str = "utf-8",
        errors: str = "ignore",
        return_path: bool = False,
        as_tuple: bool = False,
        **fmtparams: Any,
    ) -> None:
        super().__init__(source_datapipe, skip_lines, decode, encoding, errors, return_path)
        self._delimiter = csv.reader([], **fmtparams).dialect.delimiter
        self.fmtparams, self._as_tuple = fmtparams, checks.boolean("as_tuple", as_tuple)
        self._name("parse_csv", **fmtparams)

    def _blocks(self, lines: _Lines) -> Iterator[Parsed]:
        return _csv_blocks(lines, self.fmtparams)

    def _node(self, build: Build) -> Node:
        return mapped(super()._node(build), SplitFields(self._delimiter, self._as_tuple, self._return_path))


@functional_datapipe("parse_csv_as_dict")
@shared_args(PIPE)
class CSVDictParser(_TextParser):
    """Gives a dict for each row of each `(name, stream)` pair. The first row of each file holds the keys.

    As a method, it is `pipe.parse_csv_as_dict`.

    Args:
        source_datapipe, skip_lines, decode, encoding, errors, return_path: shared; see help().
        **fmtparams: arguments for `csv.DictReader`, such as `delimiter` or `fieldnames`. Nothing is guessed.
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        *,
        skip_lines: int = 0,
        decode: bool = True,
        encoding: str = "utf-8",
        errors: str = "ignore",
        return_path: bool = False,
        **fmtparams: Any,
    ) -> None:
        super().__init__(source_datapipe, skip_lines, decode, encoding, errors, return_path)
        self._name("parse_csv_as_dict", **fmtparams)
        names, self._restkey, self._restval = (fmtparams.pop(key, None) for key in ("fieldnames", "restkey", "restval"))
        self._fieldnames = None if names is None else list(names)
        self._delimiter = csv.reader([], **fmtparams).dialect.delimiter
        self.fmtparams = fmtparams

    def _blocks(self, lines: _Lines) -> Iterator[Parsed]:
        names = self._fieldnames
        for block, places in _csv_blocks(lines, self.fmtparams):
            rows = _fields(block, self._delimiter)
            if names is None and rows:
                names, rows, places = rows[0], rows[1:], places[1:]
                if twice := [name for at, name in enumerate(names) if name and name in names[:at]]:
                    finding = f"the header has {twice[0]!r} twice, so only its last column is kept"
                    report(Notice("same name twice", finding, "Pass fieldnames= and skip_lines=1", str(lines.name)))
            if not all(rows):
                places = list(itertools.compress(places, rows))
                rows = list(filter(None, rows))
            if names is not None:
                width = len(names)
                yield Parsed(
                    [dict(zip(names, row)) if len(row) == width else self._uneven(names, row) for row in rows],  # noqa: B905
                    places,
                )

    def _uneven(self, names: list[str], row: list[str]) -> dict[Any, Any]:
        record: dict[Any, Any] = dict(zip(names, itertools.chain(row, itertools.repeat(self._restval)), strict=False))
        if len(row) > len(names):
            record[self._restkey] = row[len(names) :]
        return record


def _parsed_json(options: dict[str, Any], element: Any) -> tuple[Any, Any]:
    name, stream = name_and_stream(element)
    with consumed(stream) as file:
        text = file.read()
    try:
        return name, json.loads(without_mark(text), **options)
    except json.JSONDecodeError as error:
        hint = ". For JSON Lines, use readlines() and map(json.loads)" if error.msg == "Extra data" else ""
        place = f"line {error.lineno}, column {error.colno} of {shown(str(name))}"
        raise ValueError(f"{place}: {error.msg}{hint}") from error


@functional_datapipe("parse_json_files")
@shared_args(PIPE)
class JsonParser(Planned[tuple[str, Any]]):
    """Parses each `(name, stream)` pair as one JSON document, and gives `(name, value)`.

    As a method, it is `pipe.parse_json_files`.

    Args:
        source_datapipe: shared; see help().
        **kwargs: further arguments for `json.loads`.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], **kwargs: Any) -> None:
        self.source_datapipe, self.kwargs = as_pipe("source_datapipe", source_datapipe), kwargs

    def _node(self, build: Build) -> Node:
        step = Call(functools.partial(_parsed_json, self.kwargs), "parse_json_files")
        return mapped(build.plan(self.source_datapipe), step)


@functional_datapipe("lines_to_paragraphs")
@shared_args(PIPE)
class ParagraphAggregator(Planned[tuple[str, Any]]):
    """Joins `(name, line)` pairs into `(name, paragraph)`. An empty line or another file ends a paragraph.

    As a method, it is `pipe.lines_to_paragraphs`.

    Args:
        source_datapipe: shared; see help().
        joiner: a function that makes a paragraph from the list of its lines. By default it joins them with line breaks.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], joiner: Callable[[list[Any]], Any] = "\n".join) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.joiner = checks.function("joiner", joiner)

    def _node(self, build: Build) -> Node:
        return Piped((build.plan(self.source_datapipe),), self._paragraphs, "lines_to_paragraphs", calls_user=True)

    def _paragraphs(self, run: Run) -> Iterator[tuple[str, Any]]:
        lines: list[Any] = []
        current = origin = None
        for element in run.open():
            if not (isinstance(element, tuple | list) and len(element) == 2):
                raise TypeError(f"it needs (name, line) pairs, such as readlines() gives, not {element!r:.80}")
            (name, line), here = element, run.origin
            if lines and (not line or name != current):
                run.origin = origin
                yield current, self.joiner(lines)  # type: ignore[misc]
                lines = []
                run.settle(unread=1)
            if line:
                current, origin = name, origin if lines else here
                lines.append(line)
        if lines:
            run.origin = origin
            yield current, self.joiner(lines)  # type: ignore[misc]
