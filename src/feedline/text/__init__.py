"""Operators for text: tokenizers, vocabularies and token sequences."""

from feedline.text.pretrained import Tokenize

__all__ = ["Tokenize"]
