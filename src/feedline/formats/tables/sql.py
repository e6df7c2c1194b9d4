"""The rows of a query, from any DB-API driver."""

import contextlib
import decimal
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from feedline.core import checks
from feedline.core.describe import describe, digest
from feedline.core.exact import from_decimal
from feedline.core.source import Block, StreamSource

_BLOCK_ROWS = 1024
_CONVERSIONS: dict[type, Callable[[Any], Any]] = {decimal.Decimal: from_decimal, memoryview: bytes, bytearray: bytes}


def _column(values: Sequence[Any]) -> list[Any]:
    if _CONVERSIONS.keys().isdisjoint(map(type, values)):
        return list(values)
    return [_CONVERSIONS[type(value)](value) if type(value) in _CONVERSIONS else value for value in values]


class SqlQuery(StreamSource, builtin=True):
    """An offset is a number of rows, so a resume runs the query again and passes over that many."""

    def __init__(self, connect: Callable[[], Any], query: str, parameters: Any = ()) -> None:
        self._connect, self._query, self._parameters = connect, query, parameters
        with self._running() as (description, _):
            if not description:
                raise ValueError(f"query must be one that gives rows, such as a SELECT, not {query!r:.80}")
            self.columns = checks.names("the result of query", [column[0] for column in description])

    @contextlib.contextmanager
    def _running(self) -> Iterator[tuple[Any, Callable[[], Sequence[Any]]]]:
        """The result's description, and a function that fetches a block.

        Drivers tie a connection to the thread that made it, and a loader may go on from any, so it gets its own.
        """
        with ThreadPoolExecutor(1, "feedline-sql") as thread:
            stack = contextlib.ExitStack()

            def start() -> Any:
                connection = self._connect()
                if not hasattr(connection, "cursor"):
                    raise TypeError(f"connect must return a DB-API connection, not {type(connection).__name__}")
                stack.callback(connection.close)
                cursor = stack.enter_context(contextlib.closing(connection.cursor()))
                # Given even empty parameters, some drivers take every % in the query for a placeholder.
                cursor.execute(self._query, *([self._parameters] if self._parameters else []))
                return cursor, cursor.description

            try:
                cursor, description = thread.submit(start).result()
                yield description, lambda: thread.submit(cursor.fetchmany, _BLOCK_ROWS).result()
            finally:
                # At the interpreter's exit the thread is gone, and the connection goes with the process.
                with contextlib.suppress(RuntimeError):
                    thread.submit(stack.close).result()

    def parts(self) -> Sequence[str]:
        return ["the query"]

    def read(self, part: Any, offset: int | None) -> Iterator[Block]:
        done, wanted = 0, offset or 0
        with self._running() as (description, fetch):
            if description and (names := tuple(column[0] for column in description)) != self.columns:
                raise ValueError(f"the query now gives the columns {list(names)}, not {list(self.columns)}")
            while rows := fetch():
                first, done = max(done, wanted), done + len(rows)
                if first < done:
                    rows = rows[first - done :]
                    values = map(dict.values, map(dict, rows)) if isinstance(rows[0], Mapping) else rows
                    yield Block([_column(column) for column in zip(*values, strict=True)], first)
        if done < wanted:
            raise ValueError(f"the query now gives {done:,} rows, and the checkpoint was made after {wanted:,}")

    def resumes_at(self, offset: Any, record: int, part: Any) -> bool:
        return type(offset) is int and offset == record

    def locate(self, part: Any, record: int) -> str:
        return f"row {record:,} of {' '.join(self._query.split())!r:.100}"

    def identity(self) -> str:
        return digest(" ".join(self._query.split()), describe(self._parameters))
