"""The `cache=` argument."""

from typing import Any

from feedline.api.base import DatasetBase
from feedline.plan.node import Node


def cached(plan: Node, cache: Any) -> Node:
    if cache is not None:
        raise ValueError("cache= is not supported")
    return plan


class CachingMethods(DatasetBase):
    pass
