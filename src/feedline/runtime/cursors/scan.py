"""Reads a stream source, part after part."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk, Failure
from feedline.core.columns import as_values
from feedline.core.errors import PipelineMistake
from feedline.core.permutation import permute
from feedline.core.rng import as_keys, combine
from feedline.core.source import BadRecord, Block
from feedline.plan.leaves import Scan
from feedline.runtime.access import sample_keys
from feedline.runtime.cursor import Cursor, Scope, Span, State
from feedline.runtime.cursors.registry import cursor_for, may_fault
from feedline.runtime.global_generators import IteratorContext
from feedline.runtime.origins import RECORDS_PER_PART

may_fault.register(Scan, lambda node: True)


class PartCursor(Cursor):
    """One part. Its state is a block's offset, the number of that block's first record, and the rows used of it."""

    def __init__(self, node: Scan, scope: Scope, state: State | None, part: int) -> None:
        self._node, self._scope, self._part = node, scope, part
        saved: tuple[Any, int, int] = state["block"] if state else (None, 0, 0)
        self._offset, self._record, self._skip = saved
        self._blocks: Iterator[Block | BadRecord] | None = None
        self._base = scope.program.bases[node.id] + part * RECORDS_PER_PART
        key = combine(scope.env.salt(node.id), scope.lap, part)
        self._context = IteratorContext(key, scope.env.epoch) if node.user_code else contextlib.nullcontext()

    def next(self, want: int) -> Span | None:
        while (block := self._read()) is not None:
            first, offset = self._record, block.offset
            chunk = self._as_chunk(block)
            self._record += len(chunk)
            skipped = min(self._skip, len(chunk))
            self._skip -= skipped
            if skipped < len(chunk):
                return Span(chunk, lambda count: {"block": [offset, first, count]}).part(skipped, len(chunk))  # noqa: B023
        return None

    def _read(self) -> Block | BadRecord | None:
        source = self._node.source
        try:
            with self._context:
                if self._blocks is None:
                    self._blocks = iter(source.read(source.parts()[self._part], self._offset))
                block = next(self._blocks, None)
            if isinstance(block, Block):
                if len(block.columns) != len(source.columns) or len(set(map(len, block.columns))) > 1:
                    raise PipelineMistake(f"a Block must have {len(source.columns)} columns of equal length")
            elif not isinstance(block, BadRecord | None):
                raise PipelineMistake(f"read() must yield Block or BadRecord objects, not {type(block).__name__}")
            return block
        except Exception as error:
            failure = Failure(self._record, self._base + self._record, source.label, error)
        raise self._scope.log.exception(failure)

    def _as_chunk(self, block: Block | BadRecord) -> Chunk:
        node = self._node
        records = self._record + np.arange(len(block.columns[0]) if isinstance(block, Block) else 1)
        keys = sample_keys(node.id, records, as_keys(self._scope.lap), self._part)
        if isinstance(block, Block):
            columns = [as_values(column) if node.named else column for column in block.columns]
            return Chunk(columns, keys, records + self._base)
        fault = Failure(0, self._base + self._record, node.source.label, block.error)
        return Chunk([[None] for _ in node.columns], keys, records + self._base, faults=[fault])

    def close(self) -> None:
        if hasattr(self._blocks, "close"):
            self._blocks.close()  # type: ignore[union-attr]


@cursor_for(Scan)
class ScanCursor(Cursor):
    def __init__(self, node: Scan, scope: Scope, state: State | None) -> None:
        self._node, self._scope = node, scope
        self._order = np.arange(len(node.source.parts()))
        if node.shuffle_parts:
            self._order = permute(self._order, len(self._order), combine(scope.env.salt(node.id), scope.lap, "parts"))
        self._turn = state["part"] if state else 0
        self._open(state)

    def _open(self, state: State | None) -> None:
        self.close()
        more = self._turn < len(self._order)
        self.inputs = (PartCursor(self._node, self._scope, state, int(self._order[self._turn])),) if more else ()

    def next(self, want: int) -> Span | None:
        while self.inputs:
            if (span := self.inputs[0].next(want)) is not None:
                return _in_part(span, self._turn)
            self._turn += 1
            self._open(None)
        return None


def _in_part(span: Span, turn: int) -> Span:
    mark = span.mark
    return Span(span.chunk, lambda count: {"part": turn, **mark(count)})
