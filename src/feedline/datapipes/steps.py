"""The plan steps that several pipes are made of."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.describe import describe, qualified_name
from feedline.core.transform import Function, Transform
from feedline.datapipes.planning import made_safe
from feedline.datapipes.streams import adopted
from feedline.plan.node import ELEMENT, INFINITE, Node
from feedline.plan.pipes import FailedElement, Piped, Run
from feedline.plan.rowwise import Map, Op
from feedline.usercode.copying import owned

Lengths = Sequence[int | None]


class Call(Function, builtin=True):
    """A user's function of one element."""

    def __init__(self, function: Callable[[Any], Any], label: str | None = None) -> None:
        super().__init__(function, unpack=False)
        self._label = label or f"map({qualified_name(function)})"

    @property
    def label(self) -> str:
        return self._label

    def compute(self, *values: Any) -> Any:
        return self.run(values, None)

    def run(self, values: tuple[Any, ...], rng: Any) -> tuple[Any, ...]:
        result = self.function(values[0])
        return (adopted(result) if type(result) is tuple else result,)


class BuiltIn(Transform, builtin=True):
    """A function of ours, which gets `arguments` and then the element."""

    holds_gil = True

    def __init__(self, label: str, function: Callable[..., Any], *arguments: Any) -> None:
        self._label, self._arguments = label, arguments
        self._function = functools.partial(function, *arguments)

    @property
    def label(self) -> str:
        return self._label

    def compute(self, *values: Any, **keywords: Any) -> Any:
        return (self._function(values[0]),)

    def __repr__(self) -> str:
        return f"{self._label}({', '.join(map(describe, self._arguments))})"


def mapped(node: Node, transform: Transform) -> Node:
    return Map(node, (Op(transform),), ELEMENT, ELEMENT)


class OnColumns:
    """Calls a function on an element, or on its items at `input_col`."""

    def __init__(self, function: Callable[..., Any], input_col: Any) -> None:
        self.function, self.input_col = function, input_col
        self.__qualname__ = qualified_name(function)

    def __call__(self, element: Any) -> Any:
        if self.input_col is None:
            return self.function(element)
        if isinstance(self.input_col, list | tuple):
            return self.function(*(element[column] for column in self.input_col))
        return self.function(element[self.input_col])


class IntoColumn(OnColumns):
    """Also puts the result into a copy of the element: at `output_col`, or else in place of the inputs."""

    def __init__(self, function: Callable[..., Any], input_col: Any, output_col: Any) -> None:
        super().__init__(function, input_col)
        self.output_col = output_col

    def __call__(self, element: Any) -> Any:
        result = super().__call__(element)
        row = list(element) if isinstance(element, tuple) else copy.copy(element)
        if self.output_col is None:
            first, *others = self.input_col if isinstance(self.input_col, list | tuple) else [self.input_col]
            row[first] = result
            for column in sorted(others, reverse=True):
                del row[column]
        elif self.output_col == -1:
            row.append(result)
        else:
            row[self.output_col] = result
        return tuple(row) if isinstance(element, tuple) else row


def reading(name: str, function: Any, input_col: Any) -> Callable[[Any], Any]:
    checked = checks.function(name, function)
    if input_col is None:
        return checked
    _check_arity(name, checked, len(input_col) if isinstance(input_col, list | tuple) else 1)
    return OnColumns(checked, input_col)


def writing(name: str, function: Any, input_col: Any, output_col: Any) -> Callable[[Any], Any]:
    checked = reading(name, function, input_col)
    if input_col is None:
        if output_col is not None:
            raise ValueError("output_col needs an input_col")
        return checked
    if isinstance(output_col, list | tuple):
        if len(output_col) != 1:
            raise ValueError(f"output_col must be one column, not {output_col!r}")
        output_col = output_col[0]
    return IntoColumn(function, input_col, output_col)


def _check_arity(name: str, function: Callable[..., Any], count: int) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*[None] * count)
    except TypeError as error:
        raise ValueError(f"input_col names {count} columns, but {name} cannot take that many: {error}") from None


def same_length(lengths: Lengths) -> int | None:
    return lengths[0]


def when_known(combine: Callable[[list[int]], int]) -> Callable[[Lengths], int | None]:
    """A length that needs those of all the inputs."""

    def size(lengths: Lengths) -> int | None:
        known = [length for length in lengths if length is not None]
        return min(combine(known), INFINITE) if len(known) == len(lengths) else None

    return size


def in_order(node: Node, label: str, function: Callable[[Any], Any]) -> Node:
    """Like a map, for a function whose effects must come one after another, in the loader's process."""

    def routine(run: Run) -> Iterator[Any]:
        for element in run.open():
            try:
                result = function(element)
            except Exception as error:
                result = FailedElement(error)
            yield result
            run.settle()

    return Piped((node,), routine, label, same_length, calls_user=True, may_fail=True)


def expanded(node: Node, label: str, children: Callable[[Any], Any], calls_user: bool = True) -> Node:
    """Replaces each element by its children, as they are asked for. A failure takes the place of those left."""

    def routine(run: Run) -> Iterator[Any]:
        for element in run.open():
            try:
                found = owned([children(element)], 0, [element]) if calls_user else children(element)
                yield from found if isinstance(found, list | tuple) else made_safe(found, run)
            except Exception as error:
                yield FailedElement(error)
            run.settle()

    return Piped((node,), routine, label, calls_user=calls_user, expands=True, may_fail=True)
