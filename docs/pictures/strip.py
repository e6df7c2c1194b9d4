"""What the pictures of all operators share: an example, and a row of tiles with an arrow in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from feedline import transforms

GAP, ARROW = 8, 32


@dataclass(frozen=True)
class Example:
    """`code` makes the operator. `given` names its input."""

    code: str
    given: str

    def operator(self, module: ModuleType) -> Any:
        return eval(self.code, {"numpy": np, **vars(transforms), **vars(module)})


def examples(**codes: Sequence[str]) -> dict[str, Example]:
    return {code.partition("(")[0]: Example(code, given) for given, group in codes.items() for code in group}


def stretched(values: np.ndarray) -> np.ndarray:
    return ((values - values.min()) / (np.ptp(values) or 1) * 255).round().astype(np.uint8)


def strip(before: Sequence[Image.Image], after: Sequence[Image.Image]) -> Image.Image:
    tiles = [*before, *after]
    height = max(tile.height for tile in tiles)
    sheet = Image.new("RGB", (sum(tile.width + GAP for tile in tiles) + ARROW - GAP, height), "white")
    x, y = 0, height // 2
    for number, tile in enumerate(tiles):
        if number == len(before):
            ImageDraw.Draw(sheet).polygon([(x + 6, y - 8), (x + 20, y), (x + 6, y + 8)], "grey")
            x += ARROW
        sheet.paste(tile, (x, y - tile.height // 2))
        x += tile.width + GAP
    return sheet
