"""`feedline check`."""

import io
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import typer
from rich.progress import Progress

import feedline as fl
from feedline.cli import path_columns, torch_targets
from feedline.cli.data_paths import Data, recognize
from feedline.cli.targets import Format, as_dataset, is_script, load_target
from feedline.cli.terminal import AsJson, out, print_json, progress_bar
from feedline.core import native
from feedline.core.describe import counted
from feedline.core.notices import Collecting, Notice, report, summarized
from feedline.formats.audio_folder import AUDIO_EXTENSIONS
from feedline.formats.images.image_folder import IMAGE_EXTENSIONS
from feedline.formats.video_folder import VIDEO_EXTENSIONS
from feedline.io.media import NoSuchStream
from feedline.video.checking import checked_shape
from feedline.vision.encoded import unwrapped

_LABELS = ("label", "cls", "fine_label", "category_id")
_MOST_CLASSES_SHOWN = 40
_IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")
_GUESS_FROM_THE_FIRST = ("csv", "jsonl", "json", "parquet", "tar", "tfrecord")
_TABLES = ("csv", "jsonl", "json", "parquet")
_HOLD_ANY_FILE = ("tar", "tfrecord", "mindrecord", "parquet")


def _checked_shape(image: bytes) -> tuple[int, ...]:
    try:
        shape: tuple[int, ...] = fl.vision.Decode()(image).shape
    except ValueError as error:
        if "keep_depth" not in str(error):
            raise
        shape = fl.vision.Decode(keep_depth=True)(image).shape
        report(
            Notice("no RGB form", f"it has {shape[2]} bands, or a rare type", "Read it with Decode(keep_depth=True)")
        )
    if native.ACTIVE and image.startswith(b"\xff\xd8") and (complaint := native.kernels.jpeg_complaint(image)):
        raise ValueError(f"it decodes, but perhaps to wrong pixels, since libjpeg says: {complaint.decode()}")
    return shape


class _Opened(fl.Transform, builtin=True):
    """Decodes a file that a column holds, as its name or its first bytes suggest. Of pixels, the shape is kept."""

    label = "Decode"

    def __init__(self, column: str) -> None:
        ending = f".{column.rpartition('.')[2]}".lower()
        self.image = column in ("image", "image/encoded", "img") or ending in IMAGE_EXTENSIONS
        self.audio = ending in AUDIO_EXTENSIONS
        self.video = column == "video" or ending in VIDEO_EXTENSIONS
        self.may_be_sound = column != "video"

    def compute(self, value: Any) -> Any:
        value = unwrapped(value)
        if not (isinstance(value, bytes) or (isinstance(value, np.ndarray) and (value.ndim, value.dtype) == (1, "u1"))):
            return value
        head = bytes(value[:8])
        if head.startswith(b"\x93NUMPY"):
            return np.load(io.BytesIO(bytes(value)), allow_pickle=False)
        if self.image or head.startswith(_IMAGE_SIGNATURES):
            return np.broadcast_to(np.uint8(0), _checked_shape(bytes(value)))
        if self.video:
            try:
                return np.broadcast_to(np.uint8(0), checked_shape(value))
            except NoSuchStream:
                # MP4 and WebM are also used for sound alone.
                if not self.may_be_sound:
                    raise
        return fl.audio.Decode()(value) if self.audio or self.video else value


@dataclass
class _Findings:
    rows: int = 0
    faults: list[dict[str, str | None]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    classes: Counter[str] = field(default_factory=Counter)
    sizes: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)

    def add_row(self, row: dict[str, Any], class_names: dict[Any, str]) -> None:
        self.rows += 1
        label: Any = next((row[name] for name in _LABELS if name in row), ())
        for item in np.ravel(label).tolist():
            if isinstance(item, int | str | bytes):
                name = item.decode(errors="replace") if isinstance(item, bytes) else class_names.get(item, str(item))
                self.classes[name] += 1
        for name, value in row.items():
            shape = [len(value)] if isinstance(value, str | bytes | list) else list(getattr(value, "shape", ()))
            if shape:
                low, high = self.sizes.get(name, (shape, shape))
                self.sizes[name] = (list(map(min, low, shape)), list(map(max, high, shape)))

    def add_fault(self, error: Exception, place: str, note: str = "") -> None:
        self.faults.append({"sample": getattr(error, "sample", None) or place, "reason": f"{error}{note}"})


def _read(data: Data, findings: _Findings, bar: Progress, workers: int | None, root: str | None) -> bool:
    """Whether it got to the end."""
    place = data.place if isinstance(data.place, str) else data.place[0]
    loader = None
    try:
        dataset = data.open()
        class_names = {int(np.ravel(number)[0]): name for name, number in dataset.get_class_indexing().items()}
        findings.classes.update(dict.fromkeys(class_names.values(), 0))
        if data.format in _TABLES:
            dataset = path_columns.followed(dataset, place, root, _Opened)
        for name in dataset.get_col_names():
            if name in ("image", "video") or data.format in _HOLD_ANY_FILE:
                dataset = dataset.map(_Opened(name), name)
        loader = dataset.loader(as_dict=True, on_error="skip", max_errors=None, workers=workers)
        task = bar.add_task(place[-40:], total=dataset._plan.length())
        with loader:
            for row in loader:
                findings.add_row(row, class_names)
                bar.advance(task)
        bar.remove_task(task)
        stopped = None
    except (fl.DataError, ValueError, OSError) as error:
        stopped = error
    for skipped in loader.errors if loader else []:
        findings.add_fault(skipped, place)
    if stopped is not None:
        findings.add_fault(stopped, place, " (Nothing after this could be read.)")
    return stopped is None


def _read_script(found: Any, target: str, bar: Progress, workers: int | None) -> _Findings:
    findings = _Findings()
    if isinstance(found, fl.Dataset):
        plan = found._plan
        while plan.grouped and len(plan.inputs) == 1:
            plan = plan.inputs[0]
        if plan.endless:
            raise ValueError(f"{target} repeats without end; name the dataset before its repeat()")
        rows: Any = fl.Dataset(plan).loader(as_dict=plan.named, on_error="skip", max_errors=None, workers=workers)
        length = plan.length()
    else:
        rows = torch_targets.Checked(found, workers)
        length = rows.length
    task, stopped = bar.add_task(target[-40:], total=length), []
    try:
        for row in rows:
            findings.add_row(row if isinstance(row, dict) else {}, {})
            bar.advance(task)
    except fl.DataError as error:
        stopped = [error]
    for fault in rows.errors:
        findings.add_fault(fault, target)
    for fault in stopped:
        findings.add_fault(fault, target, " (Nothing after this could be read.)")
    return findings


def _read_all(data: Data, bar: Progress, workers: int | None, root: str | None) -> _Findings:
    """Files are read together, as a loader would, so that they are checked against one another."""
    pieces, findings = data.pieces(), _Findings()
    if len(pieces) > 1 and data.format in _GUESS_FROM_THE_FIRST:
        with Collecting() as notices:
            ended = _read(data, findings, bar, workers, root)
        if ended and not findings.faults:
            report(*notices)
            return findings
        # Each file may still be a sound dataset of its own, and a broken one must hide nothing in the others.
        together, findings = findings, _Findings()
        for piece in pieces:
            _read(piece, findings, bar, workers, root)
        if not findings.faults:
            report(
                Notice(
                    "files together",
                    str(together.faults[0]["reason"]).split(".\n")[0].split(". (Nothing")[0],
                    "Each file can be read by itself",
                )
            )
        return findings
    for piece in pieces:
        _read(piece, findings, bar, workers, root)
    return findings


def check(
    path: Annotated[str, typer.Argument(help="A folder, a file, a pattern, or script.py:name.")],
    workers: Annotated[int | None, typer.Option(min=0, help="By default, one for each core.")] = None,
    format: Format = None,
    as_json: AsJson = False,
    root: Annotated[str | None, typer.Option(help="The folder at which the paths in a table start.")] = None,
) -> None:
    """Read every sample, and list those that cannot be read. Exits with 1 if there are any.

    What a reader leaves out or has to guess is listed as a warning.

    \b
    Examples:
      feedline check photos/train
      feedline check train.csv --root images
      feedline check train.py:dataset
      feedline check 'shards/*.tfrecord' --json
    """
    with warnings.catch_warnings(record=True) as caught, Collecting() as notices:
        warnings.simplefilter("always", fl.FeedlineWarning)
        warnings.filterwarnings("ignore", "(?s).*was skipped", fl.FeedlineWarning)
        data = as_dataset(load_target(path, format)) if is_script(path) else recognize(path, format)
        with progress_bar() as bar:
            if isinstance(data, Data):
                kind, findings = data.format, _read_all(data, bar, workers, root)
            else:
                kind, findings = "script", _read_script(data, path, bar, workers)
    told = [*map(str, summarized(notices)), *(str(found.message) for found in caught)]
    findings.warnings = list(dict.fromkeys(told))
    sizes = {name: {"smallest": low, "largest": high} for name, (low, high) in findings.sizes.items()}
    if as_json:
        print_json(
            {
                "format": kind,
                "rows": findings.rows,
                "faults": findings.faults,
                "warnings": findings.warnings,
                "classes": findings.classes,
                "sizes": sizes,
            }
        )
    else:
        _print(kind, findings)
    raise typer.Exit(bool(findings.faults))


def _print(format: str, findings: _Findings) -> None:
    for fault in findings.faults:
        out.print(fault["reason"], style="red")
    for warning in findings.warnings:
        out.print(warning, style="yellow")
    warned = f", {counted(len(findings.warnings), 'warning')}" * bool(findings.warnings)
    out.print(
        f"{counted(findings.rows, 'readable sample')} ({format}), {counted(len(findings.faults), 'fault')}{warned}"
    )
    if findings.classes:
        shown = sorted(findings.classes.items())[:_MOST_CLASSES_SHOWN]
        more = ", ... (--json lists all)" * (len(findings.classes) > len(shown))
        classes = counted(len(findings.classes), "class", "classes")
        out.print(f"{classes}: {', '.join(f'{name} {count:,}' for name, count in shown)}{more}")
    for name, (low, high) in findings.sizes.items():
        sides = (str(least) if least == most else f"{least}-{most}" for least, most in zip(low, high, strict=True))
        out.print(f"size of {name}: {' x '.join(sides)}")
