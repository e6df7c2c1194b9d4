"""The classes that pipes derive from, and the registry that makes pipes into methods."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, SupportsIndex, TypeVar

from feedline.api.base import MakesPlan
from feedline.core import checks
from feedline.datapipes.columns import to_dataset
from feedline.datapipes.planning import Build, Seed, in_routine, iterate, needs_plan, tapped
from feedline.plan.leaves import Read
from feedline.plan.node import INFINITE, Node
from feedline.usercode import torch_loader
from feedline.usercode.indexed import ByKey, Keyed

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset

T_co = TypeVar("T_co", covariant=True)
C = TypeVar("C", bound=type)


class _Chainable:
    functions: ClassVar[dict[str, Callable[..., Any]]]

    @classmethod
    def register_function(cls, function_name: str, function: Callable[..., Any]) -> None:
        """Adds a method to every pipe of this kind, in place of any other of that name.

        Args:
            function_name: the name that the method is called by.
            function: what the method calls, with the pipe as the first argument.
        """
        if not checks.instance("function_name", function_name, str).isidentifier():
            raise ValueError(f"a pipe's method needs a name that Python accepts, not {function_name!r}")
        cls.functions[function_name] = checks.function("function", function)

    @classmethod
    def register_datapipe_as_function(
        cls, function_name: str, cls_to_register: Callable[..., Any], enable_df_api_tracing: bool = False
    ) -> None:
        """Makes a pipe class a method of every pipe of this kind, as the decorator `functional_datapipe` does.

        Args:
            function_name: the name that the method is called by.
            cls_to_register: the pipe class, whose first argument is its input.
            enable_df_api_tracing: must be False, since feedline has no DataFrame pipes.
        """
        if enable_df_api_tracing:
            raise ValueError("enable_df_api_tracing is not supported: feedline has no DataFrame pipes")
        cls.register_function(function_name, cls_to_register)

    def __getattr__(self, name: str) -> Any:
        functions = type(self).functions
        if name not in functions:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
        method = functools.partial(functions[name], self)
        method.__doc__ = functions[name].__doc__
        return method

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *type(self).functions})

    def __add__(self, other: Any) -> Any:
        return self.concat(other)

    def __repr__(self) -> str:
        return type(self).__qualname__


class IterDataPipe(_Chainable, MakesPlan, Generic[T_co]):
    """A stream of elements. Subclass it and write `__iter__`, and `__len__` if the length is known.

    Pipes that a subclass keeps in its attributes become part of the same plan: they run on the loader's workers, and
    follow its seed and its `shuffle`.

    Example:
        >>> import feedline.datapipes as dp
        >>> pipe = dp.iter.IterableWrapper(range(7)).filter(lambda n: n % 2 == 0).batch(2)
        >>> list(pipe)
        [[0, 2], [4, 6]]
    """

    functions: ClassVar[dict[str, Callable[..., Any]]] = {}
    # Subclasses seldom call `__init__`, and may use any ordinary name for themselves.
    _feedline_shuffle: bool | None = None
    _feedline_seed: Seed | None = None

    def __init_subclass__(cls, builtin: bool = False, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not builtin and "__iter__" in vars(cls):
            cls.__iter__ = _users_iter(vars(cls)["__iter__"])  # type: ignore[method-assign]

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__()")

    def reset(self) -> None:
        """Called whenever an iterator over a subclass is made."""

    def set_shuffle(self, shuffle: bool = True) -> Self:
        """Turns shuffling on or off for the pipeline up to here. A loader that is given `shuffle` overrules it.

        Args:
            shuffle: True turns the shuffling pipes on, and False turns them off.
        """
        self._feedline_shuffle = checks.boolean("shuffle", shuffle)
        return self

    def set_seed(self, seed: int) -> Self:
        """Seeds the loops over this pipe, and over those made from it. A loader uses its own seed instead.

        Args:
            seed: the integer that decides the shuffles and other random draws.
        """
        self._feedline_seed = Seed(checks.integer("seed", seed) % 2**64)
        return self

    def to_dataset(self, columns: str | Sequence[str]) -> "Dataset":
        """Makes a `Dataset` of the elements.

        Args:
            columns: the names of the columns. Each element is a tuple or list with a value for each, or a dict with
                those keys.
        """
        return to_dataset(self._feedline_plan(None), columns)

    def _feedline_is_planned(self) -> bool:
        """Whether it is a step of a plan, and not a user's generator."""
        return type(self).__iter__ is Planned.__iter__

    def _feedline_overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(IterDataPipe, method)

    def _feedline_plan(self, shuffle: bool | None) -> Node:
        return Build().whole(self, shuffle)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return torch_loader.reduced_for_graph(self) or super().__reduce_ex__(protocol)


torch_loader.register(IterDataPipe)


def _users_iter(original: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
    @functools.wraps(original)
    def __iter__(self: IterDataPipe[Any]) -> Iterator[Any]:
        if not in_routine() and needs_plan(self):
            return iterate(self, lambda build: build.plan(self))
        self.reset()
        return original(self)

    return __iter__


class Planned(IterDataPipe[T_co], builtin=True):
    """A built-in pipe. It only describes its step, and its iterators share nothing."""

    def _node(self, build: Build) -> Node:
        raise NotImplementedError

    def __iter__(self) -> Iterator[T_co]:
        if not self._feedline_is_planned():  # A subclass is calling `super().__iter__()`.
            return iterate(self, self._node)
        return tapped(self) or iterate(self, lambda build: build.plan(self))

    def __len__(self) -> int:
        length = self._node(Build()).length()
        if length is None or length >= INFINITE:
            reason = (
                "it is not known without running it; set_length() declares one" if length is None else "it is endless"
            )
            raise TypeError(f"{type(self).__name__} instance doesn't have valid length: {reason}")
        return length

    def __bool__(self) -> bool:
        return True


class MapDataPipe(_Chainable, Keyed, Generic[T_co]):
    """Elements by key. Subclass it and write `__getitem__` and `__len__`."""

    functions: ClassVar[dict[str, Callable[..., Any]]] = {}

    def __getitem__(self, index: Any) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__()")

    def __iter__(self) -> Iterator[T_co]:
        if hasattr(self, "__len__"):
            yield from map(self.__getitem__, self._feedline_keys())
            return
        for index in itertools.count():
            try:
                element = self[index]
            except IndexError:
                return
            yield element

    def to_dataset(self, columns: str | Sequence[str]) -> "Dataset":
        """A `Dataset` of the elements, with random access.

        Args:
            columns: the names of the columns. Each element is a tuple or list with a value for each, or a dict with
                those keys.
        """
        if not hasattr(self, "__len__"):
            raise TypeError(f"{type(self).__name__} has no __len__, so its keys are not known")
        return to_dataset(Read(ByKey(self)), columns)


def functional_datapipe(name: str, enable_df_api_tracing: bool = False) -> Callable[[C], C]:
    """Makes a pipe class a method of all pipes of its kind, which passes the pipe as the first argument.

    A name may be taken again, also a built-in one. Other built-in pipes are not affected by that.

    Args:
        name: the name that the method is called by.
        enable_df_api_tracing: must be False, since feedline has no DataFrame pipes.

    Example:
        >>> import feedline.datapipes as dp
        >>> @dp.functional_datapipe("doubled")
        ... class Doubler(dp.IterDataPipe):
        ...     def __init__(self, source):
        ...         self.source = source
        ...     def __iter__(self):
        ...         return (2 * n for n in self.source)
        >>> list(dp.iter.IterableWrapper([1, 2]).doubled())
        [2, 4]
    """
    if not isinstance(name, str):
        raise TypeError('functional_datapipe needs the name of the method: write @functional_datapipe("name")')

    def register(cls: C) -> C:
        if not (isinstance(cls, type) and issubclass(cls, IterDataPipe | MapDataPipe)):
            raise TypeError(f"functional_datapipe decorates a subclass of IterDataPipe or MapDataPipe, not {cls!r}")
        cls.register_datapipe_as_function(name, cls, enable_df_api_tracing)
        return cls

    return register
