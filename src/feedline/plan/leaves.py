"""The nodes that rows start from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from feedline.core.describe import qualified_name
from feedline.core.source import BaseSource, Source, StreamSource
from feedline.core.spec import Spec
from feedline.plan.node import Ids, Node, Parallel


@dataclass(frozen=True, eq=False)
class Leaf(Node):
    id: str = field(default="", kw_only=True)

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("source"))


@dataclass(frozen=True, eq=False)
class SourceLeaf(Leaf):
    source: BaseSource

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.source.columns)

    @property
    def labels(self) -> frozenset[str]:
        return frozenset(self.source.label_columns)

    def specs(self) -> dict[str, Spec]:
        return dict(zip(self.columns, self.source.specs(), strict=True))

    @property
    def user_code(self) -> bool:
        return self.source.user_code

    def begin_epoch(self, epoch: int) -> None:
        self.source.begin_epoch(epoch)

    def meaning(self) -> str:
        return f"{self.describe()} {self.source.identity()}".rstrip()


@dataclass(frozen=True, eq=False)
class Read(SourceLeaf):
    """A source with random access. With `deferred`, its file column holds paths for the next step to open."""

    tag = "Read"

    source: Source
    parallel: Parallel = field(default_factory=Parallel)
    deferred: bool = False

    def length(self) -> int:
        return len(self.source)

    @property
    def indexed(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{self.source.label}({len(self.source):,} rows)"


@dataclass(frozen=True, eq=False)
class Scan(SourceLeaf):
    """A stream source, part after part.

    With `round_rows`, several parts are read side by side, in rounds of about that many rows. With `share`, which is
    (count, index), only every count-th part is read.
    """

    tag = "Scan"

    source: StreamSource
    shuffle_parts: bool = False
    round_rows: int | None = None
    share: tuple[int, int] | None = None

    def length(self) -> int | None:
        return None if self.share else self.source.count()

    def in_stored_order(self) -> Self:
        return replace(self, shuffle_parts=False, round_rows=None)

    @property
    def live(self) -> bool:
        return self.user_code

    def describe(self) -> str:
        facts = [f"{len(self.source.parts()):,} parts"]
        if self.share:
            facts.append(f"share {self.share[1]} of {self.share[0]}")
        if self.shuffle_parts:
            facts.append("shuffled")
        if self.round_rows:
            facts.append(f"interleaved by {self.round_rows}")
        return f"{self.source.label}({', '.join(facts)})"


@dataclass(frozen=True, eq=False)
class Iterate(Leaf):
    """A user's iterable, opened anew for each pass, and resumed by replay.

    `to_row` turns an item into one value for each column. `owner` is the user's object, which names the node.
    """

    tag = "Iterate"

    open: Callable[[], Iterable[Any]]
    to_row: Callable[[Any], tuple[Any, ...]]
    names: tuple[str, ...]
    owner: Any
    on_epoch: Callable[[int], None] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def length(self) -> int | None:
        try:
            return len(self.owner)
        except (TypeError, NotImplementedError):
            return None

    @property
    def user_code(self) -> bool:
        return True

    @property
    def live(self) -> bool:
        return True

    def begin_epoch(self, epoch: int) -> None:
        if self.on_epoch is not None:
            self.on_epoch(epoch)

    def describe(self) -> str:
        return f"Iterate({qualified_name(self.owner)})"
