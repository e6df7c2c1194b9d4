"""What release 0.1.0 put into a cache's name. Its caches are found by that name, so nothing here may change."""

import functools
from types import MethodType
from typing import Any

import numpy as np

from feedline.core.describe import Described
from feedline.plan.leaves import Iterate
from feedline.plan.structure import FlatMap

FIELDS = {
    "Read": "id source deferred",
    "Scan": "id source shuffle_parts round_rows share",
    "Iterate": "id open to_row names owner on_epoch",
    "Map": "input ops reads writes",
    "Op": "transform id",
    "Select": "input reads writes",
    "Filter": "input predicate reads id",
    "Survivors": "input predicate reads id",
    "Cached": "input part id",
    "Reorder": "input order frozen id",
    "Permute": "implicit",
    "Window": "size implicit",
    "Slice": "start stop",
    "Shard": "count index remainder mask_column offset",
    "Split": "total start stop seed",
    "Pick": "indices",
    "Draw": "count weights",
    "DrawDistinct": "count weights",
    "PerClass": "members each classes shuffle",
    "Concat": "parts",
    "Zip": "parts",
    "FlatMap": "input children function names id",
    "Group": "input size drop_remainder fused",
    "Buckets": "input boundaries sizes drop_remainder keep_lengths",
    "Collate": "input collator id",
    "Unbatch": "input",
    "Pack": "input size eos split pad_value drop_remainder",
    "BySize": "input max_size window",
    "Members": "input",
    "Regroup": "input",
    "Spec": "shape dtype",
}
"""By tag, in order. Any other field counts only where it is not at its default."""

HOMES = {
    "feedline.datapipes.base.IterableWrapper": "feedline.datapipes.iter.sources",
    "feedline.datapipes.base.MapToIterConverter": "feedline.datapipes.iter.sources",
    "feedline.datapipes.classes": "feedline.datapipes.base",
    "feedline.api.calls": "feedline.api.recipes",
    "feedline.runtime.workers.base": "feedline.runtime.executors.base",
}
"""Where a module, or one `module.Name` of it, was. It is needed for what users' code can mention."""


@functools.cache
def _class(name: str) -> type:
    return type(name, (), {"__module__": "feedline.api.mapping" if name == "_Children" else "feedline.formats.objects"})


def _wrapper(name: str, /, **attributes: Any) -> Any:
    wrapper = _class(name)()
    vars(wrapper).update(attributes)
    return wrapper


def wrappers(node: Any) -> dict[str, Any]:
    """In place of the fields that hold our wrappers of a user's object: the release's, as its first epoch began."""
    if isinstance(node, FlatMap):
        return {"children": _wrapper("_Children", function=node.function, columns=node.names)}
    if not isinstance(node, Iterate):
        return {}
    owner = node.owner
    ending, setting = ([owner] if hasattr(type(owner), name) else [] for name in ("on_epoch_end", "set_epoch"))
    watches = [
        _wrapper("EpochWatch", method=MethodType(type(owner).set_epoch, owner), calls=0, epoch=None) for _ in setting
    ]
    return {
        "open": _wrapper("Reopen", owner=owner, _used=None),
        "to_row": MethodType(_class("RowShape.copied"), _wrapper("RowShape", columns=node.names)),
        "on_epoch": _wrapper("EpochHooks", _ending=ending, _setting=setting, _watches=watches, epoch=0),
    }


def as_given(owner: Described, argument: Any) -> Any:
    """The caller's own list or array if it is still like the copy, since one that is met again is hashed as such."""
    for copy, original in owner._originals:
        if copy is argument:
            same = [*map(id, copy)] == [*map(id, original)] if type(copy) is list else np.array_equal(copy, original)
            return original if same else copy
    return argument
