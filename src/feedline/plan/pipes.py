"""The nodes that DataPipes need beyond those of `Dataset`. Their rows are single objects."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

from feedline.core.chunk import Chunk
from feedline.plan.node import ELEMENT, Ids, Nary, Node, Unary


class FailedElement(NamedTuple):
    """What a routine yields in place of an element that it could not make, when it can go on with the next."""

    error: Exception


class Run(Protocol):
    """A routine's view of its pass.

    Attributes:
        carry: what the routine gave to `settle` where this run starts, or None at the start of the pass.
        key: for the routine's own draws. It depends on the seed, the epoch and the lap.
        unseeded_key: like `key`, without the seed.
        origin: the sample that the next element is blamed on. It follows the rows that are read, and may be set.
    """

    carry: Any
    key: int
    unseeded_key: int
    origin: int | None

    def open(self, part: int = 0) -> Iterator[Any]:
        """The elements of an input. Opening it again starts another lap."""

    def settle(self, carry: Any = None, unread: int = 0) -> None:
        """Says that a new run, given `carry`, would go on alike from here, with the last `unread` rows read again."""

    def hand_over(self) -> None:
        """Asks that the next element be delivered before the routine is asked for another."""


@dataclass(frozen=True, eq=False)
class Piped(Nary):
    """The elements that a routine makes of its inputs, in the loader's process.

    A resume runs the routine again from where it last settled, or else from the start of the epoch.

    Attributes:
        size: the length, from the lengths of the inputs.
        calls_user: the routine calls user code, whose global generators must be seeded.
        expands: one row may give many elements, so a live input is asked for one at a time.
        may_fail: the routine may yield a `FailedElement`.
        waits: it has a source of its own, which may wait on the outside world.
        carries: whether the routine can have given this to `settle` after that many elements.
        paired: rows of the inputs are paired by position, so none may be skipped.
    """

    tag = "Piped"

    routine: Callable[[Run], Iterator[Any]]
    label: str
    size: Callable[[Sequence[int | None]], int | None] | None = None
    calls_user: bool = False
    expands: bool = False
    may_fail: bool = False
    waits: bool = False
    paired: bool = False
    id: str = ""
    carries: Callable[[Any, int], bool] = field(default=lambda carry, made: carry is None, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return ELEMENT

    def length(self) -> int | None:
        return self.size([part.length() for part in self.parts]) if self.size else None

    @property
    def user_code(self) -> bool:
        return self.calls_user

    @property
    def live(self) -> bool:
        return self.waits or super().live

    @property
    def grouped(self) -> bool:
        return False

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("pipe"))

    @property
    def resume_cost(self) -> str:
        return f"replays {self.describe()} from where it last held nothing, at worst from the start of the epoch"

    def describe(self) -> str:
        return self.label


class Parsed(NamedTuple):
    """Consecutive elements of one file, and the line or record, counted from 1, at which each starts."""

    elements: list[Any]
    places: Sequence[int]


class ParseFailure(Exception):
    """Tells at which line or record a parser failed. The failure itself is its `__cause__`."""

    def __init__(self, place: int) -> None:
        super().__init__(place)
        self.place = place


@dataclass(frozen=True, eq=False)
class Parse(Unary):
    """Replaces each `(name, stream)` by what `read` finds in it, a block at a time. `unit` is what `places` count."""

    tag = "Parse"
    may_fail = keeps_files_apart = True

    read: Callable[[Any, Any], Generator[Parsed, None, None]]
    label: str
    unit: str

    @property
    def grouped(self) -> bool:
        return False

    @property
    def resume_cost(self) -> str:
        return f"reads the current file of {self.describe()} again"

    def describe(self) -> str:
        return self.label


@dataclass(frozen=True, eq=False)
class Branch(Unary):
    """One of `count` readers of the same input. Those of one `fork` get the same rows, computed once if they can be.

    A branch that falls more than `patience` rows behind computes them again.
    """

    tag = "Branch"

    fork: object
    count: int
    patience: int

    def length(self) -> int | None:
        return self.input.length()

    @property
    def user_code(self) -> bool:
        return True

    def describe(self) -> str:
        return f"Fork({self.count})"


@dataclass(eq=False)
class Memory:
    """The first rows of the plan whose fingerprint is `plan`. `state` leads to the rest, unless they are `whole`."""

    plan: list[str] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    state: Mapping[str, Any] | None = None
    seed: int = 0
    whole: bool = False


@dataclass(frozen=True, eq=False)
class Remember(Unary):
    """Gives the rows of its input's first epoch in every epoch, and keeps up to `limit` bytes of them in `memory`."""

    tag = "Remember"
    resume_cost = "reads the epoch again up to its place, unless the cache is full already"

    memory: Memory
    limit: int | None

    def length(self) -> int | None:
        known = self.input.length()
        return sum(map(len, self.memory.chunks)) if known is None and self.memory.whole else known

    @property
    def user_code(self) -> bool:
        return True

    def describe(self) -> str:
        return "InMemoryCache"


@dataclass(frozen=True, eq=False)
class Declared(Unary):
    """Its input, with the length that the user says it has."""

    tag = "Declared"
    shuffles_beneath = True

    size: int

    def length(self) -> int:
        return self.size

    def describe(self) -> str:
        return f"Length({self.size})"


@dataclass(frozen=True, eq=False)
class Ahead(Unary):
    """A live input that may be asked for `size` rows at a time, before they are needed."""

    tag = "Ahead"

    size: int

    def length(self) -> int | None:
        return self.input.length()

    @property
    def live(self) -> bool:
        return False

    def describe(self) -> str:
        return "Prefetch"


def with_length(node: Node, length: int) -> Node:
    """A negative length stands for none."""
    return node if length < 0 or node.length() == length else Declared(node, length)
