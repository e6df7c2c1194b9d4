"""What TARGET means: an object in a script, a plan file, or data."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer

import feedline as fl
from feedline.cli import torch_targets
from feedline.cli.data_paths import format_of_content, recognize
from feedline.cli.demo import training_transforms
from feedline.io.text import decode

Target = Annotated[str, typer.Argument(help="script.py:name, a plan's .json file, or a data path.")]
Format = Annotated[str | None, typer.Option("--format", help="The format of a data path, if its name does not tell.")]


def _from_script(script: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"_target_{script.stem}", script)
    if spec is None or spec.loader is None or not script.is_file():
        raise ValueError(f"{script} does not exist")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(script.resolve().parent))
    # A script that parses its options as it is imported must not see ours.
    arguments, sys.argv = sys.argv, [str(script)]
    try:
        spec.loader.exec_module(module)
        found = getattr(module, name, None)
        found = found() if callable(found) and not _is_pipeline(found) else found
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        raise ValueError(
            f"{script}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"
        ) from error
    except SystemExit as error:
        raise ValueError(
            f'{script} exited while it was imported. Keep its training under `if __name__ == "__main__"`'
        ) from error
    finally:
        sys.argv = arguments
    if not _is_pipeline(found):
        known = [key for key, value in vars(module).items() if _is_pipeline(value)]
        raise ValueError(f"{script} has no dataset or loader named {name!r}; it has {', '.join(known) or 'none'}")
    return torch_targets.unwrapped(found)


def _is_pipeline(value: Any) -> bool:
    return isinstance(value, fl.Dataset | fl.Loader) or torch_targets.is_target(value)


def is_script(target: str) -> bool:
    return target.rpartition(":")[0].endswith(".py")


def as_dataset(found: Any) -> Any:
    """feedline's own Dataset, if there is one behind a loader."""
    if isinstance(found, fl.Loader):
        return fl.Dataset(found._plan)
    inner = torch_targets.dataset_of(found)
    return inner if isinstance(inner, fl.Dataset) else found


def load_target(target: str, format: str | None) -> Any:
    """A dataset or a loader. A bare folder of images or videos gets the usual training steps."""
    script, _, name = target.rpartition(":")
    if script.endswith(".py"):
        return _from_script(Path(script), name)
    if target.endswith(".py"):
        raise ValueError(f"name the dataset or loader in the script, as in {target}:train")
    if target.endswith(".json") and format is None and format_of_content(target) is None:
        return load_plan(Path(target))
    data = recognize(target, format)
    if data.format == "images":
        return data.open(shuffle=True).map(training_transforms()).batch(64)
    if data.format == "video":
        return data.open(shuffle=True).map([fl.video.RandomClip(16, 4), *training_transforms()[1:]]).batch(8)
    return data.open().map(fl.vision.Decode()) if data.format in ("coco", "voc", "celeba", "manifest") else data.open()


def load_plan(path: Path) -> fl.Dataset:
    if path.is_dir():
        raise ValueError(f"{path} is a folder, not a plan file. Dataset.to_json() writes a plan")
    try:
        return fl.from_json(decode(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error
