"""Tokens and their ids."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.describe import Described, digest
from feedline.core.docstrings import shared_args
from feedline.core.fitting import check_dataset, column_batches
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.files import PathLike
from feedline.io.paths import existing_file
from feedline.io.text import numbered_lines
from feedline.text.arguments import TEXT
from feedline.text.strings import many_strings, split_rows


def _words(name: str, words: Any) -> list[str]:
    return [str(checks.instance(f"each of {name}", word, str)) for word in checks.sequence(name, words)]


def summary(ids: Mapping[str, int]) -> str:
    """Short text that changes with any token or id."""
    return f"{len(ids):,} tokens, {digest(*(f'{number} {token}' for token, number in sorted(ids.items())))}"


class Vocab(Described, builtin=True):
    """A table from tokens to ids. The `from_...` methods make one from a list, a file or a dataset.

    Args:
        word_dict: the table, as `{token: id}`. Ids must not be negative.
    """

    def __init__(self, word_dict: Mapping[str, int] | None = None) -> None:
        if not isinstance(word_dict, Mapping | None):
            raise TypeError(f"word_dict must be a dict from tokens to ids, not {type(word_dict).__name__}")
        self.ids = {
            str(checks.instance("each key of word_dict", token, str)): checks.integer("each id", number, 0, 2**63 - 1)
            for token, number in (word_dict or {}).items()
        }

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> "Vocab":
        """The given tokens, with the given ids.

        Args:
            word_dict: the table, as `{token: id}`. Ids must not be negative.
        """
        return cls(dict(word_dict) if isinstance(word_dict, Mapping) else word_dict)

    @classmethod
    @shared_args(TEXT)
    def from_list(
        cls, word_list: Sequence[str], special_tokens: Sequence[str] | None = None, special_first: bool = True
    ) -> "Vocab":
        """Numbers the words in their order, from 0.

        Args:
            word_list: the tokens, of which none may occur twice.
            special_tokens, special_first: shared; see help().
        """
        words = _words("word_list", word_list)
        special = [] if special_tokens is None else _words("special_tokens", special_tokens)
        tokens = special + words if checks.boolean("special_first", special_first) else words + special
        ids = dict(zip(tokens, itertools.count()))
        if len(ids) < len(tokens):
            raise ValueError(f"the token {Counter(tokens).most_common(1)[0][0]!r} is given twice")
        return cls(ids)

    @classmethod
    @shared_args(TEXT)
    def from_file(
        cls,
        file_path: PathLike,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        """Takes a token from each line of a file, and numbers them in that order.

        Args:
            file_path: the path of a text file with one token on each line.
            delimiter: the text at which a line's token ends, such as a tab before a count. By default the whole line is
                the token.
            vocab_size: the most lines to read. None or -1 reads all.
            special_tokens, special_first: shared; see help().
        """
        path = existing_file("file_path", file_path)
        checks.instance("delimiter", delimiter, str)
        limit = None if vocab_size == -1 else checks.optional_integer("vocab_size", vocab_size, 1)
        lines = list(itertools.islice(numbered_lines(path), limit))
        # A single space is a token in a vocabulary of characters.
        while lines and lines[-1][1] != " " and not lines[-1][1].strip(" \t"):
            lines.pop()
        if not lines:
            raise ValueError(f"{path} holds no tokens")
        found: dict[str, int] = {}
        for number, line in lines:
            token = line.partition(delimiter)[0] if delimiter else line
            token = token.rstrip(" \t") or token
            if found.setdefault(token, number) != number:
                raise ValueError(f"{path}, line {number:,}, repeats the token {token!r} of line {found[token]:,}")
        return cls.from_list(list(found), special_tokens, special_first)

    @classmethod
    @shared_args(TEXT)
    def from_dataset(
        cls,
        dataset: Any,
        columns: str | Sequence[str] | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        """Counts the tokens of a dataset. The most frequent get the first ids, and ties go by spelling.

        Args:
            dataset: the `Dataset` to count, which is read now. Map a tokenizer over it first.
            columns: the columns that hold the tokens. By default all.
            freq_range: the lowest and highest count that a token may have. Either may be None.
            top_k: how many of the most frequent tokens in that range to keep. By default all.
            special_tokens, special_first: shared; see help().
        """
        check_dataset(dataset)
        names = checks.names("columns", dataset.get_col_names() if columns is None else columns)
        bounds = (None, None) if freq_range is None else checks.sequence("freq_range", freq_range, [2])
        low = checks.optional_integer("freq_range", bounds[0], 0) or 0
        high = checks.optional_integer("the upper end of freq_range", bounds[1], low)
        checks.optional_integer("top_k", top_k, 1)
        special = cls.from_list([], special_tokens, special_first).ids
        counts: Counter[str] = Counter()
        for token_lists in texts_of(dataset, names):
            counts.update(token_lists)
        kept = [token for token, count in counts.items() if low <= count and (high is None or count <= high)]
        ranked = sorted(set(kept) - special.keys(), key=lambda token: (-counts[token], token))
        if not ranked:
            raise ValueError(f"the columns {list(names)} hold no token whose count is in freq_range")
        return cls.from_list(ranked[:top_k], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        """A copy of the table."""
        return dict(self.ids)

    def tokens_to_ids(self, tokens: str | Sequence[str] | Array) -> int | list[int]:
        """The id of each token, or -1. One token, also in a list, gives a bare id.

        Args:
            tokens: a token, or a list or an array of them.
        """
        ids = [self.ids.get(token, -1) for token in many_strings(tokens)[0]]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: int | Sequence[int] | Array) -> str | list[str]:
        """The token of each id, or "". One id, also in a list, gives a bare token.

        Args:
            ids: an id, or a list or an array of them.
        """
        tokens = [self._tokens.get(checks.integer("ids", number), "") for number in np.ravel(ids).tolist()]
        return tokens[0] if len(tokens) == 1 else tokens

    @functools.cached_property
    def _tokens(self) -> dict[int, str]:
        return {number: token for token, number in self.ids.items()}

    @functools.cached_property
    def _summary(self) -> str:
        return summary(self.ids)

    def __repr__(self) -> str:
        return f"Vocab({self._summary})"


def texts_of(dataset: Any, names: Sequence[str]) -> Iterable[list[str]]:
    """The strings of each value in those columns."""
    for batch in column_batches(dataset, names, ragged=True):
        for name, values in zip(names, batch, strict=True):
            try:
                yield from (many_strings(value)[0] for value in values)
            except TypeError as error:
                raise TypeError(f"the column {name!r} does not hold text; name only those that do") from error


class Lookup(Transform, builtin=True):
    """Turns tokens into their ids.

    Args:
        vocab: the `Vocab` that holds the ids.
        unknown_token: the token whose id stands for all that `vocab` lacks. Without it, those are errors.
        data_type: the NumPy type of the result, which must hold the highest id.

    Example:
        >>> import feedline as fl
        >>> vocab = fl.text.Vocab.from_list(["tea", "rice"], special_tokens=["<unk>"])
        >>> fl.text.Lookup(vocab, unknown_token="<unk>")(["rice", "salt"]).tolist()
        [2, 0]
    """

    def __init__(self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = np.int32) -> None:
        self.ids = checks.instance("vocab", vocab, Vocab).ids
        if unknown_token is not None and checks.instance("unknown_token", unknown_token, str) not in self.ids:
            raise ValueError(f"unknown_token must be in the vocabulary, and {unknown_token!r} is not")
        self.unknown = -1 if unknown_token is None else self.ids[unknown_token]
        self.data_type = checks.dtype("data_type", data_type)
        highest = max(self.ids.values(), default=0)
        if self.data_type.kind not in "iuf" or np.array(highest).astype(self.data_type).item() != highest:
            raise ValueError(f"data_type must hold the highest id, {highest:,}, and {self.data_type} does not")

    def _look_up(self, tokens: list[str]) -> Array:
        ids = np.fromiter(map(self.ids.get, tokens, itertools.repeat(self.unknown)), np.int64, len(tokens))
        if self.unknown < 0 and (ids < 0).any():
            raise ValueError(f"the token {tokens[ids.argmin()]!r} is not in the vocabulary; pass unknown_token")
        return ids.astype(self.data_type)

    def compute(self, value: Any) -> Any:
        tokens, shape = many_strings(value)
        return self._look_up(tokens).reshape(shape)[()]

    def compute_chunk(self, values: Column) -> Any:
        rows, shapes = zip(*map(many_strings, values), strict=True)
        ranks = set(map(len, shapes))
        if ranks not in ({0}, {1}):
            return NotImplemented
        ids = self._look_up(list(itertools.chain.from_iterable(rows)))
        return ids if ranks == {0} else split_rows(ids, list(map(len, rows)))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.data_type)
