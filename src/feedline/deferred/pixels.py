"""Pixels that may not have been computed yet. They are always packed RGB: a grey image has three equal channels."""

import io
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, JpegImagePlugin

from feedline.core.native import kernels
from feedline.deferred.state import current

Size = tuple[int, int]

# The limits of native/bindings/deferred.cpp. Pillow does whatever is beyond them.
LONGEST_SIDE = 2**14
FARTHEST_POINT = 32000
_MOST_MOVES = 16


class Move(IntEnum):
    WINDOW = 0
    RESIZE = 1
    FLIP_X = 2
    FLIP_Y = 3


_Step = tuple[Move, int, int, int, Size]


class Pixels:
    """An image that never changes, so that any number of Pillow images can share it."""

    _moves = 0

    def __init__(self, size: Size, data: bytes | None = None) -> None:
        self.size = size
        self._data = data
        self._needed = False

    def data(self) -> bytes:
        """Computes the pixels and keeps them."""
        if self._data is None:
            self._data = self._compute()
        return self._data

    def private_data(self) -> bytes:
        """For a caller that may write to the bytes, as torch does to an array that NumPy made of them."""
        return self._compute() if self._data is None and not self._shared() else bytes(memoryview(self.data()))

    def grey_data(self) -> bytes:
        """One of the three equal channels of a grey image."""
        return np.frombuffer(self.data(), np.uint8)[::3].copy().tobytes()

    def write(self, table: bytes, planar: bool, target: NDArray[np.uint8]) -> None:
        """Looks each byte up in its channel's part of `table`, unless that is empty."""
        source, steps = self._trace()
        file = source._undecoded()
        if not (file and kernels.rgb_render_into(*file, source.size, steps, table, planar, target)):
            kernels.rgb_render_into(source.data(), 0, source.size, steps, table, planar, target)

    def source_bytes(self) -> int:
        """The size of the file or the pixels that this began with, and keeps alive."""
        return len(self._data or b"")

    def window(self, x: int, y: int, size: Size) -> "Pixels":
        return Moved(self, (Move.WINDOW, x, y, 0, size))

    def resized(self, size: Size, filter: int) -> "Pixels":
        return Moved(self, (Move.RESIZE, 0, 0, filter, size))

    def flipped(self, move: Move) -> "Pixels":
        return Moved(self, (move, 0, 0, 0, self.size))

    def _compute(self) -> bytes:
        raise NotImplementedError

    def _shared(self) -> bool:
        """Counts a need. From the second on, computing everything once is cheaper than a part each time."""
        shared, self._needed = self._needed, True
        return shared

    def _trace(self) -> tuple["Pixels", list[_Step]]:
        """The pixels to start from, and the steps from there."""
        return self, []

    def _undecoded(self) -> tuple[bytes, int] | None:
        """Counts a need. The file and its length, where it is best to decode only a region for it."""
        return None

    def _as_source(self) -> "Pixels":
        """Keeps chains of recorded moves short."""
        return self if self._moves < _MOST_MOVES else Pixels(self.size, self.data())


class Flat(Pixels):
    """One grey level throughout."""

    def __init__(self, size: Size, level: int) -> None:
        super().__init__(size)
        self.level = level

    def _compute(self) -> bytes:
        return bytes([self.level]) * (3 * self.size[0] * self.size[1])


class _ReopenedJpeg(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """The user has had its warnings about the EXIF data once already."""


class Jpeg(Pixels):
    """The first `length` bytes of `file`, which `check_jpeg` has found sound."""

    def __init__(self, size: Size, file: bytes, length: int) -> None:
        super().__init__(size)
        self._file, self._length = file, length

    def source_bytes(self) -> int:
        return len(self._file) + super().source_bytes()

    def _undecoded(self) -> tuple[bytes, int] | None:
        expected, current.several_views = current.several_views, self._shared()
        return None if self._data or expected or current.several_views else (self._file, self._length)

    def _compute(self) -> bytes:
        if data := kernels.rgb_render(self._file, self._length, self.size, []):
            return data
        # Where the coded data is damaged, only Pillow's own decoder makes the same of it.
        return self._by_pillow().convert("RGB").tobytes()

    def grey_data(self) -> bytes:
        # Only a grey file is asked for this, and Pillow decodes it without making three channels first.
        return self._by_pillow().tobytes() if self._data is None else super().grey_data()

    def _by_pillow(self) -> Image.Image:
        image = _ReopenedJpeg(io.BytesIO(self._file))
        ImageFile.ImageFile.load(image)
        return image


class Moved(Pixels):
    """A crop, resize or flip of other pixels."""

    def __init__(self, source: Pixels, step: _Step) -> None:
        super().__init__(step[-1])
        source = source._as_source()
        self._source, self._step, self._moves = source, step, source._moves + 1

    def source_bytes(self) -> int:
        return self._source.source_bytes()

    def _trace(self) -> tuple[Pixels, list[_Step]]:
        if self._data is not None or (self._step[0] is Move.RESIZE and self._shared()):
            return self, []
        return self._trace_source()

    def _trace_source(self) -> tuple[Pixels, list[_Step]]:
        source, steps = self._source._trace()
        steps.append(self._step)
        return source, steps

    def _compute(self) -> bytes:
        source, steps = self._trace_source()
        file = source._undecoded()
        data = kernels.rgb_render(*file, source.size, steps) if file else None
        data = data or kernels.rgb_render(source.data(), 0, source.size, steps)
        assert data is not None
        return data


class Transposed(Pixels):
    """Rows for columns. Crops and flips go underneath, so that a photograph turned by its EXIF tag keeps its region."""

    def __init__(self, source: Pixels) -> None:
        super().__init__(source.size[::-1])
        source = source._as_source()
        self._source, self._moves = source, source._moves + 1

    def source_bytes(self) -> int:
        return self._source.source_bytes()

    def window(self, x: int, y: int, size: Size) -> Pixels:
        return Transposed(self._source.window(y, x, size[::-1]))

    def flipped(self, move: Move) -> Pixels:
        return Transposed(self._source.flipped(Move.FLIP_X if move is Move.FLIP_Y else Move.FLIP_Y))

    def _compute(self) -> bytes:
        return kernels.rgb_swap_axes(self._source.data(), self._source.size)
