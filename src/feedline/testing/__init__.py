"""Tries feedline's promises on any pipeline, including your own sources and operators."""

from feedline.testing.comparison import assert_same
from feedline.testing.conformance import check

__all__ = ["assert_same", "check"]
