"""What `mindspore.train.Model` needs of a dataset, and cannot ask for.

It makes the same call as a user's loop, `create_tuple_iterator()`, but needs tensors where users are promised NumPy.
It also keeps `initial_epoch` to itself. Both are found from the stack, so that MindSpore needs no patching.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import config
from feedline.core.errors import require


def _in_package(frame: FrameType, package: str) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(f"{package}.")


def _callers() -> Iterator[FrameType]:
    """MindSpore's frames between feedline's and the user's."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and _in_package(frame, "feedline.api"):
        frame = frame.f_back
    while frame is not None and _in_package(frame, "mindspore.train"):
        yield frame
        frame = frame.f_back


def is_calling() -> bool:
    return next(_callers(), None) is not None


def wants_tensors(output_numpy: bool | None) -> bool:
    return not output_numpy and (config.get_iterator_output() == "mindspore" or is_calling())


def initial_epoch() -> int:
    """That of the `Model.train` or `Model.fit` that is calling, or else 0."""
    frames = (frame for frame in _callers() if "initial_epoch" in frame.f_code.co_varnames)
    return next((int(frame.f_locals["initial_epoch"]) for frame in frames), 0)


def global_seed() -> int | None:
    """The seed from `mindspore.set_seed`, which MindSpore's own datasets follow."""
    seed: int | None = require("mindspore", "mindspore", "an iterator of tensors").get_seed()
    return seed


def as_tensor(value: Any) -> Any:
    """Text, bytes and other objects stay as they are, since tensors do not hold them."""
    if isinstance(value, dict):
        return {key: as_tensor(item) for key, item in value.items()}
    array = np.asarray(value) if isinstance(value, np.generic | int | float | Image.Image) else value
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
        return value
    tensor = require("mindspore", "mindspore", "an iterator of tensors").Tensor
    return tensor.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
