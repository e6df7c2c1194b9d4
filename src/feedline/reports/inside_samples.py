"""Looks inside the sample code of a torch dataset: at the values between its transforms, and at where its time goes.

The code runs as it is written. A step is known by its call: it is in the `transforms` of the object that calls it, as
in the `Compose` of torchvision, timm, albumentations and MONAI.
"""

import linecache
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import Any

import numpy as np

from feedline.reports.snapshots import Sample, Snapshot
from feedline.usercode.copying import snapshot
from feedline.usercode.seeding import IteratorContext

_TICK_SECONDS = 0.002
_MOST_FIELDS = 24


def _step_called(frame: FrameType) -> str | None:
    """The name of the step that this frame runs, if it is one and no mere sequence of others."""
    caller = frame.f_back
    if caller is None or caller.f_code.co_name not in ("__call__", "forward"):
        return None
    steps = getattr(caller.f_locals.get("self"), "__dict__", {}).get("transforms")
    own = frame.f_locals.get("self")
    for step in steps if isinstance(steps, list | tuple) else ():
        if getattr(step, "__code__", None) is frame.f_code:
            return str(step.__name__)
        if step is own and frame.f_code.co_name in ("__call__", "_wrapped_call_impl", "_call_impl"):
            return None if type(step).__name__ == "Compose" else type(step).__name__
    return None


def _is_array_or_image(value: Any) -> bool:
    return bool(getattr(value, "ndim", 0)) or hasattr(value, "getbands")


def fields_of(value: Any, name: str = "") -> dict[str, Any]:
    """A sample's tuples and dicts, flattened into named values."""
    if isinstance(value, Mapping):
        parts = [(f"{name}.{key}" if name else str(key), item) for key, item in value.items()]
    elif isinstance(value, tuple) or (isinstance(value, list) and any(map(_is_array_or_image, value[:1]))):
        parts = [(f"{name or 'item'} {at}", item) for at, item in enumerate(value)]
    else:
        return {name or "value": value}
    return {key: item for part, inner in parts[:_MOST_FIELDS] for key, item in fields_of(inner, part).items()}


def _for_drawing(value: Any) -> dict[str, Any]:
    """Masks become arrays and boxes xywh, under names by which they are drawn on the image."""
    row = {}
    for name, item in fields_of(snapshot(value)).items():
        kind, ending = type(item).__name__, name.rpartition(".")[2]
        if kind == "BoundingBoxes" or (ending == "boxes" and hasattr(item, "detach")):
            boxes = np.array(item.detach().numpy(), np.float32)
            form = getattr(getattr(item, "format", None), "name", "XYXY")
            if boxes.ndim == 2 and boxes.shape[1] == 4:
                boxes[:, 2:] -= boxes[:, :2] * (form == "XYXY")
                boxes[:, :2] -= boxes[:, 2:] / 2 * (form == "CXCYWH")
            name, item = f"{name} (boxes as xywh)", boxes
        elif ending == "bboxes":
            item = f"{len(item)} boxes"  # Their form differs from step to step.
        elif kind == "Mask":
            name, item = name if "mask" in name.lower() else f"{name} (mask)", item.numpy()
        row[name] = item
    return row


class _Recorder:
    """A profile function, which keeps what goes into the first step and what comes out of each."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, dict[str, Any]]] = []
        self._inside: tuple[FrameType, str] | None = None

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call" and self._inside is None and (name := _step_called(frame)) is not None:
            self._inside = frame, name
            if not self.rows:
                given = [value for key, value in frame.f_locals.items() if key != "self"]
                given = [item for value in given for item in (value if type(value) is tuple else [value])]
                given = [value for value in given if not isinstance(value, bool | None | dict) or value]
                self.rows.append(("input", _for_drawing(given[0] if len(given) == 1 else tuple(given))))
        elif event == "return" and self._inside is not None and frame is self._inside[0]:
            self.rows.append((self._inside[1], _for_drawing(result)))
            self._inside = None


def snapshots_of(samples: Iterator[Any], names: Iterable[str], title: str) -> tuple[dict[Sample, str], list[Snapshot]]:
    """A sample for each name, with its values after each step, as `take_snapshots` gives them for a plan."""
    named: dict[Sample, str] = {}
    steps: dict[tuple[str, int], Snapshot] = {}
    last = Snapshot(title, [])
    for number, name in enumerate(names):
        recorder, outer = _Recorder(), sys.getprofile()
        with IteratorContext(number, 0):
            sys.setprofile(recorder)
            try:
                sample = next(samples, recorder)
            except Exception as error:
                raise ValueError(f"{title} failed on {name}: {type(error).__name__}: {error}") from error
            finally:
                sys.setprofile(outer)
        if sample is recorder:
            break
        named[number, 0], last.rows[number, 0], seen = name, _for_drawing(sample), Counter[str]()
        for step, row in recorder.rows:
            steps.setdefault((step, seen[step]), Snapshot(step, [])).rows[number, 0] = row
            seen[step] += 1
    return named, [*steps.values(), last]


def _place(frames: list[FrameType]) -> str:
    """`frames` start at the outermost. Outside any step, it is the line of the dataset's own method."""
    if (step := next(filter(None, map(_step_called, frames)), None)) is not None:
        return step
    own = [frame for frame in frames if "/torch/utils/data/" not in frame.f_code.co_filename] or frames
    file, line = own[0].f_code.co_filename, own[0].f_lineno or 0
    return f"{os.path.basename(file)}:{line}  {linecache.getline(file, line).strip():.60}"


def time_shares(samples: Iterator[Any], seconds: float) -> list[tuple[str, float]]:
    """Where the time of a sample goes, the largest share first. It needs the main thread."""
    spent: Counter[str] = Counter()
    here, since, busy = sys._getframe(), time.perf_counter(), False

    def tick(signal_number: int, frame: FrameType | None) -> None:
        nonlocal since, busy
        if busy:
            return
        busy, frames = True, list[FrameType]()
        while frame is not None and frame is not here:
            frames, frame = [frame, *frames], frame.f_back
        if frames:
            spent[_place(frames)] += round((time.perf_counter() - since) * 1e6)
        since, busy = time.perf_counter(), False

    end, outer = since + seconds, signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
    try:
        for _ in samples:
            if time.perf_counter() > end:
                break
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer)
    return [(place, part / spent.total()) for place, part in spent.most_common()]
