"""Steps that only move columns."""

from dataclasses import dataclass

from feedline.core.chunk import Chunk
from feedline.core.columns import stacked
from feedline.runtime.stage.task import Env, Step


@dataclass
class Arrange(Step):
    places: tuple[int, ...]
    light = True

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        return chunk.with_columns([chunk.columns[place] for place in self.places])


class StackRows(Step):
    """Joins equal rows on the worker, so that the batches cut from them afterwards are views."""

    light = True

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        return chunk.with_columns([stacked(column) for column in chunk.columns])
