"""Pipes that make one stream of several."""

import bisect
import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from feedline.core import checks
from feedline.core.describe import qualified_name
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.core.rng import GOLDEN, Rng, combine
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.crossing import as_tuples
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import Call, mapped, same_length, when_known
from feedline.plan.node import ELEMENT, Node
from feedline.plan.pipes import Piped, Run
from feedline.plan.rowwise import Select
from feedline.plan.structure import Concat, Zip
from feedline.usercode.copying import owned, snapshot

_END: Any = object()


class _Joiner(Planned[Any]):
    def __init__(self, *datapipes: IterDataPipe[Any]) -> None:
        if not datapipes:
            raise ValueError(f"{type(self).__name__} needs at least one pipe")
        self.datapipes = tuple(as_pipe("each of datapipes", pipe) for pipe in datapipes)

    def _parts(self, build: Build) -> tuple[Node, ...]:
        return tuple(map(build.plan, self.datapipes))

    def _open(self, run: Run) -> list[Iterator[Any]]:
        return [run.open(part) for part in range(len(self.datapipes))]


@functional_datapipe("concat")
class Concater(_Joiner):
    """The elements of one pipe after those of another. Also written `+`.

    As a method, it is `pipe.concat`.

    Args:
        *datapipes: the pipes to read, in order.
    """

    def _node(self, build: Build) -> Node:
        return Concat(self._parts(build))


@functional_datapipe("zip")
class Zipper(_Joiner):
    """Tuples with an element of each pipe, until the shortest ends.

    As a method, it is `pipe.zip`.

    Args:
        *datapipes: the pipes to read side by side.
    """

    def _node(self, build: Build) -> Node:
        named = (Select(part, ELEMENT, (f"pipe {number}",)) for number, part in enumerate(self._parts(build)))
        return as_tuples(Zip(tuple(named)))


@functional_datapipe("zip_longest")
class ZipperLongest(_Joiner):
    """Tuples with an element of each pipe, or `fill_value` for those that have ended, until the longest ends.

    As a method, it is `pipe.zip_longest`.

    Args:
        *datapipes: the pipes to read side by side.
        fill_value: what stands in for the element of a pipe that has ended.
    """

    def __init__(self, *datapipes: IterDataPipe[Any], fill_value: Any = None) -> None:
        super().__init__(*datapipes)
        self.fill_value = fill_value

    def _node(self, build: Build) -> Node:
        return Piped(self._parts(build), self._rounds, "zip_longest", when_known(max), paired=True)

    def _rounds(self, run: Run) -> Iterator[tuple[Any, ...]]:
        for elements in itertools.zip_longest(*self._open(run), fillvalue=_END):
            yield tuple(snapshot(self.fill_value) if element is _END else element for element in elements)
            run.settle()


@functional_datapipe("mux")
class Multiplexer(_Joiner):
    """An element of each pipe in turn, in whole rounds, until the shortest ends.

    As a method, it is `pipe.mux`.

    Args:
        *datapipes: the pipes to take turns, in order.
    """

    def _node(self, build: Build) -> Node:
        return Piped(self._parts(build), self._rounds, "mux", when_known(lambda lengths: min(lengths) * len(lengths)))

    def _rounds(self, run: Run) -> Iterator[Any]:
        inputs = [((element, run.origin) for element in elements) for elements in self._open(run)]
        for taken in zip(*inputs, strict=False):
            for element, run.origin in taken:
                yield element
            run.settle()


@functional_datapipe("mux_longest")
class MultiplexerLongest(_Joiner):
    """An element of each pipe in turn, until all have ended.

    As a method, it is `pipe.mux_longest`.

    Args:
        *datapipes: the pipes to take turns, in order.
    """

    def _node(self, build: Build) -> Node:
        return Piped(self._parts(build), self._rounds, "mux_longest", when_known(sum))

    def _rounds(self, run: Run) -> Iterator[Any]:
        inputs = self._open(run)
        while inputs:
            for elements in list(inputs):
                if (element := next(elements, _END)) is _END:
                    inputs.remove(elements)
                else:
                    yield element
            run.settle()


class SampleMultiplexer(_Joiner):
    """Draws the pipe of each next element by weight, until all have ended. Each epoch draws anew.

    Args:
        pipes_to_weights_dict: `{pipe: weight}`, with weights above 0 on any scale. Every element still arrives once, so
            the weights decide only how early.
        seed: an integer that decides the draws, in place of the loader's seed.
    """

    def __init__(self, pipes_to_weights_dict: Mapping[IterDataPipe[Any], float], seed: int | None = None) -> None:
        if not isinstance(pipes_to_weights_dict, Mapping):
            raise TypeError(f"pipes_to_weights_dict must map pipes to weights, not {pipes_to_weights_dict!r}")
        super().__init__(*pipes_to_weights_dict)
        self.weights = [checks.positive("a weight", weight) for weight in pipes_to_weights_dict.values()]
        self.seed = checks.optional_integer("seed", seed)

    def _node(self, build: Build) -> Node:
        label = f"SampleMultiplexer({self.weights}, {self.seed})"
        return Piped(self._parts(build), self._drawn, label, when_known(sum), carries=self._carries)

    def _carries(self, carry: Any, made: int) -> bool:
        match carry:
            case [draws, [*alive]]:
                known = [part for part in range(len(self.weights)) if part in alive]
                return alive == known and bool(draws == made + len(self.weights) - len(alive))
        return False

    def _drawn(self, run: Run) -> Iterator[Any]:
        inputs = self._open(run)
        draws, alive = run.carry or (0, list(range(len(inputs))))
        rng = Rng((run.key if self.seed is None else combine(run.unseeded_key, self.seed)) + draws * GOLDEN)
        while alive:
            sums = list(itertools.accumulate(self.weights[part] for part in alive))
            while True:
                part = alive[bisect.bisect_right(sums, rng.random() * sums[-1], hi=len(alive) - 1)]
                draws += 1
                if (element := next(inputs[part], _END)) is _END:
                    break
                yield element
                run.settle([draws, alive])
            alive = [other for other in alive if other != part]


def _merged(merge_fn: Callable[[Any, Any], Any] | None, keep_key: bool, key: Any, first: Any, second: Any) -> Any:
    result = (first, second) if merge_fn is None else owned([merge_fn(first, second)], 0, [first, second])
    return (key, result) if keep_key else result


@functional_datapipe("zip_with_iter")
@shared_args(PIPE)
class IterKeyZipper(Planned[Any]):
    """Pairs each element with the element of another pipe that has the same key. A missing partner is an error.

    As a method, it is `pipe.zip_with_iter`.

    Args:
        source_datapipe: shared; see help().
        ref_datapipe: the pipe that holds the partners, in roughly the same order. Each is used once.
        key_fn: a function from an element to its key.
        ref_key_fn: a function from a partner to its key. By default it is `key_fn`.
        keep_key: shared; see help().
        buffer_size: the most partners that may wait, or None for no limit. Beyond it, the oldest is dropped with a
            warning.
        merge_fn: shared; see help().
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        ref_datapipe: IterDataPipe[Any],
        key_fn: Callable[[Any], Any],
        ref_key_fn: Callable[[Any], Any] | None = None,
        keep_key: bool = False,
        buffer_size: int | None = 10000,
        merge_fn: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.ref_datapipe = as_pipe("ref_datapipe", ref_datapipe)
        self.key_fn = checks.function("key_fn", key_fn)
        self.ref_key_fn = checks.function("ref_key_fn", ref_key_fn or key_fn)
        self.buffer_size = checks.optional_integer("buffer_size", buffer_size, 1)
        merge_fn = merge_fn and checks.function("merge_fn", merge_fn)
        self._merge = functools.partial(_merged, merge_fn, checks.boolean("keep_key", keep_key))

    def _node(self, build: Build) -> Node:
        parts = (build.plan(self.source_datapipe), build.plan(self.ref_datapipe))
        return Piped(parts, self._pairs, f"zip_with_iter({qualified_name(self.key_fn)})", same_length, calls_user=True)

    def _pairs(self, run: Run) -> Iterator[Any]:
        references, waiting, forgot = run.open(1), collections.OrderedDict[Any, Any](), False
        for element in run.open(0):
            key, origin = self.key_fn(element), run.origin
            while key not in waiting:
                if (reference := next(references, _END)) is _END:
                    run.origin = origin
                    advice = ", or it was dropped from the buffer; raise buffer_size" if forgot else ""
                    raise ValueError(f"ref_datapipe has no element with the key {key!r}{advice}")
                if (found := self.ref_key_fn(reference)) in waiting:
                    raise ValueError(f"ref_datapipe has the key {found!r} twice")
                if self.buffer_size is not None and len(waiting) > self.buffer_size:
                    if not forgot:
                        warn(f"zip_with_iter has {self.buffer_size:,} elements waiting, and now drops the oldest")
                    waiting.popitem(last=False)
                    forgot = True
                waiting[found] = reference
            run.origin = origin
            yield self._merge(key, element, waiting.pop(key))
            if not waiting:
                run.settle()


def _looked_up(table: Any, key_fn: Callable[[Any], Any], merge: Callable[..., Any], element: Any) -> Any:
    key = key_fn(element)
    try:
        found = owned([table[key]])
    except (KeyError, IndexError) as error:
        raise ValueError(f"map_datapipe has no element with the key {key!r}") from error
    return merge(key, element, found)


@functional_datapipe("zip_with_map")
@shared_args(PIPE)
class MapKeyZipper(Planned[Any]):
    """Pairs each element with the one that its key looks up in a map pipe. A missing key is an error.

    As a method, it is `pipe.zip_with_map`.

    Args:
        source_iterdatapipe: shared; see help().
        map_datapipe: a `MapDataPipe`, or anything else that can be indexed, such as a dict.
        key_fn: a function from an element to the key to look up.
        merge_fn, keep_key: shared; see help().
    """

    def __init__(
        self,
        source_iterdatapipe: IterDataPipe[Any],
        map_datapipe: Any,
        key_fn: Callable[[Any], Any],
        merge_fn: Callable[[Any, Any], Any] | None = None,
        keep_key: bool = False,
    ) -> None:
        self.source_iterdatapipe = as_pipe("source_iterdatapipe", source_iterdatapipe)
        if not hasattr(map_datapipe, "__getitem__"):
            raise TypeError(f"map_datapipe must be a MapDataPipe, not {type(map_datapipe).__name__}")
        self.map_datapipe, self.key_fn = map_datapipe, checks.function("key_fn", key_fn)
        merge_fn = merge_fn and checks.function("merge_fn", merge_fn)
        self._merge = functools.partial(_merged, merge_fn, checks.boolean("keep_key", keep_key))

    def _node(self, build: Build) -> Node:
        look_up = functools.partial(_looked_up, self.map_datapipe, self.key_fn, self._merge)
        return mapped(
            build.plan(self.source_iterdatapipe), Call(look_up, f"zip_with_map({qualified_name(self.key_fn)})")
        )
