"""Goes through a position beside its plan, and refuses one that no pass over that plan could have saved."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from feedline.plan.node import Node
from feedline.plan.rowwise import split_row_wise
from feedline.runtime.stage.feeds import IndexFeed, ReplayState
from feedline.runtime.state.forms import fits
from feedline.runtime.state.mix_records import with_history
from feedline.runtime.stream.cursor import InputStates
from feedline.runtime.table import implementation


class Impossible(Exception):
    """Its text names the step."""


class Place(NamedTuple):
    """A node and its part of a position. `node` is None for the rows that a stage replays."""

    node: Node | None
    state: Any
    above: "Place | None"

    def upwards(self) -> Iterator["Place"]:
        place = self.above
        while place is not None:
            yield place
            place = place.above


def places(
    plan: Node, position: Any, ranks: int, convert: Callable[[Node, Any], None], above: Place | None = None
) -> Iterator[Place]:
    """Outermost first, for a position that was saved on `ranks` ranks.

    `convert` may rewrite a state before its form is judged, and the caller before its numbers are.
    """
    node = split_row_wise(plan)[0]
    while fits(position, ReplayState) and not (node.folds or node.selects):
        above, position = Place(None, position, above), position["input"]
    convert(node, position)
    reader: Any = IndexFeed if node.folds else implementation(node).feed or implementation(node).cursor
    if reader.form is not None and not fits(position, reader.form):
        raise Impossible(node.describe())
    yield (place := Place(node, position, above))
    if node.folds:
        inputs: InputStates = [] if IndexFeed.reaches(with_history(node, position), position, ranks) else None
    else:
        inputs = reader.input_states(node, position)
    if inputs is None:
        raise Impossible(node.describe())
    for child, state in inputs:
        if state is not None:
            yield from places(child, state, ranks, convert, place)
