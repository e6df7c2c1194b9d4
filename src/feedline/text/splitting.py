"""Tokenizers that cut a string into parts of itself."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.errors import require
from feedline.core.spec import Spec
from feedline.core.transform import Function, Transform
from feedline.text.arguments import TEXT
from feedline.text.patterns import Memo, checked_pattern, compiled
from feedline.text.strings import many_strings, one_string, token_array

Located = tuple[str, int, int]
"""A token, its first byte, and the byte after its last."""


def located(text: str, spans: Iterable[tuple[int, int]]) -> list[Located]:
    """The tokens at spans of characters."""
    if text.isascii():
        return [(text[start:end], start, end) for start, end in spans]
    offsets = list(itertools.accumulate(map(len, map(str.encode, text)), initial=0))
    return [(text[start:end], offsets[start], offsets[end]) for start, end in spans]


class Tokenizer(Transform, builtin=True):
    """Gives an array of tokens, which is one empty token if there are none. `with_offsets` adds two uint32 arrays."""

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = checks.boolean("with_offsets", with_offsets)

    def locate(self, value: Any) -> Sequence[Located]:
        raise NotImplementedError

    def tokens(self, value: Any) -> Sequence[str]:
        return [token for token, _, _ in self.locate(value)]

    def compute(self, value: Any) -> Array | tuple[Array, Array, Array]:
        if not self.with_offsets:
            return token_array(self.tokens(value) or [""])
        tokens, starts, ends = zip(*self.locate(value) or [("", 0, 0)], strict=True)
        return token_array(tokens), np.array(starts, np.uint32), np.array(ends, np.uint32)

    def output_spec(self, spec: Spec) -> tuple[Spec, ...]:
        return (Spec((None,)), *[Spec((None,), np.dtype(np.uint32))] * (2 * self.with_offsets))


@shared_args(TEXT)
class WhitespaceTokenizer(Tokenizer, builtin=True):
    """Splits a string at Unicode's white space.

    Args:
        with_offsets: shared; see help().
    """

    def locate(self, value: Any) -> Sequence[Located]:
        text = one_string(value)
        return located(text, (match.span() for match in compiled(r"\P{White_Space}+").finditer(text, concurrent=False)))

    def tokens(self, value: Any) -> Sequence[str]:
        text = one_string(value)
        # Python also splits at four control characters.
        return text.split() if text.isprintable() else super().tokens(text)


@shared_args(TEXT)
class UnicodeCharTokenizer(Tokenizer, builtin=True):
    """Splits a string into its code points.

    Args:
        with_offsets: shared; see help().
    """

    def locate(self, value: Any) -> Sequence[Located]:
        text = one_string(value)
        return located(text, itertools.pairwise(range(len(text) + 1)))

    def tokens(self, value: Any) -> Sequence[str]:
        return list(one_string(value))


@functools.cache
def _scripts() -> Any:
    """A pattern with a group for white space and then one for each script."""
    names = require("regex._regex", "text", "UnicodeScriptTokenizer").get_properties()["SCRIPT"][1]
    distinct = {number: name for name, number in names.items()}.values()
    return compiled("|".join([r"(\p{White_Space})", *(rf"(\p{{Script={name}}})" for name in distinct)]))


_SCRIPT_OF = Memo[str, int](lambda character: _scripts().match(character).lastindex)
_WHITE_SPACE = 1


@shared_args(TEXT)
class UnicodeScriptTokenizer(Tokenizer, builtin=True):
    """Splits a string at white space, and wherever the script changes. Digits and punctuation are one script.

    Args:
        keep_whitespace, with_offsets: shared; see help().
    """

    def __init__(self, keep_whitespace: bool = False, with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.keep_whitespace = checks.boolean("keep_whitespace", keep_whitespace)

    def locate(self, value: Any) -> Sequence[Located]:
        text, spans, end = one_string(value), [], 0
        for script, run in itertools.groupby(text, _SCRIPT_OF.__getitem__):
            start, end = end, end + len(list(run))
            if self.keep_whitespace or script != _WHITE_SPACE:
                spans.append((start, end))
        return located(text, spans)


@shared_args(TEXT)
class RegexTokenizer(Tokenizer, builtin=True):
    """Splits a string at the matches of `delim_pattern`.

    Args:
        delim_pattern: the regular expression that matches the delimiters between tokens.
        keep_delim_pattern: another regular expression. A delimiter that it matches in full is kept as a token. By
            default none is.
        with_offsets: shared; see help().
    """

    def __init__(self, delim_pattern: str, keep_delim_pattern: str = "", with_offsets: bool = False) -> None:
        super().__init__(with_offsets)
        self.delimiter = checked_pattern("delim_pattern", delim_pattern)
        self.kept = checked_pattern("keep_delim_pattern", keep_delim_pattern)

    def locate(self, value: Any) -> Sequence[Located]:
        text, spans, start = one_string(value), [], 0
        for match in self.delimiter.finditer(text, concurrent=False):
            spans.append((start, match.start()))
            if self.kept.fullmatch(match[0], concurrent=False):
                spans.append(match.span())
            start = match.end()
        return located(text, [(begin, end) for begin, end in [*spans, (start, len(text))] if end > begin])


class PythonTokenizer(Function, builtin=True):
    """Splits a string with your own function.

    Args:
        tokenizer: a function that is given a string and returns a list of strings.
    """

    def __init__(self, tokenizer: Callable[[str], Sequence[str]]) -> None:
        super().__init__(checks.function("tokenizer", tokenizer))

    @property
    def label(self) -> str:
        return f"PythonTokenizer({super().label})"

    def compute(self, *values: Any) -> Array:
        (value,) = values
        if np.ndim(value) == 1:
            return np.stack([self.compute(text) for text in many_strings(value)[0]])
        tokens = self.function(one_string(value))
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise TypeError(f"the function must return a list of strings, not {type(tokens).__name__}")
        return token_array(list(tokens))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None,) if spec.shape == () else None)
