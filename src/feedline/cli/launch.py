"""`feedline launch`."""

import importlib.util
import os
import runpy
import sys
from typing import Annotated

import typer

from feedline.cli.startup import sitecustomize

_MINDSPORE = "--mindspore"


def _framework(arguments: list[str]) -> tuple[str, list[str]]:
    return ("mindspore", arguments[1:]) if arguments[:1] == [_MINDSPORE] else ("torch", arguments)


def check(arguments: list[str]) -> None:
    framework, arguments = _framework(arguments)
    script = arguments[0] if arguments else "-"
    if script.startswith("-") and not (script == "-m" and arguments[1:]):
        raise ValueError("name what to run: feedline launch SCRIPT [ARGS], or feedline launch -m MODULE [ARGS]")
    if script != "-m" and not os.path.exists(script):
        raise ValueError(f"{script} does not exist. To run a module, use feedline launch -m {script}")
    if importlib.util.find_spec(framework) is None:
        package = "'feedline[torch]'" if framework == "torch" else framework
        raise ImportError(f"feedline launch needs {framework}. Install it with: pip install {package}")


def run(arguments: list[str]) -> None:
    """Runs what `python` would with these arguments."""
    framework, arguments = _framework(arguments)
    if framework == "mindspore":
        os.environ[sitecustomize.MINDSPORE] = "1"
    # Lightning, torchrun and mp.spawn start the other ranks as new programs, which must get the same loader.
    folders = [os.path.dirname(sitecustomize.__file__), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    sitecustomize.install()
    as_module = arguments[0] == "-m"
    sys.argv = arguments[as_module:]
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if as_module else os.path.dirname(os.path.realpath(arguments[0]))
    if as_module:
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(os.path.abspath(arguments[0]), run_name="__main__")


def arguments_in(command_line: list[str]) -> list[str] | None:
    """What to run, if this is a launch. They are taken before any parser, since all options are the script's."""
    # torch.distributed.launch puts the rank ahead of all other arguments.
    ranks = [word for word in command_line[:1] if word.startswith(("--local-rank=", "--local_rank="))]
    command, *arguments = command_line[len(ranks) :] or [""]
    if command != "launch" or arguments == ["--help"]:
        return None
    rest = _framework(arguments)[1]
    named = len(arguments) - len(rest) + (2 if rest[:1] == ["-m"] else 1)
    return [*arguments[:named], *ranks, *arguments[named:]]


def launch(
    script: list[str],
    mindspore: Annotated[
        bool, typer.Option(_MINDSPORE, help="Put feedline behind mindspore.dataset. Pass it before the script.")
    ] = False,
) -> None:
    """Run a training script unchanged, with feedline behind each torch DataLoader.

    This also holds in the Python processes that the script starts.

    \b
    Examples:
      feedline launch train.py --epochs 90
      feedline launch -m package.train
      feedline launch --mindspore train.py
      torchrun --nproc-per-node 8 -m feedline launch train.py
    """
    check(arguments := [_MINDSPORE] * mindspore + script)
    run(arguments)
