"""Reads through FFmpeg: M4A, AAC, WebM, the sound of a video, and what libsndfile would cut short."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline.audio.parts import ENDLESS, WARM_UP_SECONDS, Part
from feedline.core.columns import Array
from feedline.io.media import Media, only_stream, open_container, pyav, refuse_if_cut

MOST_SAMPLES = 2**32

_UNKNOWN = "it is not a whole WAV, FLAC, OGG or MP3 file, nor one that FFmpeg reads"
_MOST_MP3_PADDING = 2 * 1152
_BARE = ("mp3", "aac")
_SEEK_BY_TIME = ("mov", "matroska", "flac")
_EQUAL_FRAMES = ("aac", "alac", "mp3", "ac3", "eac3")
# A frame of these codecs has a multiple of so many samples. Those of others are all as long.
_SAMPLES_APART = {"vorbis": 64, "opus": 120}


class _Missed(Exception):
    """A seek cannot tell where it is, or is past the part's start."""


def _silence_like(frame: Any) -> Any:
    zeros = np.zeros((frame.layout.nb_channels, frame.samples), np.float32)
    silence = pyav().AudioFrame.from_ndarray(zeros, "fltp", frame.layout)
    silence.sample_rate = frame.sample_rate
    return silence


class _Sound:
    """The first audio stream. A place is a number of samples from the first that a plain decode gives."""

    def __init__(self, media: Media, container: Any) -> None:
        self._container, self._stream = container, only_stream(container, "audio")
        refuse_if_cut(media, container, self._stream)
        self._format = container.format.name.partition(",")[0]
        self._packets = container.demux(self._stream)
        self._head: list[Any] = []
        for packet in self._packets:
            self._head += self._decode(packet) or ()
            if len(self._head) > 1:
                break
        if not self._head:
            raise ValueError("its audio stream has nothing that can be decoded")
        self.rate: int = self._head[0].sample_rate
        self.channels: int = self._head[0].layout.nb_channels

    def _decode(self, packet: Any) -> list[Any] | None:
        try:
            frames: list[Any] = packet.decode()
        except pyav().InvalidDataError:
            # Tags between joined files, and the torn frames of a recorded broadcast, reach the decoder.
            if self._format in (*_BARE, "mpegts"):
                return None
            raise
        if self._stream.codec_context.codec.canonical_name == "mp3":
            for frame in frames:  # The decoder labels a frame before it has read that frame's rate.
                frame.sample_rate = self._stream.codec_context.sample_rate
        return frames

    @property
    def end(self) -> int:
        """An MP4 knows how much of its last frame is padding."""
        stream = self._stream
        if self._format != "mov" or not stream.duration or not len(entries := stream.index_entries):
            return ENDLESS
        trusted = (stream.start_time or 0) + stream.duration > entries[len(entries) - 1].timestamp
        return round(stream.duration * stream.time_base * self.rate) if trusted and stream.frames else ENDLESS

    def _place(self, time: int) -> int:
        # Muxers stretch the first frame, to have the sound begin with the picture. So it counts from the second.
        tick, (first, second) = self._stream.time_base * self.rate, self._head[:2]
        place: int = first.samples + round((time - second.pts) * tick)
        if tick <= 1:
            return place
        # Matroska rounds times to milliseconds, but frames begin at whole steps from the second one.
        step = _SAMPLES_APART.get(self._stream.codec_context.codec.canonical_name, self._head[-1].samples)
        snapped: int = first.samples + round((place - first.samples) / step) * step
        return snapped if abs(snapped - place) <= 1.5 * tick else place

    def frames_from(self, start: int) -> tuple[int, Iterator[Any]]:
        """Frames that begin at `start` or before, and the place of the first."""
        early, origin = start - WARM_UP_SECONDS * self.rate, self._head[0].pts
        if early > self.rate and self._format in _BARE:
            return self._count_to(early), self._decoded()
        if early <= self.rate or origin is None or self._format not in _SEEK_BY_TIME:
            return 0, itertools.chain(self._head, self._decoded())
        listed = self._listed_before(early)
        time = origin + int(early / (self._stream.time_base * self.rate)) if listed is None else listed[1][0]
        try:
            self._container.seek(time, stream=self._stream)
        except pyav().FFmpegError:
            raise _Missed from None
        packets = self._container.demux(self._stream)
        self._packets = itertools.dropwhile(lambda packet: packet.pts is not None and packet.pts < time, packets)
        # A decoder may trim its first frame after a seek.
        frames = self._decoded()
        frame = next(itertools.islice(frames, 1, None), None)
        if frame is None or frame.pts is None:
            raise _Missed
        if listed is None:
            place = self._place(frame.pts)
        elif frame.pts in listed[1]:
            place = listed[0] + listed[1].index(frame.pts) * self._head[1].samples
        else:
            raise _Missed
        if place > start:
            raise _Missed
        return place, itertools.chain([frame], frames)

    def _listed_before(self, goal: int) -> tuple[int, list[int]] | None:
        """The place of the packet at `goal`, with its time and those of the next two, by counting in an MP4's table.

        Times alone would mislead, since the clock of a joined or recorded file has gaps and overlaps.
        """
        codec, entries = self._stream.codec_context.codec.canonical_name, self._stream.index_entries
        if self._format != "mov" or codec not in _EQUAL_FRAMES or len(self._head) < 2:
            return None
        first, second = self._head[:2]
        steps, origin = (goal - first.samples) // second.samples, entries.search_timestamp(second.pts, any_frame=True)
        times = [entry.timestamp for entry in entries[origin + steps : origin + steps + 3]]
        if origin < 0 or len(times) < 3 or entries[origin].timestamp != second.pts:
            return None
        return first.samples + steps * second.samples, times

    def _count_to(self, goal: int) -> int:
        """A bare stream has no index, so its packets are counted, though not decoded."""
        place, durations = sum(frame.samples for frame in self._head), set()
        for packet in self._packets:
            place += self._head[-1].samples if packet.size else 0
            durations.add(packet.duration or None)
            if place >= goal:
                break
        if len(durations - {None}) > 1:
            raise _Missed  # Joined files with different rates.
        return int(place)

    def _decoded(self) -> Iterator[Any]:
        """A packet that is no sound becomes silence, as when it is counted, unless it is among the last."""
        lost = 0
        for packet in self._packets:
            frames = self._decode(packet)
            lost += frames is None
            for frame in frames or ():
                yield from (_silence_like(frame) for _ in range(lost))
                yield frame
                lost = 0

    def samples(self, frames: Iterator[Any]) -> Iterator[Array]:
        """Float32 (channels, time). Where a joined file changes its rate or channels, it is brought to the first's."""
        av, layout = pyav(), self._head[0].layout
        for _, alike in itertools.groupby(frames, lambda each: (each.sample_rate, each.layout.name, each.format.name)):
            resampler = av.AudioResampler("flt", layout, self.rate)
            for frame in itertools.chain(alike, [None]):
                for packed in resampler.resample(frame):
                    values = np.frombuffer(packed.planes[0], np.float32, packed.samples * self.channels)
                    yield values.reshape(-1, self.channels).T


def read_with_ffmpeg(media: Media, part: Part) -> tuple[Array, int]:
    try:
        return _read(media, part, seek=True)
    except _Missed:
        return _read(media, part, seek=False)


def goes_on_after(media: Media, seconds: float) -> bool:
    """Whether there is more sound than an encoder's padding."""
    with contextlib.suppress(ValueError), open_container(media, _UNKNOWN) as container:
        sound = _Sound(media, container)
        # An MP3 that says where it starts has a header that also says how much of its end is padding.
        end = round(seconds * sound.rate) + (_MOST_MP3_PADDING if container.start_time else 0)
        try:
            place, frames = sound.frames_from(end)
        except _Missed:
            return True
        return any(
            place + total > end for total in itertools.accumulate(each.shape[1] for each in sound.samples(frames))
        )
    return False


def _read(media: Media, part: Part, seek: bool) -> tuple[Array, int]:
    with open_container(media, _UNKNOWN) as container:
        sound = _Sound(media, container)
        start, stop = part.within(sound.end, sound.rate)
        place, frames = sound.frames_from(start if seek else 0)
        pieces = [np.empty((sound.channels, 0), np.float32)]
        for samples in sound.samples(frames):
            if place + samples.shape[1] > start:
                pieces.append(samples[:, max(0, start - place) : stop - place])
            place += samples.shape[1]
            if place >= stop:
                break
            if (place - start) * sound.channels > MOST_SAMPLES:
                raise ValueError(f"it has more than the limit of {MOST_SAMPLES:,} samples; pass offset and duration")
        if start and place <= start and stop > start:
            raise part.too_late(place, sound.rate)
        waveform = np.empty((sound.channels, sum(piece.shape[1] for piece in pieces)), np.float32)
        return np.concatenate(pieces, axis=1, out=waveform), sound.rate
