"""The `Dataset` methods that change its sampler. Unlike all others they work in place, as MindSpore's do."""

from typing import TYPE_CHECKING, cast

from feedline.api.base import DatasetBase
from feedline.api.calls import Call
from feedline.api.dividing import sharded
from feedline.api.lineage import own_changes
from feedline.core import checks
from feedline.plan.analysis.reshuffling import stored_order, with_random_access
from feedline.plan.node import Node, rewrite
from feedline.plan.orders import Shard, Slice
from feedline.plan.samplers import DistributedSampler, Sampler
from feedline.plan.structure import Reorder, Sampled

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset


def _indexed(plan: Node, method: str) -> Node:
    if (indexed := with_random_access(plan)) is None:
        raise ValueError(
            f"{method} needs rows with random access, which a generator, a filter or a user-written sampler does not "
            "leave. Use shuffle(buffer_size), shard() or take() instead"
        )
    return indexed


def _all_rows(source: Node) -> Node:
    return rewrite(source, lambda node: node.input if isinstance(node, Reorder | Sampled) else node)


def _dealt_out(plan: Node, sampler: DistributedSampler) -> Node:
    """No row is repeated, since the point of sharding a concatenation is to pad it with rows of one's own."""
    plan = sharded(stored_order(plan), Shard(sampler.num_shards, sampler.shard_id, "uneven"))
    return Reorder(plan, Slice(0, sampler.num_samples)) if sampler.num_samples else plan


class SamplingMethods(DatasetBase):
    _unsampled: Node | None = None
    """The rows that its last sampler chooses from, once that has been changed."""

    def use_sampler(self, new_sampler: Sampler) -> "Dataset":
        """Replaces the last sampler of a source, or samples a concatenation or a part from `split`.

        It changes this dataset, and returns it. Datasets that were built on this one change too, but loaders and
        iterators that exist already do not.

        Args:
            new_sampler: it takes the place of the source's `sampler`, `shuffle`, `num_samples` and `num_shards`. On a
                concatenation, a `DistributedSampler` without shuffling deals out each row once, in stored order.

        Raises:
            ValueError: if the rows have no random access, or this dataset is the result of another step.
        """
        checks.instance("new_sampler", new_sampler, Sampler)
        *earlier, made_by = self._calls[: len(self._calls) - len(own_changes(self))]
        if earlier and made_by.name not in ("concat", "split"):
            raise ValueError(
                f"use_sampler replaces the sampler of a source, but this is the result of {made_by.name}(). "
                "Call it on the source, or call add_sampler to choose among these rows"
            )
        rows = self._unsampled or self._beneath_sampler(made_by)
        plain = isinstance(new_sampler, DistributedSampler) and not (new_sampler.shuffle or new_sampler.child_sampler)
        if made_by.name == "concat" and plain:
            return self._sample(rows, _dealt_out(rows, cast(DistributedSampler, new_sampler)))
        return self._sample(rows, new_sampler.apply(_indexed(rows, "use_sampler")))

    def add_sampler(self, new_sampler: Sampler) -> "Dataset":
        """Samples the rows that this dataset gives now. It changes this dataset, and returns it.

        Datasets that were built on this one change too, but loaders and iterators that exist already do not.

        Args:
            new_sampler: its indices are positions among the rows that the earlier sampler chose.

        Raises:
            ValueError: if the rows have no random access.
        """
        checks.instance("new_sampler", new_sampler, Sampler)
        return self._sample(self._plan, new_sampler.apply(_indexed(self._plan, "add_sampler")))

    def _beneath_sampler(self, made_by: Call) -> Node:
        if made_by.name == "concat":
            return self._plan
        if made_by.name == "split":
            return stored_order(self._plan)
        if self._plan.grouped:
            raise ValueError("use_sampler cannot replace a batch_sampler; make a new dataset")
        rows = _all_rows(self._plan)
        given = (value for value in (*made_by.args, *made_by.kwargs.values()) if isinstance(value, Sampler))
        child = next((sampler.child_sampler for sampler in given), None)
        return child.apply(rows) if child else rows

    def _sample(self, rows: Node, plan: Node) -> "Dataset":
        self._unsampled, self._plan = rows, plan
        return cast("Dataset", self)
