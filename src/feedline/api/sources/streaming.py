"""How `shuffle`, `num_shards` and `cache` act on files that are read from front to back."""

from typing import Any

from feedline.api.base import parallel
from feedline.api.sources.options import sample, shard_and_limit
from feedline.core.source import ParallelStream
from feedline.plan.leaves import Read, Scan
from feedline.plan.node import Node
from feedline.plan.orders import Window
from feedline.plan.samplers import Shuffle, wants_shuffle
from feedline.plan.structure import Reorder

# Changing these changes users' orders and checkpoints.
_WINDOW_BYTES = 64 * 2**20
_WINDOW_ROWS = (256, 16384)


def stream(
    source: ParallelStream,
    shuffle: Any,
    num_samples: Any,
    num_shards: Any,
    shard_id: Any,
    cache: Any = None,
    num_parallel_workers: Any = None,
) -> Node:
    hint = parallel(num_parallel_workers)
    shuffled = shuffle is None or wants_shuffle("shuffle", shuffle)
    partly = shuffle in (Shuffle.PARTIAL, Shuffle.FILES, Shuffle.INFILE)
    wants_index = not partly and (shuffled or num_shards is not None)
    if wants_index and source.seekable and (indexed := source.indexed()) is not None:
        return sample(Read(indexed, hint), shuffled, None, num_samples, num_shards, shard_id, cache)
    plan: Node = Scan(source, shuffled and shuffle is not Shuffle.INFILE)
    if shuffled and shuffle is not Shuffle.FILES:
        rows = min(max(_WINDOW_BYTES // source.row_bytes(), _WINDOW_ROWS[0]), _WINDOW_ROWS[1])
        scan = plan if shuffle is Shuffle.INFILE else Scan(source, True, rows // 4)
        plan = Reorder(scan, Window(rows, implicit=True))
    if cache is not None and (indexed := source.indexed()) is not None:
        return sample(Read(indexed, hint, stream=plan), shuffled, None, num_samples, num_shards, shard_id, cache)
    return shard_and_limit(plan, num_samples, num_shards, shard_id)
