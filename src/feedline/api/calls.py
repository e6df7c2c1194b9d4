"""The calls that made a dataset. A plan file stores these, so it depends on the public API and not on the nodes."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from feedline.api.habits import refuse_habits
from feedline.api.lineage import IN_PLACE, link, remake_dependents
from feedline.core import config

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """`part` is the place of the dataset among those that the call returned. `kind` is the class, if it was one."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    part: int | None = None
    kind: type | None = None

    @classmethod
    def of(cls, called: Any, args: tuple[Any, ...], kwargs: dict[str, Any], part: int | None = None) -> "Call":
        """The caller may go on to change a list of operators, which the dataset must not see."""
        kwargs, kind = {key: _own(value) for key, value in kwargs.items()}, called if isinstance(called, type) else None
        return cls(called.__name__, tuple(map(_own, args)), kwargs, part, kind)


def _own(value: Any) -> Any:
    return copy.copy(value) if type(value) in (list, dict) else value


def recorded(function: Callable[P, T]) -> Callable[P, T]:
    """For a public function that makes a dataset."""

    @functools.wraps(function)
    def record(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_habits(function, function, kwargs)
        result: Any = function(*args, **kwargs)
        call = Call.of(function, args, kwargs)
        result._calls = (call,)
        link(result, record, call.args, call.kwargs)
        return result  # type: ignore[no-any-return]

    return record


def _recorded_method(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def record(self: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_habits(method, method, kwargs)
        result = method(self, *args, **kwargs)
        if method.__name__ == "split" and kwargs.get("seed") is None:
            kwargs["seed"] = config.get_seed()
        for part, dataset in enumerate(result) if isinstance(result, tuple) else [(None, result)]:
            dataset._calls = (*self._calls, Call.of(method, args, kwargs, part))
        if method.__name__ in IN_PLACE:
            remake_dependents(self)
        elif not isinstance(result, tuple):  # The parts of a split are fixed.
            link(result, record, (self, *result._calls[-1].args), result._calls[-1].kwargs)
        return result

    return record


def step_methods(kind: type) -> dict[str, Callable[..., Any]]:
    """The public methods that return datasets. The result of `apply` has its own calls."""
    methods = inspect.getmembers(kind, inspect.isfunction)
    returning = {name: method for name, method in methods if "Dataset" in str(method.__annotations__.get("return"))}
    return {name: method for name, method in returning.items() if not name.startswith("_") and name != "apply"}


def record_steps(kind: type[T]) -> type[T]:
    for name, method in step_methods(kind).items():
        setattr(kind, name, _recorded_method(method))
    return kind
