"""Carries a position over to another number of ranks or another batch size.

A stage may save a place a little before its position, with a number of its rows to replay. Those are rows or batches
of one rank, so they are first turned into rows of the global order.
"""

from feedline.plan.analysis.fingerprint import adjustable_batch
from feedline.plan.batching import Group
from feedline.plan.node import Node
from feedline.plan.rowwise import split_row_wise
from feedline.runtime.index.access import size_of
from feedline.runtime.state.forms import State
from feedline.runtime.state.mix_records import with_history


class CannotRescale(Exception):
    """Its text names the step."""


def rescaled(plan: Node, position: State, ranks: int, batch_size: int | None) -> State:
    """`ranks` and `batch_size` are those that `position` was saved with."""
    batch = adjustable_batch(plan)

    def advanced(node: Node, state: State, ahead: int) -> State:
        feed, chain = split_row_wise(node)
        dealt = bool(feed.rank_share and feed.inputs)
        opaque = [] if feed.folds or dealt or feed.passes_position_on else [feed]
        if ahead and (uncounted := [*opaque, *(step for step in chain if step.drops_rows)]):
            raise CannotRescale(uncounted[0].describe())
        if opaque:
            return state
        while "replay" in state:
            ahead, state = ahead + state["replay"], state["input"]
        if feed.folds:
            position = state["position"] + ahead * (ranks if dealt else 1)
            whole = with_history(feed.inputs[0] if dealt else feed, state)
            return {**state, "position": min(position, size_of(whole))}
        if dealt:
            return {**state, "skip": state.get("skip", 0) + ahead * ranks} if ahead else state
        counters = {name: state[name] + ahead for name in ("batch", "position") if name in state}
        if isinstance(feed, Group) and ahead:
            size = batch_size if feed is batch else feed.size
            if not isinstance(size, int):
                raise CannotRescale(feed.describe())
            ahead *= size
        return {**state, **counters, "input": advanced(feed.inputs[0], state["input"], ahead)}

    return advanced(plan, position, 0)
