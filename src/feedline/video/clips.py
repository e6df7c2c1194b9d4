"""The operators. Each only chooses frame numbers from a video's index."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Array
from feedline.core.docstrings import shared_args
from feedline.core.kernel import Kernel
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.io.files import StorageOptions
from feedline.io.media import Media, pyav
from feedline.video.index import FrameIndex, Numbers
from feedline.video.indexing import MOST_FRAMES
from feedline.video.kernel import ClipKernel
from feedline.video.packets import check_pixels
from feedline.video.reader import read_frames
from feedline.video.stored import index_of

MAX_PIXELS = 2**26
MAX_BYTES = 2**32

_NO_DRAWS = Rng(0)


def _copy(frames: list[Array], target: Array) -> None:
    np.stack(frames, out=target)


class Clip:
    """Frames that are chosen, and not yet decoded."""

    def __init__(self, media: Media, index: FrameIndex, frames: Numbers, max_pixels: int) -> None:
        self._media, self._index, self._frames, self._max_pixels = media, index, frames, max_pixels
        self.shape = (len(frames), *index.picture.shape)

    def write(self, target: Array, put: Callable[[list[Array], Array], None] = _copy) -> None:
        """Has `put(frames, part of target)` fill `target`. A frame that is wanted several times is made once."""
        frames, places, inverse = np.unique(self._frames, return_index=True, return_inverse=True)
        done = 0

        def receive(pixels: list[Array]) -> None:
            nonlocal done
            own, done = places[done : done + len(pixels)], done + len(pixels)
            for begin, end in itertools.pairwise([0, *np.flatnonzero(np.diff(own) != 1) + 1, len(own)]):
                put(pixels[begin:end], target[own[begin] : own[begin] + end - begin])

        read_frames(self._media, self._index, frames, self._max_pixels, receive)
        for place, first in enumerate(places[inverse].tolist()):
            if place != first:
                target[place] = target[first]


class ClipOperator(Transform, builtin=True):
    """Define `choose`. If `frames` is set, each clip has that many."""

    decodes = True
    takes_paths = True
    fused_by: type[Kernel] | None = ClipKernel
    frames: int | None = None

    def __init__(
        self, *, max_pixels: int = MAX_PIXELS, max_bytes: int | str = MAX_BYTES, storage_options: StorageOptions = None
    ) -> None:
        self.max_pixels = checks.integer("max_pixels", max_pixels, 1, 2**62)
        self.max_bytes = checks.byte_count("max_bytes", max_bytes)
        self.storage_options = storage_options
        pyav()

    def given_arguments(self) -> dict[str, Any]:
        # They hold secrets, and say nothing about the frames.
        return {name: value for name, value in super().given_arguments().items() if name != "storage_options"}

    def choose(self, index: FrameIndex, rng: Rng, *values: Any) -> Numbers:
        raise NotImplementedError

    def clip(self, video: Any, rng: Rng, *values: Any) -> Clip:
        media = Media.of(video, "a video", self.storage_options)
        index = index_of(media, self.max_pixels)
        height, width, _ = index.picture.shape
        check_pixels(height, width, self.max_pixels)
        frames = self.choose(index, rng, *values)
        if (size := len(frames) * height * width * 3) > self.max_bytes:
            raise ValueError(
                f"{len(frames):,} frames of {width:,} x {height:,} take {size:,} bytes, more than "
                f"max_bytes={self.max_bytes:,}; take fewer frames"
            )
        return Clip(media, index, frames, self.max_pixels)

    def _decode(self, video: Any, rng: Rng, *values: Any) -> Array:
        clip = self.clip(video, rng, *values)
        clip.write(pixels := np.empty(clip.shape, np.uint8))
        return pixels

    def compute(self, video: Any, *, rng: Rng = _NO_DRAWS) -> Array:
        return self._decode(video, rng)

    def output_spec(self, *specs: Spec) -> Spec:
        return Spec((self.frames, None, None, 3), np.dtype(np.uint8))


class Decode(ClipOperator, builtin=True):
    """Decodes the frames `[start:stop:step]` of a video, as a slice of a list would choose them.

    Args:
        start: the number of the first frame, by default 0. A negative number counts from the end.
        stop: the number of the frame to stop before, by default the end. A negative number counts from the end.
        step: the distance between the frames that are taken. A negative one goes backwards.
        max_pixels: the largest height times width to accept. A video with larger frames is refused before any is
            decoded. The default is twice 8K.
        max_bytes: the most memory that a clip may take at the video's own size, in bytes or as text such as "2GB". A
            larger clip is refused.
        storage_options: the settings for reading a video that is named by a URL, as a dict in the form of fsspec.
    """

    def __init__(
        self,
        start: int | None = None,
        stop: int | None = None,
        step: int = 1,
        *,
        max_pixels: int = MAX_PIXELS,
        max_bytes: int | str = MAX_BYTES,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(max_pixels=max_pixels, max_bytes=max_bytes, storage_options=storage_options)
        if checks.integer("step", step) == 0:
            raise ValueError("step must not be 0")
        self.part = slice(checks.optional_integer("start", start), checks.optional_integer("stop", stop), int(step))

    def choose(self, index: FrameIndex, rng: Rng, *values: Any) -> Numbers:
        return np.arange(*self.part.indices(len(index)))


class _CountedClip(ClipOperator, builtin=True):
    frames: int

    def __init__(
        self,
        frames: int,
        *,
        max_pixels: int = MAX_PIXELS,
        max_bytes: int | str = MAX_BYTES,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(max_pixels=max_pixels, max_bytes=max_bytes, storage_options=storage_options)
        self.frames = checks.integer("frames", frames, 1, MOST_FRAMES)


@shared_args(Decode)
class RandomClip(_CountedClip, builtin=True):
    """Takes `frames` frames from a random start. Every start from which the clip fits is equally likely.

    Args:
        frames: how many frames the clip has.
        stride: the distance between the frames that are taken. 1 takes consecutive frames.
        fps: counts frames as if the video had this steady rate, so that clips of all videos last equally long. Each is
            the frame that is shown at that time.
        short: where no start fits, the clip starts at the first frame, and at the end it starts over (`"loop"`), stays
            on the last frame (`"repeat_last"`), or fails (`"error"`).
        max_pixels, max_bytes, storage_options: shared; see help().

    Example:
        >>> import feedline as fl
        >>> videos = fl.VideoFolderDataset("videos/train")
        >>> clips = videos.map([fl.video.RandomClip(4, stride=2), fl.vision.Resize((32, 32))], "video")
        >>> next(iter(clips))[0].shape
        (4, 32, 32, 3)
    """

    random = True
    decodes = False  # A cache would keep one clip of each video.

    def __init__(
        self,
        frames: int,
        stride: int = 1,
        *,
        fps: float | None = None,
        short: str = "loop",
        max_pixels: int = MAX_PIXELS,
        max_bytes: int | str = MAX_BYTES,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(frames, max_pixels=max_pixels, max_bytes=max_bytes, storage_options=storage_options)
        self.stride = checks.integer("stride", stride, 1, MOST_FRAMES)
        self.fps = None if fps is None else checks.number("fps", checks.positive("fps", fps), high=1e6)
        self.short = checks.choice("short", short, ["loop", "repeat_last", "error"])

    def choose(self, index: FrameIndex, rng: Rng, *values: Any) -> Numbers:
        steps, count = np.arange(self.frames) * self.stride, len(index)
        if self.fps is None:
            if steps[-1] < count:
                return steps + rng.below(count - int(steps[-1]))
            needs, looped = f"{steps[-1] + 1:,} frames", steps % count
        else:
            times, starts = steps / self.fps, index.seconds[:-1]
            if fitting := np.count_nonzero(index.shown_at(starts + times[-1]) < count):
                return index.shown_at(starts[rng.below(int(fitting))] + times)
            needs, looped = f"more than {times[-1]:.2f} s", index.shown_at(times % index.duration) % count
            steps = index.shown_at(times)
        if self.short == "error":
            raise ValueError(
                f"the clip needs {needs}, but the video has {count:,} frames in {index.duration:.2f} s; "
                'pass short="loop" or short="repeat_last"'
            )
        return looped if self.short == "loop" else np.minimum(steps, count - 1)


@shared_args(Decode)
class UniformClip(_CountedClip, builtin=True):
    """Takes frames that are spread evenly from the first to the last. A shorter video gives some of them twice.

    Args:
        frames: how many frames the clip has. A single one is the middle frame.
        max_pixels, max_bytes, storage_options: shared; see help().
    """

    def choose(self, index: FrameIndex, rng: Rng, *values: Any) -> Numbers:
        if self.frames == 1:
            return np.array([len(index) // 2])
        return np.rint(np.linspace(0, len(index) - 1, self.frames)).astype(np.int64)


@shared_args(Decode)
class FramesAt(ClipOperator, builtin=True):
    """Takes two columns, a video and seconds, and gives one: the frame that is shown at each of those times.

    Time 0 is the first frame. The times may be in any order, and a single number gives a clip of one frame. A time
    outside the video is an error.

    Args:
        max_pixels, max_bytes, storage_options: shared; see help().
    """

    fused_by = None

    def compute(self, video: Any, seconds: Any = None, *, rng: Rng = _NO_DRAWS) -> Array:
        times = np.asarray(seconds)
        if times.dtype.kind not in "iuf" or times.ndim > 1:
            got = "only a video" if seconds is None else f"{type(seconds).__name__} of {Spec.of(times)}"
            raise TypeError(f"it needs a video and a number or a list of seconds, and got {got}; check input_columns")
        return self._decode(video, rng, np.atleast_1d(times).astype(np.float64))

    def choose(self, index: FrameIndex, rng: Rng, *values: Any) -> Numbers:
        (times,) = values
        # A stated duration is often rounded up to the millisecond.
        if len(outside := times[~((times >= 0) & (times <= index.duration + 1e-3))]):
            raise ValueError(f"no frame is shown at {outside[0]:g} s: the video runs from 0 to {index.duration:g} s")
        return np.minimum(index.shown_at(times), len(index) - 1)

    def output_spec(self, *specs: Spec) -> Spec:
        shape = specs[1].shape if len(specs) == 2 else None
        return Spec((None if shape is None else shape[0] if shape else 1, None, None, 3), np.dtype(np.uint8))
