"""The node that gives each row some random other rows."""

from dataclasses import dataclass, replace
from typing import Self

from feedline.plan.node import Ids, Unary


@dataclass(frozen=True, eq=False)
class SampleWith(Unary):
    """Each column of an indexed input becomes a list: the row's own value, then those of `count` other rows."""

    tag = "Companions"
    reuses_rows = seeks = True

    count: int
    id: str = ""

    def length(self) -> int | None:
        return self.input.length()

    @property
    def indexed(self) -> bool:
        return True

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("companions"))

    def describe(self) -> str:
        return f"SampleWith({self.count})"
