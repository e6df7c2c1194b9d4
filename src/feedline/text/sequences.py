"""Operators on sequences of tokens or ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.text.strings import many_strings, token_array


def _sequence(value: Any, most_axes: int) -> Array:
    array = np.asarray(value)
    if not array.ndim:
        raise TypeError(f"it needs a sequence, and got one {type(value).__name__}; add a tokenizer first")
    if array.ndim > most_axes:
        raise ValueError(f"it needs a sequence, and got the shape {array.shape}; map it before batch")
    return array


def _resized(spec: Spec, change: Any) -> tuple[int | None, ...] | None:
    return (*spec.shape[:-1], None if spec.shape[-1] is None else change(spec.shape[-1])) if spec.shape else None


class AddToken(Transform, builtin=True):
    """Adds a token to a sequence of tokens, or to each in a batch. Map it before `Lookup`.

    Args:
        token: the text to add, such as "[CLS]".
        begin: True puts it before the sequence, and False after it.
    """

    def __init__(self, token: str, begin: bool = True) -> None:
        self.token = token_array([checks.instance("token", token, str)])
        self.begin = checks.boolean("begin", begin)

    def compute(self, value: Any) -> Array:
        tokens = _sequence(value, 2)
        if tokens.dtype.kind != "U":
            if tokens.dtype.kind in "iu":
                raise TypeError(f"it needs tokens, and got {Spec.of(tokens)}; add it before Lookup")
            tokens = token_array(many_strings(tokens)[0]).reshape(tokens.shape)
        added = self.token if tokens.ndim == 1 else np.broadcast_to(self.token, (len(tokens), 1))
        return np.concatenate([added, tokens] if self.begin else [tokens, added], axis=-1)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(_resized(spec, lambda length: length + 1))


class Truncate(Transform, builtin=True):
    """Cuts off the end of a sequence that is too long, or of each in a batch.

    Args:
        max_seq_len: the most items to keep, counted from the start.
    """

    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = checks.integer("max_seq_len", max_seq_len, 1)

    def compute(self, value: Any) -> Array:
        return _sequence(value, 2)[..., : self.max_seq_len]

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(_resized(spec, lambda length: min(length, self.max_seq_len)), spec.dtype)


class TruncateSequencePair(Transform, builtin=True):
    """Shortens two columns of sequences until they fit together. It cuts the longer one, or the second if they are
    equal.

    Args:
        max_length: the most items that the two may have in all.
    """

    def __init__(self, max_length: int) -> None:
        self.max_length = checks.integer("max_length", max_length, 0)

    def compute(self, *values: Any) -> tuple[Array, Array]:
        if len(values) != 2:
            raise TypeError(f"it needs two columns, and got {len(values)}; name both in input_columns")
        first, second = (_sequence(value, 1) for value in values)
        first = first[: max((self.max_length + 1) // 2, self.max_length - len(second))]
        return first, second[: self.max_length - len(first)]

    def output_spec(self, *specs: Spec) -> tuple[Spec, ...]:
        return tuple(Spec((None,), spec.dtype) for spec in specs)


class SlidingWindow(Transform, builtin=True):
    """Turns a sequence into a matrix of all its runs of one length. A shorter sequence gives a matrix with no rows.

    Args:
        width: the number of items in each run.
        axis: the axis to slide along: 0 or -1, which are the same for a sequence.
    """

    def __init__(self, width: int, axis: int = 0) -> None:
        self.width = checks.integer("width", width, 1)
        checks.integer("axis", axis, -1, 0)

    def compute(self, value: Any) -> Array:
        items = _sequence(value, 1)
        return items.take(np.arange(len(items) - self.width + 1)[:, None] + np.arange(self.width))

    def output_spec(self, spec: Spec) -> Spec:
        counts = _resized(spec, lambda length: max(0, length - self.width + 1)) or (None,)
        return Spec((counts[-1], self.width), spec.dtype)


def _padding(name: str, value: Any) -> list[str]:
    token, width = checks.sequence(name, value, [2])
    return [checks.instance(f"the token of {name}", token, str)] * checks.integer(f"the width of {name}", width, 0)


class Ngram(Transform, builtin=True):
    """Turns a sequence of tokens into its n-grams, each as one string.

    Args:
        n: the number of tokens in each, or a list of such sizes, whose n-grams follow each other. Too few tokens for a
            size give one empty string.
        left_pad: a token, and how many of it to put before the sequence. At most n - 1 are used.
        right_pad: a token, and how many of it to put after the sequence. At most n - 1 are used.
        separator: the text between the tokens of an n-gram.
    """

    def __init__(
        self,
        n: int | Sequence[int],
        left_pad: tuple[str, int] = ("", 0),
        right_pad: tuple[str, int] = ("", 0),
        separator: str = " ",
    ) -> None:
        self.sizes = [checks.integer("n", size, 1) for size in (n if isinstance(n, list | tuple) else [n])]
        if not self.sizes:
            raise ValueError("n must hold at least one size")
        self.left, self.right = _padding("left_pad", left_pad), _padding("right_pad", right_pad)
        self.separator = checks.instance("separator", separator, str)

    def compute(self, value: Any) -> Array:
        tokens = many_strings(_sequence(value, 1))[0]
        grams = []
        for size in self.sizes:
            padded = self.left[: size - 1] + tokens + self.right[: size - 1]
            grams += [self.separator.join(padded[at : at + size]) for at in range(len(padded) - size + 1)] or [""]
        return token_array(grams)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None,))
