"""What each input of a mix has given, read off the position of the last batch that was delivered."""

from collections import Counter
from dataclasses import dataclass

from feedline.plan.analysis.fingerprint import outer_mixes
from feedline.plan.analysis.ranks import ranks_of
from feedline.plan.mixing import Mix
from feedline.plan.node import INFINITE, Node
from feedline.runtime.state.forms import State
from feedline.runtime.state.mix_changes import mix_at
from feedline.runtime.state.validation import Place, places


@dataclass(frozen=True)
class InputStatistics:
    """One input of a mix, in this epoch. With virtual shards, only this rank's are counted.

    Attributes:
        tokens: None unless the weights count them.
        share: of the tokens, or else of the rows.
        passes: how often it has been read. Where its length is not known, only whole passes count.
    """

    rows: int
    tokens: int | None
    share: float
    passes: float


def _inputs(mix: Mix, found: list[Place]) -> dict[str, InputStatistics]:
    rows, tokens = (
        sum((Counter(each.state["mix"].get(key)) for each in found), Counter()) for key in ("rows", "tokens")
    )
    amounts, inputs = tokens if mix.by else rows, {}
    for number, (name, part) in enumerate(zip(mix.setting.names, mix.parts, strict=True)):
        if 0 < (size := part.length() or 0) < INFINITE:
            passes = rows[name] / size
        else:
            passes = sum(each.state["inputs"][number]["lap"] for each in found if "inputs" in each.state)
        share = amounts[name] / max(1, amounts.total())
        inputs[name] = InputStatistics(rows[name], tokens[name] if mix.by else None, share, passes / len(found))
    return inputs


def mixes_at(plan: Node, position: State | None) -> list[dict[str, InputStatistics]]:
    if position is None or not outer_mixes(plan):
        return []
    found: dict[Mix, list[Place]] = {}
    for place in places(plan, position, ranks_of(plan).count, lambda *_: None):
        if (mix := mix_at(place)) is not None:
            found.setdefault(mix, []).append(place)
    return [_inputs(mix, shards) for mix, shards in found.items()]
