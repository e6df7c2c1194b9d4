"""Operators for text: tokenizers, vocabularies and token sequences."""

import importlib
from types import ModuleType

from feedline.text.bert import BasicTokenizer, BertTokenizer, WordpieceTokenizer
from feedline.text.chat import ApplyChatTemplate
from feedline.text.chinese import JiebaTokenizer
from feedline.text.modes import (
    JiebaMode,
    NormalizeForm,
    SentencePieceModel,
    SPieceTokenizerLoadType,
    SPieceTokenizerOutType,
)
from feedline.text.normalizing import CaseFold, NormalizeUTF8, RegexReplace
from feedline.text.padding_free import PaddingFree
from feedline.text.parsing import ToNumber
from feedline.text.pretrained import Tokenize
from feedline.text.sentence_piece import SentencePieceTokenizer, SentencePieceVocab
from feedline.text.sequences import AddToken, Ngram, SlidingWindow, Truncate, TruncateSequencePair
from feedline.text.splitting import (
    PythonTokenizer,
    RegexTokenizer,
    UnicodeCharTokenizer,
    UnicodeScriptTokenizer,
    WhitespaceTokenizer,
)
from feedline.text.vectors import ToVectors, Vectors
from feedline.text.vocab import Lookup, Vocab

__all__ = [
    "AddToken",
    "ApplyChatTemplate",
    "BasicTokenizer",
    "BertTokenizer",
    "CaseFold",
    "JiebaMode",
    "JiebaTokenizer",
    "Lookup",
    "Ngram",
    "NormalizeForm",
    "NormalizeUTF8",
    "PaddingFree",
    "PythonTokenizer",
    "RegexReplace",
    "RegexTokenizer",
    "SPieceTokenizerLoadType",
    "SPieceTokenizerOutType",
    "SentencePieceModel",
    "SentencePieceTokenizer",
    "SentencePieceVocab",
    "SlidingWindow",
    "ToNumber",
    "ToVectors",
    "Tokenize",
    "Truncate",
    "TruncateSequencePair",
    "UnicodeCharTokenizer",
    "UnicodeScriptTokenizer",
    "Vectors",
    "Vocab",
    "WhitespaceTokenizer",
    "WordpieceTokenizer",
]


def __getattr__(name: str) -> ModuleType:
    if name == "transforms":
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
