"""Refuses a position that no pass over the plan could have saved."""

from feedline.plan.node import Node
from feedline.plan.rowwise import split_row_wise
from feedline.runtime.stage.feeds import IndexFeed, ReplayState
from feedline.runtime.state.forms import State, fits
from feedline.runtime.table import implementation


def impossible_at(plan: Node, position: State, ranks: int) -> Node | None:
    """The first node whose part of the position cannot be. `ranks` is the number that it was saved on."""
    node = split_row_wise(plan)[0]
    while fits(position, ReplayState):
        position = position["input"]
    if node.folds:
        return None if fits(position, IndexFeed.form) and IndexFeed.reaches(node, position, ranks) else node
    reader = implementation(node).feed or implementation(node).cursor
    assert reader is not None
    if reader.form is not None and not fits(position, reader.form):
        return node
    if (inputs := reader.input_states(node, position)) is None:
        return node
    found = (impossible_at(child, state, ranks) for child, state in inputs if state is not None)
    return next(filter(None, found), None)
