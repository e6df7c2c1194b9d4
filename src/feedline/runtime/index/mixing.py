"""A mix of inputs with random access. Where the lengths are known, a mix of streams gives the same rows."""

from dataclasses import replace

import numpy as np

from feedline.core.chunk import Chunk, merge
from feedline.core.rng import Keys, as_keys, combine_all
from feedline.plan.mixing import Mix
from feedline.plan.orders import next_laps
from feedline.runtime.index.access import Access, size_of
from feedline.runtime.stage.task import Env, Selection


def empty_input(node: Mix, number: int) -> ValueError:
    name = node.setting.names[number]
    return ValueError(
        f"mix cannot keep to its weights, since datasets[{repr(name) if node.names_inputs else name}] gives no rows"
    )


def round_keys(node: Mix, laps: Keys, env: Env) -> Keys:
    return combine_all(env.salt(node.id), laps) if node.frozen is None else as_keys(node.frozen)


class MixAccess(Access):
    node: Mix

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        owners, indices = self.node.course().locate(selection.indices, round_keys(self.node, selection.laps, env))
        chunks = []
        for owner in np.unique(owners[owners >= 0]).tolist():
            if not (size := size_of(self.node.parts[owner])):
                raise empty_input(self.node, owner)
            rows = np.flatnonzero(owners == owner)
            occurrences, inner = np.divmod(indices[rows], size)
            part = selection.part(rows, inner)
            chunks.append(self.inputs[owner].fetch(replace(part, laps=next_laps(part.laps, occurrences)), env))
        return merge(chunks) if chunks else Chunk([], selection.laps[:0], indices[:0])
