"""BERT's two steps: words and punctuation first, then word pieces."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.enums import member
from feedline.text.arguments import TEXT
from feedline.text.modes import NormalizeForm
from feedline.text.normalizing import case_folded, normalized
from feedline.text.patterns import Memo, compiled
from feedline.text.splitting import Located, Tokenizer, located
from feedline.text.strings import many_strings, one_string
from feedline.text.vocab import Vocab

_SPECIAL = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused[0-9]+)\]"
_AROUND_SPECIAL = re.compile(f"({_SPECIAL})")
_ASCII_SIGNS = r"!-/:-@\[-`{-~"
_IDEOGRAPHS = r"\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\U00020000-\U0002A6DF\U0002A700-\U0002CEAF\U0002F800-\U0002FA1F"

_BLANKED = Memo[int, int](lambda code: ord(" ") if unicodedata.category(chr(code)) in ("Cc", "Cf") else code)
_UNMARKED = Memo[int, int | None](lambda code: None if unicodedata.category(chr(code)) == "Mn" else code)


def _plain_lower(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFD", case_folded(text)).translate(_UNMARKED)


@shared_args(TEXT)
class BasicTokenizer(Tokenizer, builtin=True):
    """Splits a string at white space and control characters. Each punctuation mark and Chinese character is a token.

    Args:
        lower_case, keep_whitespace, normalization_form, preserve_unused_token: shared; see help().
        with_offsets: True also gives each token's start and end as two more columns. They count bytes of UTF-8 in the
            text as it is after folding or normalizing.
    """

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.lower_case = checks.boolean("lower_case", lower_case)
        self.form = member("normalization_form", normalization_form, NormalizeForm)
        self.preserve = checks.boolean("preserve_unused_token", preserve_unused_token)
        first = f"{_SPECIAL}|" * self.preserve + r"\s+|" * checks.boolean("keep_whitespace", keep_whitespace)
        # The standard library's engine is the faster one, but knows no Unicode properties.
        self._ascii = re.compile(rf"{first}[^\s{_ASCII_SIGNS}]+|\S")
        self._unicode = compiled(rf"{first}[^\s{_ASCII_SIGNS}\p{{P}}{_IDEOGRAPHS}]+|\S")

    def _cleaned(self, value: Any) -> str:
        text = one_string(value)
        if not self.lower_case:
            text = normalized(text, self.form)
        elif self.preserve and "[" in text:
            parts = _AROUND_SPECIAL.split(text)
            parts[::2] = map(_plain_lower, parts[::2])
            text = "".join(parts)
        else:
            text = _plain_lower(text)
        return text if text.isprintable() else text.translate(_BLANKED)

    def locate(self, value: Any) -> Sequence[Located]:
        text = self._cleaned(value)
        return located(text, (match.span() for match in self._unicode.finditer(text, concurrent=False)))

    def tokens(self, value: Any) -> Sequence[str]:
        text = self._cleaned(value)
        return self._ascii.findall(text) if text.isascii() else self._unicode.findall(text, concurrent=False)


def _pieces(ids: Mapping[str, int], prefix: str, most_bytes: int, word: str) -> tuple[str, ...] | None:
    """The longest known piece first, and so on. None if a part of the word is in no piece."""
    if len(word.encode()) > most_bytes:
        return None
    pieces: list[str] = []
    start, end = 0, len(word)
    while end > start:
        if (piece := (prefix if start else "") + word[start:end]) in ids:
            pieces.append(piece)
            start, end = end, len(word)
        else:
            end -= 1
    return tuple(pieces) if start == len(word) else None


def _pieces_or(unknown: str, split: Any, word: str) -> tuple[str, ...]:
    pieces: tuple[str, ...] | None = split(word)
    return (unknown or word,) if pieces is None else pieces


@shared_args(TEXT)
class WordpieceTokenizer(Tokenizer, builtin=True):
    """Splits a word, or each of an array of words, into the longest pieces that `vocab` has.

    Args:
        vocab: the `Vocab` that holds the known pieces.
        suffix_indicator, max_bytes_per_token: shared; see help().
        unknown_token: the token that stands for a word that cannot be split. With "", that word stays as it is.
        with_offsets: also gives each piece's start and end within its word, in bytes of UTF-8, as two more columns.
    """

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.prefix = checks.instance("suffix_indicator", suffix_indicator, str)
        self.unknown = checks.instance("unknown_token", unknown_token, str)
        most_bytes = checks.integer("max_bytes_per_token", max_bytes_per_token, 0)
        self._split = functools.partial(_pieces, checks.instance("vocab", vocab, Vocab).ids, self.prefix, most_bytes)
        self._known = Memo[str, tuple[str, ...]](functools.partial(_pieces_or, self.unknown, self._split))

    def words(self, value: Any) -> Sequence[str]:
        words, shape = many_strings(value)
        if len(shape) > 1:
            raise ValueError(f"it needs one word or a sequence of them, and got the shape {shape}; map it before batch")
        return words

    def word_starts(self, value: Any) -> Sequence[tuple[str, int]]:
        return [(word, 0) for word in self.words(value)]

    def tokens(self, value: Any) -> Sequence[str]:
        return list(itertools.chain.from_iterable(map(self._known.__getitem__, self.words(value))))

    def locate(self, value: Any) -> Sequence[Located]:
        found = []
        for word, start in self.word_starts(value):
            if (pieces := self._split(word)) is None:
                found.append((self.unknown or word, start, start + len(word.encode())))
            for number, piece in enumerate(pieces or ()):
                end = start + len(piece[len(self.prefix) if number else 0 :].encode())
                found.append((piece, start, end))
                start = end
        return found


@shared_args(TEXT)
class BertTokenizer(WordpieceTokenizer, builtin=True):
    """Splits a string into word pieces, as `BasicTokenizer` and then `WordpieceTokenizer` do. For ids, add `Lookup`.

    Args:
        vocab: the `Vocab` that holds the known pieces.
        suffix_indicator, max_bytes_per_token: shared; see help().
        unknown_token: the token that stands for a word that cannot be split. With "", that word stays as it is.
        lower_case, keep_whitespace, normalization_form, preserve_unused_token: shared; see help().
        with_offsets: True also gives each piece's start and end as two more columns. They count bytes of UTF-8 in the
            whole text, as it is after folding or normalizing.

    Example:
        >>> import feedline as fl
        >>> vocab = fl.text.Vocab.from_list(["load", "##ing", "data", "[UNK]"])
        >>> fl.text.BertTokenizer(vocab, lower_case=True)("Loading data!").tolist()
        ['load', '##ing', 'data', '[UNK]']
    """

    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: NormalizeForm = NormalizeForm.NONE,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(vocab, suffix_indicator, max_bytes_per_token, unknown_token, with_offsets)
        self.basic = BasicTokenizer(lower_case, keep_whitespace, normalization_form, preserve_unused_token)

    def words(self, value: Any) -> Sequence[str]:
        return self.basic.tokens(value)

    def word_starts(self, value: Any) -> Sequence[tuple[str, int]]:
        return [(word, start) for word, start, _ in self.basic.locate(value)]
