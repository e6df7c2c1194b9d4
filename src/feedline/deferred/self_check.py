"""Tries every kernel against the installed Pillow and torchvision, once in each process."""

import io
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import PIL
from PIL import Image, ImageEnhance, ImageFilter

from feedline.core.notices import Notice, report
from feedline.deferred.patches import PatchSet

TORCHVISION = {1: "torchvision.transforms", 2: "torchvision.transforms.v2"}

_Trial = Callable[[Any], Any]
_NewBlock = Callable[[bool], AbstractContextManager[Any]]
_SIZE = (61, 45)


class _Checking(threading.local):
    now = False


_checking = _Checking()
_verdict: tuple[Sequence[Any], str | None] = ((), None)


def difference(sets: Sequence[PatchSet], versions: Sequence[int], new_block: _NewBlock) -> str | None:
    """Why images cannot be deferred, if so. The answer is kept for as long as nobody changes what `sets` patch."""
    global _verdict
    if _checking.now:
        return None
    originals = [patches.originals for patches in sets]
    checked, reason = _verdict
    if checked == originals:
        return reason
    # No trial shows that a replacement always acts as the original, and trying one could use up random draws.
    if replaced := [patch for patches in sets for patch in patches.replaced_by_others()]:
        reason = f"other code has replaced {replaced[0]}"
    else:
        _checking.now = True
        try:
            name = _first_difference(versions, new_block)
        finally:
            _checking.now = False
        reason = name and f"{name} gives other results than feedline's kernel, with Pillow {PIL.__version__}"
    _verdict = (originals, reason)
    if reason:
        advice = "Your batches are unchanged, but they load more slowly"
        report(Notice("deferred images", f"they are off, since {reason}", advice, "Deferred images"))
    return reason


def _first_difference(versions: Sequence[int], new_block: _NewBlock) -> str | None:
    name = "saving a JPEG"
    try:
        with new_block(False):
            trials = list(_trials(versions))
            expected = [_outcome(trial, file) for name, file, trial in trials]
        with new_block(True):
            for (name, file, trial), outcome in zip(trials, expected, strict=True):
                if _outcome(trial, file) != outcome:
                    return name
    except Exception as error:
        return f"{name} ({error!r})"
    return None


def _outcome(trial: _Trial, file: bytes) -> Any:
    image = Image.open(io.BytesIO(file))
    image.load()
    result = trial(image)
    if isinstance(result, Image.Image):
        return type(result), {name: value for name, value in vars(result).items() if name != "_im"}, result.tobytes()
    return result if isinstance(result, list) else (type(result), result.stride(), result.numpy().tobytes())


def _files() -> list[bytes]:
    """Noise over gradients, in each chroma subsampling and in grey."""
    y, x, channel = np.indices((_SIZE[1], _SIZE[0], 3))
    image = Image.fromarray(((x * 7919 + y * 104729 + channel * 31) ** 2 % 97 + x * channel + 3 * y).astype(np.uint8))
    files = []
    for picture, subsampling in [(image, 2), (image, 1), (image, 0), (image.convert("L"), 0)]:
        picture.save(file := io.BytesIO(), "JPEG", quality=98, subsampling=subsampling)
        files.append(file.getvalue())
    return files


def _trials(versions: Sequence[int]) -> Iterator[tuple[str, bytes, _Trial]]:
    files = _files()
    for file in files:
        yield "JPEG decoding", file, lambda image: image.crop((19, 17, 43, 40)).convert("RGB")
        yield "JPEG loading", file, lambda image: image
    for name, trial in [*_pillow_trials(), *(each for version in versions for each in _torchvision_trials(version))]:
        yield name, files[0], trial


def _method(name: str, *arguments: Any, **keywords: Any) -> tuple[str, _Trial]:
    return f"Image.{name}", lambda image: getattr(image, name)(*arguments, **keywords)


def _enhancement(name: str, factor: float) -> tuple[str, _Trial]:
    return f"ImageEnhance.{name}", lambda image: getattr(ImageEnhance, name)(image).enhance(factor)


def _pillow_trials() -> Iterator[tuple[str, _Trial]]:
    yield _method("copy")
    yield _method("convert", "L")
    yield _method("crop", (-3, 2.5, 30.5, 50))
    yield _method("histogram")
    yield _method("point", [level * 1.5 - 300 for level in range(768)])
    yield _method("filter", ImageFilter.GaussianBlur((0.7, 2.6)))
    for method in Image.Transpose:
        yield _method("transpose", method)
    for resample in (None, 0, 1, 2, 4):
        # The two passes run in another order where mostly the height shrinks.
        for size in ((23, 50), (57, 14)):
            yield _method("resize", size, resample)
    for resample in (0, 2, 3):
        # Round numbers put many results exactly on a level, where a fused multiply-add would show.
        for matrix in ((0.9, 0.3, -4.1, -0.2, 1.1, 3.3), (1, 0, 0.1, 0, 0.7, 0)):
            yield _method("transform", _SIZE, Image.Transform.AFFINE, matrix, resample, fillcolor=(1, 2, 3))
    for name in ("Brightness", "Contrast", "Color", "Sharpness"):
        yield _enhancement(name, 0.6)
        yield _enhancement(name, 1.7)


def _torchvision_trials(version: int) -> Iterator[tuple[str, _Trial]]:
    module, torch = sys.modules[TORCHVISION[version]], sys.modules["torch"]
    steps = [module.PILToTensor(), module.ConvertImageDtype(torch.float32), module.Normalize([0.4] * 3, [0.2] * 3)]
    yield "torchvision's Compose", module.Compose([lambda image: image.transpose(0), *steps, torch.neg])
    yield "torchvision's adjust_hue", lambda image: module.functional.adjust_hue(image, -0.13)
    yield "torchvision's adjust_hue", lambda image: module.functional.adjust_hue(image, 0.31)
