"""What the text operators accept and give: one string, or an array of them."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.exact import text_array
from feedline.core.spec import Spec


def _got(value: Any) -> str:
    return str(Spec.of(value)) if isinstance(value, np.ndarray | np.generic) else type(value).__name__


def one_string(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError as error:
            raise ValueError(
                f"it needs text, and got bytes that are not UTF-8 (at byte {error.start:,}); decode them first"
            ) from error
    several = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype.kind in "OSU")
    fix = "map it before any tokenizer or batch" if several else "check that it is mapped over a column of text"
    raise TypeError(f"it needs one string, and got {_got(value)}; {fix}")


@contextlib.contextmanager
def explaining_surrogates(*columns: Sequence[str]) -> Iterator[None]:
    """Tokenizers that work on UTF-8 fail on half of a surrogate pair, with a message about something else."""
    try:
        yield
    except (TypeError, RuntimeError, UnicodeError):
        for text in itertools.chain(*columns):
            if half := re.search("[\ud800-\udfff]", text):
                raise ValueError(
                    f"character {half.start():,} of the text is {half[0]!a}, half of a surrogate pair, as when an "
                    'emoji was cut in two; clean it first with text.encode(errors="replace").decode()'
                ) from None
        raise


def many_strings(value: Any) -> tuple[list[str], tuple[int, ...]]:
    """The strings of a value in one list, and the value's shape."""
    if isinstance(value, str | bytes):
        return [one_string(value)], ()
    array = value if isinstance(value, np.ndarray) else np.asarray(value, dtype=object)
    items = array.ravel().tolist()
    if array.dtype.kind == "U":
        return items, array.shape
    if not all(isinstance(item, str | bytes) for item in items):
        raise TypeError(
            f"it needs text or tokens, and got {_got(value)}; check that it is mapped over a column of text"
        )
    return [one_string(item) for item in items], array.shape


def token_array(tokens: Sequence[str]) -> Array:
    return text_array(tokens)


def each_string(function: Callable[[str], str], value: Any) -> str | Array:
    items, shape = many_strings(value)
    return token_array([function(item) for item in items]).reshape(shape) if shape else function(items[0])


def split_rows(values: Array, counts: Sequence[int]) -> list[Array]:
    """Views of `values`, with `counts` items each."""
    ends = np.cumsum(counts).tolist()
    return [values[end - count : end] for end, count in zip(ends, counts, strict=True)]
