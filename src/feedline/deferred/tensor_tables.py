"""To-tensor, casts and normalizing as one lookup.

Each of these steps treats every byte alone. So the user's own transforms are run once on all 256 levels, and the
result is their table, whatever torchvision's arithmetic is.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from feedline.deferred.pixels import Pixels
from feedline.deferred.state import current

_MOST_TABLES = 64


class TensorTable(NamedTuple):
    values: bytes
    """By channel and level. Empty where the bytes stay as they are."""
    dtype: Any
    planar: bool
    """Otherwise the channels of a pixel are adjacent in memory, as `pil_to_tensor` leaves them."""
    kind: type

    def apply(self, pixels: Pixels) -> Any:
        width, height = pixels.size
        tensor = torch.empty((3, height, width) if self.planar else (height, width, 3), dtype=self.dtype)
        # Through DLPack rather than `numpy()`, which would make the tensor's storage unresizable.
        pixels.write(self.values, self.planar, tensor.view(torch.uint8))
        if not self.planar:
            tensor = tensor.permute(2, 0, 1)
        return tensor if self.kind is torch.Tensor else tensor.as_subclass(self.kind)


_tables: dict[Hashable, TensorTable | None] = {}


def table_of(key: Hashable, steps: Sequence[Callable[[Any], Any]]) -> TensorTable | None:
    """`key` holds every setting of the steps. None if they fail, or do not act as a table."""
    key = (key, torch.get_default_dtype())
    try:
        return _tables[key]
    except KeyError:
        pass
    if len(_tables) >= _MOST_TABLES:
        _tables.clear()
    block, current.block = current.block, None
    try:
        table = _measure(steps)
    except Exception:
        table = None
    finally:
        current.block = block
    _tables[key] = table
    return table


def _measure(steps: Sequence[Callable[[Any], Any]]) -> TensorTable | None:
    def run(levels: Any) -> Any:
        value = Image.fromarray(levels)
        for step in steps:
            value = step(value)
        return value

    ramp = np.arange(256, dtype=np.uint8).repeat(3).reshape(8, 32, 3)
    result = run(ramp)
    if result.shape != (3, 8, 32) or result.requires_grad or result.element_size() > 8:
        return None
    values = _bytes_of(result)
    unchanged = result.dtype == torch.uint8 and values == bytes(range(256)) * 3
    table = TensorTable(b"" if unchanged else values, result.dtype, result.is_contiguous(), type(result))
    other = (np.arange(5 * 7 * 3) * 37 % 251).astype(np.uint8).reshape(5, 7, 3)
    return table if same_tensor(table.apply(Pixels((7, 5), other.tobytes())), run(other)) else None


def _bytes_of(tensor: Any) -> bytes:
    return bytes(tensor.as_subclass(torch.Tensor).contiguous().view(torch.uint8).numpy().tobytes())


def same_tensor(one: Any, other: Any) -> bool:
    first, second = ((type(it), it.dtype, it.shape, it.stride(), _bytes_of(it)) for it in (one, other))
    return first == second
