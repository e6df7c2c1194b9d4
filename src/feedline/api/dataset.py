"""The plan as users hold it. Its methods are grouped by topic in the modules beside this one."""

from feedline.api.batching import BatchingMethods
from feedline.api.caching import CachingMethods
from feedline.api.companions import CompanionMethods
from feedline.api.exporting import ExportingMethods
from feedline.api.inspecting import InspectingMethods
from feedline.api.iterating import EpochCount, IteratingMethods
from feedline.api.mapping import MappingMethods
from feedline.api.ordering import OrderingMethods
from feedline.api.saving import SavingMethods
from feedline.api.sequences import SequenceMethods
from feedline.api.sharding import ShardingMethods
from feedline.plan.node import Node, walk


class Dataset(
    MappingMethods,
    OrderingMethods,
    ShardingMethods,
    BatchingMethods,
    CachingMethods,
    CompanionMethods,
    SequenceMethods,
    SavingMethods,
    ExportingMethods,
    InspectingMethods,
    IteratingMethods,
):
    """An immutable description of a pipeline. Each method returns a new one, and nothing is read until it runs."""

    def __init__(self, plan: Node) -> None:
        self._plan = plan
        self._passes = EpochCount()

    def _derive(self, plan: Node) -> "Dataset":
        return Dataset(plan)

    def __repr__(self) -> str:
        return f"<Dataset {list(self._plan.columns)}: {' > '.join(node.describe() for node in walk(self._plan))}>"
