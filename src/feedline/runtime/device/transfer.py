"""Moves batches to a torch device, and runs there what the optimizer left to it."""

import contextlib
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.core.columns import Array
from feedline.core.errors import require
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
        """`Recipe.apply` for floats. Each product and sum is a kernel of its own, so each rounds as on the host."""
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


class CudaDevice(Device):
    """Copies from pinned memory on a side stream, so that they overlap with training."""

    def __init__(self, torch: Any, place: Any) -> None:
        super().__init__(torch, place)
        self._stream = torch.cuda.Stream(place)
        self._sources: list[Any] = []
        self._results: list[Any] = []
        # A tensor here keeps its buffer's lease, so no worker writes to memory that a copy is still reading.
        self._in_flight: deque[tuple[Any, list[Any]]] = deque()
        weakref.finalize(self, _wait_for, self._in_flight).atexit = False

    def new_memory(self, size: int) -> NDArray[np.uint8]:
        with self.torch.cuda.device(self.place):
            memory: NDArray[np.uint8] = self.torch.empty(size, dtype=self.torch.uint8, pin_memory=True).numpy()
        return memory

    @contextlib.contextmanager
    def transfer(self) -> Iterator[Callable[[], None]]:
        cuda, done = self.torch.cuda, self.torch.cuda.Event()
        while self._in_flight and self._in_flight[0][0].query():
            self._in_flight.popleft()
        results = self._results

        def hand_over() -> None:
            consumer = cuda.current_stream(self.place)
            consumer.wait_event(done)
            # Otherwise torch would reuse their memory for the side stream while training still reads it.
            for tensor in results:
                tensor.record_stream(consumer)

        try:
            with cuda.stream(self._stream):
                yield hand_over
        finally:
            done.record(self._stream)
            self._in_flight.append((done, self._sources))
            self._sources, self._results = [], []

    def copy(self, tensor: Any) -> Any:
        if tensor.device.type != "cpu":
            # User code made it on the trainer's stream.
            self._stream.wait_stream(self.torch.cuda.default_stream(self.place))
        elif tensor.layout == self.torch.strided and tensor.numel() and not tensor.is_pinned():
            tensor = tensor.pin_memory()
        self._sources.append(tensor)
        copied = tensor.to(self.place, non_blocking=True)
        return self.made(copied) if tensor.layout == self.torch.strided else copied

    def made(self, tensor: Any) -> Any:
        self._results.append(tensor)
        return tensor

    def close(self) -> None:
        _wait_for(self._in_flight)


def _wait_for(in_flight: deque[tuple[Any, list[Any]]]) -> None:
    while in_flight:
        in_flight[0][0].synchronize()
        in_flight.popleft()


def open_device(name: Any) -> Device:
    torch = require("torch", "torch", "device=")
    if isinstance(name, bool) or not isinstance(name, str | int | torch.device):
        raise TypeError(f'device must be a torch device or its name, such as "cuda:0", not {name!r}')
    try:
        place = torch.device("cuda", name) if isinstance(name, int) else torch.device(name)
    except RuntimeError:
        raise ValueError(f'device must be a torch device or its name, such as "cuda:0", not {name!r}') from None
    if place.type == "cuda":
        count = torch.cuda.device_count()
        if (place.index or 0) >= count:
            raise ValueError(f"device is {name!r}, but torch finds {count or 'no'} CUDA device{'s' * (count != 1)}")
        return CudaDevice(torch, torch.device("cuda", torch.cuda.current_device()) if place.index is None else place)
    try:
        torch.empty(0, device=place)
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(f"device is {name!r}, which torch cannot use here") from error
    return Device(torch, place)
