"""The `Dataset` methods that build a vocabulary from its text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from feedline.api.base import DatasetBase

if TYPE_CHECKING:
    from feedline.text import SentencePieceModel, SentencePieceVocab, Vocab


class VocabularyMethods(DatasetBase):
    def build_vocab(
        self,
        columns: str | Sequence[str] | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        """Counts this dataset's tokens and numbers them, the most frequent first, as `text.Vocab.from_dataset` does.

        Args:
            columns: the columns that hold tokens. By default all.
            freq_range: the lowest and highest count that a token may have. Either may be None.
            top_k: how many of those tokens to keep.
            special_tokens: tokens to add, such as `"<pad>"`.
            special_first: gives the special tokens the first ids, instead of the last.
        """
        from feedline.text import Vocab

        return Vocab.from_dataset(self, columns, freq_range, top_k, special_tokens, special_first)

    def build_sentencepiece_vocab(
        self,
        columns: Sequence[str],
        vocab_size: int,
        character_coverage: float,
        model_type: "SentencePieceModel",
        params: Mapping[str, Any],
    ) -> "SentencePieceVocab":
        """Trains SentencePiece on this dataset's text, as `text.SentencePieceVocab.from_dataset` does.

        Args:
            columns: the columns that hold the text.
            vocab_size: the number of pieces.
            character_coverage: the share of the text's characters that get a piece of their own, such as 0.9995.
            model_type: the `text.SentencePieceModel` that chooses the algorithm.
            params: further options of SentencePiece's trainer.
        """
        from feedline.text import SentencePieceVocab

        return SentencePieceVocab.from_dataset(self, columns, vocab_size, character_coverage, model_type, params)
