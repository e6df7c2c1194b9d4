"""The arguments that nearly every source takes: shuffle, sampler, num_samples, num_shards and shard_id."""

from typing import Any

from feedline.api.caching import cached
from feedline.api.dividing import sharded
from feedline.api.sharding import shard_numbers
from feedline.core import checks
from feedline.core.errors import warn
from feedline.plan.node import Node
from feedline.plan.orders import Shard, Slice
from feedline.plan.rowwise import Map, Op
from feedline.plan.samplers import Sampler, apply_sampler, shuffled, wants_shuffle
from feedline.plan.structure import Reorder
from feedline.vision.decode import Decode


def shard_and_limit(plan: Node, num_samples: Any, num_shards: Any, shard_id: Any) -> Node:
    """`num_samples` counts the rows of this shard, and 0 means all."""
    if num_shards is not None or shard_id is not None:
        plan = sharded(plan, Shard(*shard_numbers(num_shards, shard_id)))
    limit = checks.optional_integer("num_samples", num_samples, 0)
    return Reorder(plan, Slice(0, limit)) if limit else plan


def sample(
    plan: Node,
    shuffle: Any = None,
    sampler: Any = None,
    num_samples: Any = None,
    num_shards: Any = None,
    shard_id: Any = None,
    cache: Any = None,
) -> Node:
    """For a plan with random access. It shuffles unless `shuffle` or a sampler says otherwise."""
    plan = cached(plan, cache)
    if sampler is not None:
        others = {"shuffle": shuffle, "num_samples": num_samples, "num_shards": num_shards, "shard_id": shard_id}
        given = [name for name, value in others.items() if value is not None and value is not False]
        if given and isinstance(sampler, Sampler):
            raise ValueError(f"a sampler chooses the rows itself, so it cannot be combined with {', '.join(given)}")
        if unused := [name for name in given if name != "num_samples"]:
            warn(f"the sampler alone chooses the rows and their order, so it overrules {' and '.join(unused)}")
        return apply_sampler(plan, sampler, checks.optional_integer("num_samples", num_samples, 0) or None)
    if shuffle is None or wants_shuffle("shuffle", shuffle):
        plan = shuffled(plan, shuffle, implicit=True)
    return shard_and_limit(plan, num_samples, num_shards, shard_id)


def decoded(plan: Node, decode: Any, column: str = "image") -> Node:
    return Map(plan, (Op(Decode()),), (column,), (column,)) if checks.boolean("decode", decode) else plan
