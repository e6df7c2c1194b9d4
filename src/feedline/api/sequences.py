"""The `Dataset` methods for rows of unequal length."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.api.arguments import STEP
from feedline.api.base import DatasetBase
from feedline.api.batching import LENGTH_COLUMN, checked_padding
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import warn
from feedline.core.transform import Function
from feedline.plan.analysis.time_axes import FIRST_AXIS, TimedColumn, time_axis
from feedline.plan.batching import Collate
from feedline.plan.collators import Pad
from feedline.plan.node import Node
from feedline.plan.rowwise import Map, Op, Select
from feedline.plan.sequences import Aligned, BestFit, BySize, Measure, Number, Pack, Tokens, postponable, regrouped

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset

_INT64 = (-(2**63), 2**63 - 1)


class _MeasureWith(Function, builtin=True):
    def __init__(self, function: Callable[..., Any], max_size: float) -> None:
        super().__init__(function)
        self.measure = Measure(max_size)

    def compute(self, *values: Any) -> tuple[Any, ...]:
        return (*values, self.measure.length_of(self.function(*values)))


class _MeasureTime(Measure, builtin=True):
    """Measures sound along its time axis. `shape` is the one in `pad_info`."""

    tag = "Measure"
    time = FIRST_AXIS
    shape: Sequence[int | None] = ()

    def length_of(self, value: Any) -> float:
        if axis := self.time.of(value):
            value = (self.shape[axis] if axis < len(self.shape) else None) or value.shape[axis]
        return super().length_of(value)


def _measured(plan: Node, measure: Measure | _MeasureWith, reads: tuple[str, ...]) -> Node:
    columns = (*plan.columns, LENGTH_COLUMN)
    return Select(Map(plan, (Op(measure),), reads, (*reads, LENGTH_COLUMN)), columns, columns)


def _pad_values(aligned: Any) -> dict[str, Number]:
    if not isinstance(aligned, Mapping | None):
        raise TypeError(
            f'aligned must be a dict from columns to pad values, such as {{"labels": -100}}, not {aligned!r}'
        )
    pads = {name: pad.item() if isinstance(pad, np.generic) else pad for name, pad in (aligned or {}).items()}
    for name, pad in pads.items():
        if type(pad) not in (bool, int, float):
            raise TypeError(f"aligned[{name!r}] must be the number to pad that column with, not {pad!r}")
        if type(pad) is int:
            checks.integer(f"aligned[{name!r}]", pad, *_INT64)
    return pads


class SequenceMethods(DatasetBase):
    def pack(
        self,
        length: int,
        column: str = "input_ids",
        *,
        eos: int | None = None,
        split: bool = True,
        pad_value: int = 0,
        drop_remainder: bool = False,
        aligned: Mapping[str, float] | None = None,
        strategy: str = "in_order",
        window: int = 1024,
        keep: str | Sequence[str] = (),
    ) -> "Dataset":
        """Lays token sequences end to end in rows of `length`. No token is lost.

        It gives three int64 columns: `column`; `segment_ids`, which numbers the sequences in a row from 1 and is 0
        on padding; and `positions`, which counts from 0 in each segment. Those of `aligned` and `keep` follow, and
        all others are dropped.

        Args:
            length: the number of tokens in each packed row.
            column: the column that holds the token ids.
            eos: the id of a token to put after each sequence. By default none is added.
            split: True lets a sequence continue in the next row. With False, one that does not fit starts a new row,
                and only one longer than `length` is cut.
            pad_value: the token id that fills the unused end of a row.
            drop_remainder: True leaves out the last row if it is not full. "best_fit" does not allow it.
            aligned: further columns with a value for each token, and what to pad each with, as in `{"labels": -100}`. A
                column gets the type of its pad value, and has that value at an `eos` too.
            strategy: "in_order" keeps the order of the sequences. "best_fit" reorders them within a window, so that
                rows are nearly full, and cuts only those longer than `length`.
            window: how many consecutive sequences "best_fit" chooses among.
            keep: columns with one value for each sequence. Each becomes a list, with a value for each segment.

        Example:
            >>> import numpy as np
            >>> import feedline as fl
            >>> texts = fl.GeneratorDataset(lambda: (np.full(n, n) for n in (3, 2)), "input_ids")
            >>> [[column.tolist() for column in row] for row in texts.pack(6)]
            [[[3, 3, 3, 2, 2, 0], [1, 1, 1, 2, 2, 0], [0, 1, 2, 0, 1, 0]]]
        """
        tokens = self._columns("column", checks.instance("column", column, str))
        pads = _pad_values(aligned)
        per_token = (*tokens, *(self._columns("aligned", list(pads)) if pads else ()))
        reads = (*per_token, *(() if keep in ((), []) else self._columns("keep", keep)))
        if twice := [name for name in reads if reads.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} may be named in only one of column, aligned and keep")
        if "labels" in self._plan.columns and "labels" not in reads:
            warn(
                "pack drops the column 'labels', so a model would also learn the tokens that it masks. "
                'Pass aligned={"labels": -100} to keep it, or leave it out with project() first'
            )
        checked = Map(Select(self._plan, reads, reads), (Op(Tokens()),), tokens, tokens)
        options = (
            Map(checked, (Op(Aligned(pads)),), per_token, per_token) if pads else checked,
            checks.integer("length", length, 1),
            checks.optional_integer("eos", eos, *_INT64),
            checks.boolean("split", split),
            checks.integer("pad_value", pad_value, *_INT64),
            checks.boolean("drop_remainder", drop_remainder),
            tuple(pads.values()),
        )
        window = checks.integer("window", window, 1)
        if checks.choice("strategy", strategy, ("in_order", "best_fit")) == "in_order":
            return self._extend(Pack(*options), "pack")
        if drop_remainder:
            raise ValueError('with strategy="best_fit" any row may hold padding, so there is no remainder to drop')
        return self._extend(BestFit(*options, window), "pack")

    @shared_args(STEP)
    def batch_by_size(
        self,
        max_size: float,
        length: str | Callable[..., float],
        *,
        window: int = 1024,
        pad_info: Mapping[str, Any] | None = None,
    ) -> "Dataset":
        """Batches rows of similar length, so that their number times the longest is at most `max_size`.

        Values are padded as in `padded_batch`. A row longer than `max_size` is a `DataError`.

        Args:
            max_size: the budget of a batch, padding included, in the unit of `length`, such as tokens or seconds.
            length: what gives a row's length. It may be a column of numbers, such as durations; a column of sequences,
                whose first axis counts, or time for sound; or a function with an argument for each column. With a
                column, the maps just before this step that do not change it run only once the batches are chosen, and
                after a `shard()` only for the rank's own.
            window: how many consecutive rows are sorted together. More rows mean less padding and less randomness.
            pad_info: shared; see help().
        """
        limit = checks.positive("max_size", max_size)
        padding = checked_padding(self._plan, {} if pad_info is None else pad_info)
        later: list[Map | Select] = []
        timed = None
        if callable(length):
            measured = _measured(self._plan, _MeasureWith(length, limit), self._plan.columns)
        elif isinstance(length, str):
            reads = self._columns("length", length)
            shape = padding.get(length, (None, None))[0]
            early, later = postponable(self._plan, length)
            measure = _MeasureTime(limit, shape[0] if shape else None)
            measure.time, measure.shape = time_axis(early, length), shape or ()
            measured, timed = _measured(early, measure, reads), TimedColumn.of(early, length, measure.padded)
        else:
            raise TypeError(f"length must be a column name or a function, not {length!r}")
        groups = BySize(measured, limit, checks.integer("window", window, 1), timed)
        return self._derive(Collate(regrouped(groups, later), Pad(padding)))
