"""From pipes, whose rows are single objects, to datasets, whose rows have named columns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from feedline.api.base import DatasetBase
from feedline.core import checks
from feedline.core.transform import Transform
from feedline.plan.node import ELEMENT, Node
from feedline.plan.rowwise import Map, Op
from feedline.usercode.indexed import RowShape

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset


class ToColumns(Transform, builtin=True):
    holds_gil = True

    def __init__(self, columns: tuple[str, ...]) -> None:
        self._shape = RowShape(columns)

    def compute(self, *values: Any, **keywords: Any) -> Any:
        (element,), columns = values, self._shape.columns
        if isinstance(element, Mapping) and all(name in element for name in columns):
            return tuple(element[name] for name in columns)
        return self._shape(element)


def to_dataset(plan: Node, columns: Any) -> "Dataset":
    names = checks.names("columns", columns)
    return DatasetBase._whole(Map(plan, (Op(ToColumns(names)),), ELEMENT, names))
