"""Samplers. The built-in ones become orders, so they fold, shard and resume like any other."""

import enum
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.core import checks
from feedline.core.describe import Described, qualified_name
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.core.left_out import missing_member
from feedline.core.permutation import Positions
from feedline.plan.draws import Draw, DrawDistinct, PerClass, Pick
from feedline.plan.leaves import Read
from feedline.plan.node import Node, check_columns, walk
from feedline.plan.orders import Permute, PermuteFiles, Shard, Slice
from feedline.plan.rowwise import Map
from feedline.plan.structure import Reorder, Sampled
from feedline.usercode.hooks import EpochHooks
from feedline.usercode.iterating import within_length


class Shuffle(enum.StrEnum):
    """How much a source shuffles. Where rows have random access, all but FALSE shuffle fully, except in MindRecord.

    Attributes:
        FALSE: keeps the stored order, as `shuffle=False` does.
        ADAPTIVE: does the same as GLOBAL.
        GLOBAL: shuffles as `shuffle=True` does: fully where the files are local and not compressed, and otherwise as
            PARTIAL does.
        PARTIAL: reads several files side by side, in a random order, through a buffer of about 64 MiB.
        FILES: shuffles only the order of the files, or of Parquet's row groups. `MindDataset` follows it too.
        INFILE: keeps the order of the files, and mixes the rows through the buffer. `MindDataset` shuffles each file
            fully.
    """

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def wants_shuffle(name: str, value: Any) -> bool:
    return value is not Shuffle.FALSE if isinstance(value, Shuffle) else checks.boolean(name, value)


def shuffled(node: Node, mode: Any, implicit: bool = False) -> Node:
    """A full shuffle, unless `mode` goes by files and these are the rows of a source that tells its files."""
    leaf, *above = walk(node)
    if mode in (Shuffle.FILES, Shuffle.INFILE) and isinstance(leaf, Read):
        sizes = leaf.source._rows_by_file()
        if sizes is not None and all(len(step.inputs) == 1 and not isinstance(step, Reorder) for step in above):
            return Reorder(node, PermuteFiles(implicit, sizes=tuple(sizes), inside=mode is Shuffle.INFILE))
    return Reorder(node, Permute(implicit))


def _size(node: Node) -> int:
    size = node.length()
    if size is None or not node.indexed:
        raise ValueError("a sampler cannot have a user-written sampler as its child")
    return size


def _indices(name: str, values: Any) -> Positions:
    array = np.asarray(values if hasattr(values, "__len__") else list(values))
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a list of integers")
    if array.size and array.min() < 0:
        raise ValueError(f"{name} must not be negative, but holds {array.min()}")
    return array.astype(np.int64)


class Sampler(Described, builtin=True):
    """Chooses the rows of a source, and their order. Pass one as a source's `sampler`.

    To write your own, define `__iter__`, which yields row indices. `dataset_size` is set before it is iterated, and
    `reset()` is called after each pass.

    Args:
        num_samples: the most rows to choose in an epoch. None or 0 sets no limit.

    Example:
        >>> import feedline as fl
        >>> class Backwards(fl.Sampler):
        ...     def __iter__(self):
        ...         return reversed(range(self.dataset_size))
        >>> [int(x) for (x,) in fl.NumpySlicesDataset([10, 20, 30], sampler=Backwards())]
        [30, 20, 10]
    """

    dataset_size: int = 0
    num_samples: int | None = None
    child_sampler: "Sampler | None" = None

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = checks.optional_integer("num_samples", num_samples, 0) or None

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{self.label} cannot be iterated alone; pass it as a source's sampler")

    def reset(self) -> None:
        """Called after each pass."""

    def add_child(self, sampler: "Sampler") -> None:
        """Makes this sampler choose among the rows that another one chose.

        Args:
            sampler: the built-in sampler that chooses first.

        Raises:
            RuntimeError: if this is a built-in sampler that has a child already.
        """
        if self.child_sampler is not None and self.builtin:
            raise RuntimeError(f"{self.label} has a child already. To chain a third sampler, add it to that child")
        if self.child_sampler is not None:
            warn(f"{self.label} has a child already, and this one replaces it")
        self.child_sampler = checks.instance("sampler", sampler, Sampler)

    def get_child(self) -> "Sampler | None":
        """The sampler from `add_child`, or None."""
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """The `num_samples` that it was given, or None if there is no limit."""
        return self.num_samples

    def choose(self, node: Node) -> Node:
        """Adds this sampler's own choice to a plan. feedline calls it; your subclass defines `__iter__` instead.

        Args:
            node: the internal plan of the rows to choose from.
        """
        return sampled(node, _Passes(self, _size(node)))

    def apply(self, node: Node) -> Node:
        """Adds the child, this sampler and `num_samples` to a plan. A source calls it for its `sampler`.

        Args:
            node: the internal plan of the rows to choose from.
        """
        node = self.choose(self.child_sampler.apply(node) if self.child_sampler else node)
        return Reorder(node, Slice(0, self.num_samples)) if self.num_samples and node.indexed else node

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return missing_member(self, "Sampler", name)


class _Passes:
    """A user's sampler over one dataset, cut to its `num_samples` and reset after each pass."""

    def __init__(self, sampler: Sampler, size: int) -> None:
        self.sampler, self._size = sampler, size
        self._hooks = EpochHooks(self._sized(), ends=False)
        self.__qualname__ = qualified_name(sampler)

    def _sized(self) -> Any:
        """It may serve another dataset too, even between two of its indices."""
        self.sampler.dataset_size = self._size
        return self.sampler

    def __iter__(self) -> Iterator[int]:
        for index in itertools.islice(within_length(self._sized()), self.sampler.num_samples or None):
            yield index
            self._sized()
        self.sampler.reset()

    def __len__(self) -> int:
        size = len(self._sized())
        return min(size, self.sampler.num_samples or size)

    def set_epoch(self, epoch: int) -> None:
        self._sized()
        self._hooks.tell(epoch)


@shared_args(Sampler)
class SequentialSampler(Sampler, builtin=True):
    """Gives the rows in their stored order.

    Args:
        start_index: the index of the first row to give. By default it is 0.
        num_samples: shared; see help().
    """

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = checks.optional_integer("start_index", start_index, 0) or 0

    def choose(self, node: Node) -> Node:
        if self.start_index and self.start_index >= _size(node):
            raise ValueError(f"start_index is {self.start_index}, but the dataset has {_size(node)} rows")
        return Reorder(node, Slice(self.start_index)) if self.start_index else node


class RandomSampler(Sampler, builtin=True):
    """Gives the rows in a new random order each epoch.

    Args:
        replacement: True draws each row independently, so that some repeat and others are missed.
        num_samples: the rows in an epoch, by default as many as the dataset has. It can be more only with
            `replacement`.
        shuffle: FILES and INFILE go by the files of a `MindDataset`. Anything else is a full shuffle, and FALSE is
            refused.
    """

    def __init__(
        self, replacement: bool = False, num_samples: int | None = None, shuffle: Shuffle = Shuffle.GLOBAL
    ) -> None:
        super().__init__(num_samples)
        self.replacement = checks.boolean("replacement", replacement)
        if not wants_shuffle("shuffle", shuffle):
            raise ValueError("a RandomSampler always shuffles; use SequentialSampler for stored order")
        self._mode = shuffle

    def choose(self, node: Node) -> Node:
        size = _size(node)
        return Reorder(node, Draw(self.num_samples or size)) if self.replacement else shuffled(node, self._mode)


@shared_args(Sampler)
class SubsetSampler(Sampler, builtin=True):
    """The given rows, in the given order.

    Args:
        indices: the indices of the rows to give, from 0. An index may occur several times.
        num_samples: shared; see help().
    """

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = _indices("indices", indices)

    def choose(self, node: Node) -> Node:
        if self.indices.size and self.indices.max() >= _size(node):
            raise ValueError(f"indices holds {self.indices.max()}, but the dataset has {_size(node)} rows")
        return Reorder(node, Pick(self.indices))


@shared_args(SubsetSampler)
class SubsetRandomSampler(SubsetSampler, builtin=True):
    """The given rows, in a new order each epoch.

    Args:
        indices, num_samples: shared; see help().
    """

    def choose(self, node: Node) -> Node:
        return Reorder(super().choose(node), Permute())


class WeightedRandomSampler(Sampler, builtin=True):
    """Draws rows at random, each in proportion to its weight.

    Args:
        weights: a number for each row (not each class), on any scale and not negative. Rows past the end of the list
            are never drawn.
        num_samples: the rows to draw in an epoch. By default it is the size of the dataset, or without `replacement`
            the number of weights above 0.
        replacement: True lets a row be drawn several times in an epoch.
    """

    def __init__(self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True) -> None:
        super().__init__(num_samples)
        self.replacement = checks.boolean("replacement", replacement)
        given = np.asarray(weights)
        if given.ndim != 1 or given.dtype.kind not in "biuf":
            raise TypeError("weights must be a list of numbers")
        self.weights = given.astype(np.float64)
        if not (np.isfinite(self.weights).all() and (self.weights >= 0).all() and self.weights.any()):
            raise ValueError("weights must be finite and not negative, and at least one must be above 0")

    def choose(self, node: Node) -> Node:
        size, possible = _size(node), int(np.count_nonzero(self.weights))
        if len(self.weights) > size:
            raise ValueError(f"there are {len(self.weights)} weights, but the dataset has {size} rows")
        if self.replacement:
            return Reorder(node, Draw(self.num_samples or size, self.weights))
        if (self.num_samples or 0) > possible:
            raise ValueError(f"cannot draw {self.num_samples} rows without replacement: {possible} have a weight")
        return Reorder(node, DrawDistinct(self.num_samples or possible, self.weights))


@shared_args(Sampler)
class PKSampler(Sampler, builtin=True):
    """Gives the same number of rows from each class, one class after the other.

    Args:
        num_val: the rows to take from each class in an epoch. A class that has fewer repeats them.
        num_class: how many classes to take rows from. By default all.
        shuffle: True picks the classes and their rows at random each epoch. False always takes the first ones.
        class_column: the column of the source that holds each row's class. For CIFAR-100, the default stands for
            `coarse_label`.
        num_samples: shared; see help().
    """

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        self.num_val = checks.integer("num_val", num_val, 1)
        self.num_class = checks.optional_integer("num_class", num_class, 1)
        self.shuffle = checks.boolean("shuffle", shuffle)
        self.class_column = checks.instance("class_column", class_column, str)

    def choose(self, node: Node) -> Node:
        column = self.class_column
        if column == "label" and column not in node.columns and "coarse_label" in node.columns:
            column = "coarse_label"  # CIFAR-100 has no `label`, and MindSpore takes this one.
        check_columns(node, [column], "class_column")
        leaf = node
        while isinstance(leaf, Map) and column not in leaf.writes:
            leaf = leaf.input
        if not isinstance(leaf, Read):
            raise ValueError("PKSampler reads the classes from the source, so it cannot have a child sampler")
        _, classes, counts = np.unique(leaf.source.whole_column(column), return_inverse=True, return_counts=True)
        members = np.split(np.argsort(classes.ravel(), kind="stable"), np.cumsum(counts)[:-1])
        if (self.num_class or 0) > len(members):
            raise ValueError(f"num_class is {self.num_class}, but the dataset has {len(members)} classes")
        return Reorder(node, PerClass(tuple(members), self.num_val, self.num_class or len(members), self.shuffle))


class DistributedSampler(Sampler, builtin=True):
    """Gives one rank its share of the rows.

    Args:
        num_shards: the number of ranks that share the data.
        shard_id: which shard this rank reads, from 0 to `num_shards - 1`.
        shuffle: True shuffles the rows each epoch before they are dealt out. All ranks must use the same seed.
        num_samples: the most rows that this shard gives in an epoch. None or 0 sets no limit.
        offset: the shard that gets the first row. Shards may then differ in length by one row. The default, -1, starts
            at shard 0 and repeats a few rows to make all equally long.
    """

    def __init__(
        self, num_shards: int, shard_id: int, shuffle: bool = True, num_samples: int | None = None, offset: int = -1
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = checks.integer("num_shards", num_shards, 1)
        self.shard_id = checks.integer("shard_id", shard_id, 0, self.num_shards - 1)
        self.shuffle, self._mode = wants_shuffle("shuffle", shuffle), shuffle
        self.offset = checks.integer("offset", offset, -1, self.num_shards)

    def choose(self, node: Node) -> Node:
        _size(node)
        if self.offset < 0:
            shard = Shard(self.num_shards, self.shard_id)
        else:
            shard = Shard(self.num_shards, (self.shard_id - self.offset) % self.num_shards, "uneven")
        return Reorder(shuffled(node, self._mode) if self.shuffle else node, shard)


def apply_sampler(node: Node, sampler: Any, num_samples: int | None = None) -> Node:
    """Takes a sampler, a list of indices, or any other iterable of them."""
    if isinstance(sampler, Sampler):
        return sampler.apply(node)
    if isinstance(sampler, int | np.integer) and not isinstance(sampler, bool):
        sampler = [sampler]
    if isinstance(sampler, list | tuple | range | np.ndarray | Iterator):
        indices = itertools.islice(sampler, num_samples) if isinstance(sampler, Iterator) else sampler
        return SubsetSampler(indices, num_samples).apply(node)
    if isinstance(sampler, str) or not isinstance(sampler, Iterable):
        raise TypeError(f"sampler must be a Sampler or an iterable of indices, not {sampler!r}")
    node = sampled(node, sampler, bounded=True)
    return Reorder(node, Slice(0, num_samples)) if num_samples else node


def sampled(node: Node, sampler: Iterable[Any], bounded: bool = False) -> Node:
    """The sampler goes beneath any maps, which can then fuse with those that follow."""
    if isinstance(node, Map):
        return node.with_inputs([sampled(node.input, sampler, bounded)])
    return Sampled(node, sampler, hooks=EpochHooks(sampler, ends=False), bounded=bounded)
