"""Moves batches to a torch device, and runs there what the optimizer left to it."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core.columns import Array
from feedline.core.rng import Rng
from feedline.core.transform import Transform
from feedline.vision.fusion.table import PixelTable
from feedline.vision.mixing import BatchMixer, MixDraw


@dataclass(frozen=True, eq=False)
class DeviceStep:
    """What turns a column's uint8 images, with their channels last, into what the plan as written gives."""

    table: PixelTable


@dataclass(frozen=True)
class Unmixed:
    """A batch of images on its way to the device, which is to mix them."""

    pixels: Array
    mix_draw: MixDraw

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes


class DrawMix(Transform, builtin=True):
    """The part of a mixer that stays on the host: its checks, its draws and the labels."""

    random = True

    def __init__(self, mixer: BatchMixer, planar: bool) -> None:
        self.mixer, self.planar = mixer, planar

    @property
    def label(self) -> str:
        return self.mixer.label

    def compute(self, pixels: Array, labels: Any, rng: Rng) -> tuple[Unmixed, Array]:
        shape = np.moveaxis(pixels, -1, 1).shape if self.planar else pixels.shape
        mix_draw, mixed_labels = self.mixer.draw(shape, labels, rng)
        return Unmixed(pixels, mix_draw), mixed_labels


class Device:
    """Copies that need no stream of their own: to the CPU, and to any device but a CUDA one."""

    def __init__(self, torch: Any, place: Any) -> None:
        self.torch, self.place = torch, place
        self._tables: dict[DeviceStep, tuple[Any, Any]] = {}

    new_memory: Callable[[int], NDArray[np.uint8]] | None = None
    """Gives the host memory that batches are best written to."""

    @property
    def is_host(self) -> bool:
        return bool(self.place.type == "cpu")

    def begin_pass(self) -> None:
        """Called on the trainer's thread, before any work for a pass."""

    @contextlib.contextmanager
    def transfer(self) -> Iterator[Callable[[], None]]:
        """Around the work for one chunk. What it gives must be called before the results are used."""
        yield lambda: None

    def copy(self, tensor: Any) -> Any:
        return tensor.to(self.place)

    def finish(self, step: DeviceStep, pixels: Any) -> Any:
        """Takes images with any number of axes before them."""
        torch, table = self.torch, step.table
        if step not in self._tables:
            assert table.values is not None
            # As signed integers, which every device can gather.
            values = torch.from_numpy(table.values.view(f"i{table.dtype.itemsize}").ravel())
            starts = torch.arange(len(table.values), dtype=torch.int32) * 256
            self._tables[step] = (
                values.to(self.place),
                (starts.view(-1, 1, 1) if table.planar else starts).to(self.place),
            )
        values, starts = self._tables[step]
        pixels = pixels.movedim(-1, -3) if table.planar else pixels
        places = pixels.to(torch.int32, memory_format=torch.contiguous_format).add_(starts)
        kind = torch.from_numpy(np.zeros(0, table.dtype)).dtype
        return self.made(values.index_select(0, places.view(-1)).view(kind).view(places.shape))

    def mix(self, images: Any, mix_draw: MixDraw) -> Any:
        """`MixDraw.apply` for floats. Each product and sum is a kernel of its own, so each rounds as on the host."""
        torch, count = self.torch, len(images)

        def upload(array: Array) -> Any:
            return self.copy(torch.from_numpy(np.ascontiguousarray(array)))

        result, partners = images, images.index_select(0, upload(mix_draw.partners))
        if not (mix_draw.weights == 1).all():
            exact = torch.promote_types(images.dtype, torch.float32)
            own, rest = upload(np.stack([mix_draw.weights, 1 - mix_draw.weights])).view(2, count, 1, 1, 1)
            result = (images.to(exact) * own).add_(partners.to(exact) * rest).to(images.dtype)
        if mix_draw.boxes.any():
            top, left, bottom, right = upload(mix_draw.boxes.T).view(4, count, 1, 1)
            height, width = images.shape[2:] if mix_draw.channels_first else images.shape[1:3]
            y, x = torch.arange(height, device=self.place).view(-1, 1), torch.arange(width, device=self.place)
            inside = (top <= y) & (y < bottom) & (left <= x) & (x < right)
            result = torch.where(inside.unsqueeze(1 if mix_draw.channels_first else 3), partners, result)
        return self.made(result.contiguous())

    def made(self, tensor: Any) -> Any:
        """Notes a result that was computed on the device."""
        return tensor

    def close(self) -> None:
        pass
