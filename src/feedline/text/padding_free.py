"""From packed rows to the inputs of a transformers model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline.core.errors import PipelineMistake
from feedline.core.spec import Spec
from feedline.core.transform import Transform

IGNORED = -100
"""The label that torch's cross entropy leaves out."""
_PACKED = ("input_ids", "segment_ids", "positions")
_ARGUMENTS = (
    *("input_ids", "labels", "position_ids"),
    *("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "use_cache"),
)


class PaddingFree(Transform, builtin=True):
    """Turns a batch of packed rows into the keyword arguments of a causal language model of transformers.

    Map it after `pack` and `batch`, without naming columns, and call `model(**batch)` on the loader's dicts. You can
    also call it on such a batch's dict yourself.

    The rows become one, of shape (1, tokens), without their padding: `input_ids`, `labels` and `position_ids`. The
    labels are the aligned column of that name, or else the ids. A segment's first label is -100, so that no sequence
    is predicted from its neighbour. `cu_seq_lens_q`, `cu_seq_lens_k`, `max_length_q` and `max_length_k` give
    FlashAttention the segments. The other kinds of attention find them from the positions, but only with
    `use_cache=False`, so that is among the results.
    """

    holds_gil = True
    python_results = True

    def default_columns(self, available: tuple[str, ...]) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
        if not {"segment_ids", "positions"} <= set(available):
            raise ValueError(f"PaddingFree takes the columns that pack() gives, and there are only {list(available)}")
        tokens = "input_ids" if "input_ids" in available else available[0]
        return (tokens, *_PACKED[1:], *(["labels"] if "labels" in available else [])), _ARGUMENTS

    def compute(self, *columns: Any) -> tuple[Any, ...]:
        arrays = [np.asarray(column) for column in columns]
        if len(arrays) not in (3, 4) or len({array.shape for array in arrays}) > 1:
            raise PipelineMistake(
                f"it takes the columns {list(_PACKED)} of pack(), and labels; leave input_columns out"
            )
        real = arrays[1] > 0
        ids, positions, labels = (arrays[at][real].astype(np.int64, copy=False) for at in (0, 2, 3 % len(arrays)))
        starts = np.flatnonzero(positions == 0)
        labels[starts] = IGNORED
        edges = np.append(starts, len(ids)).astype(np.int32)
        longest = int(np.diff(edges).max(initial=0))
        return ids[None], labels[None], positions[None], edges, edges.copy(), longest, longest, False

    def output_spec(self, *specs: Spec) -> tuple[Spec, ...]:
        tokens, edges = Spec((1, None), np.dtype(np.int64)), Spec((None,), np.dtype(np.int32))
        return tokens, tokens, tokens, edges, edges, Spec(), Spec(), Spec()

    def __call__(self, *values: Any) -> Any:
        if len(values) != 1 or not isinstance(batch := values[0], Mapping):
            return super().__call__(*values)
        columns = [batch[name] for name in self.default_columns(tuple(batch))[0] or ()]
        results = self.compute(*columns)
        if (tensor := getattr(columns[0], "new_tensor", None)) is not None:
            results = (*map(tensor, results[:3]), *(tensor(edges).int() for edges in results[3:5]), *results[5:])
        return dict(zip(_ARGUMENTS, results, strict=True))
