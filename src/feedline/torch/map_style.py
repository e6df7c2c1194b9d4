"""A map-style dataset as a source, and the samplers that choose from it."""

import contextlib
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.chunk import Chunk
from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.core.source import Source
from feedline.plan.leaves import Read
from feedline.plan.node import ELEMENT
from feedline.plan.structure import Sampled
from feedline.runtime.index.access import Access, Builder, ReadAccess, sample_keys, sampled_access
from feedline.runtime.stage.feeds import SamplerFeed, Task
from feedline.runtime.stage.task import Env, Selection
from feedline.runtime.table import TABLE, Implementation
from feedline.torch.collation import WholeBatch
from feedline.torch.racks import Rack, snapshot

# Positions from here on stand for a sampler's keys that are no indices, which travel beside their task.
_FIRST_KEY = 2**37

_Errors = dict[int, tuple[str, BaseException]]


def length_of(owner: Any) -> int | None:
    try:
        return len(owner)
    except (TypeError, NotImplementedError):
        return None


class MapStyle(Source, builtin=True):
    """`keys` are the dataset's keys in stored order, where they are not 0, 1, 2 and so on."""

    columns = ELEMENT

    def __init__(self, dataset: Any, keys: Sequence[Any] | None) -> None:
        self.dataset = dataset
        self.keys = keys
        self.size = length_of(dataset)

    @property
    def user_code(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return qualified_name(type(self.dataset))

    def __len__(self) -> int:
        return _FIRST_KEY if self.size is None else self.size

    def locate(self, index: int) -> str:
        if index >= _FIRST_KEY:
            return "a key from the sampler"
        return super().locate(index) if self.keys is None else f"key {self.keys[index]!r} of {self.label}"


@dataclass(frozen=True, eq=False)
class ReadSamples(Read):
    """The samples of a map-style dataset.

    Attributes:
        batched: otherwise each sample counts as a batch.
        stacked: default collation follows.
        changing: the length may differ between epochs.
    """

    tag = "ReadSamples"

    source: MapStyle
    batched: bool = True
    stacked: bool = False
    changing: bool = False

    @property
    def grouped(self) -> bool:
        return not self.batched

    @property
    def may_change_length(self) -> bool:
        return self.changing

    def describe(self) -> str:
        return self.source.label if self.source.size is None or self.changing else super().describe()


@dataclass(frozen=True, eq=False)
class SampledAsGiven(Sampled):
    """The DataLoader itself tells the sampler of the epoch. With `any_key`, it may yield whatever the dataset takes."""

    tag = "SampledAsGiven"

    any_key: bool = False

    def begin_epoch(self, epoch: int) -> None:
        pass


class Dealt:
    """Every `count`-th item of a sampler. The last round is filled with the first items."""

    def __init__(self, sampler: Iterable[Any], count: int, index: int) -> None:
        self._sampler, self._count, self._index = sampler, count, index
        self.__qualname__ = f"{qualified_name(sampler)} over {count} ranks"

    def __iter__(self) -> Iterator[Any]:
        items, first = itertools.chain(self._sampler), None
        while turn := list(itertools.islice(items, self._count)):
            first = first or turn
            yield turn[self._index] if self._index < len(turn) else first[(self._index - len(turn)) % len(first)]

    def __len__(self) -> int:
        return -(-len(self._sampler) // self._count)  # type: ignore[arg-type]


@dataclass(frozen=True)
class _KeyedSelection(Selection):
    keys: Sequence[Any] = ()


@dataclass(frozen=True)
class _KeyedEnv(Env):
    keys: Sequence[Any] = ()


class _KeyFeed(SamplerFeed):
    _node: SampledAsGiven
    _keys: list[Any]

    def _index(self, item: Any) -> int:
        if type(item) is int and 0 <= item < self._size:
            return item
        if not self._node.any_key:
            return super()._index(item)
        with contextlib.suppress(TypeError):
            if not getattr(item, "ndim", 0) and 0 <= operator.index(item) < self._size:
                return operator.index(item)
        self._keys.append(item.copy() if isinstance(item, list | np.ndarray) else item)
        return _FIRST_KEY + len(self._keys) - 1

    def take(self, count: int, want: int) -> Task | None:
        self._keys = []
        task = super().take(count, want)
        if task is not None and self._keys:
            task.value = _KeyedSelection(**vars(task.value), keys=self._keys)
        return task


class _KeyAccess(Access):
    def __init__(self, node: SampledAsGiven, builder: Builder) -> None:
        self.node = node
        self.inputs = [sampled_access(node, builder)]

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        if isinstance(selection, _KeyedSelection):
            env = _KeyedEnv(**vars(env), keys=selection.keys)
        return self.inputs[0].fetch(selection, env)


class _SampleAccess(ReadAccess):
    node: ReadSamples

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        # A key's number depends on how the tasks were cut, so it must not reach the seeds.
        node, records = self.node, np.minimum(selection.indices, _FIRST_KEY)
        chunk = Chunk(
            [],
            sample_keys(node.id, records, selection.laps),
            records + self.base,
            selection.positions,
            selection.seed_groups,
        )
        if env.only_origins:
            return chunk
        keys: list[Any] = selection.indices.tolist()
        if isinstance(env, _KeyedEnv):
            keys = [key if key < _FIRST_KEY else env.keys[key - _FIRST_KEY] for key in keys]
        elif node.source.keys is not None:
            keys = [node.source.keys[key] for key in keys]
        dataset, origins = node.source.dataset, chunk.origins.tolist()
        at_once = node.batched and getattr(dataset, "__getitems__", None)
        at_work = workspace.current.sample or [0]
        samples: list[Any] = []
        errors: _Errors = {}
        for begin, end in itertools.pairwise(chunk.seed_edges()):
            env.seed_user_code(node.id, chunk.keys[begin])
            if at_once:
                samples += self._read_batch(keys[begin:end], begin, errors)
                continue
            rack = Rack(end - begin if node.stacked else 0)
            for row in range(begin, end):
                at_work[0] = origins[row]
                try:
                    samples.append(rack.take(dataset[keys[row]]) if rack.useful else dataset[keys[row]])
                except Exception as error:
                    errors[row] = (node.source.label, error)
            if node.batched and end - begin == 1 and end < len(keys) and begin not in errors:
                # torch collates before it reads on, so with batches of one a dataset may fill the same array again.
                samples[-1] = snapshot(samples[-1])
        for row, (label, failure) in errors.items():
            if records[row] == _FIRST_KEY:
                errors[row] = (f"{label}[{keys[row]!r:.200}]", failure)
        return chunk.without(errors).with_columns([samples])

    def _read_batch(self, keys: list[Any], begin: int, errors: _Errors) -> list[Any]:
        source = self.node.source
        try:
            result = source.dataset.__getitems__(keys)
        except Exception as error:
            found = len(errors)
            singles = enumerate(keys if len(keys) > 1 else [], begin)
            samples = [sample for row, key in singles for sample in self._read_batch([key], row, errors)]
            if len(errors) == found:
                errors[begin] = (source.label, error)
                return samples[1:]
            if samples and type(samples[0]) is WholeBatch:
                row = list(errors)[found]
                mistake = PipelineMistake(f"{errors[row][1]!r}, and __getitems__ gives no list to leave it out of")
                mistake.__cause__ = errors[row][1]
                errors[row] = (source.label, mistake)
            return samples
        if type(result) is list and len(result) == len(keys):
            return result
        return [WholeBatch(result, len(keys))] * len(keys)


TABLE[SampledAsGiven] = Implementation(access=_KeyAccess, feed=_KeyFeed)
TABLE[ReadSamples] = Implementation(access=_SampleAccess)
