"""The nodes that rows start from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from feedline.core.describe import qualified_name
from feedline.core.source import BaseSource, Source, StreamSource
from feedline.core.spec import Spec
from feedline.plan.node import Ids, Node, Parallel
from feedline.usercode.batches import BatchReader
from feedline.usercode.hooks import EpochHooks, keeps_state, length_of
from feedline.usercode.indexed import IndexedObject
from feedline.usercode.map_style import MapStyle

RECORDS_PER_PART = 2**38
"""With 2**63 addresses in all, a plan can name 33 million parts of 274 billion records each."""


@dataclass(frozen=True, eq=False)
class Leaf(Node):
    id: str = field(default="", kw_only=True)

    def numbered(self, ids: Ids) -> Self:
        return replace(self, id=ids("source"))

    def part_count(self) -> int:
        """How many runs of RECORDS_PER_PART addresses its records take."""
        return 1

    def locate(self, address: int) -> str:
        """Names a record in a message."""
        raise NotImplementedError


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
    """A source with random access.

    Attributes:
        deferred: its file column holds paths for the next step to open.
        stream: where only a cache has asked for random access, the plan that would read these rows without it.
    """

    tag = "Read"

    source: Source
    parallel: Parallel = field(default_factory=Parallel)
    deferred: bool = False
    stream: Node | None = field(default=None, kw_only=True, compare=False, repr=False)

    def length(self) -> int:
        return len(self.source)

    @property
    def indexed(self) -> bool:
        return True

    @property
    def asks(self) -> tuple[Parallel, ...]:
        return (self.parallel,) if self.user_code else ()

    @property
    def hooks(self) -> EpochHooks | None:
        return self.source.hooks if isinstance(self.source, IndexedObject) else None

    def part_count(self) -> int:
        return min(self.length() // RECORDS_PER_PART + 1, 2**20)

    def locate(self, address: int) -> str:
        return self.source.locate(address)

    def describe(self) -> str:
        return f"{self.source.label}({len(self.source):,} rows)"


@dataclass(frozen=True, eq=False)
class ReadSamples(Read):
    """The samples of a map-style dataset.

    Attributes:
        batched: otherwise each sample counts as a batch.
        stacked: default collation follows.
        changing: the length may differ between epochs.
    """

    tag = "ReadSamples"

    source: MapStyle
    batched: bool = True
    stacked: bool = False
    changing: bool = False

    @property
    def grouped(self) -> bool:
        return not self.batched

    @property
    def may_change_length(self) -> bool:
        return self.changing

    def describe(self) -> str:
        return self.source.label if self.source.size is None or self.changing else super().describe()


@dataclass(frozen=True, eq=False)
class Scan(SourceLeaf):
    """A stream source, part after part.

    With `round_rows`, several parts are read side by side, in rounds of about that many rows. With `share`, which is
    (count, index), only every count-th part is read. With `virtual_shards`, the source says which parts each of
    those reads. With `borrows`, a share of an endless plan that turns out to have no rows reads the next one's.
    """

    tag = "Scan"
    may_fail = True

    source: StreamSource
    shuffle_parts: bool = False
    round_rows: int | None = None
    share: tuple[int, int] | None = None
    virtual_shards: int | None = None
    borrows: bool = False

    def length(self) -> int | None:
        return None if self.share else self.source.count()

    def in_stored_order(self) -> Self:
        return replace(self, shuffle_parts=False, round_rows=None)

    @property
    def live(self) -> bool:
        return self.user_code

    @property
    def reshuffles(self) -> bool:
        return self.shuffle_parts

    @property
    def rank_share(self) -> tuple[int, int] | None:
        return self.share

    @property
    def resume_cost(self) -> str:
        return f"reads one block of {self.source.label} again"

    def fixed(self, key: Callable[[], int]) -> Self:
        return self.in_stored_order()

    def part_count(self) -> int:
        return max(1, len(self.source.parts()))

    def locate(self, address: int) -> str:
        return self.source.locate(self.source.parts()[address // RECORDS_PER_PART], address % RECORDS_PER_PART)

    def describe(self) -> str:
        facts = [f"{len(self.source.parts()):,} parts"]
        if self.share:
            facts.append(f"share {self.share[1]} of {self.share[0]}")
        if self.virtual_shards:
            facts.append(f"for {self.virtual_shards} virtual shards")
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
    hooks: EpochHooks | None = field(default=None, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def length(self) -> int | None:
        return length_of(self.owner)

    @property
    def user_code(self) -> bool:
        return True

    @property
    def live(self) -> bool:
        return True

    @property
    def resume_cost(self) -> str:
        return f"replays {self.describe()} from the start of the epoch"

    def locate(self, address: int) -> str:
        return f"item {address} of {qualified_name(self.owner)}"

    def describe(self) -> str:
        return f"Iterate({qualified_name(self.owner)})"


@dataclass(frozen=True, eq=False)
class ReadBatches(Iterate):
    """The batches of an iterable-style dataset. `splits` is whether it splits itself among workers, if known."""

    tag = "ReadBatches"
    grouped = True

    reader: BatchReader = field(kw_only=True)
    splits: bool | None = None

    def length(self) -> int | None:
        return None

    @property
    def resume_cost(self) -> str:
        return f"loads the state of {qualified_name(self.owner)}" if keeps_state(self.owner) else super().resume_cost
