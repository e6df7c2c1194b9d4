"""From a decoder's frame to upright RGB pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.io.media import pyav

# FFmpeg's numbers for colour matrices. It refuses to convert the second and the fourth.
_UNSPECIFIED, _RESERVED, _BT2020, _BT2020_CONSTANT = 2, 3, 9, 10
_PIXEL = np.dtype("V3")


@dataclass(frozen=True)
class Picture:
    """The stored size of a video's first frame, and how to make it upright: first transposed, then mirrored."""

    height: int
    width: int
    transposed: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def of(cls, frame: Any) -> "Picture":
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls(frame.height, frame.width)
        # A stored pixel (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(frame.height, frame.width, True, c < 0, b < 0)
        return cls(frame.height, frame.width, False, a < 0, d < 0)

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.width, self.height, 3) if self.transposed else (self.height, self.width, 3)


class Converter:
    """Converts with each frame's own matrix and range. Where the size changes midway, it scales to the first size."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._reformatter = pyav().video.reformatter.VideoReformatter()

    def __call__(self, frame: Any) -> Array:
        picture = self._picture
        if frame.colorspace in (_RESERVED, _BT2020_CONSTANT):
            frame.colorspace = _UNSPECIFIED if frame.colorspace == _RESERVED else _BT2020
        try:
            converted = self._reformatter.reformat(frame, picture.width, picture.height, "rgb24", threads=1)
        except MemoryError:
            raise MemoryError("there is no memory left for a video's frames") from None
        except pyav().FFmpegError:
            raise ValueError(
                f"FFmpeg cannot convert its {frame.format.name} pixels with colour matrix {frame.colorspace} to RGB"
            ) from None
        pixels: Array = converted.to_ndarray()
        if not (picture.transposed or picture.mirror_x or picture.mirror_y):
            return pixels
        # Whole pixels are copied three times as fast as their bytes.
        cells = pixels.view(_PIXEL).swapaxes(0, 1) if picture.transposed else pixels.view(_PIXEL)
        return cells[:: -1 if picture.mirror_y else 1, :: -1 if picture.mirror_x else 1].copy().view(np.uint8)
