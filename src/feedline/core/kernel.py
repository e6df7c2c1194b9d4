"""Fusion: several operators as one call."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

from feedline.core.columns import Column
from feedline.core.rng import Keys


class Kernel:
    """Runs consecutive operators of one column for many rows at once, and gives exactly their bytes.

    An operator names a kernel class as its `fused_by`, and the optimizer then offers that class the operators of the
    map. Define `match` and `run`. A kernel runs on threads and is pickled for worker processes. It reports no errors:
    the plain operators take any row that it leaves undone, so a failure reads the same with and without fusion.

    Args:
        transforms: the operators that it stands for, in order.

    Attributes:
        transforms: the operators that it stands for.
        opens_files: a value may be a `bytes` subclass that holds a path (`os.fsdecode` reads it), in place of that
            file's content. Sources with one file for each row then leave the reading to the kernel.
        saves: what it saves, for `explain()`.
    """

    opens_files: bool = False
    saves: str = ""

    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = tuple(transforms)

    @classmethod
    def match(cls, transforms: Sequence[Any]) -> Self | None:
        """A kernel for the first few of these operators, or None if it cannot start with the first.

        Args:
            transforms: the operators of the map from some point on, in order.
        """
        raise NotImplementedError(f"{cls.__name__} must define match()")

    def run(self, column: Column, salts: Sequence[int], keys: Keys) -> tuple[Column, Sequence[int]]:
        """Returns a result for each value, and the numbers of the rows that it left undone, whose results are ignored.

        Args:
            column: the input values, as a list or an array. Do not change it.
            salts: a number for each operator. Operator j draws for row i from `Rng.of(salts[j], keys[i])`.
            keys: a uint64 for each row, which stands for the sample and the epoch.
        """
        raise NotImplementedError(f"{type(self).__name__} must define run()")

    def unavailable(self) -> str | None:
        """Why it cannot run in this installation, if it cannot."""
        return None

    def stops_before(self, transform: Any) -> str:
        """Why it does not also take the operator that follows, for `explain()`.

        Args:
            transform: the first operator after those that it took.
        """
        return "has no native form"

    def advice(self) -> str:
        """A change that would make it much faster on the data that it has seen in this process, for `stats()`."""
        return ""

    def split(self) -> "tuple[Kernel | None, Kernel] | None":
        """Optionally two kernels that do the same, where the second only makes the values larger.

        The second then runs after the values have crossed a network.
        """
        return None


def first_kernel(transforms: Sequence[Any]) -> Kernel | None:
    """A kernel for the first few operators. The first need not name it itself: a cast may begin an image's table."""
    own = list(itertools.takewhile(lambda transform: not transform.user_code, transforms))
    kinds = dict.fromkeys(transform.fused_by for transform in own if transform.fused_by)
    return next((kernel for kind in kinds if (kernel := kind.match(own)) is not None), None)
