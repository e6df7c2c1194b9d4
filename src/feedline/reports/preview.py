"""A few samples after each step of a pipeline, as HTML or as one picture."""

import base64
import io
import os
import textwrap
from pathlib import Path
from typing import Any, Self

from PIL import Image, ImageDraw

from feedline.plan.node import Node
from feedline.reports.cells import SIDE, Cell, show
from feedline.reports.page import fragment, page, text
from feedline.reports.snapshots import Sample, Snapshot, take_snapshots

_COLUMN, _LINE, _CHARACTERS = SIDE + 16, 13, 28


def _spread(row: dict[str, Any]) -> dict[str, Any]:
    """A row without a schema, as columns."""
    if list(row) != [""]:
        return row
    if isinstance(row[""], dict):
        return {str(key): value for key, value in row[""].items()}
    return (
        {f"item {at}": value for at, value in enumerate(row[""])} if isinstance(row[""], tuple) else {"value": row[""]}
    )


class Preview:
    """The same samples after each step. A notebook shows it by itself; elsewhere, `save` it."""

    def __init__(self, plan: Node, count: int, seed: int) -> None:
        self._lay_out(*take_snapshots(plan, count, seed))

    @classmethod
    def _of(cls, samples: dict[Sample, str], snapshots: list[Snapshot]) -> Self:
        preview = cls.__new__(cls)
        preview._lay_out(samples, snapshots)
        return preview

    def _lay_out(self, samples: dict[Sample, str], snapshots: list[Snapshot]) -> None:
        self._names = ["/".join(name.split(os.sep)[-2:]) for name in samples.values()]
        self._steps: list[tuple[str, list[list[Cell]]]] = []
        shown: dict[tuple[Any, str], Any] = {}
        order: dict[str, int] = {}
        for snapshot in snapshots:
            last, cells = snapshot is snapshots[-1], []
            for sample in samples:
                row = _spread(snapshot.rows.get(sample, {}))
                history = {
                    name: [step for names, step in snapshot.transforms if name in names or "" in names] for name in row
                }
                made = {
                    name: show(name, row, history[name])
                    for name in sorted(row, key=lambda name: order.setdefault(name, len(order)))
                }
                # Between the first step and the last, only what a step changed is worth the room.
                cells.append(
                    [cell for name, cell in made.items() if last or shown.get((sample, name)) != cell]
                    or [Cell("no change" if row else "")]
                )
                shown.update(((sample, name), cell) for name, cell in made.items())
            self._steps.append((snapshot.title, cells))

    def _table(self) -> str:
        head = "".join(f"<th><small>{text(name)}</small></th>" for name in self._names)
        rows = "".join(
            f"<tr><th>{text(title)}</th>{''.join(f'<td>{_as_html(cells)}</td>' for cells in samples)}</tr>"
            for title, samples in self._steps
        )
        return (
            f'<table class="samples"><tr><th></th>{head}</tr>{rows}</table>'
            if self._names
            else "<p>The dataset is empty.</p>"
        )

    def _repr_html_(self) -> str:
        return fragment(self._table())

    def html(self) -> str:
        """A page that needs no other file."""
        return page("feedline preview", self._table())

    def picture(self) -> Image.Image:
        rows = [("", [[Cell(name)] for name in self._names]), *self._steps]
        tiles = [[_as_tile([Cell("", text=title)]), *map(_as_tile, samples)] for title, samples in rows]
        heights = [max(tile.height for tile in row) + 10 for row in tiles]
        sheet, top = Image.new("RGB", (_COLUMN * len(tiles[0]) + 8, sum(heights)), "white"), 0
        for row, height in zip(tiles, heights, strict=True):
            for at, tile in enumerate(row):
                sheet.paste(tile, (8 + at * _COLUMN, top + 5))
            top += height
            ImageDraw.Draw(sheet).line([(0, top - 1), (sheet.width, top - 1)], "#dde2ea")
        return sheet

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.html` page or a `.png` picture. The picture's font has only Latin letters."""
        ending = Path(path).suffix.lower()
        if ending in (".html", ".htm"):
            Path(path).write_text(self.html(), encoding="utf-8")
        elif ending == ".png":
            self.picture().save(path)
        else:
            raise ValueError(f"a preview is saved as .html or .png, not as {os.fspath(path)!r}")

    def __repr__(self) -> str:
        return f"<Preview of {len(self._names)} samples after {len(self._steps)} steps; save() it as .html or .png>"


def _as_html(cells: list[Cell]) -> str:
    parts = []
    for cell in cells:
        parts.append(f"<small>{text(cell.caption)}</small>{text(cell.text)}")
        parts += [f'<span class="token">{text(token)}</span>' for token in cell.tokens]
        if cell.picture is not None:
            cell.picture.save(file := io.BytesIO(), "PNG")
            data = base64.b64encode(file.getvalue()).decode()
            parts.append(f'<img alt="{text(cell.caption)}" src="data:image/png;base64,{data}">')
    return "".join(parts)


def _as_tile(cells: list[Cell]) -> Image.Image:
    items: list[tuple[str, str] | Image.Image] = []
    for cell in cells:
        for words, colour in ((cell.caption, "#5b6577"), (cell.text or " | ".join(cell.tokens), "#1c2330")):
            items += [(line, colour) for line in textwrap.wrap(words.encode(errors="replace").decode(), _CHARACTERS)]
        items += [cell.picture] if cell.picture is not None else []
    heights = [_LINE if isinstance(item, tuple) else item.height + 2 for item in items]
    tile, top = Image.new("RGB", (_COLUMN - 4, max(1, sum(heights))), "white"), 0
    for item, height in zip(items, heights, strict=True):
        if isinstance(item, tuple):
            ImageDraw.Draw(tile).text((0, top), *item)
        else:
            tile.paste(item, (0, top + 1))
        top += height
    return tile
