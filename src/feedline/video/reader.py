"""Decodes chosen frames, and as few others as it can.

A seek is never trusted. The packet that it lands on is compared with the index, and each frame is known by the packet
that it comes from. A decoder lives for one clip, so each thread has at most one open, and none outlives a call.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.io.media import Media, pyav
from feedline.video.index import DTS, NO_TIME, PACKET, POSITION, PTS, SIZE, FrameIndex, Numbers
from feedline.video.packets import Track, open_track
from feedline.video.pictures import Converter

Receiver = Callable[[list[Array]], None]

_NEARER_THAN_A_SEEK = 32
_MOST_PACKETS_HELD_BACK = 32
_INTRA = 1
# Taking turns with the decoder for each frame would empty the processor's caches each time.
_PIXELS_AT_A_TIME = 2**23


class _Undecodable(Exception):
    """These frames cannot be had from this start."""


class _Cursor:
    """Numbers a track's packets, also after a seek."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self._packets, self._next = iter(track), 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        for packet in self._packets:
            self._next += 1
            yield self._next - 1, packet

    def move_to(self, start: list[int], may_seek: bool) -> None:
        ahead = start[PACKET] - self._next
        if ahead >= 0 and (ahead <= _NEARER_THAN_A_SEEK or not may_seek):
            for _ in itertools.islice(self, ahead):
                pass
        # Some containers seek by the time of showing, and others by that of decoding.
        elif not any(self._seek(time, start) for time in (start[PTS], start[DTS]) if time != NO_TIME):
            raise _Undecodable

    def _seek(self, time: int, start: list[int]) -> bool:
        self._track.container.seek(time, stream=self._track.stream)
        packets = iter(self._track)
        for packet in packets:
            if packet.pos is not None and packet.pos > start[POSITION]:
                break
            # An edit list may play the same bytes twice.
            if (packet.pos, packet.size) == (start[POSITION], start[SIZE]) and (
                self._track.format != "mov" or packet.pts == start[PTS]
            ):
                self._packets, self._next = itertools.chain([packet], packets), start[PACKET]
                return True
        return False


class _Reading:
    """Gives the wanted frames to `receive`, in rising order and a few at a time."""

    def __init__(self, index: FrameIndex, frames: Numbers, receive: Receiver) -> None:
        self.index, self.left = index, frames
        self._receive, self._convert = receive, Converter(index.picture)
        self._ready: list[Any] = []

    def deliver(self) -> None:
        ready, self._ready = self._ready, []
        if ready:
            self._receive([self._convert(frame) for frame in ready])

    def _runs(self, back: int) -> Iterator[tuple[list[int], Numbers]]:
        """Starts, each with the frames to decode from it. One goes on as long as there is no packet to jump over."""
        frames, index = self.left, self.index
        rows = np.maximum(index.start_of(frames) - back, 0)
        reached = np.maximum.accumulate(index.packets[frames])
        edges = np.flatnonzero(index.starts[rows[1:], PACKET] > reached[:-1] + 1) + 1
        for begin, end in itertools.pairwise([0, *edges.tolist(), len(frames)]):
            yield index.starts[rows[begin]].tolist(), frames[begin:end]

    def attempt(self, track: Track, back: int, hurry: bool) -> None:
        """Starts `back` keyframes early. In a `hurry` it seeks, and leaves out what it can."""
        cursor = _Cursor(track)
        track.hold_frames_back()
        for start, frames in self._runs(back):
            cursor.move_to(start, hurry)
            self._run(track, cursor, start, frames, hurry and self.index.regular)
            track.decoder.flush_buffers()

    def _run(self, track: Track, cursor: _Cursor, start: list[int], frames: Numbers, hurry: bool) -> None:
        wanted = self.index.packets[frames].tolist()
        # Frames that are shown before a keyframe may refer to what was jumped over, and come out first.
        begun, done = not start[PACKET], 0
        for frame in self._decoded(track, cursor, set(wanted), hurry):
            if not begun and (frame.pts != start[PACKET] or frame.pict_type != _INTRA):
                if frame.pts in wanted:
                    break
                continue
            begun = True
            if frame.is_corrupt:
                break
            if frame.pts == wanted[done]:
                self._ready.append(frame)
                self.left, done = self.left[1:], done + 1
                if len(self._ready) * self.index.picture.height * self.index.picture.width >= _PIXELS_AT_A_TIME:
                    self.deliver()
                if done == len(wanted):
                    return
        raise _Undecodable

    def _decoded(self, track: Track, cursor: _Cursor, wanted: set[int], hurry: bool) -> Iterator[Any]:
        skips, first_shown = hurry and track.can_skip, int(self.index.packets[0])
        last = max(wanted) + (0 if self.index.regular else _MOST_PACKETS_HELD_BACK)
        for number, packet in cursor:
            if skips:
                track.decoder.skip_frame = "DEFAULT" if number in wanted else "NONREF"
            try:
                yield from track.decode(packet, number)
            except pyav().FFmpegError:
                # A recording may begin with the remains of frames that nobody can decode.
                if number >= first_shown:
                    raise
            if number >= last:
                break
        yield from track.decode(None, 0)


def read_frames(media: Media, index: FrameIndex, frames: Numbers, max_pixels: int, receive: Receiver) -> None:
    """Calls `receive` with the pixels of the next few of `frames`, which must rise, until it has had all."""
    reading = _Reading(index, frames, receive)
    # Containers call packets keyframes that are none. Only a decode from the very start shows that a frame is damaged.
    for back, hurry in ((0, True), (1, False), (len(index.starts), False)):
        if len(reading.left):
            with open_track(media, max_pixels) as track, contextlib.suppress(_Undecodable, pyav().FFmpegError):
                reading.attempt(track, back, hurry)
    if len(reading.left):
        frame = int(reading.left[0])
        raise ValueError(f"its data is damaged at or before frame {frame:,} ({index.seconds[frame]:.2f} s)")
    reading.deliver()
