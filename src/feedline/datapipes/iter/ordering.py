"""Pipes that move, choose and repeat elements without looking at them."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from feedline.api.dividing import sharded
from feedline.api.sharding import shard_numbers
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.launchers import job_ranks
from feedline.core.rng import combine
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.iter.batching import UnBatcher
from feedline.datapipes.planning import SHUFFLE_BUFFER, Build, Seed, beneath_maps
from feedline.datapipes.steps import when_known
from feedline.plan.analysis.reshuffling import fixed_order, reshuffles
from feedline.plan.node import INFINITE, Node
from feedline.plan.orders import Repeat, Shard, Slice, Split, Window
from feedline.plan.pipes import Ahead, Piped, Run, with_length
from feedline.plan.structure import Reorder
from feedline.usercode import torch_loader
from feedline.usercode.copying import snapshot


@functional_datapipe("shuffle")
@shared_args(PIPE)
class Shuffler(Planned[Any]):
    """Shuffles the elements anew in each epoch. A loader that is given `shuffle=False` turns it off.

    As a method, it is `pipe.shuffle`.

    Args:
        datapipe: shared; see help().
        buffer_size: the number of elements that are mixed at a time. A small buffer cannot mix data that is sorted.
        unbatch_level: how many levels of batches to take apart first, or -1 for all.
        default: whether it shuffles where the loader does not say. With False, only `shuffle=True` turns it on.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        *,
        buffer_size: int = SHUFFLE_BUFFER,
        unbatch_level: int = 0,
        default: bool = True,
    ) -> None:
        self.datapipe = UnBatcher(datapipe, unbatch_level) if unbatch_level else as_pipe("datapipe", datapipe)
        self.buffer_size = min(checks.integer("buffer_size", buffer_size, 1), INFINITE)
        self._default = checks.boolean("default", default)

    def _node(self, build: Build) -> Node:
        node = build.plan(self.datapipe)
        return beneath_maps(node, Window(self.buffer_size)) if build.shuffles(self._default) else node


@functional_datapipe("sharding_filter")
@shared_args(PIPE)
class ShardingFilter(Planned[Any]):
    """In a distributed job, keeps this rank's share of the elements. Workers need no filter.

    As a method, it is `pipe.sharding_filter`.

    Args:
        source_datapipe: shared; see help().
        sharding_group_filter: torch's `SHARDING_PRIORITIES.MULTIPROCESSING` keeps it from dividing among ranks. Any
            other value changes nothing.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], sharding_group_filter: Any = None) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        group = getattr(sharding_group_filter, "name", sharding_group_filter)
        self._by_rank = group not in ("MULTIPROCESSING", 3)
        self._share: tuple[int, int] | None = None

    def apply_sharding(self, num_of_instances: int, instance_id: int, sharding_group: Any = None) -> None:
        """Sets the number of ranks and this one's, in place of the job's.

        Args:
            num_of_instances: the number of ranks that share the elements.
            instance_id: this rank's number, from 0.
            sharding_group: accepted for torch's loader and ignored.
        """
        # In its workers, torch's loader calls this with numbers that count them too.
        if torch_loader.worker() is None:
            self._share = shard_numbers(num_of_instances, instance_id)

    def _node(self, build: Build) -> Node:
        before, build.worker_divided = build.worker_divided, False
        node = build.plan(self.source_datapipe)
        count, index = self._share or (job_ranks() if self._by_rank else (1, 0))
        if count > 1:
            node = sharded(node, Shard(count, index, "uneven"))
        if build.worker is not None and not build.worker_divided:
            node = beneath_maps(node, build.worker)
        build.worker_divided = before or build.worker is not None
        return node


@functional_datapipe("header")
@shared_args(PIPE)
class Header(Planned[Any]):
    """Gives only the first elements. If the input's length is not known, `len` is `limit`.

    As a method, it is `pipe.header`.

    Args:
        source_datapipe: shared; see help().
        limit: the most elements to give, or None for all.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], limit: int | None = 10) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.limit = checks.optional_integer("limit", limit, 0, INFINITE)

    def _node(self, build: Build) -> Node:
        node = build.plan(self.source_datapipe)
        if self.limit is None:
            return node
        first = Reorder(node, Slice(0, self.limit))
        return with_length(first, self.limit) if first.length() is None else first


@functional_datapipe("set_length")
@shared_args(PIPE)
class LengthSetter(Planned[Any]):
    """Declares what `len` gives. The elements stay as they are.

    As a method, it is `pipe.set_length`.

    Args:
        source_datapipe: shared; see help().
        length: the number of elements to declare, which is not checked.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], length: int) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.length = checks.integer("length", length, 0)

    def _node(self, build: Build) -> Node:
        return with_length(build.plan(self.source_datapipe), self.length)


@functional_datapipe("cycle")
@shared_args(PIPE)
class Cycler(Planned[Any]):
    """Goes through its input several times. Earlier shuffles and random steps draw anew each time.

    As a method, it is `pipe.cycle`.

    Args:
        source_datapipe: shared; see help().
        count: how many times to go through it. None means without end.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], count: int | None = None) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.count = checks.optional_integer("count", count, 0, INFINITE)

    def _node(self, build: Build) -> Node:
        order = Repeat() if self.count is None else Repeat(self.count) if self.count else Slice(0, 0)
        return Reorder(build.plan(self.source_datapipe), order)


@functional_datapipe("repeat")
@shared_args(PIPE)
class Repeater(Planned[Any]):
    """Gives each element several times in a row.

    As a method, it is `pipe.repeat`.

    Args:
        source_datapipe: shared; see help().
        times: how often each element is given, at least 1.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], times: int) -> None:
        self.source_datapipe, self.times = (
            as_pipe("source_datapipe", source_datapipe),
            checks.integer("times", times, 1),
        )

    def _node(self, build: Build) -> Node:
        size = when_known(lambda lengths: lengths[0] * self.times)
        return Piped((build.plan(self.source_datapipe),), self._repeated, f"repeat({self.times})", size, expands=True)

    def _repeated(self, run: Run) -> Iterator[Any]:
        for element in run.open():
            yield from map(snapshot, itertools.repeat(element, self.times - 1))
            yield element
            run.settle()


@functional_datapipe("prefetch")
@shared_args(PIPE)
class Prefetcher(Planned[Any]):
    """Lets a source without `__len__` be read ahead. Other sources are read ahead in any case. It starts no thread.

    As a method, it is `pipe.prefetch`.

    Args:
        source_datapipe: shared; see help().
        buffer_size: the number of elements to ask the source for at a time.
    """

    def __init__(self, source_datapipe: IterDataPipe[Any], buffer_size: int = 10) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.buffer_size = checks.integer("buffer_size", buffer_size, 1)

    def _node(self, build: Build) -> Node:
        node = build.plan(self.source_datapipe)
        return Ahead(node, self.buffer_size) if node.live else node


class _Part(Planned[Any]):
    """The elements whose rank in a seeded permutation lies from `start` to `stop`. All parts share `seed`."""

    def __init__(self, source: IterDataPipe[Any], total: int, start: int, stop: int, seed: Seed) -> None:
        self.source_datapipe, self._bounds, self._seed = source, (total, start, stop), seed

    def override_seed(self, seed: int) -> Self:
        """Divides the elements anew, for all the parts."""
        self._seed.value = checks.integer("seed", seed)
        return self

    def _node(self, build: Build) -> Node:
        # Whatever each part's loader is told, all must see the same order, or they would overlap.
        key = combine(0, "split", self._seed.value or 0)
        whole, split = build.untold(self.source_datapipe), Split(*self._bounds, key)
        size = split.stop - split.start
        part = Piped(
            (fixed_order(whole, key),),
            functools.partial(_kept, split),
            str(split),
            lambda _: size,
            carries=lambda position, made: type(position) is int and made <= position <= split.total,
        )
        return Reorder(part, Window(SHUFFLE_BUFFER)) if reshuffles(whole) and build.shuffles() else part


def _kept(split: Split, run: Run) -> Iterator[Any]:
    step, chosen = 4096, set[int]()
    start = run.carry or 0
    for position, element in enumerate(run.open(), start):
        if position >= split.total:
            raise ValueError(f"random_split was told of {split.total:,} elements, but there are more")
        if (position - start) % step == 0:
            chosen = set((position + split.keeps(np.arange(position, position + step))).tolist())
        if position in chosen:
            yield element
            run.settle(position + 1)


@functional_datapipe("random_split")
@shared_args(PIPE)
class RandomSplitter(IterDataPipe[Any]):
    """Splits the elements at random into a list of disjoint pipes. Each keeps the order of the input.

    As a method, it is `pipe.random_split`.

    Args:
        source_datapipe: shared; see help().
        weights: `{name: weight}` for each part, on any scale, such as `{"train": 0.9, "valid": 0.1}`.
        seed: the integer that decides which part each element belongs to.
        total_length: the number of elements in the input. It is required if the input has no `len`.
        target: the name of one part. Only its pipe is returned then, not a list.
    """

    def __new__(
        cls,
        source_datapipe: IterDataPipe[Any],
        weights: Mapping[Any, float],
        seed: int,
        total_length: int | None = None,
        target: Any = None,
    ) -> Any:
        source: Any = as_pipe("source_datapipe", source_datapipe)
        if not isinstance(weights, Mapping) or not weights:
            raise TypeError(f"weights must map the name of each part to its weight, not {weights!r}")
        if total_length is None:
            try:
                total_length = len(source)
            except TypeError:
                raise TypeError("random_split needs total_length, since its input's length is not known") from None
        total, shared = checks.integer("total_length", total_length, 0), Seed(checks.integer("seed", seed))
        sums = list(
            itertools.accumulate((checks.number("weights", weight, 0) for weight in weights.values()), initial=0)
        )
        edges = [round(total * (part / checks.positive("the sum of weights", sums[-1]))) for part in sums]
        parts = [_Part(source, total, *bounds, shared) for bounds in itertools.pairwise(edges)]
        if target is not None and target not in weights:
            raise KeyError(f"target must be one of {list(weights)}, not {target!r}")
        return parts if target is None else parts[list(weights).index(target)]
