"""Everything about a dataset that its lowered plan depends on, in a form that `==` compares quickly.

Scripts change a transform or relabel samples between epochs, and torch's loader sees that at its next pass.
"""

from typing import Any

import numpy as np

from feedline.core.describe import describe
from feedline.torch.lowering.datasets import dataset_name, wrapper_name
from feedline.torch.lowering.stock import members, transform_name


class _Same:
    """Equal for the very same object. Holding it keeps its address from being used again."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


class _Items:
    """Equal for the same items. Lists compare theirs by address first, so a million take milliseconds."""

    def __init__(self, values: Any) -> None:
        self.items: Any = values
        if isinstance(values, list):
            self.items = values.copy()
        elif hasattr(values, "__array__") and getattr(values, "is_cpu", True):
            self.items = np.asarray(values.detach() if hasattr(values, "detach") else values).tobytes()

    def __eq__(self, other: object) -> bool:
        try:
            return isinstance(other, _Items) and (other.items is self.items or bool(other.items == self.items))
        except (ValueError, RuntimeError):
            return False  # An item was replaced by an array.


def snapshot(dataset: Any) -> list[Any]:
    wrapper = wrapper_name(dataset)
    if wrapper == "Subset":
        return [_Items(dataset.indices), snapshot(dataset.dataset)]
    if wrapper == "ConcatDataset":
        return [_Items(dataset.cumulative_sizes), *map(snapshot, dataset.datasets)]
    if dataset_name(dataset) is None:
        return [type(dataset)]
    if hasattr(dataset, "samples"):
        records = [_Items(dataset.samples), _Same(dataset.loader)]
    else:
        records = [_Items(dataset.targets), _Same(dataset.data)]
    return [*records, _Same(dataset.target_transform), _settings(dataset.transform)]


def _settings(transform: Any) -> list[Any]:
    if (inside := members(transform)) is not None:
        return [_settings(member) for member in inside]
    if transform_name(transform) is None:
        return [_Same(transform)]
    public = {name: value for name, value in vars(transform).items() if name[0] != "_" and name != "training"}
    values = [describe(value.tolist() if hasattr(value, "tolist") else value) for value in public.values()]
    return [_Same(transform), values, str(public.get("dtype")), *map(_settings, getattr(transform, "transforms", ()))]
