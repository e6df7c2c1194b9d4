"""The enumerations that text operators take."""

import enum


class JiebaMode(enum.IntEnum):
    """How `JiebaTokenizer` finds words.

    Attributes:
        MIX: uses the dictionary first, and then the model on the single characters that are left.
        MP: uses only the dictionary.
        HMM: uses only the hidden Markov model.
    """

    MIX = 0
    MP = 1
    HMM = 2


class NormalizeForm(enum.IntEnum):
    """A Unicode normalization form.

    Attributes:
        NONE: leaves the text as it is.
        NFC: joins letters and their accents into single characters.
        NFKC: does what NFC does, and also replaces compatibility forms such as ligatures.
        NFD: splits characters into letters and their accents.
        NFKD: does what NFD does, and also replaces compatibility forms such as ligatures.
    """

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


class SentencePieceModel(enum.IntEnum):
    """The algorithm that SentencePiece trains.

    Attributes:
        UNIGRAM: picks the pieces with a unigram language model.
        BPE: builds the pieces by merging the most frequent pairs.
        CHAR: makes each character a piece.
        WORD: makes each word between spaces a piece.
    """

    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerLoadType(enum.IntEnum):
    """Where a SentencePiece model comes from. `SentencePieceTokenizer` tells by its argument.

    Attributes:
        FILE: the model is read from a path.
        MODEL: the model is a `SentencePieceVocab` in memory.
    """

    FILE = 0
    MODEL = 1


class SPieceTokenizerOutType(enum.IntEnum):
    """Whether `SentencePieceTokenizer` gives pieces or their ids.

    Attributes:
        STRING: gives the pieces as text.
        INT: gives the ids of the pieces, as int32.
    """

    STRING = 0
    INT = 1
