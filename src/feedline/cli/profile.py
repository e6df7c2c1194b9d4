"""`feedline profile`."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer

import feedline as fl
from feedline.cli import torch_targets
from feedline.cli.targets import Format, Target, load_target
from feedline.cli.terminal import AsJson, errors, out, print_json
from feedline.reports import profile as reports


def _consume(loader: Any, seconds: float, step: float) -> None:
    end = None
    while True:
        empty = True
        for _ in loader:
            empty, end = False, end or time.perf_counter() + seconds
            if step:
                time.sleep(step)
            if time.perf_counter() >= end:
                return
        if empty:
            raise ValueError("the pipeline yields nothing")


def profile(
    target: Target,
    seconds: Annotated[float, typer.Option(min=0, help="How long to run after the first batch.")] = 5.0,
    step_ms: Annotated[float, typer.Option(min=0, help="Your training step's time, to wait after each batch.")] = 0.0,
    workers: Annotated[int | None, typer.Option(min=0, help="The loader's workers, or num_workers.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report with a timeline here.")] = None,
    trace: Annotated[Path | None, typer.Option(help="Write a trace for ui.perfetto.dev here.")] = None,
    format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Find out why the accelerator waits: each stage's cost, the bottleneck, and a remedy.

    \b
    Examples:
      feedline profile train.py:dataset --step-ms 80
      feedline profile photos/train --html report.html --trace trace.json
    """
    loader = load_target(target, format)
    if isinstance(loader, fl.Dataset):
        loader = loader.loader(workers=workers)
    elif not isinstance(loader, fl.Loader):
        loader = torch_targets.to_profile(loader, workers)
    elif workers is not None:
        raise ValueError(f"{target} is a loader with settings of its own, so --workers does not apply")
    with errors.status("Running"):
        _consume(loader, seconds, step_ms / 1000)
    stats = loader.stats()
    loader.close()
    shares = [] if isinstance(loader, fl.Loader) else torch_targets.inside_a_sample(loader, min(seconds, 1.0))
    if html is not None:
        html.write_text(reports.report(f"Profile of {target}", stats, loader.explain()), encoding="utf-8")
    if trace is not None:
        trace.write_text(json.dumps(reports.trace(stats)), "utf-8")
    if as_json:
        print_json(stats.as_dict() | ({"inside_a_sample": dict(shares)} if shares else {}))
    else:
        out.print(str(stats))
        if shares:
            out.print("\nInside a sample, with Pillow doing its own work:")
            out.print("\n".join(f"{share:6.0%}  {place}" for place, share in shares))
