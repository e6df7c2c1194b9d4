"""Random access: an indexed plan as one pure function from positions to rows. It runs on the workers."""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from feedline.core import workspace
from feedline.core.chunk import Chunk, Failure, merge
from feedline.core.columns import Column, as_values, join
from feedline.core.errors import PipelineMistake, is_machine_fault
from feedline.core.permutation import Positions
from feedline.core.rng import Keys, combine, combine_all
from feedline.core.source import RowSource
from feedline.deferred import current, with_file
from feedline.io import fetching
from feedline.plan.leaves import Read
from feedline.plan.node import INFINITE, Node, Parallel
from feedline.plan.orders import Shard
from feedline.plan.rowwise import OneToOne
from feedline.plan.structure import Concat, Reorder, Sampled
from feedline.runtime.stage.steps.groups import group_rows
from feedline.runtime.stage.task import Env, Selection, Step, run_steps
from feedline.usercode.copying import owned, row_stack, snapshot, unshared


class Builder(Protocol):
    """Makes the implementations of a plan's nodes. What it makes goes to the workers, so it must not be kept."""

    bases: dict[str, int]
    """The first address of each source's records, by its id."""

    def access(self, node: Node) -> "Access": ...

    def steps(self, node: Node) -> list[Step]: ...


def sample_keys(source_id: str, records: Positions, laps: Keys, part: int | None = None) -> Keys:
    keys = combine_all(combine(0, source_id) if part is None else combine(0, source_id, part), records)
    return np.where(laps == 0, keys, combine_all(keys, laps)) if laps.any() else keys


def order_keys(node: Reorder, laps: Keys, env: Env) -> Keys:
    if node.frozen is not None:
        return np.array([node.frozen], np.uint64)
    return combine_all(env.salt(node.id), laps) if node.order.random else laps


def size_of(node: Node) -> int:
    size = node.length()
    assert size is not None, "an indexed node has a length"
    return size


class Access:
    def __init__(self, node: Any, builder: Builder) -> None:
        self.node = node
        self.inputs = [builder.access(child) for child in node.inputs]

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        """The rows of `selection` that did not fail, under its positions and seed groups."""
        raise NotImplementedError

    def user_code(self) -> Iterator[Parallel]:
        """What the authors of the user code in it asked for."""
        for child in self.inputs:
            yield from child.user_code()


class ReadAccess(Access):
    node: Read

    def __init__(self, node: Read, builder: Builder) -> None:
        super().__init__(node, builder)
        self.base = builder.bases[node.id]

    def user_code(self) -> Iterator[Parallel]:
        if self.node.user_code:
            yield self.node.parallel

    def empty_rows(self, selection: Selection, records: Positions) -> Chunk:
        keys = sample_keys(self.node.id, records, selection.laps)
        return Chunk([], keys, records + self.base, selection.positions, selection.seed_groups)

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        source, indices = self.node.source, selection.indices
        chunk = self.empty_rows(selection, indices)
        if env.only_origins:
            if env.asked is not None:
                env.asked.append((self.node, indices))
            return chunk
        if not (source.builtin and source.is_remote):
            return self._filled(chunk, indices, env)
        with fetching.claiming(source.remote_ranges(indices)):
            return self._filled(chunk, indices, env)

    def _filled(self, chunk: Chunk, indices: Positions, env: Env) -> Chunk:
        node = self.node
        errors: dict[int, tuple[str, BaseException]] = {}
        if isinstance(node.source, RowSource) and type(node.source).read is RowSource.read and not node.deferred:
            columns = self._read_rows(node.source, chunk, indices, env, errors)
        else:
            parts: list[Sequence[Column]] = []
            for begin, end in itertools.pairwise(chunk.seed_edges() if node.user_code else [0, len(chunk)]):
                if node.user_code:
                    env.seed_user_code(node.id, chunk.keys[begin])
                parts += self._read(indices, begin, end, errors)
            columns = list(parts[0]) if len(parts) == 1 else [join(pieces) for pieces in zip(*parts, strict=True)]
        if node.named and not node.deferred:
            columns = [as_values(column) for column in columns]
        return chunk.without(errors).with_columns(columns)

    def _read(
        self, indices: Positions, begin: int, end: int, errors: dict[int, tuple[str, BaseException]]
    ) -> list[Sequence[Column]]:
        source = self.node.source
        try:
            read = source.read_paths if self.node.deferred else source.read
            columns = read(indices[begin:end]) if source.builtin else owned([read(indices[begin:end])])
            if len(columns) != len(source.columns) or any(len(column) != end - begin for column in columns):
                raise PipelineMistake(f"read() must return {len(source.columns)} columns, with a value for each index")
            columns = [column if isinstance(column, np.ndarray | list) else list(column) for column in columns]
            return [list(map(unshared, columns)) if source.builtin else columns]
        except Exception as error:
            # Asking a dead server again for each row would only put off the same exception.
            if end - begin == 1 or isinstance(error, PipelineMistake) or is_machine_fault(error):
                errors.update(dict.fromkeys(range(begin, end), (source.label, error)))
                return []
        middle = (begin + end) // 2
        return self._read(indices, begin, middle, errors) + self._read(indices, middle, end, errors)

    def _read_rows(
        self,
        source: RowSource,
        chunk: Chunk,
        indices: Positions,
        env: Env,
        errors: dict[int, tuple[str, BaseException]],
    ) -> list[Column]:
        rows: list[Sequence[Any]] = []
        width, cell, wanted = len(source.columns), workspace.current.sample, indices.tolist()
        read, shape = source._row_reader()
        must_copy = shape is not None or not source.builtin
        stack = row_stack(width, len(wanted)) if must_copy and self.node.named else None
        for begin, end in itertools.pairwise(chunk.seed_edges()):
            if self.node.user_code:
                env.seed_user_code(self.node.id, chunk.keys[begin])
            for row in range(begin, end):
                if cell is not None:
                    cell[0] = wanted[row] + self.base
                current.file = None
                try:
                    held = [read(wanted[row])]
                    if stack is not None and stack.add(held[0]):
                        continue
                    values = owned(held) if must_copy else held[0]
                    values = values if shape is None or type(values) is tuple else shape(values)
                    if len(values) != width:
                        raise PipelineMistake(f"it gave {len(values)} values for the columns {list(source.columns)}")
                    rows.append(values)
                except Exception as error:
                    errors[row] = (source.label, with_file(error) if must_copy else error)
        columns: list[Column] = [list(map(operator.itemgetter(place), rows)) for place in range(width)]
        if stack is None:
            return columns
        return [[*top, *rest] if rest else top for top, rest in zip(stack.columns(), columns, strict=True)]


class StepsAccess(Access):
    def __init__(self, node: OneToOne, builder: Builder) -> None:
        super().__init__(node, builder)
        self.steps = builder.steps(node)

    def user_code(self) -> Iterator[Parallel]:
        yield from super().user_code()
        yield from (step.user for step in self.steps if step.user is not None)

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        chunk = self.inputs[0].fetch(selection, env)
        return chunk if env.only_origins else run_steps(self.steps, chunk, env)


class ReorderAccess(Access):
    node: Reorder

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        node, order, size = self.node, self.node.order, size_of(self.node.input)
        if isinstance(order, Shard) and selection.shard_offset:
            order = replace(order, offset=selection.shard_offset)
        indices, laps = order.locate(selection.indices, selection.laps, size, order_keys(node, selection.laps, env))
        chunk = self.inputs[0].fetch(Selection(indices, laps, selection.positions, selection.seed_groups), env)
        if isinstance(order, Shard) and order.mask_column and len(chunk):
            real = order.dealt(selection.indices) < size
            return chunk.with_columns([*chunk.columns, real[np.searchsorted(selection.positions, chunk.positions)]])
        return chunk


class ConcatAccess(Access):
    node: Concat

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        totals = itertools.accumulate(map(size_of, self.node.parts), initial=0)
        starts = np.array([min(total, INFINITE) for total in totals])
        owners = np.searchsorted(starts, selection.indices, side="right") - 1
        chunks = []
        for owner in np.unique(owners).tolist():
            rows = np.flatnonzero(owners == owner)
            chunks.append(self.inputs[owner].fetch(selection.part(rows, selection.indices[rows] - starts[owner]), env))
        return merge(chunks)


def zip_chunks(chunks: Sequence[Chunk]) -> Chunk:
    """Puts chunks of equal length side by side."""
    keys = functools.reduce(combine_all, (chunk.keys for chunk in chunks))
    return replace(chunks[0], columns=[column for chunk in chunks for column in chunk.columns], keys=keys)


class ZipAccess(Access):
    def fetch(self, selection: Selection, env: Env) -> Chunk:
        chunks = [child.fetch(selection, env) for child in self.inputs]
        # A row that fails on both sides is one bad sample.
        failures = {failure.position: failure for chunk in reversed(chunks) for failure in reversed(chunk.failures)}
        if failures:
            whole = functools.reduce(np.intersect1d, (chunk.positions for chunk in chunks))
            chunks = [chunk.take(np.searchsorted(chunk.positions, whole)) for chunk in chunks]
        return replace(zip_chunks(chunks), failures=tuple(failures.values()))


class GroupAccess(Access):
    """Batches by number, or by a batch sampler's lists. A bad member leaves its batch short, or is replaced in it."""

    def _members(self, selection: Selection) -> tuple[Positions, Positions]:
        if selection.members is not None:
            return np.concatenate(selection.members), np.array([len(members) for members in selection.members])
        starts = selection.indices * self.node.size
        sizes = np.minimum(self.node.size, size_of(self.node.input) - starts)
        return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum()), sizes

    def fetch(self, selection: Selection, env: Env) -> Chunk:
        indices, sizes = self._members(selection)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        laps = selection.laps if selection.members is not None or len(selection.laps) == 1 else selection.laps[owners]
        inner = Selection(
            indices,
            laps,
            np.arange(len(indices)),
            None if selection.seed_groups is None else selection.seed_groups[owners],
            keys=selection.keys,
        )
        chunk = self.inputs[0].fetch(inner, env)
        if env.only_origins:
            return chunk
        failures: tuple[Failure, ...] = tuple(
            replace(failure, position=int(selection.positions[owners[failure.position]]))
            for failure in sorted(chunk.failures, key=lambda failure: failure.position)
        )
        found = np.bincount(owners[chunk.positions], minlength=len(sizes))
        groups = np.flatnonzero(found)
        if not len(groups):
            return replace(chunk, failures=failures)
        if failures and env.on_error == "replace":
            starts = np.cumsum(found) - found
            chunk = chunk.take(np.concatenate([starts[g] + np.arange(sizes[g]) % found[g] for g in groups]))
            chunk, found = chunk.with_columns(snapshot(chunk.columns)), sizes
        result = group_rows(chunk, np.concatenate([[0], np.cumsum(found[groups])]), selection.indices[groups])
        seed_groups = None if selection.seed_groups is None else selection.seed_groups[groups]
        return replace(result, positions=selection.positions[groups], seed_groups=seed_groups, failures=failures)


def sampled_access(node: Sampled, builder: Builder) -> Access:
    return GroupAccess(node, builder) if node.batched else builder.access(node.input)
