"""A video's frame index: which packet shows each frame and when, and where decoding can start."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from feedline.video.pictures import Picture

Numbers = NDArray[np.int64]

NO_TIME = -(2**63)
# The columns of `FrameIndex.starts`.
FRAME, PACKET, PTS, DTS, POSITION, SIZE = range(6)


@dataclass(frozen=True)
class FrameIndex:
    """Packets are numbered in the order of the file, and frames in the order in which they are shown.

    Attributes:
        packets: for each frame, the packet that it comes from.
        times: when each frame begins, and lastly when the video ends, in `tick`s from the first frame.
        starts: a row for each place where decoding can start. The first is the start of the file.
        regular: each packet is one whole frame, so a decoder can leave some out, and stop right after any.
    """

    packets: Numbers
    times: Numbers
    starts: Numbers
    tick: Fraction
    picture: Picture
    regular: bool

    def __len__(self) -> int:
        return len(self.packets)

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.times.astype(np.float64) * float(self.tick)

    @property
    def duration(self) -> float:
        return float(int(self.times[-1]) * self.tick)

    def shown_at(self, seconds: NDArray[np.float64]) -> Numbers:
        """The frame on the screen at each time, or the number of frames from the video's end on."""
        # Matroska rounds times to milliseconds, and users' to float32. Either way, 2 / 30 must mean frame 2.
        slack = 0.75 if self.tick <= Fraction(1, 1000) else 1e-6
        ticks = seconds * (1 + 2**-23) / float(self.tick) + slack
        return np.searchsorted(self.times, ticks, side="right") - 1

    def start_of(self, frames: Numbers) -> Numbers:
        """The row of `starts` from which each frame is decoded soonest."""
        return np.searchsorted(self.starts[:, FRAME], frames, side="right") - 1
