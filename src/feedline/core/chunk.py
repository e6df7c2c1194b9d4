"""The unit in which work moves: some rows, stored by column, with what identifies each of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.core.columns import Column, Rows, estimate_bytes, join, take
from feedline.core.permutation import Positions
from feedline.core.rng import Keys


@dataclass(slots=True)
class Failure:
    """A row that an operator could not process. It travels with its chunk, and is reported at its place."""

    slot: int
    origin: int
    operator: str
    error: BaseException
    fatal: bool = False


@dataclass(slots=True)
class Chunk:
    """Rows and their identities.

    `keys` decide the random draws. `origins` are addresses that lead back to a source's record, for messages.
    Inside a stage, `slots` are the rows' ascending positions in its input, and rows with equal `blocks` share one
    seeding of user code. `faults` marks unreadable records of a stream, which keep their place until a stage.
    """

    columns: list[Column]
    keys: Keys
    origins: Positions
    slots: Positions | None = None
    blocks: Positions | None = None
    faults: list[Failure | None] | None = None
    failures: tuple[Failure, ...] = ()

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def places(self) -> Positions:
        assert self.slots is not None, "only a stage's chunks have slots"
        return self.slots

    def estimate_bytes(self) -> int:
        return sum(map(estimate_bytes, self.columns))

    def with_columns(self, columns: list[Column]) -> "Chunk":
        return Chunk(columns, self.keys, self.origins, self.slots, self.blocks, self.faults, self.failures)

    def take(self, rows: Rows) -> "Chunk":
        keys = self.keys[rows]
        return Chunk(
            [take(column, rows) for column in self.columns] if len(keys) else [],
            keys,
            self.origins[rows],
            None if self.slots is None else self.slots[rows],
            None if self.blocks is None else self.blocks[rows],
            None if self.faults is None else list(take(self.faults, rows)),
            self.failures,
        )

    def without(self, errors: dict[int, tuple[str, BaseException]], fatal: bool = False) -> "Chunk":
        """Turns rows into failures. `errors` maps a row to the operator that failed on it, and the exception."""
        if not errors:
            return self
        failures = [
            Failure(int(self.places[row]), int(self.origins[row]), operator, error, fatal)
            for row, (operator, error) in errors.items()
        ]
        kept = self.take(np.delete(np.arange(len(self)), list(errors)))
        return replace(kept, failures=(*self.failures, *failures))

    def block_edges(self) -> list[int]:
        """The first row of each block, and the number of rows."""
        if self.blocks is None or len(self) < 2:
            return [0, len(self)]
        return [0, *(np.flatnonzero(self.blocks[1:] != self.blocks[:-1]) + 1).tolist(), len(self)]


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    failures = tuple(failure for chunk in chunks for failure in chunk.failures)
    parts = [chunk for chunk in chunks if len(chunk)] or chunks[:1]
    if len(parts) == 1:
        return replace(parts[0], failures=failures)
    slots = [part.slots for part in parts if part.slots is not None]
    blocks = [part.blocks for part in parts if part.blocks is not None]
    faulty = any(part.faults for part in parts)
    return Chunk(
        [join(columns) for columns in zip(*(part.columns for part in parts), strict=True)],
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.origins for part in parts]),
        np.concatenate(slots) if len(slots) == len(parts) else None,
        np.concatenate(blocks) if len(blocks) == len(parts) else None,
        [fault for part in parts for fault in part.faults or [None] * len(part)] if faulty else None,
        failures,
    )


def merge(chunks: Sequence[Chunk]) -> Chunk:
    """Joins parts of one stage's chunk that went separate ways, in the order of their slots."""
    whole = concatenate(chunks)
    if np.all(whole.places[1:] > whole.places[:-1]):
        return whole
    return whole.take(np.argsort(whole.places, kind="stable"))
