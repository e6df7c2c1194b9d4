"""`feedline demo`."""

import itertools
import json
import math
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image, ImageDraw

import feedline as fl
from feedline import vision
from feedline.cli.demo_data import draw_demo_set
from feedline.cli.terminal import out, progress_bar
from feedline.core.columns import Array
from feedline.testing import assert_same

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_TIMED_IMAGES = 2048
_TILE = 112


def training_transforms() -> list[fl.Transform]:
    return [
        vision.Decode(),
        vision.RandomResizedCrop(224),
        vision.RandomHorizontalFlip(),
        vision.Normalize(MEAN, STD),
        vision.HWC2CHW(),
    ]


def demo(
    folder: Annotated[Path | None, typer.Argument(help="Your images, in a subfolder for each class.")] = None,
    sheet: Annotated[Path, typer.Option(help="Where to write a picture of one batch.")] = Path("feedline-demo.png"),
) -> None:
    """Run the image training pipeline, stop it mid-epoch, and show that it resumes exactly.

    \b
    Examples:
      feedline demo
      feedline demo photos/train
    """
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            out.print("Drawing 256 labelled JPEGs")
        images = fl.ImageFolderDataset(folder or draw_demo_set(scratch))
        train = images.map(training_transforms(), "image").batch(max(1, min(64, len(images) // 4)))
        out.print(f"\n{train.explain()}\n")
        _time(train, len(images))
        _resume(train)
        names = {number: name for name, number in images.get_class_indexing().items()}
        pixels, labels = train.loader(seed=0).peek()
        _contact_sheet(pixels, [names[label] for label in labels.tolist()]).save(sheet)
    out.print(f"One batch, as the model sees it: {sheet}")


def _time(train: fl.Dataset, size: int) -> None:
    goal, done = min(_TIMED_IMAGES, 8 * size), 0
    with train.loader(seed=0) as loader, progress_bar() as bar:
        task, start = bar.add_task("Loading", total=goal), time.perf_counter()
        for _, labels in itertools.chain.from_iterable(itertools.repeat(loader)):
            done += len(labels)
            bar.update(task, completed=min(done, goal))
            if done >= goal:
                break
        seconds = time.perf_counter() - start
    out.print(f"{done / seconds:,.0f} images/s on {fl.config.get_num_parallel_workers()} threads")


def _resume(train: fl.Dataset) -> None:
    stop = min(len(train) // 2, 4)
    with train.loader(seed=0) as first, train.loader(workers=1) as second:
        batches = iter(first)
        for _ in range(stop):
            next(batches)
        state = json.dumps(first.state_dict())
        second.load_state_dict(json.loads(state))
        compared = min(len(train) - stop, 4)
        assert_same(list(itertools.islice(second, compared)), list(itertools.islice(batches, compared)), "the resume")
    out.print(
        f"Stopped after batch {stop} of {len(train)}, with a state of {len(state)} bytes. "
        f"A new loader with one worker resumed exactly: the next {compared} batches are the same to the byte."
    )


def _contact_sheet(batch: Array, names: list[str]) -> Image.Image:
    across = math.ceil(math.sqrt(len(batch)))
    sheet = Image.new("RGB", (across * _TILE, math.ceil(len(batch) / across) * _TILE))
    for number, (image, name) in enumerate(zip(batch, names, strict=True)):
        pixels = np.rint(image.transpose(1, 2, 0) * STD + MEAN).clip(0, 255).astype(np.uint8)
        tile = Image.fromarray(pixels).resize((_TILE, _TILE))
        caption = name.encode(errors="replace").decode()
        ImageDraw.Draw(tile).text((3, 2), caption, fill="white", stroke_width=1, stroke_fill="black")
        sheet.paste(tile, (number % across * _TILE, number // across * _TILE))
    return sheet
