"""The `Dataset` methods that move, choose and join rows."""

import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from feedline.api.base import DatasetBase, plan_of
from feedline.api.loader import count_rows
from feedline.core import checks, config
from feedline.core.errors import warn
from feedline.core.rng import combine
from feedline.plan.analysis.reshuffling import fixed_order, fully_shuffled, reshuffles, with_random_access
from feedline.plan.analysis.traps import warn_of_a_false_split, warn_of_a_small_buffer
from feedline.plan.node import INFINITE, Node
from feedline.plan.orders import Permute, Repeat, Slice, Split, Window
from feedline.plan.rowwise import Select
from feedline.plan.structure import Concat, Reorder, Zip

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset


def _plans(datasets: Any) -> list[Node]:
    return [plan_of("datasets", item) for item in (datasets if isinstance(datasets, list | tuple) else [datasets])]


def _part_sizes(sizes: Sequence[float], total: int) -> list[int]:
    given = checks.sequence("sizes", sizes)
    if given and all(isinstance(size, numbers.Integral) for size in given):
        counts = [checks.integer("sizes", size, 1) for size in given]
        if sum(counts) != total:
            raise ValueError(f"sizes add up to {sum(counts):,}, but the dataset has {total:,} rows")
        return counts
    shares = [checks.probability("sizes", size) for size in given]
    if not math.isclose(sum(shares), 1.0, abs_tol=1e-5):
        raise ValueError(f"sizes must be row counts, or shares that add up to 1, not {sum(shares):g}")
    counts = [round(share * total) for share in shares]
    surplus = sum(counts) - total
    counts[next((part for part, count in enumerate(counts) if count > surplus), 0)] -= surplus
    if min(counts) < 1:
        raise ValueError(f"sizes {list(given)} leave a part of the {total:,} rows empty")
    return counts


class OrderingMethods(DatasetBase):
    def shuffle(self, buffer_size: int | None = None) -> "Dataset":
        """Gives the rows in a new random order each epoch. The loader's seed decides the order.

        With random access, it shuffles indices and holds no rows. A full shuffle of a generator holds all its rows in
        memory.

        Args:
            buffer_size: mixes the rows only within a buffer of this many. A small buffer cannot mix data that is sorted
                by class. The default, None, is a full shuffle.

        Example:
            >>> import feedline as fl
            >>> numbers = fl.NumpySlicesDataset({"x": range(100)}, shuffle=False)
            >>> loader = numbers.shuffle().loader(seed=0)
            >>> first, second = list(loader), list(loader)
            >>> first == second, sorted(first) == sorted(second)
            (False, True)
        """
        if buffer_size is None:
            return self._derive(fully_shuffled(self._plan))
        size = checks.integer("buffer_size", buffer_size, 1, INFINITE)
        warn_of_a_small_buffer(self._plan, size)
        return self._derive(Reorder(self._plan, Window(size)))

    def repeat(self, count: int | None = None) -> "Dataset":
        """Repeats the rows within one epoch. Earlier shuffles and random operators draw anew each time.

        Args:
            count: how many times the rows are given in all. None or -1 repeats them without end.
        """
        if count is None or checks.integer("count", count, -1, INFINITE) == -1:
            return self._derive(Reorder(self._plan, Repeat()))
        return self._derive(Reorder(self._plan, Repeat(checks.integer("count", count, 1))))

    def skip(self, count: int) -> "Dataset":
        """Leaves out the first rows of each epoch.

        After a shuffle those are other rows each epoch, so use `split` to hold out a validation set.

        Args:
            count: the number of rows to leave out, or of batches if this comes after `batch`.
        """
        if checks.integer("count", count, 0, INFINITE):
            warn_of_a_false_split(self._plan, "skip")
        return self._derive(Reorder(self._plan, Slice(int(count))))

    def take(self, count: int = -1) -> "Dataset":
        """Keeps only the first rows of each epoch.

        After a shuffle those are other rows each epoch, so use `split` for a fixed subset.

        Args:
            count: the most rows to keep, or batches if this comes after `batch`. -1 keeps all.
        """
        if checks.integer("count", count, -1, INFINITE) == -1:
            return self._derive(self._plan)
        warn_of_a_false_split(self._plan, "take")
        return self._derive(Reorder(self._plan, Slice(0, int(count))))

    def split(
        self, sizes: Sequence[float], randomize: bool = True, *, seed: int | None = None
    ) -> tuple["Dataset", ...]:
        """Divides the rows into parts that stay disjoint in every loader and epoch.

        Args:
            sizes: row counts that add up to the length, or shares that add up to 1.
            randomize: True chooses the members of each part at random. False cuts the rows into consecutive runs.
            seed: the seed that decides the members. By default it is the one from `config.set_seed`, or else 0.

        Example:
            >>> import feedline as fl
            >>> train, validation = fl.NumpySlicesDataset({"x": range(100)}).split([0.9, 0.1])
            >>> len(train), len(validation)
            (90, 10)
        """
        checks.boolean("randomize", randomize)
        seed = config.get_seed() if seed is None else checks.integer("seed", seed, 0, 2**64 - 1)
        whole = fixed_order(with_random_access(self._plan) or self._plan, seed)
        total, start, parts = count_rows(whole), 0, []
        for count in _part_sizes(sizes, total):
            end = start + count
            part = Reorder(whole, Split(total, start, end, combine(seed, "split")) if randomize else Slice(start, end))
            if reshuffles(self._plan):
                part = Reorder(
                    part, Permute(implicit=True) if part.indexed else Window(min(count, 1024), implicit=True)
                )
            parts.append(self._derive(part))
            start = end
        return tuple(parts)

    def concat(self, datasets: "Dataset | Sequence[Dataset]") -> "Dataset":
        """Gives the rows of this dataset, then those of the others. You can also write it as `+`.

        Args:
            datasets: a dataset, or a list of them, with the same columns as this one.
        """
        columns, parts = self._plan.columns, list[Node]()
        for plan in (self._plan, *_plans(datasets)):
            if set(plan.columns) != set(columns):
                raise ValueError(f"concat needs the same columns, but got {list(columns)} and {list(plan.columns)}")
            if parts and parts[-1].length() == INFINITE:
                raise ValueError("concat would never get past a dataset that repeats without end")
            if plan.columns != columns:
                plan = Select(plan, columns, columns)
            parts += plan.parts if isinstance(plan, Concat) else [plan]
        return self._derive(Concat(tuple(parts)))

    def __add__(self, other: "Dataset | Sequence[Dataset]") -> "Dataset":
        return self.concat(other)

    def zip(self, datasets: "Dataset | Sequence[Dataset]") -> "Dataset":
        """Puts the columns of the datasets side by side, until the shortest ends.

        Rows are paired by position, so pass `shuffle=False` to the sources and shuffle afterwards.

        Args:
            datasets: a dataset, or a list of them. No column name may occur twice.
        """
        parts = (self._plan, *_plans(datasets))
        result = self._extend(Zip(parts), "zip")
        if len(parts) > 1 and any(map(reshuffles, parts)):
            warn(
                "zip pairs rows by position, and an input shuffles by itself, so the rows will be mispaired. "
                "Pass shuffle=False to the sources, and shuffle after the zip"
            )
        return result


def zip_datasets(datasets: Sequence["Dataset"]) -> "Dataset":
    """Puts the columns of the datasets side by side, until the shortest ends.

    Rows are paired by position, so pass `shuffle=False` to the sources and shuffle afterwards.

    Args:
        datasets: a list of two or more datasets. No column name may occur twice.
    """
    if len(checks.sequence("datasets", datasets)) < 2:
        raise ValueError("zip needs at least two datasets")
    plan_of("datasets", datasets[0])
    return datasets[0].zip(datasets[1:])
