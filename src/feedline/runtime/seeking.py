"""Goes to a later step of an epoch without delivering anything, and finds the records that a step is made of."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import replace

from feedline.core.chunk import Chunk
from feedline.core.errors import FeedlineWarning
from feedline.plan.analysis.fingerprint import adjustable_batch
from feedline.plan.analysis.ranks import ranks_of
from feedline.plan.batching import Collate
from feedline.plan.node import Node, rewrite, walk
from feedline.runtime.program import Program
from feedline.runtime.stage.steps.build import GivenSteps
from feedline.runtime.stage.task import Env, Step
from feedline.runtime.state.checkpoint import Checkpoint
from feedline.runtime.state.rescaling import CannotRescale, rescaled
from feedline.runtime.trace import Trace

_MOST_LANDMARKS = 256


class Landmarks:
    """Checkpoints from all along one pass, evenly spread. Each is worked out only if it is asked for."""

    def __init__(self, start: Checkpoint) -> None:
        self.start, self.due = start, start.step + 1
        self._spacing = 1
        self._later: list[tuple[int, Callable[[], Checkpoint]]] = []

    def add(self, step: int, checkpoint: Callable[[], Checkpoint]) -> None:
        self._later.append((step, checkpoint))
        if len(self._later) > _MOST_LANDMARKS:
            self._later, self._spacing = self._later[::2], 2 * self._spacing
        self.due = step + self._spacing

    def before(self, step: int) -> Checkpoint:
        found = next((checkpoint for at, checkpoint in reversed(self._later) if at <= step), None)
        return self.start if found is None else found()


def _run(program: Program, start: Checkpoint, count: int) -> Checkpoint | None:
    cursor, _ = program.begin(start.seed, start.epoch, start.position)
    try:
        left = count
        while (span := cursor.next(1)) is not None:
            if len(span) >= left:
                return replace(start, position=span.mark(left), step=start.step + count)
            left -= len(span)
    finally:
        program.end(cursor, finished=False)
    return None


def seek(program: Program, start: Checkpoint, count: int) -> Checkpoint | None:
    """The checkpoint after `count` more rows or batches, or None if the epoch has fewer."""
    plan, length = program.plan, program.plan.length()
    by_position = length is not None and not any(node.resume_cost for node in walk(plan))
    if count > 2 and by_position and program.settings.on_error != "skip":
        if start.step + count > (length or 0) or (first := _run(program, start, 1)) is None:
            return None
        batch = adjustable_batch(plan)
        size = batch.size if batch is not None and isinstance(batch.size, int) else None
        with contextlib.suppress(CannotRescale):
            # The last one is run, so that the state is just what a pass would have saved.
            position = rescaled(plan, {"replay": count - 2, "input": first.position}, ranks_of(plan).count, size)
            start, count = replace(start, position=position, step=start.step + count - 1), 1
    return _run(program, start, count) if count else start


class _NoteMembers(Step):
    light = True

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        return replace(chunk, origins=self._trace.joined(chunk.columns[-2]))


def records_of(plan: Node, program: Program, start: Checkpoint, step: int) -> list[list[str]] | None:
    """For each sample of that step, the names of its records. `plan` is the program's as it was written."""
    trace = Trace()

    def watch(node: Node) -> Node:
        if not isinstance(node, Collate):
            return node
        return node.with_inputs([GivenSteps(node.input, (_NoteMembers(trace),), node.input.columns)])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FeedlineWarning)  # The pass itself has given them.
        if (at := seek(program, start, step - start.step)) is None:
            return None
        traced = Program(rewrite(plan, watch), replace(program.settings, workers=0, executor="inline"))
        traced.trace = trace
        cursor, _ = traced.begin(at.seed, at.epoch, at.position)
        try:
            span = cursor.next(1)
        finally:
            traced.end(cursor, finished=False)
    if span is None:
        return None
    origin = int(span.chunk.origins[0])
    samples = trace.members(origin) if plan.grouped else [origin]
    return [list(map(traced.origins.name, trace.records(sample))) for sample in samples]
