"""Reads a whole video, to find damage."""

from typing import Any

import numpy as np

from feedline.io.media import Media
from feedline.video.clips import MAX_PIXELS
from feedline.video.reader import read_frames
from feedline.video.stored import index_of


def checked_shape(video: Any) -> tuple[int, ...]:
    """The shape of a clip of all frames. Each is decoded, and none is kept."""
    media = Media.of(video, "a video")
    index = index_of(media, MAX_PIXELS)
    read_frames(media, index, np.arange(len(index)), MAX_PIXELS, lambda frames: None)
    return len(index), *index.picture.shape
