"""Goes through a position beside its plan, and refuses one that no pass over that plan could have saved."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from feedline.plan.mixing import mix_beneath
from feedline.plan.node import Node
from feedline.plan.rowwise import split_row_wise
from feedline.runtime.stage.feeds import IndexFeed, ReplayState
from feedline.runtime.state.forms import fits
from feedline.runtime.state.mix_records import agrees, with_history
from feedline.runtime.stream.cursor import InputStates
from feedline.runtime.table import implementation

_LONGEST_REPLAY = 2**24
"""A stage replays a part of one batch, and the bad rows in a run before it."""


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
    plan: Node,
    position: Any,
    ranks: int,
    convert: Callable[[Node, Any], None],
    above: Place | None = None,
    rows: int = 0,
) -> Iterator[Place]:
    """Outermost first, for a position that was saved on `ranks` ranks, after at least `rows` rows.

    `convert` may rewrite a state before its form is judged, and the caller before its numbers are.
    """
    node, replays = split_row_wise(plan)[0], []
    while fits(position, ReplayState) and not (node.folds or node.selects):
        replays.append(position)
        above, position = Place(None, position, above), position["input"]
    convert(node, position)
    reader: Any = IndexFeed if node.folds else implementation(node).feed or implementation(node).cursor
    if reader.form is not None and not fits(position, reader.form):
        raise Impossible(node.describe())
    yield (place := Place(node, position, above))
    inputs: InputStates = None
    if not node.folds:
        inputs = reader.input_states(node, position)
    elif "mix" not in position or ((found := mix_beneath(node, 0)) and agrees(position["mix"], found[0])):
        inputs = [] if IndexFeed.reaches(with_history(node, position), position, ranks) else None
    replayed = sum(state["replay"] for state in replays)
    if inputs is None or replayed > _LONGEST_REPLAY:
        raise Impossible(node.describe())
    if rows and (most := reader.most_given(node, position)) is not None and rows > most + replayed:
        raise Impossible(node.describe())
    for each in inputs:
        if each.state is not None:
            taken = max(each.rows, reader.least_taken(position, rows - replayed))
            yield from places(each.node, each.state, ranks, convert, place, taken)
        elif each.rows:
            raise Impossible(node.describe())
