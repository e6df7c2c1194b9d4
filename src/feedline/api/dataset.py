"""The plan as users hold it. Its methods are grouped by topic in the modules beside this one."""

from typing import TYPE_CHECKING, Any, Self

from feedline.api.base import DatasetBase
from feedline.api.batching import BatchingMethods
from feedline.api.caching import CachingMethods
from feedline.api.calls import Call, record_steps
from feedline.api.exporting import ExportingMethods
from feedline.api.habits import refuse_habits
from feedline.api.inspecting import InspectingMethods
from feedline.api.iterating import IteratingMethods, OwnPasses
from feedline.api.mapping import MappingMethods
from feedline.api.ordering import OrderingMethods
from feedline.api.plan_files.writing import write_plan
from feedline.api.sample_with import SampleWithMethods
from feedline.api.sampling import SamplingMethods
from feedline.api.saving import SavingMethods
from feedline.api.sequences import SequenceMethods
from feedline.api.sharding import ShardingMethods
from feedline.api.vocabularies import VocabularyMethods
from feedline.core.left_out import missing_member, warn_if_ignored
from feedline.plan.node import Node, walk
from feedline.plan.virtual_shards import with_steps_inside


@record_steps
class Dataset(
    MappingMethods,
    OrderingMethods,
    SamplingMethods,
    ShardingMethods,
    BatchingMethods,
    CachingMethods,
    SampleWithMethods,
    SequenceMethods,
    VocabularyMethods,
    SavingMethods,
    ExportingMethods,
    InspectingMethods,
    IteratingMethods,
):
    """Describes a pipeline: a source of rows, and the steps that they go through.

    Start from a source such as `ImageFolderDataset`, and chain methods. Each method returns a new dataset and leaves
    the old one as it was, except for MindSpore's `use_sampler`, `add_sampler` and `set_init_step`.
    The rows are computed when you loop over the dataset or its `loader()`. Each row is a tuple with a value for each
    column.

    Args:
        plan: the internal description of the steps. The sources and methods supply it, so you never call `Dataset(...)`
            yourself.

    Example:
        >>> import feedline as fl
        >>> numbers = fl.NumpySlicesDataset({"x": [1, 2, 3, 4]}, shuffle=False)
        >>> [x.tolist() for (x,) in numbers.map(lambda x: x * 10, "x").batch(2)]
        [[10, 20], [30, 40]]
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        refuse_habits(cls, cls.__init__, kwargs)
        self = super().__new__(cls)
        self._calls = (Call.of(cls, args, kwargs),)
        return self

    def __init__(self, plan: Node) -> None:
        self._plan = with_steps_inside(plan)
        self._passes = OwnPasses()

    def to_json(self) -> str:
        """The plan as text, for `from_json` and `feedline run`. A plan that holds Python code is refused."""
        return write_plan(self._calls)

    def __repr__(self) -> str:
        return f"<Dataset {list(self._plan.columns)}: {' > '.join(node.describe() for node in walk(self._plan))}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return missing_member(self, "Dataset", name)

        def __setattr__(self, name: str, value: Any) -> None:
            warn_if_ignored(name, value)
            super().__setattr__(name, value)


DatasetBase._whole = Dataset
