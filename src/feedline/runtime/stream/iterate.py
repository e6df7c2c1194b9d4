"""Cursors over users' iterators. They keep no position of their own, so a resume replays them."""

from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Chunk, Failure
from feedline.core.columns import Column, as_values
from feedline.core.describe import qualified_name
from feedline.core.rng import as_keys, combine, combine_all
from feedline.plan.leaves import Iterate
from feedline.runtime.index.access import sample_keys
from feedline.runtime.stream.cursor import Cursor, InputStates, Mark, Reaching, Reader, Scope, Span, State
from feedline.usercode.iterating import Replayed
from feedline.usercode.witness import Witness


def _columns(rows: list[tuple[Any, ...]], named: bool) -> list[Column]:
    return [as_values(list(values)) if named else list(values) for values in zip(*rows, strict=True)]


class ItemCount(TypedDict):
    items: int
    seen: NotRequired[list[int]]
    """What a `Witness` keeps of those items."""


class IterateCursor(Cursor):
    form, counter = ItemCount, "items"

    @classmethod
    def input_states(cls, node: Any, state: Any) -> InputStates:
        return [] if len(state.get("seen", (0, 0))) == 2 else None

    def __init__(self, node: Iterate, scope: Scope, state: ItemCount | None) -> None:
        self._node, self._scope = node, scope
        key = combine(scope.env.salt(node.id), scope.lap)
        self._witness = Witness(name=qualified_name(node.owner), saved=state and state.get("seen"))
        self._items = Replayed(node.open, key, scope.env.epoch, state["items"] if state else 0, self._witness)

    def next(self, want: int) -> Span | None:
        node, items, base = self._node, self._items, self._scope.program.bases[self._node.id]
        first, seen = items.count, self._witness.after
        if rows := items.take(want, node.to_row):
            records = np.arange(first, items.count)
            chunk = Chunk(
                _columns(rows, node.named), sample_keys(node.id, records, as_keys(self._scope.lap)), records + base
            )
            return Span(chunk, lambda count: {"items": first + count, "seen": seen(first + count)})
        if items.error is not None:
            # It cannot go on after an exception, so skipping would end the epoch early in silence.
            failure = Failure(items.count, base + items.count, qualified_name(node.owner), items.error)
            raise self._scope.log.exception(failure)
        return None

    def close(self) -> None:
        self._items.close()


class ChildState(TypedDict):
    child: int
    input: State


class Expanding(Cursor):
    """Replaces each row by its children. A failure takes the place of the children that are still missing."""

    form = ChildState

    def __init__(self, node: Any, scope: Scope, state: ChildState | None) -> None:
        self.node, self.scope = node, scope
        self.inputs = (scope.open(node.input, state["input"] if state else None),)
        self._reader = Reader(self.inputs[0])
        self._parent: Span | None = None
        self._child = state["child"] if state else 0
        self._failed = False

    def start(self, parent: Chunk, skip: int) -> None:
        raise NotImplementedError

    def children(self, want: int) -> list[Column] | tuple[str, Exception] | None:
        """Columns of further children, or an operator's name and its failure, or None if there are no more."""
        raise NotImplementedError

    def next(self, want: int) -> Span | None:
        while True:
            if self._parent is None:
                if (parent := self._reader.take(1)) is None:
                    if self._child:
                        self._child = 0
                        self.scope.out_of_reach(self.node)
                    return None
                self._parent = parent
                self.start(parent.chunk, self._child)
            found = None if self._failed else self.children(want)
            if found is not None:
                return self._span(self._parent, found)
            self._parent, self._child, self._failed = None, 0, False

    def _span(self, parent: Span, found: list[Column] | tuple[str, Exception]) -> Span:
        failed: list[Failure | None] | None = None
        if isinstance(found, tuple):
            failed, self._failed = [Failure(0, int(parent.chunk.origins[0]), *found)], True
            found = [[None] for _ in self.node.columns]
        numbers = self._child + np.arange(len(found[0]))
        keys = combine_all(parent.chunk.keys, numbers)
        chunk = Chunk(found, keys, np.repeat(parent.chunk.origins, len(numbers)), failed=failed)
        span = Span(chunk, _child_mark(parent.mark, self._child, self._failed, self.scope.program.reaching))
        self._child += len(numbers)
        return span


def _child_mark(parent: Mark, first: int, failed: bool, reaching: Reaching) -> Mark:
    def mark(count: int) -> State:
        if failed and count:
            return {"input": reaching(parent(1), lambda: parent(1)), "child": 0}
        return {"input": reaching(parent(0), lambda: parent(1)), "child": first + count}

    return mark


class FlatMapCursor(Expanding):
    _READ_AHEAD = 64

    def start(self, parent: Chunk, skip: int) -> None:
        node, env = self.node, self.scope.env
        values = tuple(column[0] for column in parent.columns)
        key = combine(env.salt(node.id), int(parent.keys[0]))
        self._items = Replayed(lambda: node.children(values, key), key, env.epoch, skip)

    def children(self, want: int) -> list[Column] | tuple[str, Exception] | None:
        if rows := self._items.take(want if self.node.live else max(want, self._READ_AHEAD), tuple):
            return _columns(rows, self.node.named)
        error = self._items.error
        return None if error is None else (f"flat_map({qualified_name(self.node.function)})", error)

    def close(self) -> None:
        if self._parent is not None:
            self._items.close()
        super().close()


class UnbatchCursor(Expanding):
    def start(self, parent: Chunk, skip: int) -> None:
        self._rest: list[Column] | tuple[str, Exception] | None
        try:
            columns = [
                _members(name, column[0]) for name, column in zip(self.node.columns, parent.columns, strict=True)
            ]
            if len(set(map(len, columns))) > 1:
                lengths = dict(zip(self.node.columns, map(len, columns), strict=True))
                raise ValueError(f"the columns have different lengths: {lengths}")
        except (TypeError, ValueError) as error:
            self._rest = ("unbatch", error)
            return
        if skip > len(columns[0]):
            self.scope.out_of_reach(self.node, input_ended=False)
        self._rest = [column[skip:] for column in columns] if skip < len(columns[0]) else None

    def children(self, want: int) -> list[Column] | tuple[str, Exception] | None:
        rest, self._rest = self._rest, None
        return rest


def _members(name: str, batch: Any) -> Column:
    if isinstance(batch, Mapping):
        columns = [_members(name, values) for values in batch.values()]
        return [dict(zip(batch, values, strict=True)) for values in zip(*columns, strict=True)]
    if isinstance(batch, str | bytes) or not isinstance(batch, Iterable):
        raise TypeError(f"column {name!r} holds a single {type(batch).__name__}, which has no rows")
    return batch if isinstance(batch, np.ndarray) else list(batch)
