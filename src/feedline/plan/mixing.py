"""The node that interleaves its inputs by weight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from feedline.plan.mix_rounds import Course, Setting
from feedline.plan.node import INFINITE, Ids, Node, number
from feedline.plan.structure import Merge, Reorder


@dataclass(frozen=True, eq=False)
class Mix(Merge):
    """An input that runs out ends the mix if `stop` is "first", and otherwise starts again.

    Attributes:
        frozen: that key alone decides the order, in every loader and epoch.
        names: those of the inputs. They are the user's own with `names_inputs`, and otherwise places in a list.
        by: the column whose lengths the weights count, in place of rows.
        schedule: the weights that follow, each from some number of rows or tokens on.
        copies: how many such mixes the job runs side by side, each on a share of the data and of the schedule.
        history: after a resume that changed the mix, every setting of that pass.
        runs_out: it ends as a mix of streams does, although caches tell the lengths of its inputs.
    """

    tag = "Mix"
    reuses_rows = True

    weights: tuple[float, ...]
    stop: str
    frozen: int | None = None
    id: str = ""
    names: tuple[str, ...] = ()
    names_inputs: bool = False
    by: str | None = None
    schedule: tuple[tuple[int, tuple[float, ...]], ...] = ()
    copies: int = 1
    history: tuple[Setting, ...] = ()
    runs_out: bool = False

    @cached_property
    def setting(self) -> Setting:
        later = {-(-amount // self.copies): weights for amount, weights in self.schedule}
        names = self.names or tuple(map(str, range(len(self.parts))))
        return Setting(names, tuple(({0: self.weights} | later).items()))

    @cached_property
    def _courses(self) -> dict[tuple[int | None, ...], Course]:
        return {}

    def course(self) -> Course:
        """User objects may have other lengths in each epoch."""
        sizes = tuple(part.length() for part in self.parts) if self._ends_by_position else (None,)
        if sizes not in self._courses:
            *earlier, last = self.history or (self.setting,)
            last = replace(last, length=INFINITE)
            known = {name: size for name, size in zip(last.names, sizes, strict=False) if size is not None}
            if len(known) == len(self.parts):
                last = replace(last, length=last.natural_length(known, self.stop))
            self._courses[sizes] = Course([*earlier, last])
        return self._courses[sizes]

    @property
    def _ends_by_position(self) -> bool:
        return self.stop != "never" and self.by is None and not self.runs_out

    def length(self) -> int | None:
        if self.stop == "never":
            return INFINITE
        known = self._ends_by_position and all(part.length() is not None for part in self.parts)
        return self.course().length if known else None

    def outlasts(self, endless_inputs: list[bool]) -> bool:
        last = self.setting.schedule[-1][1]
        used = [endless for endless, weight in zip(endless_inputs, last, strict=True) if weight]
        return all(used) if self.stop == "first" else any(used)

    @property
    def indexed(self) -> bool:
        return super().indexed and self.by is None and not self.runs_out

    @property
    def folds(self) -> bool:
        return super().folds and self.indexed

    @property
    def counts_alike(self) -> bool:
        return self.by is None

    @property
    def may_fail(self) -> bool:
        return self.by is None and super().may_fail

    @property
    def reshuffles(self) -> bool:
        return self.frozen is None

    def passes(self, column: str) -> bool:
        return column != self.by

    def needs(self, used: set[str]) -> set[str]:
        return used | {self.by} if self.by else used

    def fixed(self, key: Callable[[], int]) -> Self:
        return replace(self, frozen=key()) if self.reshuffles else self

    def numbered(self, ids: Ids) -> Self:
        own = ids("mix")
        if not self.names_inputs:
            return replace(self, id=own)
        # An input keeps its order and its draws whichever others are there.
        parts = tuple(number(part, f"{own}/{name}/") for name, part in zip(self.names, self.parts, strict=True))
        return replace(self, id=own, parts=parts)

    def describe(self) -> str:
        labels = [f"{name} " if self.names_inputs else "" for name in self.setting.names]

        def shares(weights: tuple[float, ...]) -> str:
            pairs = zip(labels, weights, strict=True)
            return ", ".join(f"{label}{weight / sum(weights):.9g}" for label, weight in pairs)

        later = "".join(f"; from {amount:,} {shares(weights)}" for amount, weights in self.schedule)
        return self._text(shares(self.weights) + later)

    def meaning(self) -> str:
        """With names, the weights and the inputs may change."""
        return self._text("by name") if self.names_inputs else self.describe()

    def _text(self, weights: str) -> str:
        by = "" if self.by is None else f"; counts {self.by}"
        return f"Mix({weights}; stop {self.stop}{by})" + ("" if self.frozen is None else f" fixed by {self.frozen}")


def mix_beneath(node: Node, position: int) -> tuple[Mix, int] | None:
    """For a plan with random access: its mix, and how many rows of it the first `position` rows depend on.

    None if there is none, or if a step in between needs all of it.
    """
    while not isinstance(node, Mix):
        if isinstance(node, Reorder):
            if (reach := node.order.reach(position, node.input.length() or 0)) is None:
                return None
            position = reach
        elif not node.row_wise:
            return None
        node = node.inputs[0]
    return node, min(position, node.course().length)
