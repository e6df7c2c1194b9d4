"""The `Dataset` methods that work on each row."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from feedline.api.arguments import STEP
from feedline.api.base import DatasetBase, inline_rows, parallel, plan_of
from feedline.api.caching import cached
from feedline.api.scales import warn_of_unscaled_pixels
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import DataError, FeedlineWarning, PipelineMistake
from feedline.core.left_out import refuse_callbacks
from feedline.core.notices import Collecting
from feedline.core.numpy_text import given_numpy_text
from feedline.core.rng import Rng
from feedline.core.transform import Function, as_transform
from feedline.plan.analysis.traps import warn_of_another_rate
from feedline.plan.leaves import Iterate
from feedline.plan.node import Node, walk
from feedline.plan.rowwise import Filter, Map, Op, Select
from feedline.plan.structure import FlatMap
from feedline.usercode.seeding import IteratorContext

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset

Names = str | Sequence[str]

_TRIAL_ROWS = 16


class _RowFunction(Function, builtin=True):
    def __init__(self, function: Callable[..., Any], reads: tuple[str, ...], writes: tuple[str, ...]) -> None:
        super().__init__(function)
        self.reads, self.writes = reads, writes

    def compute(self, *values: Any) -> tuple[Any, ...]:
        row = self.function(dict(zip(self.reads, values, strict=True)))
        if not isinstance(row, Mapping) or row.keys() != set(self.writes):
            got = f"the keys {list(row)}" if isinstance(row, Mapping) else type(row).__name__
            raise PipelineMistake(f"it must return a dict of {list(self.writes)}, not {got}; see output_columns")
        return tuple(row[name] for name in self.writes)


class _RandomFunction(Function, builtin=True):
    random = True

    def compute(self, *values: Any, rng: Rng | None = None) -> Any:
        assert rng is not None
        return self.function(*values, rng.numpy())


def _is_rows(result: Any) -> bool:
    return isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping)


class _Children:
    def __init__(self, function: Callable[..., Any], columns: tuple[str, ...]) -> None:
        self.function, self.columns = function, columns

    def __call__(self, values: tuple[Any, ...], seed: int) -> Iterator[tuple[Any, ...]]:
        result = self.function(*values)
        if isinstance(result, DatasetBase):
            if result._plan.columns == self.columns:
                return inline_rows(result._plan, seed)
        elif _is_rows(result):
            return map(self._row, result)
        got = f"one with {list(result._plan.columns)}" if isinstance(result, DatasetBase) else type(result).__name__
        raise PipelineMistake(f"it must return a Dataset with the columns {list(self.columns)} or rows, not {got}")

    def _row(self, item: Any) -> tuple[Any, ...]:
        names = self.columns
        if isinstance(item, Mapping) and item.keys() == set(names):
            return tuple(item[name] for name in names)
        row = item if isinstance(item, tuple) or (isinstance(item, list) and len(names) > 1) else (item,)
        if len(row) != len(names):
            got = f"the keys {list(item)}" if isinstance(item, Mapping) else f"{len(row)} values"
            raise PipelineMistake(f"it gave a row with {got} for the columns {list(names)}; pass output_columns")
        return tuple(row)


def _columns_of_children(result: Any, default: tuple[str, ...]) -> tuple[str, ...]:
    """Empty if the result is of no use. An empty one raises, so that the next row is tried."""
    if isinstance(result, DatasetBase):
        return result._plan.columns
    if not _is_rows(result):
        return ()
    first = next(iter(result))
    return tuple(first) if isinstance(first, Mapping) and first else default


def _trial(plan: Node, function: Callable[[tuple[Any, ...]], Any]) -> Any:
    """The function's result for the first row that it takes. A failure is left for the real pass to report."""
    if any(isinstance(node, Iterate) and hasattr(node.owner, "__next__") for node in walk(plan)):
        return None  # Looking would use up the iterator.
    with warnings.catch_warnings(), Collecting():
        warnings.simplefilter("ignore", FeedlineWarning)
        try:
            for row in itertools.islice(inline_rows(plan, on_error="skip"), _TRIAL_ROWS):
                try:
                    with IteratorContext(0, 0):
                        return function(row)
                except Exception:
                    continue
        except DataError:
            pass
    return None


class MappingMethods(DatasetBase):
    @shared_args(STEP)
    def map(
        self,
        operations: Any,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *,
        python_multiprocessing: bool = True,
        max_rowsize: Any = None,
        cache: Any = None,
        offload: bool | None = None,
        column_order: Names | None = None,
        callbacks: Any = None,
    ) -> "Dataset":
        """Passes columns through an operator or a function, or through a list that mixes them.

        Args:
            operations: an operator, a function, or a list of them that run in turn. Each is given one argument for each
                input column, and returns a value, or a tuple for several columns.
            input_columns: the columns that the first operation is given. By default it is the first column, unless the
                operator names its own.
            output_columns: the names of the last operation's results, by default those of the inputs. The input columns
                are removed. If there are as many results as inputs, they take the inputs' places, and otherwise they
                come first.
            num_parallel_workers, python_multiprocessing, max_rowsize: shared; see help().
            cache: a `DatasetCache` that keeps the results, as `cache()` after this step would.
            offload: accepted for MindSpore scripts and ignored. See `device` of `loader`.
            column_order: the columns to keep afterwards, in order, as `project` would.
            callbacks: MindSpore's dataset callbacks are left out, so it must be None or empty.

        Example:
            >>> import feedline as fl
            >>> pairs = fl.NumpySlicesDataset({"a": [1, 2], "b": [10, 20]}, shuffle=False)
            >>> [int(total) for (total,) in pairs.map(lambda a, b: a + b, ["a", "b"], "total")]
            [11, 22]
        """
        refuse_callbacks(callbacks)
        given = operations if isinstance(operations, list | tuple) else [operations]
        if not given:
            raise ValueError("operations must not be empty")
        hint = parallel(num_parallel_workers, python_multiprocessing)
        ops = tuple(Op(part, hint) for item in given for part in as_transform("operations", item).expand())
        if (own := ops[0].transform.input_columns) is not None:
            named = own if input_columns is None else checks.names("input_columns", input_columns)
            if named != own and (set(named) != set(own) or output_columns is not None):
                raise ValueError(f"{ops[0].transform.label} takes the columns {list(own)}; leave input_columns out")
            input_columns = own
        if input_columns is None:
            input_columns = ops[0].transform.default_columns(self._plan.columns)[0]
        if output_columns is None:
            output_columns = ops[-1].transform.default_columns(self._plan.columns)[1]
        reads = self._plan.columns[:1] if input_columns is None else self._columns("input_columns", input_columns)
        writes = reads if output_columns is None else checks.names("output_columns", output_columns)
        plan = Map(self._plan, ops, reads, writes)
        result = self._extend(plan, "map")
        warn_of_unscaled_pixels(plan)
        warn_of_another_rate(plan)
        if column_order is not None:
            result = result.project(column_order)
        return result._derive(cached(result._plan, cache))

    def map_rows(
        self, fn: Callable[[dict[str, Any]], Mapping[str, Any]], output_columns: Names | None = None
    ) -> "Dataset":
        """Passes each row through a function as a dict, and takes the dict that it returns as the new row.

        Args:
            fn: a function from `{column: value}` to another such dict. It must return the same keys for every row.
            output_columns: the keys that `fn` returns. Without them, the first row is read now and `fn` is tried on it.

        Example:
            >>> import feedline as fl
            >>> words = fl.NumpySlicesDataset({"word": ["tea", "rice"]})
            >>> words.map_rows(lambda row: {**row, "letters": len(row["word"])}).get_col_names()
            ['word', 'letters']
        """
        checks.function("fn", fn)
        reads = self._plan.columns
        if output_columns is None:
            found = _trial(self._plan, lambda row: fn(dict(zip(reads, row, strict=True))))
            output_columns = list(found) if isinstance(found, Mapping) else reads
        writes = checks.names("output_columns", output_columns)
        return self._derive(Map(self._plan, (Op(_RowFunction(fn, reads, writes)),), reads, writes))

    def random_map(
        self, fn: Callable[..., Any], input_columns: Names | None = None, output_columns: Names | None = None
    ) -> "Dataset":
        """Like `map`, for a function that draws random numbers. Its draws are repeatable on any worker.

        Args:
            fn: a function that is given the input columns and then a NumPy `Generator`, which belongs to the sample and
                the epoch. Draw from nothing else.
            input_columns: the columns that `fn` is given. By default it is the first column.
            output_columns: the names of its results. By default they replace the inputs.
        """
        return self.map(_RandomFunction(checks.function("fn", fn)), input_columns, output_columns)

    @shared_args(STEP)
    def filter(
        self, predicate: Callable[..., Any], input_columns: Names | None = None, num_parallel_workers: int | None = None
    ) -> "Dataset":
        """Keeps the rows for which a function returns true.

        Afterwards the dataset has no `len()` and no random access, so shuffle before you filter.

        Args:
            predicate: a function that is given one argument for each of `input_columns`, and returns a bool.
            input_columns: the columns that `predicate` is given. By default all.
            num_parallel_workers: shared; see help().

        Example:
            >>> import feedline as fl
            >>> numbers = fl.NumpySlicesDataset({"x": [1, 2, 3, 4]}, shuffle=False)
            >>> [int(x) for (x,) in numbers.filter(lambda x: x % 2 == 0)]
            [2, 4]
        """
        reads = self._plan.columns if input_columns is None else self._columns("input_columns", input_columns)
        hint = parallel(num_parallel_workers)
        predicate = given_numpy_text(checks.function("predicate", predicate))
        return self._derive(Filter(self._plan, predicate, reads, hint))

    def flat_map(self, func: Callable[..., Any], *, output_columns: Names | None = None) -> "Dataset":
        """Replaces each row by any number of rows.

        Args:
            func: a function that is given one argument for each column. It returns a dataset or, which is much faster,
                any iterable of rows: tuples, dicts, or single values.
            output_columns: the columns of the new rows. Without them, the first row is read now and `func` is tried on
                it.
        """
        func = given_numpy_text(checks.function("func", func))
        if output_columns is not None:
            columns = checks.names("output_columns", output_columns)
        else:
            found = _trial(self._plan, lambda row: _columns_of_children(func(*row), self._plan.columns))
            if found == ():
                raise TypeError("the result of func must be a Dataset or an iterable of rows, such as a list")
            columns = self._plan.columns if found is None else checks.names("the keys of func's rows", found)
        return self._derive(FlatMap(self._plan, _Children(func, columns), func, columns))

    def project(self, columns: Names) -> "Dataset":
        """Keeps only some columns. Sources of tables then do not read the others.

        Args:
            columns: the name or names to keep, in the order that you want them.
        """
        kept = self._columns("columns", columns)
        return self._derive(Select(self._plan, kept, kept))

    def rename(self, input_columns: Names, output_columns: Names) -> "Dataset":
        """Gives columns new names, and keeps their order.

        Args:
            input_columns: the current name, or a list of names.
            output_columns: a new name for each of them.
        """
        old, new = self._columns("input_columns", input_columns), checks.names("output_columns", output_columns)
        if len(old) != len(new):
            raise ValueError(f"output_columns must have a name for each of {list(old)}, but is {list(new)}")
        names, columns = dict(zip(old, new, strict=True)), self._plan.columns
        return self._extend(Select(self._plan, columns, tuple(names.get(name, name) for name in columns)), "rename")

    def apply(self, apply_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """Calls a function from dataset to dataset, so that it can stand in a chain of methods.

        Args:
            apply_func: a function that is given this dataset and returns another. It is called once, now.
        """
        result: Dataset = checks.function("apply_func", apply_func)(self)
        plan_of("the result of apply_func", result)
        return result
