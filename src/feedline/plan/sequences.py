"""Nodes for rows of unequal length: packing tokens into full rows, and batches of bounded size.

A sized batch is decided from lengths alone. The maps that do not change them run afterwards, between `Members` and
`Regroup`, so a window holds undecoded rows and a rank computes only the batches that it is dealt.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from feedline.core.columns import Array, Column
from feedline.core.errors import PipelineMistake
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.plan.analysis.time_axes import TimedColumn
from feedline.plan.batching import Collate
from feedline.plan.node import INFINITE, Node, Unary
from feedline.plan.orders import Shard
from feedline.plan.rowwise import Map, OneToOne, Op, RowWise, Select
from feedline.plan.structure import Reorder

MEMBERSHIP = "(membership)"

Number = bool | int | float


def _type_of(pad: Number) -> np.dtype[Any]:
    """An aligned column has the type of its pad value, so that it is the same in every row."""
    return np.dtype({bool: np.bool_, int: np.int64, float: np.float64}[type(pad)])


class _Uncounted(Unary):
    def length(self) -> int | None:
        return INFINITE if (self.input.length() or 0) >= INFINITE else None


@dataclass(frozen=True, eq=False)
class Pack(_Uncounted):
    """Lays the token sequences of its input's first column end to end, in rows of `size`.

    The next columns have a value for each token, and `aligned` holds their pad values. Any others have one for each
    sequence.
    """

    tag = "Pack"

    size: int
    eos: int | None = None
    split: bool = True
    pad_value: int = 0
    drop_remainder: bool = False
    aligned: tuple[Number, ...] = ()

    @property
    def resume_cost(self) -> str:
        return "reads the one sequence again that is partly packed"

    @property
    def holds_one_row(self) -> bool:
        """Whether its state is its input's before one unfinished sequence, and an `offset` into that."""
        return True

    @property
    def columns(self) -> tuple[str, ...]:
        tokens, *others = self.input.columns
        return (tokens, "segment_ids", "positions", *others)

    @property
    def grouped(self) -> bool:
        return False

    def specs(self) -> dict[str, Spec]:
        rows = (Spec((self.size,), _type_of(pad)) for pad in (0, 0, 0, *self.aligned))
        return dict.fromkeys(self.columns, Spec()) | dict(zip(self.columns, rows, strict=False))

    def _options(self) -> str:
        aligned = dict(zip(self.input.columns[1:], self.aligned, strict=False))
        keep = list(self.input.columns[1 + len(aligned) :])
        shown = (", drop_remainder" * self.drop_remainder, f", {aligned=}" * bool(aligned), f", {keep=}" * bool(keep))
        return f"pad_value={self.pad_value}{''.join(shown)}"

    def describe(self) -> str:
        return f"Pack({self.size}, eos={self.eos}, split={self.split}, {self._options()})"


@dataclass(frozen=True, eq=False)
class BestFit(Pack):
    """Puts each sequence of a window, longest first, into the fullest row that has room for it."""

    tag = "BestFit"

    window: int = 1024

    @property
    def resume_cost(self) -> str:
        return f"reads one window of {self.window:,} rows again"

    @property
    def holds_one_row(self) -> bool:
        return False

    def describe(self) -> str:
        return f"Pack({self.size}, best_fit, window={self.window}, eos={self.eos}, {self._options()})"


@dataclass(frozen=True, eq=False)
class BySize(_Uncounted):
    """Sorts each window by the input's last column, the lengths, and cuts it into groups.

    Each value of a group holds those of its members. In the place of the lengths is a table of who they are.
    """

    tag = "BySize"

    max_size: float
    window: int
    timed: TimedColumn | None = field(default=None, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.input.columns[:-1], MEMBERSHIP)

    @property
    def grouped(self) -> bool:
        return True

    @property
    def resume_cost(self) -> str:
        return f"reads one window of {self.window:,} rows again"

    def describe(self) -> str:
        return f"BatchBySize({self.max_size!r}, window={self.window})"


@dataclass(frozen=True, eq=False)
class Members(RowWise):
    """The rows of each group. They share its slot, so only maps may come between this and `Regroup`."""

    tag = "Members"

    def length(self) -> int | None:
        return self.input.length()


@dataclass(frozen=True, eq=False)
class Regroup(RowWise):
    """The groups that `Members` took apart. Only `Collate` may follow it."""

    tag = "Regroup"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.input.columns if name != MEMBERSHIP)

    def length(self) -> int | None:
        return self.input.length()


class Tokens(Transform, builtin=True):
    """Checks the input of `Pack` on the workers, where a bad row can be named and skipped."""

    holds_gil = True

    @property
    def label(self) -> str:
        return "pack"

    def compute(self, value: Any) -> Array:
        if isinstance(value, str | bytes):
            raise TypeError("it needs token ids, and got text; map text.Tokenize over the column first")
        tokens = np.asarray(value)
        if tokens.ndim != 1 or (tokens.size and tokens.dtype.kind not in "iu"):
            raise TypeError(f"it needs one sequence of integer token ids in each row, and got {Spec.of(tokens)}")
        return tokens.astype(np.int64, copy=False)

    def compute_chunk(self, values: Column) -> Column:
        return [self.compute(value) for value in values]


class Aligned(Transform, builtin=True):
    """Checks, beside a row's tokens, the columns that must have a value for each of them."""

    holds_gil = True

    def __init__(self, pads: dict[str, Number]) -> None:
        self.pads = pads

    @property
    def label(self) -> str:
        return "pack"

    def compute(self, tokens: Array, *columns: Any) -> tuple[Array, ...]:
        checked = []
        for (name, pad), column in zip(self.pads.items(), columns, strict=True):
            values, dtype = np.asarray(column), _type_of(pad)
            if values.shape != tokens.shape or (values.size and values.dtype.kind not in "biuf"):
                raise ValueError(
                    f"the aligned column {name!r} needs a number for each of the {len(tokens):,} tokens, and has "
                    f"{Spec.of(values)}. For one value a sequence, name it in keep="
                )
            if values.size and not np.can_cast(values.dtype, dtype, "same_kind"):
                like = (float if values.dtype.kind == "f" else int)(pad)
                raise PipelineMistake(
                    f"the aligned column {name!r} is {values.dtype}, so pad it with {like}, not {pad}"
                )
            checked.append(values.astype(dtype, copy=False))
        return (tokens, *checked)


class Measure(Transform, builtin=True):
    """Adds a row's length: the value itself if it is a number. `padded` stands for the length of any sequence."""

    def __init__(self, max_size: float, padded: int | None = None) -> None:
        self.max_size = max_size
        self.padded = padded

    @property
    def label(self) -> str:
        return "batch_by_size"

    def length_of(self, value: Any) -> float:
        if isinstance(value, int | float | np.integer | np.floating) or getattr(value, "ndim", None) == 0:
            length = float(value)
        elif hasattr(value, "__len__"):
            length = self.padded or len(value)
        else:
            raise TypeError(f"the length must be a number or a sequence, not {type(value).__name__}")
        if math.isnan(length) or length < 0:
            raise ValueError(f"the length must be at least 0, not {length:g}")
        if length > self.max_size:
            raise ValueError(
                f"its length, {length:g}, is above max_size, {self.max_size:g}; cut or filter such rows first"
            )
        return float(length)

    def compute(self, value: Any) -> tuple[Any, float]:
        return value, self.length_of(value)

    def compute_chunk(self, values: Column) -> tuple[Column, Array]:
        numbers = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuf"
        if numbers and ((lengths := np.asarray(values, np.float64)) >= 0).all() and lengths.max() <= self.max_size:
            return values, lengths
        return values, np.array([self.length_of(value) for value in values])


class First(Transform, builtin=True):
    """The value that all members of a batch share."""

    def compute(self, values: Array) -> Any:
        return values[0]


def postponable(plan: Node, column: str) -> tuple[Node, list[Map | Select]]:
    """The plan without its last maps that leave `column` alone, and those maps in order."""
    later: list[Map | Select] = []
    while (isinstance(plan, Map) and column not in plan.writes) or (
        isinstance(plan, Select) and (column, column) in zip(plan.reads, plan.writes, strict=True)
    ):
        later.insert(0, plan)
        plan = plan.input
    while later and isinstance(later[0], Select):
        plan = later.pop(0)
    return plan, later


def regrouped(groups: Node, maps: list[Map | Select]) -> Regroup:
    """`maps` applied to the members of `groups`, whose columns from MEMBERSHIP on are carried through."""
    carried = groups.columns[groups.columns.index(MEMBERSHIP) :]
    plan: Node = Members(groups)
    for node in maps:
        if isinstance(node, Select):
            kept = len(node.reads) - (MEMBERSHIP in node.reads)
            node = replace(node, reads=node.reads[:kept] + carried, writes=node.writes[:kept] + carried)
        plan = node.with_inputs([plan])
    return Regroup(plan)


def dealt_by_size(plan: Node, shard: Shard) -> OneToOne | None:
    """If the plan ends in sized batches, the same with `shard` ahead of all work on their members."""
    if not (isinstance(plan, Collate) and isinstance(plan.input, Regroup)):
        return None
    maps: list[Map | Select] = []
    node = plan.input.input
    while isinstance(node, Map | Select):
        maps.insert(0, node)
        node = node.input
    mask = shard.mask_column
    if any(mask in step.input.columns for step in maps):
        return None
    batches = plan.with_inputs([regrouped(Reorder(node.inputs[0], shard), maps)])
    return batches if mask is None else Map(batches, (Op(First()),), (mask,), (mask,))
