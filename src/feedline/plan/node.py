"""What every plan node answers, and the ways to walk a plan."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

from feedline.core.spec import Spec
from feedline.usercode.hooks import EpochHooks

INFINITE = 2**62
"""The length of an endless plan."""

ELEMENT = ("",)
"""The columns of a plan without a schema, whose rows are single Python objects."""


@dataclass(frozen=True)
class Parallel:
    """What the author of a step asked for its user code."""

    workers: int | None = None
    processes: bool = True


class Ids:
    """Hands out the ids that key random draws. Each kind is counted apart, so unrelated steps do not shift them."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._counts: Counter[str] = Counter()

    def __call__(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{self._prefix}{kind} {self._counts[kind] - 1}"


class Node:
    """A step of a pipeline, with the steps that feed it. Subclasses are frozen dataclasses."""

    tag: ClassVar[str]
    """Its name in checkpoints and in the names of caches. Unlike the class's name, it must never change."""

    row_wise: ClassVar[bool] = False
    """It treats each row alone, so a stage runs it as steps on any worker."""
    selects: ClassVar[bool] = False
    """It chooses among the rows of an input with random access as it goes, so it is the feed of a stage."""
    shuffles_beneath: ClassVar[bool] = False
    """A pipe that is told to shuffle does so beneath it."""
    keeps_files_apart: ClassVar[bool] = False
    """Each of its rows comes from one row of its input, so a pipe can shuffle its files beneath it."""

    @property
    def inputs(self) -> tuple["Node", ...]:
        return ()

    def with_inputs(self, inputs: Sequence["Node"]) -> Self:
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.inputs[0].columns

    @cached_property
    def depth(self) -> int:
        return 1 + max((node.depth for node in self.inputs), default=0)

    @property
    def named(self) -> bool:
        return self.columns != ELEMENT

    @property
    def labels(self) -> frozenset[str]:
        """The columns that still hold a built-in source's class numbers."""
        return frozenset(name for node in self.inputs for name in node.labels if name in self.columns)

    def specs(self) -> dict[str, Spec]:
        return dict.fromkeys(self.columns, Spec())

    def length(self) -> int | None:
        """The exact number of rows, INFINITE, or None if only running tells. User objects may change it by epoch."""
        return None

    @property
    def may_change_length(self) -> bool:
        """Whether an epoch hook of its user object may give it another length."""
        return False

    @property
    def endless(self) -> bool:
        """Also known where the length is not, as after a filter."""
        length = self.length()
        return self.outlasts([node.endless for node in self.inputs]) if length is None else length >= INFINITE

    def outlasts(self, endless_inputs: list[bool]) -> bool:
        """Whether it never ends, given which of its inputs never do."""
        return any(endless_inputs)

    @property
    def indexed(self) -> bool:
        """Whether any row can be computed without those before it."""
        return False

    @property
    def folds(self) -> bool:
        """Whether a pass runs it as one function from position to record, with a single number as its state."""
        return self.indexed

    @property
    def user_code(self) -> bool:
        """Whether this node itself calls user code."""
        return False

    @property
    def live(self) -> bool:
        """Whether asking for a row may wait on the outside world, so that none is asked for before it is needed."""
        return any(node.live for node in self.inputs)

    @property
    def grouped(self) -> bool:
        """Whether its rows are batches."""
        return any(node.grouped for node in self.inputs)

    @property
    def drops_rows(self) -> bool:
        """Whether it leaves rows out by their values."""
        return False

    @property
    def counts_alike(self) -> bool:
        """Whether its length follows from its inputs' lengths, whatever the values are."""
        return self.indexed

    @property
    def holds_rows(self) -> bool:
        """Whether it takes rows before it is done with them, and so reads some again after a resume."""
        return not self.counts_alike

    @property
    def names_inputs(self) -> bool:
        """Whether each input stands for itself, with ids of its own, so that others may come and go."""
        return False

    @property
    def ignores_order(self) -> bool:
        """Whether a shuffle of its input shuffles its output, and changes nothing else."""
        return False

    @property
    def divisible(self) -> bool:
        """Whether each rank may run it on a share of the input, since it need not see all rows."""
        return self.ignores_order

    @property
    def passes_position_on(self) -> bool:
        """Whether its state is its input's, with no count of rows beside it."""
        return self.row_wise

    @property
    def reshuffles(self) -> bool:
        """Whether this node itself changes the order with the seed or the epoch."""
        return False

    @property
    def reuses_rows(self) -> bool:
        """Whether it may ask for a row of its input more than once in an epoch, or for other rows on another rank."""
        return False

    @property
    def seeks(self) -> bool:
        """Whether it cannot run unless its input has random access."""
        return False

    @property
    def rank_share(self) -> tuple[int, int] | None:
        """The number of ranks and this one's, if this node divides the rows among them."""
        return None

    @property
    def may_fail(self) -> bool:
        """Whether its cursor may give rows that are marked as failed, which a stage must take out."""
        return False

    @property
    def asks(self) -> tuple[Parallel, ...]:
        """Where the authors of its user code want that to run, if it can run on workers."""
        return ()

    @property
    def resume_cost(self) -> str | None:
        """What its cursor does again after a resume, for `explain()`."""
        return None

    def passes(self, column: str) -> bool:
        """Whether a column's values go through it unread and unchanged."""
        return False

    def needs(self, used: set[str]) -> set[str] | None:
        """The columns of its input that it takes to give the columns `used`. None stands for all."""
        return None

    def fixed(self, key: Callable[[], int]) -> Self:
        """This node in one order for every loader and epoch. It calls `key` if that order must be drawn."""
        return self

    def numbered(self, ids: Ids) -> Self:
        """This node with the ids of its random draws."""
        return self

    @property
    def hooks(self) -> EpochHooks | None:
        """What its user object wants to hear of the epochs."""
        return None

    def begin_epoch(self, epoch: int) -> None:
        """Tells its source that a pass starts."""

    def describe(self) -> str:
        return type(self).__name__

    def meaning(self) -> str:
        """Its line in the fingerprint. Stored checkpoints depend on this text, so it must never change."""
        return self.describe()


@dataclass(frozen=True, eq=False)
class Unary(Node):
    input: Node

    def __post_init__(self) -> None:
        # Questions about a plan recurse through it, with a frame or two for each step.
        if self.depth > (most := sys.getrecursionlimit() // 2):
            raise ValueError(
                f"a pipeline can have {most} steps in a row, half of Python's recursion limit. "
                "Pass a list of functions to one map(), or raise the limit with sys.setrecursionlimit()"
            )
        self.columns  # noqa: B018  Where it is cached, later steps need not recurse for it.

    @property
    def live(self) -> bool:
        return self.input.live

    @property
    def grouped(self) -> bool:
        return self.input.grouped

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (self.input,)

    def with_inputs(self, inputs: Sequence[Node]) -> Self:
        return replace(self, input=inputs[0])


@dataclass(frozen=True, eq=False)
class Nary(Node):
    parts: tuple[Node, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.parts

    def with_inputs(self, inputs: Sequence[Node]) -> Self:
        return replace(self, parts=tuple(inputs))


def _all(node: Node) -> bool:
    return True


def walk(node: Node, into: Callable[[Node], bool] = _all) -> Iterator[Node]:
    """Every node, inputs first. It leaves out the inputs of a node for which `into` is false."""
    found, waiting = [], [node]
    while waiting:
        found.append(waiting.pop())
        waiting += found[-1].inputs if into(found[-1]) else ()
    return reversed(found)


def rewrite(node: Node, rule: Callable[[Node], Node], into: Callable[[Node], bool] = _all) -> Node:
    """A copy of the plan with `rule` applied to every node of its `walk`."""
    done: list[Node] = []
    for each in walk(node, into):
        first = len(done) - len(each.inputs) * into(each)
        done[first:] = [rule(each.with_inputs(done[first:]) if into(each) else each)]
    return done[0]


def beneath(node: Node, passes: Callable[[Node], bool], add: Callable[[Node], Node]) -> Node:
    """The plan with what `add` makes put beneath its last steps, as far down as they let it pass."""
    return node.with_inputs([beneath(node.inputs[0], passes, add)]) if passes(node) else add(node)


def number(plan: Node, prefix: str = "") -> Node:
    ids = Ids(prefix)
    return rewrite(plan, lambda node: node.numbered(ids), lambda node: not node.names_inputs)


def check_columns(node: Node, names: Sequence[str], argument: str) -> None:
    for name in names:
        if name not in node.columns:
            raise ValueError(f"{argument} names the column {name!r}, but the columns are {list(node.columns)}")


def check_distinct(columns: Sequence[str], step: str) -> None:
    for name, count in Counter(columns).items():
        if count > 1:
            raise ValueError(f"{step} would give two columns named {name!r}; rename one of them first")
