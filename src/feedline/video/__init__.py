"""Operators that take frames from a video, given as a file's bytes, a path or a URL.

Each gives a clip: uint8 RGB of shape (time, height, width, 3), upright. Frame n is the n-th frame that decoding the
first video stream from its start gives. The `vision` operators take clips too, and draw once for all frames.
"""

from feedline.video.clips import Decode, FramesAt, RandomClip, UniformClip

__all__ = ["Decode", "FramesAt", "RandomClip", "UniformClip"]
