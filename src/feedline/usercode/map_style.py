"""A map-style dataset, which is read a batch at a time as torch does, and the samplers that choose from it."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from feedline.core import workspace
from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.core.source import Source
from feedline.deferred import current
from feedline.usercode.copying import overlap
from feedline.usercode.hooks import length_of
from feedline.usercode.naming import name_row, row_beneath, with_files_in_hand
from feedline.usercode.stacking import BatchFiller

FIRST_KEY = 2**37
"""Indices from here on stand for a sampler's keys that are no indices, which travel beside their task."""
Errors = dict[int, tuple[str, BaseException]]


@dataclass(eq=False)
class WholeBatch:
    """Stands in each row of a batch for which `__getitems__` gave something else than a list of samples."""

    value: Any
    size: int


class MapStyle(Source, builtin=True):
    """`keys` are the dataset's keys in stored order, where they are not 0, 1, 2 and so on."""

    columns = ("",)

    def __init__(self, dataset: Any, keys: Sequence[Any] | None) -> None:
        self.dataset = dataset
        self.keys = keys
        self.size = length_of(dataset)
        self._large = True
        self._refills: bool | None = None

    @property
    def user_code(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return qualified_name(type(self.dataset))

    def __len__(self) -> int:
        return FIRST_KEY if self.size is None else self.size

    def locate(self, index: int) -> str:
        if index >= FIRST_KEY:
            return "a key from the sampler"
        if self.keys is not None:
            return f"key {self.keys[index]!r} of {self.label}"
        return name_row(self.dataset, index) or super().locate(index)

    def _failed(self, key: Any, error: Exception) -> tuple[str, Exception]:
        return qualified_name(type(row_beneath(self.dataset, key)[0])), with_files_in_hand(error)

    def read_samples(
        self, keys: list[Any], edges: list[int], begin: Callable[[int], None], origins: list[int], stacked: bool
    ) -> tuple[list[Any], Errors]:
        """The samples that did not fail. `begin(row)` seeds the batch that starts at each of `edges`.

        Copying a small tensor costs more than reading it. So after the first batch, only a dataset that has given
        the same memory twice is copied. One that starts to do so later has that task read again, with the same seeds.
        """
        dataset, copies, at_work = self.dataset, self._refills is not False and len(keys) > 1, workspace.current.sample
        samples: list[Any] = []
        given = [] if self._refills is None else samples
        errors: Errors = {}
        for first, end in itertools.pairwise(edges):
            begin(first)
            filler = BatchFiller(end - first if stacked and self._large else 0)
            for row in range(first, end):
                if at_work is not None:
                    at_work[0] = origins[row]
                current.file = None
                try:
                    sample = dataset[keys[row]]
                    if copies or filler.useful:
                        # Large samples are not kept, since they would double the memory of the batch.
                        if given is not samples and (len(given) < 2 or not filler.useful):
                            given.append(sample)
                        sample = filler.take(sample, copies)
                    samples.append(sample)
                except Exception as error:
                    errors[row] = self._failed(keys[row], error)
            self._large = filler.useful or (self._large and end - first < 2)
        if not self._refills and len(given) > 1:
            # A key that comes twice may well give the same memory twice.
            try:
                repeats = len(keys) - len(set(keys))
            except TypeError:
                repeats = 0
            self._refills = overlap(given, max(2, len(given) - repeats))
            if self._refills and not copies:
                return self.read_samples(keys, edges, begin, origins, stacked)
        return samples, errors

    def read_at_once(self, keys: list[Any], begin: int, errors: Errors) -> list[Any]:
        """Through `__getitems__`. `begin` is the row of the first key."""
        current.file = None
        try:
            result = self.dataset.__getitems__(keys)
        except Exception as error:
            found = len(errors)
            singles = enumerate(keys if len(keys) > 1 else [], begin)
            samples = [sample for row, key in singles for sample in self.read_at_once([key], row, errors)]
            if len(errors) == found:
                errors[begin] = self._failed(keys[0], error) if len(keys) == 1 else (self.label, error)
                return samples[1:]
            if samples and type(samples[0]) is WholeBatch:
                row = list(errors)[found]
                mistake = PipelineMistake(f"{errors[row][1]!r}, and __getitems__ gives no list to leave it out of")
                mistake.__cause__ = errors[row][1]
                errors[row] = (self.label, mistake)
            return samples
        if type(result) is list and len(result) == len(keys):
            return result
        return [WholeBatch(result, len(keys))] * len(keys)


class Dealt:
    """Every `count`-th item of a sampler. The last round is filled with the first items."""

    def __init__(self, sampler: Iterable[Any], count: int, index: int) -> None:
        self._sampler, self._count, self._index = sampler, count, index
        self.__qualname__ = f"{qualified_name(sampler)} over {count} ranks"

    def __iter__(self) -> Iterator[Any]:
        items, first = itertools.chain(self._sampler), None
        while lap := list(itertools.islice(items, self._count)):
            first = first or lap
            yield lap[self._index] if self._index < len(lap) else first[(self._index - len(lap)) % len(first)]

    def __len__(self) -> int:
        return -(-len(self._sampler) // self._count)  # type: ignore[arg-type]
