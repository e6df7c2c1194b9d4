"""Hugging Face tokenizers."""

import functools
import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.errors import require
from feedline.core.launchers import local_ranks
from feedline.core.resources import available_cores
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.text import decode
from feedline.text.strings import explaining_surrogates, one_string, split_rows
from feedline.text.vocab import summary


def checked_name(name_or_path: Any) -> str:
    if not isinstance(name_or_path, str | os.PathLike):
        raise TypeError(f"name_or_path must be a path or a model's name, not {type(name_or_path).__name__}")
    return os.fsdecode(name_or_path)


def is_local(name: str) -> bool:
    return os.path.exists(name) or name.endswith(".json") or name.startswith((".", "/", "~"))


def uses_its_pool() -> bool:
    return os.environ.get("TOKENIZERS_PARALLELISM", "true").lower() not in ("", "off", "false", "f", "no", "n", "0")


def share_cores() -> None:
    """The library's pool would take all of the host's cores in each rank. It reads this when it first runs."""
    if local_ranks() > 1:
        os.environ.setdefault("RAYON_NUM_THREADS", str(available_cores()))


def without_options(tokenizer: Any) -> Any:
    """Turns off the padding, truncation and BPE dropout that are stored with it."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return tokenizer


def _load(name_or_path: str) -> Any:
    tokenizer = require("tokenizers", "text", "text.Tokenize").Tokenizer
    if not hasattr(tokenizer, "encode_batch_fast"):
        raise ImportError("text.Tokenize needs another version of tokenizers: pip install 'tokenizers>=0.20,<1'")
    path = Path(name_or_path).expanduser()
    if path.is_dir():
        path /= "tokenizer.json"
    elif not is_local(name_or_path):
        try:
            return tokenizer.from_pretrained(name_or_path)
        except Exception as error:
            raise ValueError(
                f"{name_or_path!r} is no local path, and the Hugging Face Hub gave no tokenizer.json for it: {error}"
            ) from error
    if not path.is_file():
        raise ValueError(f"there is no tokenizer at {path}; transformers' save_pretrained() writes a tokenizer.json")
    try:
        return tokenizer.from_str(decode(path.read_bytes()))
    except Exception as error:
        raise ValueError(f"{path} is not a tokenizer.json: {error}") from error


def _gather(rows: list[list[int]]) -> list[Array]:
    counts = list(map(len, rows))
    return split_rows(np.fromiter(itertools.chain.from_iterable(rows), np.int64, sum(counts)), counts)


class Tokenize(Transform, builtin=True):
    """Turns text into int64 token ids with a Hugging Face tokenizer, a whole chunk at a time.

    Given two columns, it encodes them as a pair, and gives the ids and the token type ids. The padding and
    truncation stored with the tokenizer are not used, nor is BPE dropout.

    Args:
        name_or_path: a `tokenizer.json`, a folder that holds one, or the name of a model on the Hugging Face Hub.
        max_length: cuts the text so that there are at most this many ids, special tokens included.
        add_special_tokens: True adds the tokens that the model expects, such as [CLS] and [SEP].

    Example:
        >>> import feedline as fl
        >>> texts = fl.NumpySlicesDataset({"text": ["tea and rice"]})
        >>> ids = texts.map(fl.text.Tokenize("tokenizer.json"), "text", "input_ids")
        >>> ids.output_shapes()
        [[3]]
    """

    def __init__(
        self, name_or_path: str | os.PathLike[str], *, max_length: int | None = None, add_special_tokens: bool = True
    ) -> None:
        name = checked_name(name_or_path)
        self.max_length = checks.optional_integer("max_length", max_length, 1)
        self.add_special_tokens = checks.boolean("add_special_tokens", add_special_tokens)
        share_cores()
        self._tokenizer = without_options(_load(name))
        if self.max_length is not None:
            self._check_room(pair=False)
            self._tokenizer.enable_truncation(self.max_length)

    @property
    def own_threads(self) -> bool:
        return uses_its_pool()

    def _check_room(self, pair: bool) -> None:
        special = self._tokenizer.num_special_tokens_to_add(pair) if self.add_special_tokens else 0
        if self.max_length is not None and self.max_length <= special:
            raise ValueError(f"max_length must be above {special}, the number of special tokens, not {self.max_length}")

    def compute_chunk(self, *columns: Column) -> Any:
        if len(columns) not in (1, 2):
            raise TypeError(f"it takes one column of text or a pair, not {len(columns)}; name them in input_columns")
        self._check_room(pair=len(columns) == 2)
        texts = [list(map(one_string, column)) for column in columns]
        inputs = texts[0] if len(texts) == 1 else list(zip(*texts, strict=True))
        with explaining_surrogates(*texts):
            encodings = self._tokenizer.encode_batch_fast(inputs, add_special_tokens=self.add_special_tokens)
        ids = _gather([encoding.ids for encoding in encodings])
        return ids if len(texts) == 1 else (ids, _gather([encoding.type_ids for encoding in encodings]))

    def compute(self, *texts: Any) -> Any:
        result = self.compute_chunk(*([text] for text in texts))
        return result[0] if len(texts) == 1 else (result[0][0], result[1][0])

    def output_spec(self, *specs: Spec) -> tuple[Spec, ...]:
        return (Spec((None,), np.dtype(np.int64)),) * len(specs)

    @functools.cached_property
    def _summary(self) -> str:
        return summary(self._tokenizer.get_vocab())

    def __repr__(self) -> str:
        """Names the vocabulary and not its path, so that a checkpoint holds if it is moved, and not if it changes."""
        options = (f", {name}={value}" for name, value in self.given_arguments().items() if name != "name_or_path")
        return f"{self.label}({self._summary}{''.join(options)})"
