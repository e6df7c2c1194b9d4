"""Pipes that call a user's function on each element."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from feedline.core import checks
from feedline.core.describe import qualified_name
from feedline.core.docstrings import shared_args
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.collation import default_collate
from feedline.datapipes.iter.batching import batched
from feedline.datapipes.planning import Build, made_safe
from feedline.datapipes.steps import Call, expanded, mapped, reading, same_length, writing
from feedline.plan import rowwise
from feedline.plan.node import ELEMENT, Node
from feedline.plan.pipes import Piped
from feedline.runtime import on_threads


@functional_datapipe("map")
@shared_args(PIPE)
class Mapper(Planned[Any]):
    """Applies a function to each element, or to some of its items.

    As a method, it is `pipe.map`.

    Args:
        datapipe: shared; see help().
        fn: the function to apply. It may run on a worker, ahead of the loop, so do not count on the order of its side
            effects.
        input_col, output_col: shared; see help().

    Example:
        >>> import feedline.datapipes as dp
        >>> list(dp.iter.IterableWrapper([("a", 1), ("b", 2)]).map(lambda n: n * 10, input_col=1))
        [('a', 10), ('b', 20)]
    """

    def __init__(
        self, datapipe: IterDataPipe[Any], fn: Callable[..., Any], input_col: Any = None, output_col: Any = None
    ) -> None:
        self.datapipe, self.fn = as_pipe("datapipe", datapipe), fn
        self.input_col, self.output_col = input_col, output_col
        self._apply_fn = writing("fn", fn, input_col, output_col)

    def _node(self, build: Build) -> Node:
        return mapped(build.plan(self.datapipe), Call(self._apply_fn))


@functional_datapipe("collate")
@shared_args(PIPE)
class Collator(Mapper):
    """Turns each batch into tensors, as torch's `default_collate` does, or into arrays without torch.

    As a method, it is `pipe.collate`.

    Args:
        datapipe: shared; see help().
        conversion: another name for `collate_fn`, used only if that is not given.
        collate_fn: a function that is given each batch, in place of the default.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        conversion: Callable[[Any], Any] | None = None,
        collate_fn: Callable[[Any], Any] | None = None,
    ) -> None:
        chosen = conversion if collate_fn is None else collate_fn
        super().__init__(datapipe, default_collate() if chosen is None else checks.function("collate_fn", chosen))


@functional_datapipe("filter")
@shared_args(PIPE)
class Filter(Planned[Any]):
    """Keeps the elements for which a function returns true.

    As a method, it is `pipe.filter`.

    Args:
        datapipe: shared; see help().
        filter_fn: the function that decides. It is given the element, or its items at `input_col`.
        input_col: shared; see help().
        drop_empty_batches: True also leaves out elements that are empty lists.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        filter_fn: Callable[..., Any],
        input_col: Any = None,
        drop_empty_batches: bool | None = None,
    ) -> None:
        self.datapipe, self.filter_fn = as_pipe("datapipe", datapipe), filter_fn
        self._keeps, self._drops_empty = reading("filter_fn", filter_fn, input_col), drop_empty_batches

    def _node(self, build: Build) -> Node:
        node = rowwise.Filter(build.plan(self.datapipe), self._keeps, ELEMENT)
        return rowwise.Filter(node, _is_no_empty_batch, ELEMENT) if self._drops_empty else node


def _is_no_empty_batch(element: Any) -> bool:
    return not isinstance(element, list) or len(element) > 0


def _itself(*values: Any) -> Any:
    return values[0] if len(values) == 1 else values


@functional_datapipe("flatmap")
@shared_args(PIPE)
class FlatMapper(Planned[Any]):
    """Replaces each element by any number of elements.

    As a method, it is `pipe.flatmap`.

    Args:
        datapipe: shared; see help().
        fn: a function that returns the new elements, as an iterable or a pipe. By default each element is itself taken
            as that iterable.
        input_col: shared; see help().
    """

    def __init__(
        self, datapipe: IterDataPipe[Any], fn: Callable[..., Iterable[Any]] | None = None, input_col: Any = None
    ) -> None:
        self.datapipe, self.fn = as_pipe("datapipe", datapipe), fn
        self._children = reading("fn", _itself if fn is None else fn, input_col)

    def _node(self, build: Build) -> Node:
        label = f"flatmap({'' if self.fn is None else qualified_name(self.fn)})"
        return expanded(build.plan(self.datapipe), label, self._children)


class _OnBatch:
    def __init__(self, function: Callable[[list[Any]], Iterable[Any]], input_col: Any) -> None:
        self._function, self._columns = function, input_col

    def __call__(self, batch: list[Any]) -> list[Any]:
        if isinstance(self._columns, list | tuple):
            batch = [[element[column] for column in self._columns] for element in batch]
        elif self._columns is not None:
            batch = [element[self._columns] for element in batch]
        results = self._function(batch)
        return list(results if isinstance(results, list | tuple) else made_safe(results))


@functional_datapipe("map_batches")
@shared_args(PIPE)
class BatchMapper(Planned[Any]):
    """Applies a function to several elements at a time, and gives its results one by one.

    As a method, it is `pipe.map_batches`.

    Args:
        datapipe: shared; see help().
        fn: a function from a list of elements to a list of results, which may have another length.
        batch_size: shared; see help().
        input_col: the index or key of the item to take from each element, or a list of them. By default the list holds
            whole elements.
    """

    def __init__(
        self, datapipe: IterDataPipe[Any], fn: Callable[[list[Any]], Any], batch_size: int, input_col: Any = None
    ) -> None:
        self.datapipe, self.fn = as_pipe("datapipe", datapipe), checks.function("fn", fn)
        self.batch_size, self.input_col = checks.integer("batch_size", batch_size, 1), input_col

    def _node(self, build: Build) -> Node:
        step = Call(_OnBatch(self.fn, self.input_col), f"map_batches({qualified_name(self.fn)})")
        results = mapped(batched(build.plan(self.datapipe), self.batch_size, False, list), step)
        return expanded(results, "unbatch", _itself, calls_user=False)


@functional_datapipe("threadpool_map")
@shared_args(PIPE)
class ThreadPoolMapper(Planned[Any]):
    """Applies a function to each element on a pool of threads, and keeps their order. Use it for functions that wait.

    As a method, it is `pipe.threadpool_map`.

    Args:
        source_datapipe: shared; see help().
        fn: the function to apply, which must be thread-safe. Its draws from global generators are not repeatable.
        input_col, output_col: shared; see help().
        scheduled_tasks: the number of elements that the pool is given at a time.
        max_workers: the number of threads. By default, `ThreadPoolExecutor` chooses it.
        **threadpool_kwargs: further arguments for `concurrent.futures.ThreadPoolExecutor`.
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        fn: Callable[..., Any],
        input_col: Any = None,
        output_col: Any = None,
        scheduled_tasks: int = 128,
        max_workers: int | None = None,
        **threadpool_kwargs: Any,
    ) -> None:
        self.datapipe, self.fn = as_pipe("source_datapipe", source_datapipe), fn
        self._apply_fn = writing("fn", fn, input_col, output_col)
        self.scheduled_tasks = checks.integer("scheduled_tasks", scheduled_tasks, 1)
        self._pool_arguments = {"max_workers": checks.optional_integer("max_workers", max_workers, 1)}
        self._pool_arguments.update(threadpool_kwargs)

    def _node(self, build: Build) -> Node:
        label = f"threadpool_map({qualified_name(self.fn)})"
        routine = functools.partial(on_threads, self._apply_fn, self.scheduled_tasks, self._pool_arguments)
        return Piped((build.plan(self.datapipe),), routine, label, same_length, calls_user=True, may_fail=True)
