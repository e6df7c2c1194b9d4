"""Where a stage's tasks come from. A task starts at the start of a seed group, and never cuts one."""

import contextlib
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NotRequired, TypedDict

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.errors import data_error, explain_error
from feedline.core.permutation import Positions
from feedline.core.rng import as_keys, combine, combine_all
from feedline.io.fetching import Claim
from feedline.plan.mixing import mix_beneath
from feedline.plan.node import Node, walk
from feedline.plan.orders import Shard, next_laps
from feedline.plan.structure import Sampled, order_of
from feedline.runtime.index.access import size_of
from feedline.runtime.index.mixing import round_keys
from feedline.runtime.stage.task import Env, Selection
from feedline.runtime.state.mix_records import MixRecord, record_at
from feedline.runtime.stream.cursor import Cursor, InputStates, Mark, Reader, Scope, State
from feedline.runtime.stream.iterate import ItemCount, IterateCursor
from feedline.usercode.copying import snapshot
from feedline.usercode.iterating import Replayed, within_length
from feedline.usercode.map_style import FIRST_KEY
from feedline.usercode.witness import Witness, witness_of_sampler


@dataclass
class Task:
    """The positions from `start`, as a selection or as rows. `mark` gives the feed's state at any of them."""

    start: int
    count: int
    mark: Mark
    value: Selection | Chunk
    claim: Claim | None = None


class Feed:
    """`lead` is the position of the first row to deliver. Those before it are computed only to reach it exactly."""

    lead = 0
    ended = False
    inputs: tuple[Cursor, ...] = ()
    live = False
    absolute = True
    """Whether a mark holds at every position. Otherwise the stage adds the way from the seed group's start."""

    counter: ClassVar[str]

    @classmethod
    def most_given(cls, node: Node, state: State) -> int:
        return int(state[cls.counter])

    def __init__(self, seed_rows: int | None) -> None:
        self.seed_rows = seed_rows

    def take(self, count: int, want: int) -> Task | None:
        raise NotImplementedError

    def substitute(self, position: int, attempt: int) -> Selection | None:
        """Another sample for a position, if the feed has random access."""
        return None

    def close(self) -> None:
        pass

    def _seed_groups(self, positions: Positions) -> Positions | None:
        return None if self.seed_rows is None else positions // self.seed_rows

    def _random_selection(self, scope: Scope, size: int, position: int, attempt: int) -> Selection:
        key = combine(scope.env.salt("replace"), scope.lap, position, attempt)
        positions = np.array([position])
        return Selection(np.array([key % size]), as_keys(key), positions, self._seed_groups(positions))


class IndexState(TypedDict):
    position: int
    mix: NotRequired[MixRecord]


def _index_state(node: Node, env: Env, lap: int, position: int) -> State:
    if (found := mix_beneath(node, position)) is None:
        return {"position": position}
    mix, reach = found
    return {"position": position, "mix": record_at(mix.course(), reach, round_keys(mix, as_keys(lap), env))}


class IndexFeed(Feed):
    """Counts through an indexed plan. Under a shard it saves the position of all ranks together."""

    form, counter = IndexState, "position"

    @staticmethod
    def reaches(node: Node, state: State, ranks: int) -> bool:
        """The last round of a shard may go past the end. A user's dataset may have another length in that epoch."""
        if any(part.may_change_length for part in walk(node)):
            return True
        end = size_of(node.inputs[0]) + max(ranks, node.rank_share[0]) - 1 if node.rank_share else size_of(node)
        return bool(state["position"] <= end)

    def __init__(self, node: Node, scope: Scope, state: State | None, seed_rows: int | None) -> None:
        super().__init__(seed_rows)
        self._scope = scope
        order = order_of(node)
        self._ranks = order.count if isinstance(order, Shard) else 1
        self.lead, self._offset = divmod(int(state["position"]) if state else 0, self._ranks)
        if isinstance(order, Shard):
            self._size = replace(order, offset=self._offset).length(size_of(node.inputs[0]))
        else:
            self._size = size_of(node)
        self.position = self.lead - self.lead % (seed_rows or 1)
        self.ended = self.lead >= self._size
        self._state: Mark = functools.partial(
            _index_state, node.inputs[0] if isinstance(order, Shard) else node, scope.env, scope.lap
        )

    def take(self, count: int, want: int) -> Task | None:
        if self.ended:
            return None
        start, ranks, offset, state = self.position, self._ranks, self._offset, self._state
        self.position = min(start + count, self._size)
        self.ended = self.position == self._size
        positions = np.arange(start, self.position)
        selection = Selection(
            positions, as_keys(self._scope.lap), positions, self._seed_groups(positions), shard_offset=offset
        )
        return Task(start, len(positions), lambda position: state(position * ranks + offset), selection)

    def substitute(self, position: int, attempt: int) -> Selection:
        return replace(self._random_selection(self._scope, self._size, position, attempt), shard_offset=self._offset)


def _sampler_state(witness: Witness | None, position: int) -> State:
    return {"items": position} | ({} if witness is None else {"seen": witness.after(position)})


class SamplerFeed(Feed):
    form, counter = ItemCount, "items"

    @classmethod
    def input_states(cls, node: Node, state: State) -> InputStates:
        return IterateCursor.input_states(node, state)

    def __init__(self, node: Sampled, scope: Scope, state: State | None, seed_rows: int | None) -> None:
        super().__init__(seed_rows)
        self._node, self._scope = node, scope
        self._size = size_of(node.input)
        self.lead = state["items"] if state else 0
        key = combine(scope.env.salt(node.id), scope.lap)
        self._witness = witness_of_sampler(node.sampler, state and state.get("seen"))
        start = self.lead - self.lead % (seed_rows or 1)
        indices = (lambda: within_length(node.sampler)) if node.bounded else lambda: node.sampler
        self._items = Replayed(indices, key, scope.env.epoch, start, self._witness)

    def _index(self, item: Any) -> int:
        if type(item) is int and 0 <= item < self._size:
            return item
        if self._node.any_key:
            with contextlib.suppress(TypeError):
                if not getattr(item, "ndim", 0) and 0 <= operator.index(item) < self._size:
                    return operator.index(item)
            self._keys.append(snapshot(item) if isinstance(item, list | np.ndarray) else item)
            return FIRST_KEY + len(self._keys) - 1
        index = operator.index(item)
        if not -self._size <= index < self._size:
            raise ValueError(f"it gave the index {index}, but the dataset has {self._size:,} rows")
        return index % self._size

    def _batch(self, items: Any) -> Positions:
        indices = [self._index(item) for item in items]
        if not indices:
            raise ValueError("it gave an empty batch")
        return np.array(indices)

    def take(self, count: int, want: int) -> Task | None:
        start, batched = self._items.count, self._node.batched
        convert: Callable[[Any], Any] = self._batch if batched else self._index
        self._keys: list[Any] = []
        items = self._items.take(count, convert)
        self.ended = self._items.ended and self._items.error is None
        if not items:
            if (error := self._items.error) is not None:
                name = self._node.describe()
                message = f"{name} failed at item {self._items.count:,}: {explain_error(error)}."
                raise data_error(message, name, None, error) from error
            if start < self.lead and self._witness is not None:
                self._scope.out_of_reach(self._node)
            return None
        positions, lap = np.arange(start, start + len(items)), as_keys(self._scope.lap)
        # A sampler may repeat an index at any distance, so the position stands in for the occurrence.
        if batched:
            laps = np.concatenate(
                [combine_all(combine_all(lap, s), np.arange(len(m))) for s, m in enumerate(items, start)]
            )
            selection = Selection(positions, laps, positions, self._seed_groups(positions), items, keys=self._keys)
        else:
            laps = next_laps(lap, positions)
            selection = Selection(np.array(items), laps, positions, self._seed_groups(positions), keys=self._keys)
        return Task(start, len(items), functools.partial(_sampler_state, self._witness), selection)

    def substitute(self, position: int, attempt: int) -> Selection:
        selection = self._random_selection(self._scope, self._size, position, attempt)
        return replace(selection, members=[selection.indices]) if self._node.batched else selection

    def close(self) -> None:
        self._items.close()


Opening = Callable[[State | None], Cursor]


class ReplayState(TypedDict):
    replay: int
    input: State


class StreamFeed(Feed):
    """The rows of a cursor. Its state is that cursor's, with a number of rows to compute again if there are any."""

    absolute = False

    def __init__(
        self, node: Node, scope: Scope, state: State | None, seed_rows: int | None, open_input: Opening, live: bool
    ) -> None:
        super().__init__(seed_rows)
        self._node, self._scope = node, scope
        if state is not None and "replay" in state:
            self.lead, state = state["replay"], state["input"]
        self.inputs = (open_input(state),)
        self.live = live
        self._reader = Reader(self.inputs[0])
        self._position = 0

    def take(self, count: int, want: int) -> Task | None:
        unit = self.seed_rows or 1
        if self.live:
            span = self._reader.take_units(unit, -(-want // unit) * unit, count)
        else:
            span = self._reader.take_units(unit, count, count)
        if span is None:
            if self._position < self.lead and not self.ended:
                self._scope.out_of_reach(self._node)
            self.ended = True
            return None
        start, mark = self._position, span.mark
        self._position += len(span)
        positions = np.arange(start, self._position)
        chunk = replace(span.chunk, positions=positions, seed_groups=self._seed_groups(positions), failed=None)
        if span.chunk.failed:
            failed = span.chunk.failed
            chunk = chunk.without(
                {row: (failure.operator, failure.error) for row, failure in enumerate(failed) if failure}
            )
        return Task(start, len(span), lambda position: mark(position - start), chunk)
