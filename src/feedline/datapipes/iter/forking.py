"""Pipes that make several streams of one."""

import copy as copying
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.describe import qualified_name
from feedline.core.docstrings import shared_args
from feedline.core.errors import PipelineMistake
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterableWrapper, IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.planning import Build, Seed, upstream
from feedline.datapipes.steps import BuiltIn, Call, mapped
from feedline.plan.node import INFINITE, Node
from feedline.plan.pipes import Branch, Piped, Run

Finish = Callable[[Node], Node]


class _Child(Planned[Any]):
    """A branch of `fork`, and what `finish` makes of it."""

    def __init__(self, source: IterDataPipe[Any], fork: Seed, place: tuple[int, int, int], finish: Finish) -> None:
        self.main_datapipe, self._fork, self._place, self._finish = source, fork, place, finish

    def _node(self, build: Build) -> Node:
        number, count, patience = self._place
        node = build.plan(self.main_datapipe)
        build.forks.append((self._fork, number))
        return self._finish(Branch(node, self._fork, count, patience))


def _later(pipe: IterDataPipe[Any]) -> Iterator[Any]:
    yield from pipe


def _children(source: IterDataPipe[Any], buffer_size: int, finishes: Sequence[Finish]) -> list[IterDataPipe[Any]]:
    patience = checks.integer("buffer_size", buffer_size, -1)
    patience, count = INFINITE if patience < 0 else patience, len(finishes)
    if any(isinstance(pipe, IterableWrapper) and pipe.single_use for pipe in upstream(source)):
        # What comes from an iterator cannot be computed again, so it waits until every branch has taken it.
        copies = zip(itertools.tee(_later(source), count), finishes, strict=True)
        return [
            _Child(IterableWrapper(elements, deepcopy=False), Seed(), (0, 1, 0), finish) for elements, finish in copies
        ]
    fork = Seed()
    return [_Child(source, fork, (number, count, patience), finish) for number, finish in enumerate(finishes)]


def _as_it_is(node: Node) -> Node:
    return node


@functional_datapipe("fork")
@shared_args(PIPE)
class Forker(IterDataPipe[Any]):
    """Makes a list of pipes that all give the same elements. They may be read in any order.

    As a method, it is `pipe.fork`.

    Args:
        datapipe, num_instances, buffer_size: shared; see help().
        copy: "shallow" or "deep" gives each branch such a copy of each element. By default no copy is asked for.
    """

    def __new__(
        cls, datapipe: IterDataPipe[Any], num_instances: int, buffer_size: int = 1000, copy: str | None = None
    ) -> Any:
        copiers = {None: None, "shallow": copying.copy, "deep": copying.deepcopy}
        copier = copiers[checks.choice("copy", copy, copiers)]
        finish = _as_it_is if copier is None else functools.partial(mapped, transform=BuiltIn(f"{copy} copy", copier))
        count = checks.integer("num_instances", num_instances, 1)
        return _children(as_pipe("datapipe", datapipe), buffer_size, [finish] * count)


def _classified(classifier: Callable[[Any], Any], count: int, drop_none: bool, element: Any) -> tuple[Any, Any]:
    number = classifier(element)
    if not (drop_none if number is None else number in range(count)):
        advice = "; pass drop_none=True to leave such elements out" if number is None else ""
        raise PipelineMistake(f"it returned {number!r}, not a number from 0 to {count - 1}{advice}")
    return number, element


def _own(wanted: int, run: Run) -> Iterator[Any]:
    for number, element in run.open():
        if number == wanted:
            yield element
            run.settle()


def _class(number: int, node: Node) -> Node:
    return Piped((node,), functools.partial(_own, number), f"demux({number})")


class _Classifier(Planned[Any]):
    def __init__(self, datapipe: IterDataPipe[Any], step: Call) -> None:
        self.datapipe, self._step = datapipe, step

    def _node(self, build: Build) -> Node:
        return mapped(build.plan(self.datapipe), self._step)


@functional_datapipe("demux")
@shared_args(PIPE)
class Demultiplexer(IterDataPipe[Any]):
    """Makes a list of pipes, and sends each element to one of them.

    As a method, it is `pipe.demux`.

    Args:
        datapipe, num_instances: shared; see help().
        classifier_fn: a function from an element to the number of its pipe, from 0 to `num_instances - 1`.
        drop_none: True leaves out the elements for which the function returns None. With False, that is an error.
        buffer_size: shared; see help().
    """

    def __new__(
        cls,
        datapipe: IterDataPipe[Any],
        num_instances: int,
        classifier_fn: Callable[[Any], int | None],
        drop_none: bool = False,
        buffer_size: int = 1000,
    ) -> Any:
        count = checks.integer("num_instances", num_instances, 1)
        classify = functools.partial(_classified, checks.function("classifier_fn", classifier_fn), count, drop_none)
        source = _Classifier(as_pipe("datapipe", datapipe), Call(classify, f"demux({qualified_name(classifier_fn)})"))
        return _children(source, buffer_size, [functools.partial(_class, number) for number in range(count)])


def kept_columns(sequence_length: int, columns_to_skip: Sequence[int] | None) -> list[int]:
    skipped = set(checks.sequence("columns_to_skip", columns_to_skip or ()))
    kept = [column for column in range(checks.integer("sequence_length", sequence_length, 1)) if column not in skipped]
    if not kept:
        raise ValueError("columns_to_skip leaves no column")
    return kept


def _item(column: int, element: Any) -> Any:
    return element[column]


@functional_datapipe("unzip")
@shared_args(PIPE)
class UnZipper(IterDataPipe[Any]):
    """Splits a pipe of tuples or lists into a list of pipes, one for each item.

    As a method, it is `pipe.unzip`.

    Args:
        source_datapipe, sequence_length, buffer_size, columns_to_skip: shared; see help().
    """

    def __new__(
        cls,
        source_datapipe: IterDataPipe[Any],
        sequence_length: int,
        buffer_size: int = 1000,
        columns_to_skip: Sequence[int] | None = None,
    ) -> Any:
        steps = [BuiltIn("unzip", _item, column) for column in kept_columns(sequence_length, columns_to_skip)]
        finishes = [functools.partial(mapped, transform=step) for step in steps]
        return _children(as_pipe("source_datapipe", source_datapipe), buffer_size, finishes)
