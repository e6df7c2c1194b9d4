"""Rewrites from plan to plan. None changes a byte of the output, or the form of a checkpoint."""

from feedline.optimizer.defer_file_reads import defer_file_reads
from feedline.optimizer.fold_indices import fold_indices
from feedline.optimizer.fuse_collate import fuse_collate
from feedline.optimizer.fuse_kernels import fuse_kernels
from feedline.optimizer.lend_cached_rows import lend_cached_rows
from feedline.optimizer.merge_maps import merge_maps
from feedline.optimizer.prune_columns import prune_columns
from feedline.optimizer.shuffle_as_matrices import shuffle_as_matrices
from feedline.plan.node import Node


def optimize(plan: Node) -> tuple[Node, list[str]]:
    """Takes a numbered plan. Also returns a note on each change made or refused."""
    notes: list[str] = []
    for rewrite in (
        prune_columns,
        fold_indices,
        merge_maps,
        fuse_kernels,
        defer_file_reads,
        lend_cached_rows,
        fuse_collate,
        shuffle_as_matrices,
    ):
        plan = rewrite(plan, notes)
    return plan, list(dict.fromkeys(notes))
