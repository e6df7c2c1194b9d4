import numpy as np

from feedline import video
from tests.support.operator_cases import Case
from tests.support.videos import numbered

VIDEOS = [(numbered(20),), (np.frombuffer(numbered(30, "matroska"), np.uint8),), (numbered(5),)]
DECODED = (np.zeros((2, 8, 8, 3), np.uint8),), (r"got uint8\[2, 8, 8, 3\]", "leave Decode out")
TIMES = [[0.1, 0.0], [0.5, 0.2, 0.9], 0.1]

CASES = [
    Case(video.Decode(1, None, 3), VIDEOS, *DECODED),
    Case(video.RandomClip(4, 2), VIDEOS, ("a.mp4",), ("got str 'a.mp4'", "no such file")),
    Case(video.RandomClip(4, fps=10), VIDEOS, *DECODED),
    Case(video.UniformClip(6), VIDEOS, *DECODED),
    Case(
        video.FramesAt(),
        [(data, np.array(times)) for (data,), times in zip(VIDEOS, TIMES, strict=True)],
        (numbered(5), "1.5"),
        ("got str", "check input_columns"),
    ),
]
