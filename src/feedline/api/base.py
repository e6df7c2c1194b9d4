"""What the groups of `Dataset` methods have in common."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from feedline.api.calls import Call
from feedline.api.lineage import HasLineage
from feedline.api.loader import one_pass
from feedline.core import checks
from feedline.plan.node import Node, Parallel, check_columns, check_distinct

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset


class MakesPlan:
    """What a loader of any front end can run as a plan. Users subclass it, so its names keep out of their way."""

    def _feedline_plan(self, shuffle: bool | None) -> Node:
        """`shuffle` is what the loader was told."""
        raise NotImplementedError


class DatasetBase(HasLineage):
    _plan: Node
    _calls: tuple[Call, ...]
    _whole: ClassVar[type["Dataset"]]
    """The class that has all the groups. It is made of them, so they cannot import it."""

    def _derive(self, plan: Node) -> "Dataset":
        return DatasetBase._whole(plan)

    def _extend(self, plan: Node, step: str) -> "Dataset":
        check_distinct(plan.columns, step)
        return self._derive(plan)

    def _columns(self, argument: str, names: Any) -> tuple[str, ...]:
        columns = checks.names(argument, names)
        check_columns(self._plan, columns, argument)
        return columns


def plan_of(name: str, dataset: Any) -> Node:
    if not isinstance(dataset, DatasetBase):
        raise TypeError(f"{name} must be a Dataset, not {type(dataset).__name__}")
    return dataset._plan


def parallel(num_parallel_workers: Any, python_multiprocessing: Any = True) -> Parallel:
    workers = checks.optional_integer("num_parallel_workers", num_parallel_workers, 1)
    return Parallel(workers, checks.boolean("python_multiprocessing", python_multiprocessing))


def inline_rows(plan: Node, seed: int = 0, **settings: Any) -> Iterator[Any]:
    """One pass on the caller's thread, which no dataset counts as an epoch."""
    return one_pass(plan, seed, workers=0, **settings)
