"""Operators for text: tokenizers, vocabularies and token sequences."""

import importlib
from types import ModuleType

from feedline.core import left_out
from feedline.text.bert import BasicTokenizer, BertTokenizer, WordpieceTokenizer
from feedline.text.chat import ApplyChatTemplate
from feedline.text.chinese import JiebaTokenizer
from feedline.text.encoding import to_bytes, to_str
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
from feedline.text.vectors import FastText, GloVe, ToVectors, Vectors
from feedline.text.vocab import Lookup, Vocab

__all__ = [
    "AddToken",
    "ApplyChatTemplate",
    "BasicTokenizer",
    "BertTokenizer",
    "CaseFold",
    "FastText",
    "GloVe",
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
    "to_bytes",
    "to_str",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("transforms", "utils"):
        return importlib.import_module(f"{__name__}.{name}")
    raise left_out.missing(__name__, name)
