"""Runs a rank's virtual shards side by side. Its state has an entry for each, so any rank can go on with any."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np

from feedline.plan.node import Node
from feedline.plan.structure import Reorder
from feedline.plan.virtual_shards import Share, VirtualShards
from feedline.runtime.index.access import size_of
from feedline.runtime.stage.feeds import IndexFeed
from feedline.runtime.stream.cursor import Cursor, Input, InputStates, Scope, Span, State, VirtualShard
from feedline.runtime.stream.interleaving import Strand, buffered_turns, interleave
from feedline.runtime.stream.reorder import ShardCursor


class OneShard(TypedDict):
    """`skip` more rows were delivered after `given`. `reach` is what that comes to after a stage's replay."""

    given: int
    input: State | None
    ended: NotRequired[bool]
    skip: NotRequired[int]
    reach: NotRequired[int]


class ShardsState(TypedDict):
    shards: dict[str, OneShard]


class _Shard(Strand):
    def __init__(self, node: Node, scope: Scope, state: OneShard) -> None:
        super().__init__({name: value for name, value in state.items() if name != "reach"})
        self._node, self._scope, self._saved = node, scope, state["input"]
        self.given, self.skip, self.ended = state["given"], state.get("skip", 0), state.get("ended", False)

    def open(self) -> Cursor:
        return self._scope.open(self._node, self._saved)

    def wrapping(self) -> Callable[[int, State], State]:
        given = self.given
        return lambda used, inner: {"given": given + used, "input": inner}

    def catch_up(self) -> None:
        self.reader.fill(self.skip)
        if self.reader.buffered < self.skip:
            self.reader.check()
            self._scope.out_of_reach(self._node)
        self.take(min(self.skip, self.reader.buffered))
        self.skip = 0

    def took(self, count: int) -> None:
        self.given += count

    def end(self) -> None:
        self.close()
        self.ended, state = True, {"given": self.given, "input": None, "ended": True}
        self.mark = lambda _: state


class VirtualShardsCursor(Cursor):
    """The next row is that of the shard which has given fewest. So the turns need no place in the state."""

    form = ShardsState

    @classmethod
    def input_states(cls, node: VirtualShards, state: ShardsState) -> InputStates:
        own = [state["shards"].get(str(shard)) for shard in node.own]
        running = [shard for shard in own if shard and not shard.get("ended")]
        return None if None in own else [Input(node.input, shard["input"], shard["given"]) for shard in running]

    def __init__(self, node: VirtualShards, scope: Scope, state: ShardsState | None) -> None:
        self._names, self._live, endless = list(map(str, node.own)), node.live, node.endless
        self._shards = [
            _Shard(
                node.input,
                replace(scope, shard=VirtualShard(shard, len(node.own), endless)),
                state["shards"][str(shard)] if state else {"given": 0, "input": None},
            )
            for shard in node.own
        ]

    @property
    def inputs(self) -> tuple[Cursor, ...]:  # type: ignore[override]
        return tuple(shard.cursor for shard in self._shards if shard.cursor is not None)

    def next(self, want: int) -> Span | None:
        while running := [number for number, shard in enumerate(self._shards) if not shard.ended]:
            for number in running:
                self._shards[number].catch_up()  # Opened together, they all read ahead.
            count = want if self._live else max(want, len(running))
            given = np.array([self._shards[number].given for number in running])
            turns = given[:, None] + np.arange(count if np.ptp(given) > 1 else count // len(running) + 2)
            owners = np.array(running)[np.argsort(turns.ravel(), kind="stable")[:count] // turns.shape[1]]
            if end := buffered_turns(self._shards, owners):
                (chunk, states), names = interleave(self._shards, owners[:end]), self._names
                return Span(chunk, lambda used: {"shards": dict(zip(names, states(used), strict=True))})  # noqa: B023
            self._shards[owners[0]].reader.check()
            self._shards[owners[0]].end()
        return None


def _dealing(node: Share, scope: Scope) -> tuple[Reorder, Scope]:
    """Beneath a share, all shards see the same rows in the same order."""
    assert scope.shard is not None
    return Reorder(node.input, replace(node.order, index=scope.shard.number)), replace(scope, shard=None)


class ShareCursor(ShardCursor):
    def __init__(self, node: Share, scope: Scope, state: Any) -> None:
        super().__init__(*_dealing(node, scope), state)


class ShareFeed(IndexFeed):
    """One access serves all shards. A shard's number is the offset of its selections."""

    @classmethod
    def input_states(cls, node: Share, state: State) -> InputStates:
        return [] if cls.reaches(node.dealing, state, 2 * node.order.count) else None

    def __init__(self, node: Share, scope: Scope, state: State | None, seed_rows: int | None) -> None:
        own, beneath = _dealing(node, scope)
        assert scope.shard is not None
        if state and state["position"] % node.order.count != scope.shard.number:
            scope.out_of_reach(node)
        super().__init__(node.dealing, beneath, state or {"position": scope.shard.number}, seed_rows)
        self._size, self._state = size_of(own), lambda position: {"position": position}
        self.ended = self.lead >= self._size
