"""Finds codes such as 02134 in a block of CSV, which Arrow would read as numbers, without parsing it a second time."""

from collections.abc import Collection, Iterator

import numpy as np

from feedline.core.columns import Array
from feedline.formats.text.csv_dialect import Dialect

_LF, _SPACE, _QUOTE, _PLUS, _MINUS, _POINT, _ZERO = b'\n "+-.0'


def _candidates(text: Array, has_plus: bool, delimiter: int, decimal: int) -> Array:
    """The places of a 0 before a digit, or a + before six, at the start of a field."""
    before = text[:-2] < _POINT
    if delimiter >= _POINT:
        before |= text[:-2] == delimiter
    if decimal != _POINT:
        before &= text[:-2] != decimal
    before &= text[1:-1] == _ZERO
    before &= text[2:] >= _ZERO
    found = np.flatnonzero(before) + 1
    found = found[text[found + 1] - _ZERO < 10]
    if has_plus:
        plus = np.flatnonzero(text[:-6] == _PLUS)
        found = np.union1d(found, plus[(text[plus[:, None] + np.arange(1, 7)] - _ZERO < 10).all(axis=1)])
    starts = found - 1
    padding = np.zeros(256, bool)
    padding[[_SPACE, _QUOTE, _PLUS, _MINUS]], padding[delimiter] = True, False
    while len(starts) and (padded := padding[text[starts]]).any():
        starts = starts - padded
    return np.extract((text[starts] == delimiter) | (text[starts] == _LF), found)


def suspect_cells(data: bytes, dialect: Dialect, decimal: str, wanted: Collection[int]) -> Iterator[tuple[int, int]]:
    """The rows and fields, of those `wanted`, that may hold codes. Each row of `data` follows an LF, and is sound."""
    text, delimiter = np.frombuffer(data, np.uint8), ord(dialect.delimiter)
    if not len(found := _candidates(text, b"+" in data, delimiter, ord(decimal))):
        return iter(())
    marks = np.flatnonzero((text == delimiter) | (text == _LF))
    if dialect.quoted and b'"' in data:
        marks = marks[np.searchsorted(np.flatnonzero(text == _QUOTE), marks) % 2 == 0]
    cells, starts = np.searchsorted(marks, found) - 1, np.flatnonzero(text[marks] == _LF)
    rows = np.searchsorted(starts, cells, side="right") - 1
    fields = cells - starts[rows]
    chosen = np.isin(fields, list(wanted))
    return zip(rows[chosen].tolist(), fields[chosen].tolist(), strict=True)
