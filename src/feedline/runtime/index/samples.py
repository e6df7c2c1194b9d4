"""Random access to a map-style dataset."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core.chunk import Chunk
from feedline.core.permutation import Positions
from feedline.core.rng import Keys
from feedline.plan.leaves import ReadSamples
from feedline.runtime.index.access import ReadAccess
from feedline.runtime.stage.task import Env, Selection
from feedline.usercode.map_style import FIRST_KEY, Errors


class SamplesAccess(ReadAccess):
    node: ReadSamples

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        # A key's number depends on how the tasks were cut, so it must not reach the seeds.
        records = np.minimum(selection.indices, FIRST_KEY) if selection.keys else selection.indices
        chunk = self.empty_rows(selection, records)
        if env.only_origins:
            return chunk
        keys = self.keys_at(selection.indices.tolist(), selection.keys)
        samples, errors = self.read(keys, chunk.seed_edges(), chunk.keys, chunk.origins, env)
        for row, (label, failure) in errors.items():
            if records[row] == FIRST_KEY:
                errors[row] = (f"{label}[{keys[row]!r:.200}]", failure)
        return chunk.without(errors).with_columns([samples])

    def keys_at(self, indices: list[int], from_sampler: Sequence[Any]) -> list[Any]:
        if from_sampler:
            return [index if index < FIRST_KEY else from_sampler[index - FIRST_KEY] for index in indices]
        own = self.node.source.keys
        return indices if own is None else [own[index] for index in indices]

    def read(
        self, keys: list[Any], edges: list[int], seeds: Keys, origins: Positions, env: Env
    ) -> tuple[list[Any], Errors]:
        node, source = self.node, self.node.source

        def begin(row: int) -> None:
            env.seed_user_code(node.id, seeds[row])

        if not (node.batched and getattr(source.dataset, "__getitems__", None)):
            return source.read_samples(keys, edges, begin, origins.tolist(), node.stacked)
        samples: list[Any] = []
        errors: Errors = {}
        for first, end in itertools.pairwise(edges):
            begin(first)
            samples += source.read_at_once(keys[first:end], first, errors)
        return samples, errors
