"""Random access to rows with their companions. Such a plan is always indexed, so it needs no cursor of its own."""

from dataclasses import replace

import numpy as np

from feedline.core.chunk import Chunk, Failure
from feedline.core.columns import Column
from feedline.core.errors import PipelineMistake, is_machine_fault
from feedline.core.permutation import Positions
from feedline.core.rng import Keys, combine_all
from feedline.plan.sample_with import SampleWith
from feedline.runtime.index.access import Access, size_of
from feedline.runtime.stage.task import Env, Selection
from feedline.usercode.copying import snapshot


def draw_others(indices: Positions, keys: Keys, count: int, size: int) -> Positions:
    """For each position, `count` different other ones. They repeat only where `size` has too few."""
    taken = indices[:, None]
    for number in range(min(count, size - 1)):
        drawn = (combine_all(keys, number) % np.uint64(size - 1 - number)).astype(np.int64)
        for earlier in np.sort(taken, axis=1).T:
            drawn += drawn >= earlier
        taken = np.column_stack([taken, drawn])
    others = taken[:, 1:] if size > 1 else taken
    return others[:, np.arange(count) % others.shape[1]]


def _stops_the_pass(failure: Failure, env: Env) -> bool:
    error = failure.error
    return env.on_error == "raise" or failure.fatal or isinstance(error, PipelineMistake) or is_machine_fault(error)


class SampleWithAccess(Access):
    """Where bad samples are tolerated, a row stands in for its bad companion, which is reported at its own turn."""

    node: SampleWith

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        own, count = self.inputs[0].fetch(selection, env), self.node.count
        if env.only_origins or not len(own):
            return own
        rows = np.searchsorted(selection.positions, own.positions)
        keys = combine_all(env.salt(self.node.id), own.keys)
        indices = draw_others(selection.indices[rows], keys, count, size_of(self.node.input)).ravel()
        asked = replace(selection.part(rows.repeat(count), indices), positions=np.arange(len(indices)))
        others = self.inputs[0].fetch(asked, env)

        found = dict(zip(others.positions.tolist(), range(len(others)), strict=True))
        columns: list[Column] = [
            [
                [
                    value,
                    *(
                        others.columns[at][found[n]] if n in found else snapshot(value)
                        for n in range(first, first + count)
                    ),
                ]
                for value, first in zip(column, range(0, len(indices), count), strict=True)
            ]
            for at, column in enumerate(own.columns)
        ]
        stopping = {
            failure.position // count: failure
            for failure in sorted(others.failures, key=lambda failure: -failure.position)
            if _stops_the_pass(failure, env)
        }
        result = own.with_columns(columns)
        if not stopping:
            return result
        failures = (replace(failure, position=int(own.positions[row])) for row, failure in stopping.items())
        kept = result.take(np.delete(np.arange(len(own)), list(stopping)))
        return replace(kept, failures=(*own.failures, *failures))
