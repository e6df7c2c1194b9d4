"""The plan as users hold it. Its methods are grouped by topic in the modules beside this one."""

from typing import Any, Self

from feedline.api.batching import BatchingMethods
from feedline.api.caching import CachingMethods
from feedline.api.calls import Call, record_steps
from feedline.api.exporting import ExportingMethods
from feedline.api.inspecting import InspectingMethods
from feedline.api.iterating import EpochCount, IteratingMethods
from feedline.api.mapping import MappingMethods
from feedline.api.ordering import OrderingMethods
from feedline.api.plan_files.writing import write_plan
from feedline.api.sample_with import SampleWithMethods
from feedline.api.saving import SavingMethods
from feedline.api.sequences import SequenceMethods
from feedline.api.sharding import ShardingMethods
from feedline.plan.node import Node, walk


@record_steps
class Dataset(
    MappingMethods,
    OrderingMethods,
    ShardingMethods,
    BatchingMethods,
    CachingMethods,
    SampleWithMethods,
    SequenceMethods,
    SavingMethods,
    ExportingMethods,
    InspectingMethods,
    IteratingMethods,
):
    """An immutable description of a pipeline. Each method returns a new one, and nothing is read until it runs."""

    _calls: tuple[Call, ...]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        # A user's subclass may take other arguments than ours of the same name.
        name = cls.__name__ if cls.__module__.startswith("feedline.") else f"the class {cls.__qualname__}"
        self._calls = (Call.of(name, args, kwargs),)
        return self

    def __init__(self, plan: Node) -> None:
        self._plan = plan
        self._passes = EpochCount()

    def _derive(self, plan: Node) -> "Dataset":
        return Dataset(plan)

    def to_json(self) -> str:
        """The plan as text, for `from_json` and `feedline run`. A plan that holds Python code is refused."""
        return write_plan(self._calls)

    def __repr__(self) -> str:
        return f"<Dataset {list(self._plan.columns)}: {' > '.join(node.describe() for node in walk(self._plan))}>"
