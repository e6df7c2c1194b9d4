"""`feedline preview`."""

from pathlib import Path
from typing import Annotated

import typer

import feedline as fl
from feedline.cli import torch_targets
from feedline.cli.targets import Format, Target, as_dataset, load_target
from feedline.cli.terminal import out


def preview(
    target: Target,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .html or .png file.")] = Path("preview.html"),
    count: Annotated[int, typer.Option(min=1, help="How many samples.")] = 8,
    format: Format = None,
) -> None:
    """See what the model sees: the same few samples after each step.

    \b
    Examples:
      feedline preview train.py:dataset
      feedline preview photos/train -o preview.png --count 4
    """
    found = as_dataset(load_target(target, format))
    made = found.preview(count) if isinstance(found, fl.Dataset) else torch_targets.preview(found, count)
    made.save(output)
    out.print(f"Wrote {output}")
