"""Builds a frame index. No count or duration in a header is used.

Usually the packets' times settle the order of the frames, and only the first frame is decoded, for its size and
rotation. Where they cannot, as with B-frames in AVI or a recording that begins between keyframes, the whole video is
decoded once to see what each packet gives.
"""

import array
import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline.io.media import Media, pyav, refuse_if_cut
from feedline.video.index import NO_TIME, FrameIndex, Numbers
from feedline.video.packets import Track, open_track
from feedline.video.pictures import Picture

MOST_FRAMES = 2**24

_STORE_TIMES = ("mov", "matroska", "mpegts", "flv", "nut", "ivf")
_MAY_REORDER = frozenset(("h264", "hevc", "mpeg4", "mpeg2video", "mpeg1video"))
_IN_ORDER = frozenset(("vp8", "vp9", "av1", "gif", "flv1", "h263"))
_LARGEST_EMPTY_MPEG4_FRAME = 19
_PACKETS_THAT_SHOW_REORDERING = 8
_KEY, _HIDDEN = 1, 2


@dataclass(frozen=True)
class _Packets:
    pts: Numbers
    dts: Numbers
    positions: Numbers
    sizes: Numbers
    durations: Numbers
    keys: NDArray[np.bool_]
    hidden: NDArray[np.bool_]
    """Outside the edit list, or a VP8 frame that is only referred to."""


def build_index(media: Media, max_pixels: int) -> FrameIndex:
    with open_track(media, max_pixels) as track:
        refuse_if_cut(media, track.container, track.stream)
        packets, head = _list_packets(track, media)
        tick = Fraction(track.stream.time_base.numerator, track.stream.time_base.denominator)
        if (planned := _from_packets(track, packets, head)) is not None:
            order, picture = planned
            return _index(packets, order, packets.keys[order], tick, picture, regular=True)
    with open_track(media, max_pixels) as track:
        track.hold_frames_back()
        frames = _decoded(track, iter(track))
        if (first := next(frames, None)) is None:
            raise ValueError(f"no frame can be decoded: they are damaged, or larger than max_pixels={max_pixels:,}")
        order, keys = np.array([(frame.pts, frame.key_frame) for frame in itertools.chain([first], frames)], np.int64).T
        return _index(packets, order, packets.keys[order] & (keys > 0), tick, Picture.of(first), regular=False)


def _list_packets(track: Track, media: Media) -> tuple[_Packets, list[Any]]:
    """Also returns the packets up to a few after the first frame's."""
    values, head, shown, cut = array.array("q"), [], 0, False
    vp8 = track.codec == "vp8"
    for number, packet in enumerate(track):
        if number == MOST_FRAMES:
            raise ValueError(f"it has more than the limit of {MOST_FRAMES:,} frames; cut it into parts")
        hidden = packet.is_discard or (vp8 and not memoryview(packet)[0] & 0x10)
        pts, dts, position, cut = packet.pts, packet.dts, packet.pos, packet.is_corrupt
        values.extend(
            (
                NO_TIME if pts is None else pts,
                NO_TIME if dts is None else dts,
                -1 if position is None else position,
                packet.size,
                packet.duration or 0,
                _KEY * packet.is_keyframe + _HIDDEN * hidden,
            )
        )
        if shown < _PACKETS_THAT_SHOW_REORDERING and number < 1024:
            head.append(packet)
            shown += not hidden
    if cut and track.format != "mpegts":
        raise ValueError(f"the file ends after {media.size:,} bytes, in the middle of a frame")
    pts, dts, positions, sizes, durations, flags = np.frombuffer(values, np.int64).reshape(-1, 6).T
    return _Packets(pts, dts, positions, sizes, durations, flags & _KEY > 0, flags & _HIDDEN > 0), head


def _from_packets(track: Track, packets: _Packets, head: list[Any]) -> tuple[Numbers, Picture] | None:
    """The packet of each frame, and the first picture, if the packets leave no doubt."""
    shown = np.flatnonzero(~packets.hidden)
    if not (len(shown) and packets.keys[0] and _one_frame_each(track, packets)):
        return None
    order, pts, look = shown, packets.pts[shown], 1
    if track.codec in _MAY_REORDER:
        if track.format in _STORE_TIMES and (np.diff(pts) <= 0).any():
            order = shown[np.argsort(pts, kind="stable")]
            # Frames before the first keyframe's may refer to what was cut off. Times that repeat or jump back are
            # those of files that were joined.
            far = np.abs(order - shown).max() > 64
            if far or pts.min() < packets.pts[0] or pts.min() == NO_TIME or len(np.unique(pts)) < len(pts):
                return None
        else:
            # Either nothing is reordered, or the times do not say so.
            look = _PACKETS_THAT_SHOW_REORDERING
    fed = head[: max(int(order[0]), int(shown[:look][-1])) + 1]
    frames = list(itertools.islice(_decoded(track, iter(fed)), look))
    if [frame.pts for frame in frames] != order[:look].tolist() or (look > 1 and track.decoder.has_b_frames):
        return None
    return None if track.codec == "h264" and frames[0].interlaced_frame else (order, Picture.of(frames[0]))


def _one_frame_each(track: Track, packets: _Packets) -> bool:
    if track.codec == "mpeg4":
        return bool(packets.sizes.min() > _LARGEST_EMPTY_MPEG4_FRAME)
    return track.codec in _MAY_REORDER or track.codec in _IN_ORDER or track.decoder.codec.intra_only


def _decoded(track: Track, packets: Iterator[Any]) -> Iterator[Any]:
    """A plain decode, which goes on after damage as players do. Each frame's `pts` is the number of its packet."""
    for number, packet in itertools.chain(enumerate(packets), [(0, None)]):
        frames = []
        with contextlib.suppress(pyav().FFmpegError):
            frames = track.decode(packet, number)
        yield from (frame for frame in frames if frame.pts is not None)


def _times(packets: _Packets, order: Numbers) -> Numbers:
    """Times that rise from 0. Where one is missing or jumps back, its frame takes the usual time."""
    stamps = packets.pts[order]
    if (stamps == NO_TIME).any() or (np.diff(stamps) <= 0).sum() > len(order) / 20:
        # They are the times of decoding, which rise in the order of the file, and stand for the frames in turn.
        stamps = np.where(packets.dts == NO_TIME, packets.pts, packets.dts)[np.sort(order)]
    steps = np.diff(stamps)
    good = (steps > 0) & (stamps[1:] != NO_TIME) & (stamps[:-1] != NO_TIME)
    stated = int(packets.durations[order[-1]])
    usual = int(np.median(steps[good])) if good.any() else max(stated, 1)
    return np.cumsum(np.concatenate([[0], np.where(good, steps, usual), [stated if stated > 1 else usual]]))


def _index(
    packets: _Packets, order: Numbers, keys: NDArray[np.bool_], tick: Fraction, picture: Picture, regular: bool
) -> FrameIndex:
    frames = np.concatenate([[0], np.flatnonzero(keys[1:]) + 1])
    numbers = np.concatenate([[0], order[frames[1:]]])
    facts = (column[numbers] for column in (packets.pts, packets.dts, packets.positions, packets.sizes))
    return FrameIndex(order, _times(packets, order), np.stack([frames, numbers, *facts], 1), tick, picture, regular)
