"""The `Dataset` methods that answer questions about it. None of them uses up an epoch."""

import itertools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.api import mindspore_model
from feedline.api.base import DatasetBase, inline_rows
from feedline.api.loader import Loader, count_rows, exact_length
from feedline.core import checks, config
from feedline.core.source import BaseSource
from feedline.plan.analysis.reshuffling import stored_order, with_random_access
from feedline.plan.batching import Group
from feedline.plan.leaves import SourceLeaf
from feedline.plan.node import INFINITE, Node, walk
from feedline.plan.orders import Repeat, Slice
from feedline.plan.structure import Reorder, order_of

if TYPE_CHECKING:
    from feedline.reports.preview import Preview

_ROWS_FOR_AN_ESTIMATE = 10


def _trunk(plan: Node) -> list[Node]:
    """The plan's last node, its first input, and so on."""
    return [plan, *(_trunk(plan.inputs[0]) if plan.inputs else [])]


class InspectingMethods(DatasetBase):
    _counted: tuple[Node, int] | None = None

    def __len__(self) -> int:
        """The number of rows. Raises TypeError where only running would tell, unless iterators give tensors.

        The epochs of a cached mix of streamed files differ from it by some rows. `len` of a loader counts those.
        """
        if self._plan.length() is None and not self._endless and config.get_iterator_output() == "mindspore":
            return self.get_dataset_size()
        return exact_length(self._plan)

    @property
    def _endless(self) -> bool:
        return self._plan.endless

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Any:
        """The row at `index` in stored order, as if nothing shuffled."""
        index = operator.index(index)
        plan = with_random_access(stored_order(self._plan))
        if plan is None:
            raise TypeError("this dataset has no random access, so it can only be iterated")
        size = plan.length() or 0
        if not (-size if size < INFINITE else 0) <= index < size:
            raise IndexError(f"index {index} is out of range for {size:,} rows")
        (row,) = inline_rows(Reorder(plan, Slice(index % size, index % size + 1)), config.get_seed())
        return row

    def get_dataset_size(self) -> int:
        """The number of rows or batches in an epoch. Where the plan cannot tell, it runs once to count them."""
        if self._plan.length() is not None or not mindspore_model.wants_tensors(False):
            return count_rows(self._plan)
        # Code for MindSpore asks again and again, since its datasets remember the count.
        if self._counted is None or self._counted[0] is not self._plan:
            self._counted = self._plan, count_rows(self._plan)
        return self._counted[1]

    @property
    def children(self) -> list[Any]:
        """The datasets that this one was made from. MindSpore's `SummaryCollector` walks them."""
        return list(self._lineage.inputs)

    def get_col_names(self) -> list[str]:
        """The names of the columns, in the order that rows have them."""
        return list(self._plan.columns)

    def get_batch_size(self) -> int:
        """The size given to the last `batch`: 1 if there is none, and -1 if it is a function."""
        size = next((node.size for node in _trunk(self._plan) if isinstance(node, Group)), 1)
        return -1 if callable(size) else size

    def get_repeat_count(self) -> int:
        """How often an epoch repeats the rows, or -1 for without end."""
        count = math.prod(order.count for order in map(order_of, _trunk(self._plan)) if isinstance(order, Repeat))
        return -1 if count >= INFINITE else count

    def _sources(self) -> list[BaseSource]:
        return [node.source for node in walk(self._plan) if isinstance(node, SourceLeaf)]

    def get_class_indexing(self) -> dict[str, Any]:
        """The class numbers by name. It is empty if the source has no classes."""
        return next((found for source in self._sources() if (found := source.class_indexing())), {})

    def num_classes(self) -> int | None:
        """The number of classes in the source, or None if it has no classes."""
        return next((found for source in self._sources() if (found := source.num_classes())), None)

    def _first_rows(self, count: int) -> list[tuple[Any, ...]]:
        return list(itertools.islice(inline_rows(self._plan, config.get_seed()), count))

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """The shape of each column. It computes the first row to find out.

        Args:
            estimate: True looks at the first ten rows, and gives None for each axis whose length varies among them.
        """
        rows = self._first_rows(_ROWS_FOR_AN_ESTIMATE if checks.boolean("estimate", estimate) else 1)
        return [
            [sides[0] if len(set(sides)) == 1 else None for sides in zip(*map(_shape, values), strict=False)]
            for values in zip(*rows, strict=True)
        ]

    def output_types(self) -> list[np.dtype[Any]]:
        """The type of each column in the first row."""
        return [
            np.dtype(object) if isinstance(value, list) else np.asarray(value).dtype
            for row in self._first_rows(1)
            for value in row
        ]

    def explain(self) -> str:
        """The plan, where each step runs, what the optimizer did or refused, and what a resume costs."""
        return Loader(self._plan).explain()

    def preview(self, count: int = 8) -> "Preview":
        """Shows the first samples as they are after each step. A notebook displays the result; elsewhere, `save` it.

        Args:
            count: the number of samples to show.
        """
        from feedline.reports.preview import Preview

        return Preview(self._plan, checks.integer("count", count, 1), config.get_seed())


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else np.shape(value)
