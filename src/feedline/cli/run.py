"""`feedline run`."""

import contextlib
import io
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

import feedline as fl
from feedline.cli.targets import load_plan
from feedline.cli.terminal import AsJson, out, print_json
from feedline.core.describe import counted
from feedline.formats.tables.batch_stream import BatchStream
from feedline.formats.tables.safetensors_stream import SafetensorsStream


def _read_state(state: str) -> Any:
    try:
        return json.loads(state if state.lstrip().startswith("{") else Path(state).read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"--state {state:.300} is not JSON: {error}") from error


class _ConsumerLeft(Exception):
    """Unlike a BrokenPipeError, the pipeline cannot have raised it."""


class _ToConsumer(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError as error:
            raise _ConsumerLeft from error


@contextlib.contextmanager
def _standard_output(flag: str) -> Iterator[BinaryIO]:
    """Standard output, for the stream alone. A consumer that leaves early is no error."""
    if sys.stdout.isatty():
        raise ValueError(f"{flag} writes binary data; send it to a pipe or a file")
    with contextlib.suppress(_ConsumerLeft), io.BufferedWriter(_ToConsumer(os.dup(1), "wb")) as sink:
        # Whatever a library prints from now on must not land inside the stream.
        os.dup2(2, 1)
        yield sink


def _stream(loader: fl.Loader, stream: BatchStream | SafetensorsStream, epochs: int) -> None:
    state = loader.state_dict()
    try:
        while loader.epoch < epochs:
            for batch in loader:
                after = loader.state_dict()
                stream.write(batch, after)
                state = after
    except Exception as error:
        stream.end(state, f"{type(error).__name__}: {error}")
        raise
    stream.end(loader.state_dict())


def _count(loader: fl.Loader, epochs: int, as_json: bool) -> None:
    start, count = time.perf_counter(), 0
    while loader.epoch < epochs:
        count += sum(1 for _ in loader)
    seconds = time.perf_counter() - start
    if as_json:
        print_json({"batches": count, "seconds": seconds})
    else:
        batches = counted(count, "batch", "batches")
        out.print(f"{batches} in {seconds:.2f} s. Pass --arrow or --safetensors to get them.")


def run(
    plan: Annotated[str, typer.Argument(help="A plan file from Dataset.to_json(), or - for standard input.")],
    arrow: Annotated[bool, typer.Option("--arrow", help="Write the batches to standard output as Arrow IPC.")] = False,
    epochs: Annotated[int, typer.Option(min=1, help="Stop before this epoch, counted from 0.")] = 1,
    seed: Annotated[int | None, typer.Option(min=0, help="As in Dataset.loader.")] = None,
    workers: Annotated[int | None, typer.Option(min=0, help="As in Dataset.loader.")] = None,
    on_error: Annotated[str, typer.Option(help="raise, skip or replace.")] = "raise",
    state: Annotated[str | None, typer.Option(help="Resume from this state: its JSON, or a file of it.")] = None,
    as_json: AsJson = False,
    safetensors: Annotated[
        bool, typer.Option("--safetensors", help="Write the batches to standard output as length-prefixed safetensors.")
    ] = False,
) -> None:
    """Run a plan file, and stream its batches to a program in any language.

    \b
    Examples:
      feedline run plan.json --arrow --seed 0 --epochs 90 | ./trainer
      feedline run plan.json --safetensors --epochs 90 --state state.json | ./trainer
    """
    if arrow and safetensors:
        raise ValueError("--arrow and --safetensors both write to standard output; choose one")
    flag = "--arrow" if arrow else "--safetensors" if safetensors else None
    with _standard_output(flag) if flag else contextlib.nullcontext() as sink:
        dataset = fl.from_json(sys.stdin.buffer.read()) if plan == "-" else load_plan(Path(plan))
        with dataset.loader(seed=seed, workers=workers, on_error=on_error) as loader:
            if state is not None:
                loader.load_state_dict(_read_state(state))
            if sink is None:
                _count(loader, epochs, as_json)
            else:
                _stream(loader, (BatchStream if arrow else SafetensorsStream)(sink, dataset.get_col_names()), epochs)
