"""Pretrained word vectors."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.describe import Described, digest
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.compression import compression_of
from feedline.io.files import PathLike
from feedline.io.paths import existing_file
from feedline.io.text import numbered_lines
from feedline.text.strings import many_strings

_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


class Vectors(Described, builtin=True):
    """A table with a vector for each token, for `ToVectors`.

    Args:
        tokens: the tokens, in the order of the table's rows.
        table: an array with a row for each token. It is stored as float32.
    """

    def __init__(self, tokens: Sequence[str], table: Array) -> None:
        self.rows = {token: row for row, token in enumerate(checks.sequence("tokens", tokens))}
        self.table = np.asarray(table, np.float32)
        if self.table.ndim != 2 or len(self.table) != len(tokens):
            raise ValueError(
                f"table must have a row for each of {len(tokens)} tokens, not the shape {self.table.shape}"
            )

    @classmethod
    def from_file(cls, file_path: PathLike, max_vectors: int | None = None) -> "Vectors":
        """Reads the text form of GloVe, word2vec or fastText. Of a token that is listed twice, the first vector counts.

        Args:
            file_path: the path of a file with a token and its numbers on each line.
            max_vectors: the most vectors to read, from the start of the file. By default all.
        """
        path = existing_file("file_path", file_path)
        limit = checks.optional_integer("max_vectors", max_vectors, 0)
        with open(path, "rb") as file:
            head = file.read(10)
        if compression_of(head) or head.startswith((b"PK\3\4", _FASTTEXT_MODEL)):
            raise ValueError(f"{path} is a model or an archive; give the unpacked text file, a .vec or a .txt")
        found: dict[str, Array] = {}
        width = 0
        for number, line in numbered_lines(path):
            fields = list(filter(None, line.replace("\t", " ").split(" ")))
            if not fields or (number == 1 and len(fields) == 2 and all(map(str.isdecimal, fields))):
                continue
            width = width or max(1, len(fields) - 1)
            # A few of GloVe's tokens hold spaces.
            words, numbers = fields[:-width], fields[-width:]
            if not words or (len(words) > 1 and _is_number(words[-1])):
                raise ValueError(f"{path}, line {number:,}, has {len(fields) - 1} numbers after its token, not {width}")
            try:
                found.setdefault(" ".join(words), np.array(numbers, np.float32))
            except ValueError as error:
                raise ValueError(f"{path}, line {number:,}: {error}") from None
            if len(found) == limit:
                break
        if not found:
            raise ValueError(f"{path} holds no vectors")
        return cls(list(found), np.stack(list(found.values())))

    @functools.cached_property
    def _digest(self) -> str:
        return digest("\n".join(self.rows), self.table.tobytes())

    def __repr__(self) -> str:
        return f"Vectors({len(self.table):,} x {self.table.shape[1]}, {self._digest})"


class GloVe(Vectors, builtin=True):
    """GloVe's word vectors. `GloVe.from_file` reads a text file such as `glove.6B.100d.txt`.

    Args:
        tokens: the words, in the order of the table's rows.
        table: a matrix with a row for each word.
    """


class FastText(Vectors, builtin=True):
    """fastText's word vectors. `FastText.from_file` reads a text file such as `wiki.en.vec`, and not a `.bin` model.

    Args:
        tokens: the words, in the order of the table's rows.
        table: a matrix with a row for each word.
    """


class ToVectors(Transform, builtin=True):
    """Turns each token into its float32 vector, along a new last axis.

    Args:
        vectors: the `Vectors` to look the tokens up in.
        unk_init: the vector of tokens that `vectors` lacks, by default zeros.
        lower_case_backup: True looks a missing token up again in lower case, before it counts as unknown.
    """

    def __init__(
        self, vectors: Vectors, unk_init: Sequence[float] | None = None, lower_case_backup: bool = False
    ) -> None:
        self.vectors = checks.instance("vectors", vectors, Vectors)
        width = vectors.table.shape[1]
        given = [0.0] * width if unk_init is None else checks.sequence("unk_init", unk_init, [width])
        self.unknown = np.array([checks.number("unk_init", value) for value in given], np.float32)
        self.lower_case_backup = checks.boolean("lower_case_backup", lower_case_backup)

    def compute(self, value: Any) -> Array:
        tokens, shape = many_strings(value)
        known = self.vectors.rows
        if self.lower_case_backup:
            tokens = [token if token in known else token.lower() for token in tokens]
        rows = np.array([known.get(token, -1) for token in tokens], np.intp)
        vectors = self.vectors.table[rows]
        vectors[rows < 0] = self.unknown
        return vectors.reshape(*shape, len(self.unknown))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(None if spec.shape is None else (*spec.shape, len(self.unknown)), np.dtype(np.float32))
