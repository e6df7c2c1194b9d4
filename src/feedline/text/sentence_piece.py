"""Training and applying SentencePiece models."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.describe import Described, digest
from feedline.core.docstrings import shared_args
from feedline.core.enums import member
from feedline.core.errors import require
from feedline.core.fitting import check_dataset
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.files import PathLike
from feedline.io.paths import existing_file
from feedline.io.text import numbered_lines
from feedline.text.arguments import SENTENCE_PIECE_TRAINING
from feedline.text.modes import SentencePieceModel, SPieceTokenizerOutType
from feedline.text.strings import explaining_surrogates, one_string, token_array
from feedline.text.vocab import texts_of


def _library() -> Any:
    return require("sentencepiece", "text", "SentencePiece")


def _train(texts: Iterable[str], vocab_size: Any, character_coverage: Any, model_type: Any, params: Any) -> bytes:
    options = {
        "vocab_size": checks.integer("vocab_size", vocab_size, 1),
        "character_coverage": checks.probability("character_coverage", character_coverage),
        "model_type": member("model_type", model_type, SentencePieceModel).name.lower(),
        "minloglevel": 2,
    }
    failures: list[Exception] = []

    def sentences() -> Iterator[str]:
        # The trainer would turn the reader's exception into one of its own, without the cause.
        try:
            yield from texts
        except Exception as error:
            failures.append(error)

    model = io.BytesIO()
    options |= checks.instance("params", params, dict)
    try:
        _library().SentencePieceTrainer.train(sentence_iterator=sentences(), model_writer=model, **options)
    except (RuntimeError, OSError) as error:
        failures.append(ValueError(f"SentencePiece could not train a model: {error}"))
    if failures:
        raise failures[0]
    return model.getvalue()


class SentencePieceVocab(Described, builtin=True):
    """A trained SentencePiece model. Make one with `from_file` or `from_dataset`.

    Args:
        model: the content of a SentencePiece model file.
    """

    def __init__(self, model: bytes = b"") -> None:
        self.model = checks.instance("model", model, bytes)

    @classmethod
    @shared_args(SENTENCE_PIECE_TRAINING)
    def from_dataset(
        cls,
        dataset: Any,
        col_names: Sequence[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, Any],
    ) -> "SentencePieceVocab":
        """Trains a model on the text of a dataset.

        Args:
            dataset: the `Dataset` to train on, which is read now.
            col_names: the names of the columns that hold the text.
            vocab_size, character_coverage, model_type, params: shared; see help().
        """
        check_dataset(dataset)
        names = checks.names("col_names", col_names)
        texts = (text for row in texts_of(dataset, names) for text in row)
        return cls(_train(texts, vocab_size, character_coverage, model_type, params))

    @classmethod
    @shared_args(SENTENCE_PIECE_TRAINING)
    def from_file(
        cls,
        file_path: PathLike | Sequence[PathLike],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: Mapping[str, Any],
    ) -> "SentencePieceVocab":
        """Trains on the lines of one or more text files.

        Args:
            file_path: the path of a text file, or a list of paths.
            vocab_size, character_coverage, model_type, params: shared; see help().
        """
        given = [file_path] if isinstance(file_path, str | os.PathLike) else checks.sequence("file_path", file_path)
        paths = [existing_file("file_path", path) for path in given]
        lines = (line for path in paths for _, line in numbered_lines(path))
        return cls(_train(lines, vocab_size, character_coverage, model_type, params))

    @classmethod
    def save_model(cls, vocab: "SentencePieceVocab", path: PathLike, filename: str) -> None:
        """Writes a model to a file, and replaces any file of that name.

        Args:
            vocab: the trained `SentencePieceVocab` to write.
            path: the folder to write to, which must exist.
            filename: the name of the file in that folder.
        """
        Path(path, filename).write_bytes(checks.instance("vocab", vocab, SentencePieceVocab).model)

    def __repr__(self) -> str:
        return f"SentencePieceVocab({digest(self.model)})"


class SentencePieceTokenizer(Transform, builtin=True):
    """Splits a string into SentencePiece's pieces, or gives their int32 ids, a whole chunk at a time.

    Args:
        mode: a `SentencePieceVocab`, or the path of a model file.
        out_type: a `SPieceTokenizerOutType`: STRING gives the pieces, and INT their ids.
    """

    def __init__(self, mode: PathLike | SentencePieceVocab, out_type: SPieceTokenizerOutType) -> None:
        self.gives_ids = member("out_type", out_type, SPieceTokenizerOutType) is SPieceTokenizerOutType.INT
        model = mode.model if isinstance(mode, SentencePieceVocab) else Path(existing_file("mode", mode)).read_bytes()
        self._processor = _library().SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(model)
        except (RuntimeError, OSError, ValueError) as error:
            raise ValueError(f"{mode} is not a trained SentencePiece model") from error

    def compute_chunk(self, texts: Column) -> list[Array]:
        kind = int if self.gives_ids else str
        with explaining_surrogates(strings := list(map(one_string, texts))):
            rows = self._processor.encode(strings, out_type=kind, num_threads=1)
        return [np.array(row, np.int32) if self.gives_ids else token_array(row) for row in rows]

    def compute(self, text: Any) -> Array:
        return self.compute_chunk([text])[0]

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None,), np.dtype(np.int32) if self.gives_ids else None)
