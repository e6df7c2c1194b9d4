"""Puts the commands together, and turns a user's mistake into one line instead of a traceback."""

import contextlib
import io
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import typer

from feedline.cli import check, convert, demo, info, launch, preview, profile, run
from feedline.cli.terminal import errors
from feedline.core.errors import DataError
from feedline.core.system import POSIX

app = typer.Typer(
    help="A fast, deterministic, resumable input pipeline for model training.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo.demo, info.info, profile.profile, preview.preview, check.check, convert.convert, run.run):
    app.command()(command)
app.command()(launch.launch)


def _show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    errors.print(f"warning: {message}", style="yellow")


@contextlib.contextmanager
def _mistakes_as_one_line() -> Iterator[None]:
    try:
        yield
    except (DataError, ValueError, TypeError, OSError, ImportError) as error:
        if os.environ.get("FEEDLINE_TRACEBACK"):
            raise
        errors.print("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]), style="red")
        sys.exit(2)


def main() -> None:
    if (arguments := launch.arguments_in(sys.argv[1:])) is not None:
        with _mistakes_as_one_line():
            launch.check(arguments)
        launch.run(arguments)
        sys.exit(0)
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper) and not POSIX:
        # Redirected output has a regional code page, which lacks the characters of many file names.
        sys.stdout.reconfigure(errors="backslashreplace")
    with _mistakes_as_one_line():
        app(prog_name="feedline")
