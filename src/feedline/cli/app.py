"""Puts the commands together, and turns a user's mistake into one line instead of a traceback."""

import os
import sys
import warnings
from typing import Any

import typer

from feedline.cli import check, convert, demo, info, preview, profile, run
from feedline.cli.terminal import errors
from feedline.core.errors import DataError

app = typer.Typer(
    help="A fast, deterministic, resumable input pipeline for model training.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo.demo, info.info, profile.profile, preview.preview, check.check, convert.convert, run.run):
    app.command()(command)


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    errors.print(f"warning: {message}", style="yellow")


def main() -> None:
    warnings.showwarning = _show_warning
    try:
        app(prog_name="feedline")
    except (DataError, ValueError, TypeError, OSError, ImportError) as error:
        if os.environ.get("FEEDLINE_TRACEBACK"):
            raise
        errors.print("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]), style="red")
        sys.exit(2)
