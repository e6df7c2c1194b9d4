"""Files that hold one JSON array of objects. They are cut into objects block by block, so no file is held whole."""

import re
from dataclasses import replace

import numpy as np

from feedline.core.columns import Array
from feedline.formats.records.framing import Cut, as_spans
from feedline.formats.records.record_files import Opening
from feedline.formats.text.json_lines import JsonLines
from feedline.formats.text.lines import LONGEST_LINE
from feedline.io.files import File

_QUOTE, _BACKSLASH = b'"\\'
_SPACE = b" \t\r\n"
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"{[")], _STEPS[list(b"}]")] = 1, -1


def _string_edges(text: Array) -> Array:
    """The quotes that follow no backslash, or an even number of them."""
    quotes, slashes = np.flatnonzero(text == _QUOTE), np.flatnonzero(text == _BACKSLASH)
    if not len(slashes):
        return quotes
    numbers = np.arange(len(slashes))
    run_starts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, numbers, 0))
    return quotes[~np.isin(quotes, slashes[(numbers - run_starts) % 2 == 0] + 1)]


class ArrayItems:
    """The data starts inside the array, before or after an item."""

    unit = "byte"
    limit = LONGEST_LINE

    def cut(self, data: bytes, final: bool) -> Cut:
        text = np.frombuffer(data, np.uint8)
        # Brackets differ from braces in one bit.
        folded = text | 32
        brackets = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
        brackets = brackets[np.searchsorted(_string_edges(text), brackets) % 2 == 0]
        steps = _STEPS[text[brackets]]
        depths = np.cumsum(steps, dtype=np.int64)
        inside = int(np.argmax(depths < 0)) if (depths < 0).any() else len(depths)
        brackets, steps, depths = brackets[:inside], steps[:inside], depths[:inside]
        ends = brackets[depths == 0] + 1
        begins = brackets[(depths == 1) & (steps == 1)][: len(ends)]
        spans, used, damage = np.stack([begins, ends, begins], axis=1), 0, None
        for number, (begin, end) in enumerate(zip(begins.tolist(), ends.tolist(), strict=True)):
            if data[used:begin].strip(_SPACE) not in (b",", b""):
                spans, damage = spans[:number], _no_object(data[used:begin])
                break
            used = end
        if final and damage is None and not re.fullmatch(rb"\s*,?\s*\]\s*", rest := data[used:]):
            unfinished = re.match(rb"\s*,?\s*([{[]|$)", rest)
            damage = "the file is cut short, or a bracket or quote is never closed" if unfinished else _no_object(rest)
        return Cut(as_spans(spans), used, used, damage=damage, misread=True)


def _no_object(text: bytes) -> str:
    shown = text.strip(_SPACE + b",")[:40].decode(errors="replace")
    return f"the file has {shown!r}, but it must hold one array, and only objects in that"


class JsonArrays(JsonLines, builtin=True):
    unit = "byte"
    endings = (".json",)

    @property
    def label(self) -> str:
        return "Json"

    def opening(self, file: File) -> Opening:
        opening, head, _ = self.head(file)
        if not (start := re.match(rb"\s*\[", head)):
            found = "an object" if head.lstrip().startswith(b"{") else repr(head[:40].decode(errors="replace"))
            raise ValueError(
                f"it starts with {found}, not with an array. Use JsonLinesDataset for an object on each line, "
                'and save a data frame with orient="records"'
            )
        offset = opening.offset + start.end()
        return replace(opening, framing=ArrayItems(), offset=offset, place=offset)
