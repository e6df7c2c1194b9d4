"""Goes to a later step of an epoch without delivering anything, and finds the records that a step is made of."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

from feedline.core.chunk import Chunk
from feedline.core.errors import FeedlineWarning
from feedline.plan.analysis.fingerprint import adjustable_batch
from feedline.plan.analysis.ranks import ranks_of
from feedline.plan.batching import Collate
from feedline.plan.leaves import Iterate
from feedline.plan.node import Node, rewrite, walk
from feedline.runtime.epochs import Checkpoint
from feedline.runtime.program import Program
from feedline.runtime.stage.steps.build import GivenSteps
from feedline.runtime.stage.task import Env, Step
from feedline.runtime.state.forms import State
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


def _laps(position: State | None) -> list[int]:
    """The lap of each repeat that keeps a position of its own, as one after `batch` does."""
    if position is None:
        return []
    return ([position["lap"]] if "lap" in position else []) + _laps(position.get("input"))


def seek(program: Program, start: Checkpoint, count: int) -> Checkpoint | None:
    """The checkpoint after `count` more rows or batches, or None if the epoch has fewer."""
    plan, on_error, batch = program.plan, program.settings.on_error, adjustable_batch(program.plan)
    size = batch.size if batch is not None and isinstance(batch.size, int) else None
    by_position = plan.length() is not None and on_error != "skip" and not any(node.resume_cost for node in walk(plan))
    at: Checkpoint | None = start
    goal, most, laps = start.step + count, count, _laps(start.position)
    with contextlib.suppress(CannotRescale):
        while by_position and at is not None and goal - at.step > 2 and (at := program.run(at, 1)) is not None:
            if _laps(at.position) != laps:
                most, laps = count, _laps(at.position)
            if laps and on_error == "replace":
                break  # Its states replay a batch, which may be of the next lap.
            ahead = min(most, goal - at.step - 1)
            position = rescaled(plan, {"replay": ahead, "input": at.position}, ranks_of(plan).count, size)
            # The last one is run, so that the state is just what a pass would have saved.
            landed = program.run(replace(at, position=position, step=at.step + ahead), 1)
            if landed is None or _laps(landed.position) == laps:
                at = landed
            else:
                most = ahead // 2  # A jump stops short at the end of a lap, so that end is found by halving.
    return program.run(at, goal - at.step) if at is not None and at.step < goal else at


def refuse_to_disturb(plan: Node, epoch: int, running: bool) -> None:
    """A second pass shares the user's objects with the one that trains."""
    for node in walk(plan):
        if node.hooks and node.hooks.epoch not in (None, epoch):
            raise ValueError(
                f"{node.describe()} is told of each epoch and is in epoch {node.hooks.epoch}, so the origins in epoch "
                f"{epoch} cannot be found. Ask a loader over a new dataset, with the same seed"
            )
        if running and isinstance(node, Iterate) and isinstance(node.owner, Iterator):
            raise ValueError(f"{node.describe()} is its own iterator, so origins() must wait until the pass has ended")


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
        span = traced.first_span(at)
    if span is None:
        return None
    origin = int(span.chunk.origins[0])
    samples = trace.members(origin) if plan.grouped else [origin]
    return [list(map(traced.origins.name, trace.records(sample))) for sample in samples]
