"""Steps that call operators and predicates."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.chunk import Chunk
from feedline.core.columns import Column, as_values
from feedline.core.describe import qualified_name
from feedline.core.errors import PipelineMistake
from feedline.core.notices import Collecting, report
from feedline.core.rng import Rng, combine_all
from feedline.core.transform import Transform
from feedline.deferred import current, with_file
from feedline.plan.rowwise import Filter, Op
from feedline.runtime.stage.task import Env, Step
from feedline.usercode.copying import owned

_NO_DRAWS = Rng(0)


def has_chunk_form(transform: Transform) -> bool:
    # How rows are cut into chunks varies, so it must not decide what user code draws.
    return type(transform).compute_chunk is not Transform.compute_chunk and not transform.user_code


def seeded_rows(chunk: Chunk, env: Env, name: str | None) -> Iterator[int]:
    """Counts through the rows. With a name, seeds the global generators before the first row of each seed group."""
    if name is None:
        yield from range(len(chunk))
        return
    cell, origins = workspace.current.sample, chunk.origins.tolist()
    for begin, end in itertools.pairwise(chunk.seed_edges()):
        env.seed_user_code(name, chunk.keys[begin])
        for row in range(begin, end):
            if cell is not None:
                cell[0] = origins[row]
            current.file = None
            yield row


class Apply(Step):
    """Takes each row through `ops`. They get the columns after the first `keep`, which their results replace.

    `width` is the number of results that the plan expects, where it expects one.
    """

    def __init__(self, ops: Sequence[Op], keep: int, width: int | None, named: bool) -> None:
        self.ops = tuple(ops)
        self.keep = keep
        self.width = width
        self.named = named
        self.label = ", ".join(op.transform.label for op in ops)
        self.decodes = any(op.transform.decodes for op in ops)
        self.holds_gil = all(op.transform.holds_gil for op in ops)
        self.own_threads = all(op.transform.own_threads for op in ops)
        self.user = ops[0].parallel if ops[0].transform.user_code else None
        # A user's function may return a buffer that it fills again, or a value that it keeps.
        self._copies = any(op.transform.user_code or not op.transform.builtin for op in ops)

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        results = self._whole(chunk, env) if has_chunk_form(self.ops[0].transform) else None
        if results is None:
            chunk, results = self._row_by_row(chunk, env)
        if self.named and not self.ops[-1].transform.python_results:
            results = [as_values(column) for column in results]
        return chunk.with_columns([*chunk.columns[: self.keep], *results])

    def _whole(self, chunk: Chunk, env: Env) -> list[Column] | None:
        (op,) = self.ops
        keywords = {"keys": combine_all(env.salt(op.id), chunk.keys)} if op.transform.random else {}
        try:
            given = chunk.columns[self.keep :]
            found = [op.transform.compute_chunk(*given, **keywords)]
            result = owned(found, 0, given) if self._copies else found[0]
        except Exception:
            return None  # Row by row, the failure is found again, with its sample.
        if result is NotImplemented:
            return None
        columns = list(result) if isinstance(result, tuple) else [result]
        if any(len(column) != len(chunk) for column in columns):
            raise ValueError(f"{self.label}.compute_chunk must return one value for each row")
        return columns if self.width in (None, len(columns)) else None

    def _row_by_row(self, chunk: Chunk, env: Env) -> tuple[Chunk, list[Column]]:
        calls = [
            (op.transform, combine_all(env.salt(op.id), chunk.keys).tolist() if op.transform.random else None)
            for op in self.ops
        ]
        width, copies = self.width, self._copies
        results: list[tuple[Any, ...]] = []
        errors: dict[int, tuple[str, BaseException]] = {}
        rows = seeded_rows(chunk, env, self.ops[0].id if self.user else None)
        placed = []
        with Collecting() as notices:
            for row, values in zip(rows, zip(*chunk.columns[self.keep :], strict=True), strict=True):
                try:
                    for transform, keys in calls:
                        rng = _NO_DRAWS if keys is None else Rng(keys[row])
                        if copies:
                            values = owned([transform.run(values, rng)], 0, list(values))
                        else:
                            values = transform.run(values, rng)
                    if width is None:
                        width = len(values)
                    elif len(values) != width:
                        raise PipelineMistake(
                            f"it returned {len(values)} values where {width} were expected; "
                            "give output_columns a name for each"
                        )
                    results.append(values)
                except Exception as error:
                    errors[row] = (transform.label, with_file(error) if self.user else error)
                while notices:
                    notice = notices.pop(0)
                    placed.append(replace(notice, place=notice.place or int(chunk.origins[row])))
        report(*placed)
        return chunk.without(errors), [list(column) for column in zip(*results, strict=True)]


class Keep(Step):
    def __init__(self, node: Filter) -> None:
        self.predicate = node.predicate
        self.places = [node.input.columns.index(name) for name in node.reads]
        self.id = node.id
        self.label = f"filter({qualified_name(node.predicate)})"
        self.user = node.parallel

    def __call__(self, chunk: Chunk, env: Env) -> Chunk:
        kept = np.zeros(len(chunk), bool)
        errors: dict[int, tuple[str, BaseException]] = {}
        inputs = zip(*(chunk.columns[place] for place in self.places), strict=True)
        for row, values in zip(seeded_rows(chunk, env, self.id), inputs, strict=True):
            try:
                verdict = self.predicate(*values)
                if verdict is None:
                    raise PipelineMistake("it returned None instead of True or False")
                kept[row] = bool(verdict)
            except Exception as error:
                errors[row] = (self.label, error)
        return chunk.without(errors).take(np.flatnonzero(np.delete(kept, list(errors))))
