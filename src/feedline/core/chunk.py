"""The unit in which work moves: some rows, stored by column, with what identifies each of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from feedline.core.columns import Column, Rows, estimate_bytes, join, take
from feedline.core.notices import Notice
from feedline.core.permutation import Positions
from feedline.core.rng import Keys

_OUTSIDE_A_STAGE: Positions = np.zeros(0, np.int64)


@dataclass(slots=True)
class Failure:
    """A row that an operator could not process. It travels with its chunk, and is reported at its place."""

    position: int
    origin: int
    operator: str
    error: BaseException
    fatal: bool = False


@dataclass(slots=True)
class Chunk:
    """Rows and their identities.

    `keys` decide the random draws. `origins` are addresses that lead back to a source's record, for messages.
    Inside a stage, `positions` are the rows' ascending positions in its input, and rows with equal `seed_groups`
    share one seeding of user code. `failed` marks a stream's unreadable records, which stay in it until a stage.
    """

    columns: list[Column]
    keys: Keys
    origins: Positions
    positions: Positions = field(default_factory=lambda: _OUTSIDE_A_STAGE)
    seed_groups: Positions | None = None
    failed: list[Failure | None] | None = None
    failures: tuple[Failure, ...] = ()
    notices: tuple[Notice, ...] = ()
    """Those of the task that made it. They are set on its finished result, and no method passes them on."""

    def __len__(self) -> int:
        return len(self.keys)

    def estimate_bytes(self) -> int:
        return sum(map(estimate_bytes, self.columns))

    def with_columns(self, columns: list[Column]) -> "Chunk":
        return Chunk(columns, self.keys, self.origins, self.positions, self.seed_groups, self.failed, self.failures)

    def take(self, rows: Rows) -> "Chunk":
        keys = self.keys[rows]
        return Chunk(
            [take(column, rows) for column in self.columns] if len(keys) else [],
            keys,
            self.origins[rows],
            self.positions[rows] if len(self.positions) else self.positions,
            None if self.seed_groups is None else self.seed_groups[rows],
            None if self.failed is None else list(take(self.failed, rows)),
            self.failures,
        )

    def without(self, errors: dict[int, tuple[str, BaseException]], fatal: bool = False) -> "Chunk":
        """Turns rows into failures. `errors` maps a row to the operator that failed on it, and the exception."""
        if not errors:
            return self
        failures = [
            Failure(int(self.positions[row]), int(self.origins[row]), operator, error, fatal)
            for row, (operator, error) in errors.items()
        ]
        kept = self.take(np.delete(np.arange(len(self)), list(errors)))
        return replace(kept, failures=(*self.failures, *failures))

    def seed_edges(self) -> list[int]:
        """The first row of each seed group, and the number of rows."""
        if self.seed_groups is None or len(self) < 2:
            return [0, len(self)]
        return [0, *(np.flatnonzero(self.seed_groups[1:] != self.seed_groups[:-1]) + 1).tolist(), len(self)]


def concatenate(chunks: Sequence[Chunk]) -> Chunk:
    failures = tuple(failure for chunk in chunks for failure in chunk.failures)
    parts = [chunk for chunk in chunks if len(chunk)] or chunks[:1]
    if len(parts) == 1:
        return replace(parts[0], failures=failures)
    positions = [part.positions for part in parts if len(part.positions)]
    seed_groups = [part.seed_groups for part in parts if part.seed_groups is not None]
    any_failed = any(part.failed for part in parts)
    return Chunk(
        [join(columns) for columns in zip(*(part.columns for part in parts), strict=True)],
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.origins for part in parts]),
        np.concatenate(positions) if len(positions) == len(parts) else _OUTSIDE_A_STAGE,
        np.concatenate(seed_groups) if len(seed_groups) == len(parts) else None,
        [failure for part in parts for failure in part.failed or [None] * len(part)] if any_failed else None,
        failures,
    )


def merge(chunks: Sequence[Chunk]) -> Chunk:
    """Joins parts of one stage's chunk that went separate ways, in the order of their positions."""
    whole = concatenate(chunks)
    if np.all(whole.positions[1:] > whole.positions[:-1]):
        return whole
    return whole.take(np.argsort(whole.positions, kind="stable"))
