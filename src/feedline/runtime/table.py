"""How each node runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feedline.plan import batching, caching, leaves, orders, pipes, rowwise, sequences, structure
from feedline.plan.mixing import Mix
from feedline.plan.node import Node
from feedline.plan.sample_with import SampleWith
from feedline.plan.virtual_shards import ShareOfIndex, ShareOfStream, VirtualShards
from feedline.runtime.cache.remember import RememberCursor
from feedline.runtime.cache.running import CacheAccess, CacheCursor
from feedline.runtime.index import access
from feedline.runtime.index.access import Access, Builder
from feedline.runtime.index.mixing import MixAccess
from feedline.runtime.index.sample_with import SampleWithAccess
from feedline.runtime.index.samples import SamplesAccess
from feedline.runtime.stage.feeds import Feed, SamplerFeed
from feedline.runtime.stage.steps.apply import Keep
from feedline.runtime.stage.steps.build import GivenSteps, map_steps, select_steps
from feedline.runtime.stage.steps.groups import CollateGroups
from feedline.runtime.stage.task import Step
from feedline.runtime.stream import grouping, iterate, join, mixing, piped, reorder, sizing, virtual_shards
from feedline.runtime.stream.best_fit import BestFitCursor
from feedline.runtime.stream.branch import BranchCursor
from feedline.runtime.stream.cursor import Cursor
from feedline.runtime.stream.packing import PackCursor
from feedline.runtime.stream.parse import ParseCursor
from feedline.runtime.stream.readers import RoundRobin
from feedline.runtime.stream.scan import ScanCursor


@dataclass(frozen=True)
class Implementation:
    """The forms in which a node can run.

    Attributes:
        steps: for a row-wise node.
        access: for a node that can have random access. A row-wise one runs its steps on its input's.
        cursor: for a node that can be a stream.
        feed: for a node that chooses among the rows of an input with random access, as it goes.
    """

    steps: Callable[[Any], list[Step]] | None = None
    access: Callable[[Any, Builder], Access] | None = None
    cursor: type[Cursor] | None = None
    feed: type[Feed] | None = None


def _row_wise(steps: Callable[[Any], list[Step]]) -> Implementation:
    return Implementation(steps, access.StepsAccess)


def _order(cursor: type[Cursor]) -> Implementation:
    return Implementation(access=access.ReorderAccess, cursor=cursor)


TABLE: dict[type, Implementation] = {
    leaves.Read: Implementation(access=access.ReadAccess),
    leaves.ReadSamples: Implementation(access=SamplesAccess),
    leaves.ReadBatches: Implementation(cursor=RoundRobin),
    leaves.Scan: Implementation(cursor=ScanCursor),
    leaves.Iterate: Implementation(cursor=iterate.IterateCursor),
    rowwise.Map: _row_wise(map_steps),
    rowwise.Select: _row_wise(select_steps),
    rowwise.Filter: _row_wise(lambda node: [Keep(node)]),
    structure.Reorder: Implementation(access=access.ReorderAccess),
    orders.Slice: _order(reorder.SliceCursor),
    orders.Split: _order(reorder.SliceCursor),
    orders.Repeat: _order(reorder.RepeatCursor),
    orders.Shard: _order(reorder.ShardCursor),
    orders.Window: _order(reorder.WindowCursor),
    structure.Concat: Implementation(access=access.ConcatAccess, cursor=join.ConcatCursor),
    structure.Zip: Implementation(access=access.ZipAccess, cursor=join.ZipCursor),
    structure.FlatMap: Implementation(cursor=iterate.FlatMapCursor),
    structure.Sampled: Implementation(access=access.sampled_access, feed=SamplerFeed),
    Mix: Implementation(access=MixAccess, cursor=mixing.MixCursor),
    VirtualShards: Implementation(cursor=virtual_shards.VirtualShardsCursor),
    ShareOfIndex: Implementation(
        access=lambda node, builder: builder.access(node.dealing), feed=virtual_shards.ShareFeed
    ),
    ShareOfStream: Implementation(cursor=virtual_shards.ShareCursor),
    SampleWith: Implementation(access=SampleWithAccess),
    batching.Group: Implementation(access=access.GroupAccess, cursor=grouping.GroupCursor),
    batching.Buckets: Implementation(cursor=grouping.BucketCursor),
    batching.Collate: _row_wise(lambda node: [CollateGroups(node)]),
    batching.Unbatch: Implementation(cursor=iterate.UnbatchCursor),
    sequences.Pack: Implementation(cursor=PackCursor),
    sequences.BestFit: Implementation(cursor=BestFitCursor),
    sequences.BySize: Implementation(cursor=sizing.BySizeCursor),
    sequences.Members: _row_wise(lambda node: [sizing.TakeApart(node)]),
    sequences.Regroup: _row_wise(lambda node: [sizing.PutTogether(node)]),
    GivenSteps: _row_wise(lambda node: list(node.steps)),
    caching.Cached: Implementation(access=CacheAccess, cursor=CacheCursor),
    caching.CachedFilter: _row_wise(lambda node: []),
    pipes.Piped: Implementation(cursor=piped.PipedCursor),
    pipes.Parse: Implementation(cursor=ParseCursor),
    pipes.Branch: Implementation(cursor=BranchCursor),
    pipes.Remember: Implementation(cursor=RememberCursor),
    pipes.Declared: Implementation(cursor=piped.DeclaredCursor),
    pipes.Ahead: Implementation(cursor=piped.AheadCursor),
}


def implementation(node: Node) -> Implementation:
    """An order that can also run on a stream has a row of its own."""
    return TABLE.get(type(structure.order_of(node))) or TABLE[type(node)]
