"""Pipes that make batches and take them apart."""

import functools
import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.describe import qualified_name
from feedline.core.docstrings import shared_args
from feedline.core.transform import Transform
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import DataChunk, IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.planning import Build, beneath_maps
from feedline.datapipes.steps import Call, expanded, mapped
from feedline.plan.batching import BatchInfo, Collate, Collator, Group
from feedline.plan.node import Node
from feedline.plan.orders import Window
from feedline.plan.pipes import Piped, Run, with_length


class AsList(Collator, builtin=True):
    def __init__(self, wrapper_class: Callable[[list[Any]], Any]) -> None:
        self._wrap = wrapper_class
        self.user_code = wrapper_class not in (DataChunk, list, tuple)

    def collate(self, columns: tuple[str, ...], members: list[Column], info: BatchInfo) -> Sequence[Any]:
        return [self._wrap(list(members[0]))]


def batched(node: Node, size: int, drop_last: bool = False, wrap: Callable[[list[Any]], Any] = DataChunk) -> Node:
    return Collate(Group(node, size, drop_last), AsList(wrap))


@functional_datapipe("batch")
@shared_args(PIPE)
class Batcher(Planned[DataChunk[Any]]):
    """Gathers consecutive elements into lists.

    As a method, it is `pipe.batch`.

    Args:
        datapipe, batch_size, drop_last, wrapper_class: shared; see help().
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        batch_size: int,
        drop_last: bool = False,
        wrapper_class: Callable[[list[Any]], Any] = DataChunk,
    ) -> None:
        self.datapipe, self.batch_size = as_pipe("datapipe", datapipe), checks.integer("batch_size", batch_size, 1)
        self.drop_last = checks.boolean("drop_last", drop_last)
        self.wrapper_class = checks.function("wrapper_class", wrapper_class)

    def _node(self, build: Build) -> Node:
        return batched(build.plan(self.datapipe), self.batch_size, self.drop_last, self.wrapper_class)


def _members(level: int, batch: Any) -> list[Any]:
    if not level or (level < 0 and not isinstance(batch, list)):
        return [batch]
    if not isinstance(batch, list):
        raise TypeError(f"unbatch_level is deeper than the batches: it met a {type(batch).__name__}, not a list")
    return batch if level == 1 else [member for inner in batch for member in _members(level - 1, inner)]


def unbatched(node: Node, level: int = 1) -> Node:
    return expanded(node, f"unbatch({level})", functools.partial(_members, level), calls_user=False)


@functional_datapipe("unbatch")
@shared_args(PIPE)
class UnBatcher(Planned[Any]):
    """Takes batches apart, and gives their members one by one.

    As a method, it is `pipe.unbatch`.

    Args:
        datapipe: shared; see help().
        unbatch_level: how many levels of nested lists to take apart, or -1 for all.
    """

    def __init__(self, datapipe: IterDataPipe[Any], unbatch_level: int = 1) -> None:
        self.datapipe = as_pipe("datapipe", datapipe)
        self.unbatch_level = checks.integer("unbatch_level", unbatch_level, -1)

    def _node(self, build: Build) -> Node:
        return unbatched(build.plan(self.datapipe), self.unbatch_level)


class ShuffleMembers(Transform, builtin=True):
    random = True
    holds_gil = True

    def compute(self, *values: Any, **keywords: Any) -> Any:
        (batch,) = values
        return DataChunk(batch[place] for place in keywords["rng"].permutation(len(batch)).tolist())


@functional_datapipe("in_batch_shuffle")
@shared_args(PIPE)
class InBatchShuffler(Planned[DataChunk[Any]]):
    """Shuffles the members of each batch.

    As a method, it is `pipe.in_batch_shuffle`.

    Args:
        datapipe: shared; see help().
    """

    def __init__(self, datapipe: IterDataPipe[Any]) -> None:
        self.datapipe = as_pipe("datapipe", datapipe)

    def _node(self, build: Build) -> Node:
        node = build.plan(self.datapipe)
        return mapped(node, ShuffleMembers()) if build.shuffles() else node


@functional_datapipe("bucketbatch")
@shared_args(PIPE)
class BucketBatcher(Planned[DataChunk[Any]]):
    """Makes batches of similar elements, by sorting buckets of them before they are cut into batches.

    As a method, it is `pipe.bucketbatch`.

    Args:
        datapipe, batch_size, drop_last: shared; see help().
        batch_num: the number of batches in a bucket.
        bucket_num: the number of buckets that the elements are shuffled within first.
        sort_key: a function that is given a whole bucket as a list, and returns it sorted. It is not a key of one
            element. Without it, the elements are only shuffled and batched.
        use_in_batch_shuffle: True shuffles within consecutive pools, and the sorted batches within runs of
            `bucket_num`, so not at all if that is 1. False uses sliding buffers, which mix the batches too.
        in_batch_shuffle: an older name of `use_in_batch_shuffle`, which overrules it if given.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        batch_size: int,
        drop_last: bool = False,
        batch_num: int = 100,
        bucket_num: int = 1,
        sort_key: Callable[[list[Any]], list[Any]] | None = None,
        use_in_batch_shuffle: bool = True,
        in_batch_shuffle: bool | None = None,
    ) -> None:
        self.datapipe, self.batch_size = as_pipe("datapipe", datapipe), checks.integer("batch_size", batch_size, 1)
        self.drop_last = checks.boolean("drop_last", drop_last)
        self._bucket = self.batch_size * checks.integer("batch_num", batch_num, 1)
        self.bucket_num = checks.integer("bucket_num", bucket_num, 1)
        self.sort_key = sort_key and checks.function("sort_key", sort_key)
        chosen = use_in_batch_shuffle if in_batch_shuffle is None else in_batch_shuffle
        self._in_pools = checks.boolean("use_in_batch_shuffle", chosen)

    def _node(self, build: Build) -> Node:
        node, shuffles = build.plan(self.datapipe), build.shuffles()
        length = node.length()
        if shuffles and (self.bucket_num > 1 or self.sort_key is None):
            node = self._mixed(node, self._bucket * self.bucket_num)
        if self.sort_key is not None:
            step = Call(self.sort_key, f"bucketbatch({qualified_name(self.sort_key)})")
            node = unbatched(mapped(batched(node, self._bucket), step))
        node = batched(node if length is None else with_length(node, length), self.batch_size, self.drop_last)
        if shuffles and self.sort_key is not None:
            length = node.length()
            node = self._mixed(node, self.bucket_num if self._in_pools else self._bucket)
            return node if length is None else with_length(node, length)
        return node

    def _mixed(self, node: Node, size: int) -> Node:
        return (
            unbatched(mapped(batched(node, size), ShuffleMembers()))
            if self._in_pools
            else beneath_maps(node, Window(size))
        )


@functional_datapipe("groupby")
@shared_args(PIPE)
class Grouper(Planned[Any]):
    """Gathers the elements that share a key into lists. At the end, all waiting groups are given, whatever their size.

    As a method, it is `pipe.groupby`.

    Args:
        datapipe: shared; see help().
        group_key_fn: a function from an element to its key, which must be hashable.
        keep_key: shared; see help().
        buffer_size: the most elements that may wait, or None for no limit. When that many do, the largest group is
            given.
        group_size: the number of members at which a group is complete, and is given at once.
        guaranteed_group_size: the fewest members that a group may have when a full buffer pushes it out. It needs
            `group_size`, which is also its default.
        drop_remaining: True leaves out a group that is pushed out with too few members. With False, that is an error.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        group_key_fn: Callable[[Any], Any],
        *,
        keep_key: bool = False,
        buffer_size: int | None = 10000,
        group_size: int | None = None,
        guaranteed_group_size: int | None = None,
        drop_remaining: bool = False,
    ) -> None:
        self.datapipe, self.group_key_fn = as_pipe("datapipe", datapipe), checks.function("group_key_fn", group_key_fn)
        self.keep_key, self.drop_remaining = checks.boolean("keep_key", keep_key), bool(drop_remaining)
        self.buffer_size = checks.optional_integer("buffer_size", buffer_size, 1)
        self.group_size = checks.optional_integer("group_size", group_size, 1, self.buffer_size)
        if guaranteed_group_size is not None and group_size is None:
            raise ValueError("guaranteed_group_size needs a group_size")
        least = checks.optional_integer("guaranteed_group_size", guaranteed_group_size, 1, self.group_size)
        self.guaranteed_group_size = least or self.group_size or 1

    def _node(self, build: Build) -> Node:
        label = f"groupby({qualified_name(self.group_key_fn)}, {self.buffer_size}, {self.group_size})"
        return Piped((build.plan(self.datapipe),), self._groups, label, calls_user=True)

    def _groups(self, run: Run) -> Iterator[Any]:
        groups: dict[Any, DataChunk[Any]] = {}
        waiting = 0
        for element in run.open():
            key = self.group_key_fn(element)
            groups.setdefault(key, DataChunk()).append(element)
            waiting += 1
            if len(groups[key]) != self.group_size:
                if waiting != self.buffer_size:
                    continue
                key = max(groups, key=lambda other: len(groups[other]))
            group = groups.pop(key)
            waiting -= len(group)
            if len(group) >= self.guaranteed_group_size:
                yield (key, group) if self.keep_key else group
            elif not self.drop_remaining:
                raise ValueError(
                    f"{self.buffer_size:,} elements are waiting, and the largest group, {key!r}, has {len(group)} of "
                    f"the {self.guaranteed_group_size} that it needs. Raise buffer_size, or pass drop_remaining=True"
                )
            if not groups:
                run.settle()
        yield from groups.items() if self.keep_key else groups.values()


class _ByLength:
    __slots__ = ("element", "length")

    def __init__(self, length: int, element: Any) -> None:
        self.length, self.element = length, element

    def __lt__(self, other: "_ByLength") -> bool:
        return self.length < other.length


@functional_datapipe("max_token_bucketize")
@shared_args(PIPE)
class MaxTokenBucketizer(Planned[DataChunk[Any]]):
    """Makes batches that hold a limited number of tokens, always taking the shortest waiting element next.

    As a method, it is `pipe.max_token_bucketize`.

    Args:
        datapipe: shared; see help().
        max_token_count: the most tokens that a batch may hold.
        len_fn: a function from an element to its number of tokens.
        min_len: the least length to keep. Shorter elements are left out without a warning.
        max_len: the greatest length to keep, by default `max_token_count`. Longer elements are left out without a
            warning.
        buffer_size: the number of waiting elements among which the shortest is chosen.
        include_padding: True counts each member as being as long as the longest in its batch.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        max_token_count: int,
        len_fn: Callable[[Any], int] = len,
        min_len: int = 0,
        max_len: int | None = None,
        buffer_size: int = 1000,
        include_padding: bool = False,
    ) -> None:
        self.datapipe, self.len_fn = as_pipe("datapipe", datapipe), checks.function("len_fn", len_fn)
        self.max_token_count = checks.integer("max_token_count", max_token_count, 1)
        self.max_len = checks.integer("max_len", max_token_count if max_len is None else max_len, 0, max_token_count)
        self.min_len = checks.integer("min_len", min_len, 0, self.max_len)
        self.buffer_size = checks.integer("buffer_size", buffer_size, 1)
        self.include_padding = checks.boolean("include_padding", include_padding)

    def _node(self, build: Build) -> Node:
        sizes = (self.max_token_count, self.min_len, self.max_len, self.buffer_size, self.include_padding)
        return Piped((build.plan(self.datapipe),), self._batches, f"max_token_bucketize{sizes}", calls_user=True)

    def _shortest_first(self, run: Run) -> Iterator[_ByLength]:
        heap: list[_ByLength] = []
        for element in run.open():
            if self.min_len <= (length := self.len_fn(element)) <= self.max_len:
                heapq.heappush(heap, _ByLength(length, element))
                if len(heap) == self.buffer_size:
                    yield heapq.heappop(heap)
        while heap:
            yield heapq.heappop(heap)

    def _batches(self, run: Run) -> Iterator[DataChunk[Any]]:
        batch, tokens, longest = DataChunk[Any](), 0, 0
        for item in self._shortest_first(run):
            tokens, longest = tokens + item.length, max(longest, item.length)
            if (longest * (len(batch) + 1) if self.include_padding else tokens) > self.max_token_count:
                yield batch
                batch, tokens, longest = DataChunk(), item.length, item.length
            batch.append(item.element)
        if batch:
            yield batch
