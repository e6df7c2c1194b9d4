"""From the attributes of a DataLoader to a plan, and the arguments of the `Loader` that runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import BatchSampler, DistributedSampler, IterableDataset, RandomSampler

from feedline.api.base import DatasetBase, MakesPlan
from feedline.api.dividing import sharded
from feedline.api.output import converters
from feedline.core.errors import warn
from feedline.core.launchers import job_ranks
from feedline.core.transform import Function, Transform
from feedline.plan.analysis.reshuffling import fully_shuffled, stored_order
from feedline.plan.batching import Collate, Group
from feedline.plan.collators import Stack
from feedline.plan.leaves import ReadBatches, ReadSamples
from feedline.plan.node import ELEMENT, Node
from feedline.plan.orders import Permute, Shard
from feedline.plan.rowwise import Map, Op
from feedline.plan.structure import Reorder, Sampled
from feedline.torch.adapter import PlanDataset
from feedline.torch.collation import CollateSamples, default_collate
from feedline.torch.lowering import Lowered, lower
from feedline.torch.ranks import ranks_of_sampler
from feedline.usercode.batches import BatchReader
from feedline.usercode.indexed import Keyed, keys_of
from feedline.usercode.map_style import Dealt, MapStyle

if TYPE_CHECKING:
    from feedline.torch.dataloader import DataLoader


@dataclass(frozen=True)
class Sampling:
    """What a loader's samplers come to. `sampler` is None where the loader made it itself, and then never runs."""

    sampler: Any
    shuffle: bool | None
    size: int | None
    drop_last: bool
    yields_batches: bool

    @property
    def batched(self) -> bool:
        return self.yields_batches or self.size is not None

    @classmethod
    def of(cls, loader: "DataLoader[Any]") -> "Sampling":
        batches, sampler, size, drop_last = loader.batch_sampler, loader.sampler, None, False
        if type(batches) is BatchSampler:
            sampler, size, drop_last = batches.sampler, batches.batch_size, batches.drop_last
        elif batches is not None:
            return cls(batches, None, None, False, True)
        if sampler is not loader._own_sampler:
            return cls(sampler, None, size, drop_last, False)
        return cls(None, True if isinstance(sampler, RandomSampler) else loader._shuffle, size, drop_last, False)


@dataclass
class Design:
    plan: Node
    notes: list[str] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)
    lowered: Lowered | None = None


def design(loader: "DataLoader[Any]", changing: bool) -> Design:
    """With `changing`, the dataset has hooks or a state of its own."""
    dataset, sampling = loader._source, Sampling.of(loader)
    stock = torch.utils.data.default_collate if sampling.batched else torch.utils.data.default_convert
    function = None if loader.collate_fn is stock else loader.collate_fn
    shard = Shard(*(loader._ranks or job_ranks())) if loader.distributed else None
    if isinstance(dataset, DatasetBase | PlanDataset):
        return _for_columns(dataset._plan, _sharding_once(sampling, loader._plan_ranks), shard, function)
    if isinstance(dataset, MakesPlan):
        return Design(
            _collated(_grouped(dataset._feedline_plan(sampling.shuffle), sampling, shard), sampling, function)
        )
    if isinstance(dataset, IterableDataset):
        return _for_iterable(loader, sampling, shard, function)

    lowered = lower(dataset) if loader.optimize else None
    notes = ["turned off"] if lowered is None else lowered.notes
    if lowered is None or lowered.plan is None:
        keys = keys_of(dataset) if isinstance(dataset, Keyed) and sampling.sampler is None else None
        source = MapStyle(dataset, None if isinstance(keys, range) and keys == range(len(keys)) else keys)
        if source.size is None and (sampling.sampler is None or loader.on_error == "replace"):
            raise TypeError(f'{source.label} has no __len__, so it needs a sampler, and cannot have on_error="replace"')
        rows: Node = ReadSamples(source, batched=sampling.batched, stacked=function is None, changing=changing)
    else:
        rows = lowered.plan if sampling.batched and function is None else lowered.elements()
    groups = _grouped(Reorder(rows, Permute()) if sampling.shuffle else rows, sampling, shard)
    if lowered is None or lowered.plan is None:
        return Design(_collated(groups, sampling, function), notes, lowered=lowered)
    plan = lowered.collate(groups) if rows is lowered.plan and function is None and sampling.batched else None
    arguments = {"executor": "threads"} if lowered.whole and function is None else {}
    return Design(plan or _collated(groups, sampling, function), notes, arguments, lowered)


def _sharding_once(sampling: Sampling, ranks: int | None) -> Sampling:
    """`ranks` is the number among which the plan is sharded already, if it is."""
    if ranks is None or ranks_of_sampler(sampling.sampler) != ranks:
        return sampling
    twice = f"the dataset is sharded among {ranks} ranks already, and a DistributedSampler would lose rows"
    if type(sampling.sampler) is not DistributedSampler:
        raise ValueError(f"{twice}. Leave out shard(), or give Lightning's Trainer use_distributed_sampler=False")
    warn(f"{twice}, so it is not used")
    return replace(sampling, sampler=None)


def _grouped(rows: Node, sampling: Sampling, shard: Shard | None) -> Node:
    if (sampler := sampling.sampler) is not None:
        if shard is not None:
            if ranks_of_sampler(sampler) is not None:
                raise ValueError(
                    "a DistributedSampler shards already, and distributed=True would lose rows by doing so again"
                )
            sampler = Dealt(sampler, shard.count, shard.index)
        rows = Sampled(rows, sampler, sampling.yields_batches, any_key=isinstance(rows, ReadSamples))
    elif shard is not None:
        rows = sharded(rows, shard)
    return rows if sampling.size is None else Group(rows, sampling.size, sampling.drop_last)


def _collated(groups: Node, sampling: Sampling, function: Callable[[Any], Any] | None) -> Node:
    if sampling.batched:
        return Collate(groups, CollateSamples(function))
    convert = Function(function or torch.utils.data.default_convert, unpack=False)
    return Map(groups, (Op(convert),), ELEMENT, ELEMENT)


class AsSample(Transform, builtin=True):
    """A row of named columns as the tuple of tensors that a `collate_fn` expects."""

    def __init__(self, plan: Node) -> None:
        self._convert: Sequence[Callable[[Any], Any]] = converters(plan, "torch") or ()

    def compute(self, *values: Any) -> tuple[tuple[Any, ...]]:
        return (tuple(convert(value) for convert, value in zip(self._convert, values, strict=True)),)

    def __repr__(self) -> str:
        return "AsSample"


def _for_columns(rows: Node, sampling: Sampling, shard: Shard | None, function: Callable[[Any], Any] | None) -> Design:
    if sampling.sampler is not None:
        rows = stored_order(rows)
    elif sampling.shuffle:
        rows = fully_shuffled(rows)
    if function is not None and rows.named:
        rows = Map(rows, (Op(AsSample(rows)),), rows.columns, ELEMENT)
    groups = _grouped(rows, sampling, shard)
    if not rows.named:
        return Design(_collated(groups, sampling, function))
    return Design(Collate(groups, Stack()) if sampling.batched else groups, arguments={"output": "torch"})


def _for_iterable(
    loader: "DataLoader[Any]",
    sampling: Sampling,
    shard: Shard | None,
    function: Callable[[Any], Any] | None,
) -> Design:
    dataset, workers = loader._source, loader.num_workers
    collate = function or (default_collate if sampling.batched else torch.utils.data.default_convert)
    ranks = job_ranks() if shard is None else (1, 0)
    reader = BatchReader(dataset, sampling.size, sampling.drop_last, collate, function is None, ranks)
    plan: Node = ReadBatches(dataset.__iter__, tuple, ELEMENT, dataset, reader=reader, splits=loader.self_sharding)
    if not workers:
        place = "on the caller's thread"
    elif loader.self_sharding is None:
        place = f"by each of {workers} workers if it reads get_worker_info(), and otherwise by one"
    else:
        place = f"by each of {workers} workers" if loader.self_sharding else "by one worker"
    notes = [f"nothing was lowered: an iterable dataset is read and batched {place}"]
    return Design(plan if shard is None else sharded(plan, shard), notes)
