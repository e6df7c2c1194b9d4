"""Between pipes, whose rows are single objects, and datasets, whose rows have named columns."""

from collections.abc import Mapping
from typing import Any

from feedline.api.dataset import Dataset
from feedline.core import checks
from feedline.core.transform import Transform
from feedline.datapipes.base import IterDataPipe, Planned
from feedline.datapipes.planning import Build
from feedline.plan.analysis.reshuffling import reshuffles, stored_order
from feedline.plan.node import ELEMENT, Node
from feedline.plan.rowwise import Map, Op
from feedline.usercode.objects import RowShape


class ToColumns(Transform, builtin=True):
    holds_gil = True

    def __init__(self, columns: tuple[str, ...]) -> None:
        self._shape = RowShape(columns)

    def compute(self, *values: Any, **keywords: Any) -> Any:
        (element,), columns = values, self._shape.columns
        if isinstance(element, Mapping) and all(name in element for name in columns):
            return tuple(element[name] for name in columns)
        return self._shape(element)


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


def to_datapipe(plan: Node) -> IterDataPipe[Any]:
    return DatasetPipe(plan)


def to_dataset(plan: Node, columns: Any) -> Dataset:
    names = checks.names("columns", columns)
    return Dataset(Map(plan, (Op(ToColumns(names)),), ELEMENT, names))
