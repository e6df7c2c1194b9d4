"""Runs a plan as it is written, and keeps the values of a few samples after each step."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from feedline.core.chunk import Chunk
from feedline.core.transform import Transform
from feedline.plan.analysis.stream_order import in_stream_order
from feedline.plan.batching import Collate, Grouping
from feedline.plan.caching import Cached, CacheOptions
from feedline.plan.node import Node, number, rewrite
from feedline.plan.rowwise import Map, Op, Select
from feedline.plan.structure import FlatMap
from feedline.runtime.epochs import Checkpoint
from feedline.runtime.program import Program
from feedline.runtime.settings import Settings
from feedline.runtime.stage.steps.apply import Apply
from feedline.runtime.stage.steps.build import GivenSteps
from feedline.runtime.stage.steps.columns import Arrange
from feedline.runtime.stage.task import Env, Step

Sample = tuple[int, int]
"""A row's origin, and how many rows of that origin came before it."""


@dataclass
class Snapshot:
    """`transforms` are the operators that the columns have been through, latest last."""

    title: str
    transforms: list[tuple[tuple[str, ...], Transform]]
    rows: dict[Sample, dict[str, Any]] = field(default_factory=dict)


class _Look(Step):
    light = True

    def __init__(self, look: Callable[[Chunk], None]) -> None:
        self._look = look

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        self._look(chunk)
        return chunk


def _member(at: int, size: int, value: Any) -> Any:
    try:
        return value[at] if not isinstance(value, str | bytes | dict) and len(value) == size else value
    except TypeError:
        return value


class _Recorder:
    def __init__(self, wanted: list[Sample]) -> None:
        self.wanted = set(wanted)
        self.snapshots: list[Snapshot] = []
        self.members: dict[int, list[int]] = {}
        self._transforms: list[tuple[tuple[str, ...], Transform]] = []

    def samples(self, chunk: Chunk, seen: Counter[int]) -> Iterator[tuple[Sample, Callable[[Any], Any], int]]:
        """Each sample in the chunk, a function that takes it out of its batch, and its row."""
        for row, (key, origin) in enumerate(zip(chunk.keys.tolist(), chunk.origins.tolist(), strict=True)):
            origins = self.members.get(key)
            for at, member in enumerate(origins or [origin]):
                pick = functools.partial(_member, at, len(origins)) if origins else (lambda value: value)
                yield (member, seen[member]), pick, row
                seen[member] += 1

    def _look(self, title: str, names: Callable[[int], tuple[str, ...]]) -> Step:
        snapshot, seen = Snapshot(title, list(self._transforms)), Counter[int]()
        self.snapshots.append(snapshot)

        def look(chunk: Chunk) -> None:
            for sample, pick, row in self.samples(chunk, seen):
                if sample in self.wanted:
                    values = (pick(column[row]) for column in chunk.columns)
                    snapshot.rows[sample] = dict(zip(names(len(chunk.columns)), values, strict=True))

        return _Look(look)

    def _note_members(self, chunk: Chunk) -> None:
        self.members.update(
            (key, list(map(int, origins))) for key, origins in zip(chunk.keys.tolist(), chunk.columns[-2], strict=True)
        )

    def _map_steps(self, node: Map) -> Iterator[Step]:
        others = tuple(name for name in node.input.columns if name not in node.reads)
        yield Arrange(tuple(map(node.input.columns.index, others + node.reads)))
        ops = [op for op in node.ops if isinstance(op, Op)]
        # Neighbouring functions share one seeding, so they are shown as one step.
        runs = [list(run) for _, run in itertools.groupby(ops, lambda op: op.id or id(op))]
        for run in runs:
            last = run is runs[-1]

            def names(count: int, last: bool = last) -> tuple[str, ...]:
                fitting = (
                    given for given in (node.writes,) * last + (node.reads, node.writes) if len(others + given) == count
                )
                return others + next(fitting, tuple(f"value {at}" for at in range(count - len(others))))

            self._transforms += [((*node.reads, *node.writes), op.transform) for op in run]
            yield Apply(run, len(others), len(node.writes) if last else None, node.named)
            yield self._look(", ".join(op.transform.label for op in run), names)
        yield Arrange(tuple(map((others + node.writes).index, node.columns)))

    def watch(self, node: Node) -> Node:
        if isinstance(node, Map):
            return GivenSteps(node.input, tuple(self._map_steps(node)), node.columns)
        if isinstance(node, Cached):
            # A warm cache would hide the steps before it.
            return replace(node, options=CacheOptions())
        if isinstance(node, Collate):
            noting = GivenSteps(node.input, (_Look(self._note_members),), node.input.columns)
            node = replace(node, input=noting)
            return node if node.collator.keeps_arrays else self._after(node, node.collator.label)
        changes_values = isinstance(node, FlatMap) or (node.inputs and node.columns != node.inputs[0].columns)
        if not node.inputs or (changes_values and not isinstance(node, Select | Grouping)):
            return self._after(node, node.describe())
        return node

    def _after(self, node: Node, title: str) -> Node:
        columns = node.columns
        return GivenSteps(node, (self._look(title, lambda _: columns),), columns)


def _run(plan: Node, count: int, seed: int, wanted: list[Sample]) -> tuple[_Recorder, dict[Sample, str]]:
    recorder, seen, found = _Recorder(wanted), Counter[int](), dict[Sample, str]()
    program = Program(rewrite(plan, recorder.watch), Settings(workers=0))
    cursor, _ = program.begin(Checkpoint(seed, 0, None))
    try:
        while len(found) < count and (span := cursor.next(1)) is not None:
            for sample, _, _ in itertools.islice(recorder.samples(span.chunk, seen), count - len(found)):
                found[sample] = program.origins.name(sample[0])
    finally:
        program.end(cursor, finished=False)
    return recorder, found


def take_snapshots(plan: Node, count: int, seed: int) -> tuple[dict[Sample, str], list[Snapshot]]:
    """The names of the first `count` samples, and their values after each step.

    It runs twice: first to learn which samples come out, so that the second run keeps only theirs.
    """
    plan = number(in_stream_order(plan))
    recorder, found = _run(plan, count, seed, list(_run(plan, count, seed, [])[1]))
    return found, [snapshot for snapshot in recorder.snapshots if snapshot.rows]
