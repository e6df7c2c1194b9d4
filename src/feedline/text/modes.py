"""The enumerations that text operators take."""

import enum


class JiebaMode(enum.IntEnum):
    """Words from the dictionary (MP), from the hidden Markov model (HMM), or from the first and then the second."""

    MIX = 0
    MP = 1
    HMM = 2


class NormalizeForm(enum.IntEnum):
    """A Unicode normalization form."""

    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


class SentencePieceModel(enum.IntEnum):
    """The algorithm that SentencePiece trains."""

    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerLoadType(enum.IntEnum):
    """Where a SentencePiece model comes from. `SentencePieceTokenizer` tells by its argument."""

    FILE = 0
    MODEL = 1


class SPieceTokenizerOutType(enum.IntEnum):
    """Whether `SentencePieceTokenizer` gives pieces or their ids."""

    STRING = 0
    INT = 1
