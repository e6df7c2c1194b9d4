"""From datasets, whose rows have named columns, to pipes, whose rows are single objects."""

from typing import Any

from feedline.core.transform import Transform
from feedline.datapipes.base import Planned
from feedline.datapipes.planning import Build
from feedline.plan.analysis.reshuffling import reshuffles, stored_order
from feedline.plan.node import ELEMENT, Node
from feedline.plan.rowwise import Map, Op


class ToTuple(Transform, builtin=True):
    holds_gil = True

    def compute(self, *values: Any, **keywords: Any) -> Any:
        return (values,)

    def compute_chunk(self, *columns: Any, **keywords: Any) -> Any:
        return list(zip(*columns, strict=True))


def as_tuples(plan: Node) -> Node:
    return Map(plan, (Op(ToTuple()),), plan.columns, ELEMENT)


class DatasetPipe(Planned[Any]):
    """The rows of a dataset, as tuples."""

    def __init__(self, plan: Node) -> None:
        self._plan = plan

    def _node(self, build: Build) -> Node:
        plan = stored_order(self._plan) if reshuffles(self._plan) and not build.shuffles() else self._plan
        return as_tuples(plan) if plan.named else plan
