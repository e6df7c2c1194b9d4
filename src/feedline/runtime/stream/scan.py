"""Reads a stream source: part after part, or in waves of parts that are read side by side."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Chunk, Failure, concatenate
from feedline.core.columns import as_values
from feedline.core.errors import PipelineMistake, warn
from feedline.core.notices import Collecting
from feedline.core.permutation import Positions
from feedline.core.rng import as_keys, combine
from feedline.core.source import BadRecord, Block, ParallelStream, StreamSource
from feedline.formats.divided import Divided, resumes_at
from feedline.plan.leaves import RECORDS_PER_PART, Scan
from feedline.plan.scanning import WAVE, paces_of, shuffled_parts
from feedline.runtime.index.access import sample_keys
from feedline.runtime.notices import tell
from feedline.runtime.state.forms import fits
from feedline.runtime.stream.cursor import Cursor, InputStates, Mark, Reader, Scope, Span, State
from feedline.runtime.stream.parts_ahead import MOST_PARTS, PartsAhead
from feedline.runtime.stream.read_ahead import ReadAhead
from feedline.usercode.seeding import IteratorContext


class PartState(TypedDict):
    block: list[Any]


class WaveState(TypedDict):
    round: int
    given: int
    parts: list[PartState | Literal[False] | None]


class ScanState(TypedDict):
    """`part` counts the parts or waves that have ended, and the other keys are those of the current one.

    `share` says whose parts these are, unless they are a rank's own. With `barren`, they have had no good row so far.
    """

    part: int
    share: NotRequired[int]
    barren: NotRequired[bool]
    block: NotRequired[list[Any]]
    round: NotRequired[int]
    given: NotRequired[int]
    parts: NotRequired[list[Any]]


def _share_count(node: Scan) -> int:
    return node.virtual_shards or (node.share[0] if node.share else 1)


def _parts_and_steps(node: Scan, share: int) -> tuple[Positions, int]:
    """The parts of a rank or a virtual shard, and the number of waves or single parts that they are read in."""
    if isinstance(node.source, Divided):
        parts, wave = node.source.parts_of(share), max(1, WAVE // node.source.shards)
    else:
        parts, wave = np.arange(share, len(node.source.parts()), _share_count(node)), WAVE
    return parts, -(-len(parts) // wave) if node.round_rows else len(parts)


def _is_in_a_block(source: StreamSource, state: Any, part: Any = None) -> bool:
    if not (fits(state, PartState) and len(state["block"]) == 3 and fits(state["block"][1:], list[int])):
        return False
    offset, record, used = state["block"]
    return record + used < RECORDS_PER_PART and resumes_at(source, offset, record, part)


class PartCursor(Cursor):
    """One part. Its state is a block's offset, the number of that block's first record, and the rows used of it."""

    def __init__(self, node: Scan, scope: Scope, state: State | None, part: int, ahead: ReadAhead | None) -> None:
        self._node, self._scope, self._part = node, scope, part
        saved: tuple[Any, int, int] = state["block"] if state else (None, 0, 0)
        self._offset, self._record, self._skip = saved
        self._blocks: Iterator[Block | BadRecord] | None = None
        self._resuming = state is not None
        if ahead is not None:
            self._blocks = ahead.start(part, self._offset)
        self._base = scope.program.bases[node.id] + part * RECORDS_PER_PART
        key = combine(scope.env.salt(node.id), scope.lap, part)
        self._context = IteratorContext(key, scope.env.epoch) if node.user_code else contextlib.nullcontext()

    def next(self, want: int) -> Span | None:
        while (block := self._read()) is not None:
            first, offset, self._resuming = self._record, block.offset, False
            chunk = self._as_chunk(block)
            self._record += len(chunk)
            if isinstance(source := self._node.source, Divided):
                kept = source.kept(source.parts()[self._part], np.arange(first, self._record))
                if kept is not None:
                    if (span := self._kept(chunk, kept, offset, first)) is None:
                        continue
                    return span
            skipped = min(self._skip, len(chunk))
            self._skip -= skipped
            if skipped < len(chunk):
                return Span(chunk, lambda count: {"block": [offset, first, count]}).part(skipped, len(chunk))  # noqa: B023
        if self._resuming or self._skip:
            self._resuming, self._skip = False, 0
            self._scope.out_of_reach(self._node)
        return None

    def _kept(self, chunk: Chunk, kept: Positions, offset: Any, first: int) -> Span | None:
        """Its marks count the rows that were read, since a resume may cut the blocks at other places."""
        kept, used = kept[kept >= self._skip], min(self._skip, len(chunk))
        self._skip -= used
        edges = [used, *(kept + 1).tolist()]
        return Span(chunk.take(kept), lambda count: {"block": [offset, first, edges[count]]}) if len(kept) else None

    def _read(self) -> Block | BadRecord | None:
        source = self._node.source
        try:
            with self._context, Collecting() as notices:
                if self._blocks is None:
                    self._blocks = iter(source.read(source.parts()[self._part], self._offset))
                block = next(self._blocks, None)
            if isinstance(block, Block):
                if len(block.columns) != len(source.columns) or len(set(map(len, block.columns))) > 1:
                    raise PipelineMistake(f"a Block must have {len(source.columns)} columns of equal length")
            elif not isinstance(block, BadRecord | None):
                raise PipelineMistake(f"read() must yield Block or BadRecord objects, not {type(block).__name__}")
        except Exception as error:
            failure = Failure(self._record, self._base + self._record, source.label, error)
        else:
            if notices:
                tell(self._scope.program, notices)
            return block
        raise self._scope.log.exception(failure)

    def _as_chunk(self, block: Block | BadRecord) -> Chunk:
        node = self._node
        records = self._record + np.arange(len(block.columns[0]) if isinstance(block, Block) else 1)
        keys = sample_keys(node.id, records, as_keys(self._scope.lap), self._part)
        if isinstance(block, Block):
            if block.names is not None:
                self._scope.program.origins.remember(self._base + self._record, block.names)
            columns = [as_values(column) if node.named else column for column in block.columns]
            return Chunk(columns, keys, records + self._base)
        failure = Failure(0, self._base + self._record, node.source.label, block.error)
        return Chunk([[None] for _ in node.columns], keys, records + self._base, failed=[failure])

    def close(self) -> None:
        if hasattr(self._blocks, "close"):
            self._blocks.close()  # type: ignore[union-attr]


class WaveCursor(Cursor):
    """Parts side by side. Each round takes rows from all of them, by their weights, so that they end together.

    Its state is a round, the parts' states at the start of it (False for those that have ended), and the rows given.
    """

    def __init__(
        self, node: Scan, scope: Scope, state: State | None, parts: list[int], ahead: ReadAhead | None
    ) -> None:
        source, names = node.source, node.source.parts()
        weights = [source.weight(names[part]) if isinstance(source, ParallelStream) else 1 for part in parts]
        self._paces, self._total = paces_of(weights, node.round_rows or 1)
        self._round: int = state["round"] if state else 0
        self._skip: int = state["given"] if state else 0
        saved = state["parts"] if state else [None] * len(parts)
        self._node, self._scope = node, scope
        if not all(map(self._keeps_pace, self._paces, saved)):
            scope.out_of_reach(node)
        self._starts: list[Callable[[], Any]] = [_constant(start) for start in saved]
        cursors = {
            place: PartCursor(node, scope, saved[place], part, ahead)
            for place, part in enumerate(parts)
            if saved[place] is not False
        }
        self.inputs = tuple(cursors.values())
        self._readers = {place: Reader(cursor) for place, cursor in cursors.items()}

    def _keeps_pace(self, pace: int, state: Any) -> bool:
        """Only its last round may be short. A virtual shard may read more records than it keeps."""
        if state is False:
            return self._round > 0
        read, due = sum(state["block"][1:]) if state else 0, self._round * pace // self._total
        return due + -pace // self._total < read and (read <= due or isinstance(self._node.source, Divided))

    def next(self, want: int) -> Span | None:
        while self._readers:
            number, starts, skip = self._round, tuple(self._starts), self._skip
            chunks = [chunk for place in list(self._readers) if (chunk := self._take(place)) is not None]
            self._round, self._skip = number + 1, 0
            if (size := sum(map(len, chunks))) > skip:
                return Span(concatenate(chunks), _round_mark(number, starts)).part(skip, size)
            if size < skip:
                self._scope.out_of_reach(self._node)
        return None

    def _take(self, place: int) -> Chunk | None:
        pace = self._paces[place]
        count = (self._round + 1) * pace // self._total - self._round * pace // self._total
        if not count:
            return None
        if (span := self._readers[place].take(count)) is None:
            del self._readers[place]
            self._starts[place] = _constant(False)
            return None
        self._starts[place] = functools.partial(span.mark, len(span))
        return span.chunk


def _constant(value: Any) -> Callable[[], Any]:
    return lambda: value


def _round_mark(number: int, starts: tuple[Callable[[], Any], ...]) -> Mark:
    return lambda count: {"round": number, "given": count, "parts": [start() for start in starts]}


class ScanCursor(Cursor):
    form = ScanState

    @classmethod
    def input_states(cls, node: Scan, state: ScanState) -> InputStates:
        share = state.get("share", own := node.share[1] if node.share else 0)
        if share >= _share_count(node) or not (share == own or node.borrows or node.virtual_shards):
            return None
        parts, steps = _parts_and_steps(node, share)
        inner: State = {name: value for name, value in state.items() if name not in ("part", "share", "barren")}
        if state["part"] >= steps:
            return None
        if steps == len(parts):
            known = steps == 1 or not node.shuffle_parts
            sound = _is_in_a_block(node.source, inner, node.source.parts()[parts[state["part"]]] if known else None)
        else:
            sound = fits(inner, WaveState) and len(inner["parts"]) == len(parts[state["part"] :: steps])
            sound = sound and all(_is_in_a_block(node.source, each) for each in inner["parts"] if each)
        return [] if sound else None

    @classmethod
    def most_given(cls, node: Scan, state: ScanState) -> int | None:
        first = state["part"] == 0 and "block" in state and not node.borrows
        return sum(state["block"][1:]) if first else None if node.borrows else node.source.count()

    def __init__(self, node: Scan, scope: Scope, state: ScanState | None) -> None:
        self._node, self._scope = node, scope
        shard = scope.shard if node.virtual_shards else None
        self._own = shard.number if shard else node.share[1] if node.share else 0
        self._barren = node.borrows and (shard is None or shard.endless) and (state is None or "barren" in state)
        if state and state.get("share", self._own) != self._own and not node.borrows:
            scope.out_of_reach(node)
        self._ahead: ReadAhead | None = None
        self._fetcher = scope.program.settings.fetcher
        self._claims, self._new = PartsAhead(node.source, self._fetcher), list[int]()
        self._begin(state.get("share", self._own) if state else self._own, state)

    def _begin(self, share: int, state: ScanState | None) -> None:
        node, scope, settings = self._node, self._scope, self._scope.program.settings
        order, self._steps = _parts_and_steps(node, share)
        if node.shuffle_parts:
            order = shuffled_parts(order, combine(scope.env.salt(node.id), scope.order_lap))
        self._share, self._order = share, order
        self._side_by_side = self._steps < len(order)
        among_others = scope.shard is not None and scope.shard.on_this_rank > 1
        if isinstance(node.source, ParallelStream) and settings.place(None) != "inline":
            self._ahead = ReadAhead(node.source, settings, self._side_by_side or among_others)
        self._step = state["part"] if state else 0
        self._open(state)

    def _cursor(self, step: int, state: State | None) -> Cursor:
        if self._side_by_side:
            return WaveCursor(self._node, self._scope, state, self._order[step :: self._steps].tolist(), self._ahead)
        return PartCursor(self._node, self._scope, state, int(self._order[step]), self._ahead)

    def _open(self, state: State | None) -> None:
        """Keeps this step's cursor open, and the next part's too, so that small or distant files leave no gaps."""
        wanted = min(2 if self._ahead and not self._side_by_side else 1, self._steps - self._step)
        with self._fetcher.serving():
            self._expect(state)
            while len(self.inputs) < wanted:
                self.inputs += (self._cursor(self._step + len(self.inputs), None if self.inputs else state),)

    def _expect(self, state: State | None) -> None:
        step, order = self._step, self._order
        if self._side_by_side:
            parts = order[step :: self._steps].tolist() if step < self._steps else []
            self._new, later = (
                [part for at, part in enumerate(parts) if not state or state["parts"][at] is not False],
                [],
            )
        else:
            # Few at first, since the pass may be only a look.
            self._new, later = (
                order[step : step + 1].tolist(),
                order[step + 1 :][: min(MOST_PARTS, 2 + 4 * step)].tolist(),
            )
        self._claims.expect(self._new, later)

    def next(self, want: int) -> Span | None:
        while self.inputs or self._borrow():
            with self._fetcher.serving():
                span = self.inputs[0].next(want)
            if span is not None:
                self._claims.begun(self._new)
                self._new = []
                return self._placed(span)
            self.inputs[0].close()
            self.inputs = self.inputs[1:]
            self._step += 1
            self._open(None)
        return None

    def _borrow(self) -> bool:
        """A rank that ended here would leave the others waiting for ever, so it reads the next share as well."""
        while self._barren and not self.inputs and (share := (self._share + 1) % _share_count(self._node)) != self._own:
            warn(f"share {self._share} of {self._node.describe()} has no good row, so another is read twice")
            self.close()
            self._begin(share, None)
        return bool(self.inputs)

    def _placed(self, span: Span) -> Span:
        place = {"part": self._step}
        if self._node.virtual_shards or self._share != self._own:
            place["share"] = self._share
        mark, bad = span.mark, -1
        if self._barren:
            bad = next((row for row, failure in enumerate(span.chunk.failed or [None]) if not failure), len(span))
            self._barren = bad == len(span)
        return Span(span.chunk, lambda count: place | ({"barren": True} if count <= bad else {}) | dict(mark(count)))

    def close(self) -> None:
        super().close()
        self._claims.close()
        if self._ahead is not None:
            self._ahead.close()
