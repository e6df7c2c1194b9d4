"""The constructor for files of token ids."""

from typing import Any

from feedline.api.arguments import SOURCE
from feedline.api.dataset import Dataset
from feedline.api.sources.python import from_source
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.tokens.token_files import TokenFiles
from feedline.io.files import Paths, StorageOptions


@shared_args(SOURCE)
class TokenDataset(Dataset):
    """Rows of `length` tokens from files of token ids, in the int64 column `input_ids`. It has random access.

    It reads nanoGPT's and llm.c's `.bin`, NumPy's `.npy`, and Megatron's `.bin` with its `.idx`. Rows run across
    documents but not across files, so the last tokens of a file that fill no row are left out.

    Args:
        dataset_files: paths, patterns, folders or URLs. A Megatron dataset may also be named without its ending.
        length: the number of tokens in each row.
        dtype: the type of the ids in files that do not state it. By default uint16.
        stride: the tokens from the start of one row to that of the next. By default `length`. For inputs and targets of
            n tokens each, pass `length=n + 1, stride=n`.
        shuffle, num_samples, num_shards, shard_id, storage_options: shared; see help().

    Example:
        >>> import numpy as np
        >>> import feedline as fl
        >>> np.arange(10, dtype=np.uint16).tofile("tokens.bin")
        >>> [ids.tolist() for (ids,) in fl.TokenDataset("tokens.bin", length=5, stride=4)]
        [[0, 1, 2, 3, 4], [4, 5, 6, 7, 8]]
    """

    def __init__(
        self,
        dataset_files: Paths,
        length: int,
        *,
        dtype: Any = None,
        stride: int | None = None,
        shuffle: bool = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        size = checks.integer("length", length, 1)
        stored = None if dtype is None else checks.dtype("dtype", dtype)
        if stored is not None and stored.kind not in "iu":
            raise ValueError(f"dtype must be a type of integers, not {stored}")
        step = checks.optional_integer("stride", stride, 1) or size
        source = TokenFiles(dataset_files, size, step, stored, storage_options)
        rows = from_source(source, shuffle=shuffle, num_samples=num_samples, num_shards=num_shards, shard_id=shard_id)
        super().__init__(rows._plan)
