"""Random access to a map-style dataset."""

import itertools
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk
from feedline.plan.leaves import ReadSamples
from feedline.runtime.index.access import ReadAccess
from feedline.runtime.stage.task import Env, Selection
from feedline.usercode.map_style import FIRST_KEY, Errors


class SamplesAccess(ReadAccess):
    node: ReadSamples

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        node, source = self.node, self.node.source
        keys: list[Any] = selection.indices.tolist()
        # A key's number depends on how the tasks were cut, so it must not reach the seeds.
        records = np.minimum(selection.indices, FIRST_KEY) if selection.keys else selection.indices
        chunk = self.empty_rows(selection, records)
        if env.only_origins:
            return chunk
        if selection.keys:
            keys = [key if key < FIRST_KEY else selection.keys[key - FIRST_KEY] for key in keys]
        elif source.keys is not None:
            keys = [source.keys[key] for key in keys]

        def begin(row: int) -> None:
            env.seed_user_code(node.id, chunk.keys[row])

        samples: list[Any] = []
        errors: Errors = {}
        if node.batched and getattr(source.dataset, "__getitems__", None):
            for first, end in itertools.pairwise(chunk.seed_edges()):
                begin(first)
                samples += source.read_at_once(keys[first:end], first, errors)
        else:
            samples, errors = source.read_samples(keys, chunk.seed_edges(), begin, chunk.origins.tolist(), node.stacked)
        for row, (label, failure) in errors.items():
            if records[row] == FIRST_KEY:
                errors[row] = (f"{label}[{keys[row]!r:.200}]", failure)
        return chunk.without(errors).with_columns([samples])
