"""16 frames, every 4th, from a random start; one random resized crop to 224; normalized float32; batches of 8.

The peers run in torch's DataLoader, with a worker for each core and one decoding thread in each. They resize with
OpenCV, which is quicker than feedline's antialiased filter. feedline starts without frame indexes. In `video-clips`
each video comes many times, as over the epochs of a run. In `video-clips-first-epoch` each clip needs a new index.
"""

import functools
import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate

BATCH, FRAMES, STRIDE, SIDE, COPIES = 8, 16, 4, 224, 20
MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def videos(data: Path, folder: Path) -> None:
    (folder / "all").mkdir()
    for path in [*(data / "video/gestures").glob("*/*"), *(data / "video/scenes").iterdir()]:
        for copy in range(COPIES):
            (folder / "all" / f"{copy}-{path.name}").symlink_to(path.resolve())


def feedline(first_epoch: bool, folder: Path) -> float:
    import feedline as fl
    from feedline import video, vision

    steps = [video.RandomClip(FRAMES, STRIDE), vision.RandomResizedCrop(SIDE), vision.Normalize(MEAN, STD)]
    with tempfile.TemporaryDirectory() as os.environ["FEEDLINE_CACHE_DIR"]:
        files = fl.VideoFolderDataset(folder, shuffle=False)
        files = files if first_epoch else files.take(len(files) // COPIES).repeat(COPIES)
        with files.shuffle().map(steps).batch(BATCH).loader(seed=0) as loader:
            return rate((clips for clips, _ in loader), len, warm_up=2)


def _frame_numbers(count: int) -> list[int]:
    start = random.randrange(max(1, count - (FRAMES - 1) * STRIDE))
    return [(start + STRIDE * step) % count for step in range(FRAMES)]


def _in_order(read: Callable[[list[int]], Any], count: int) -> list[Any]:
    """A short video loops. Its frames are still decoded only once, and without a seek backwards."""
    wanted = _frame_numbers(count)
    rising = sorted(set(wanted))
    frames = dict(zip(rising, read(rising), strict=True))
    return [frames[number] for number in wanted]


def decord(path: str) -> list[Any]:
    from decord import VideoReader

    reader = VideoReader(path, num_threads=1)
    return _in_order(lambda numbers: reader.get_batch(numbers).asnumpy(), len(reader))


def torchcodec(path: str) -> list[Any]:
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, dimension_order="NHWC", num_ffmpeg_threads=1)
    return _in_order(lambda numbers: decoder.get_frames_at(numbers).data.numpy(), len(decoder))


def opencv(path: str) -> list[Any]:
    import cv2

    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])

    def read(numbers: list[int]) -> list[Any]:
        if numbers[0]:
            capture.set(cv2.CAP_PROP_POS_FRAMES, numbers[0])
        frames: list[Any] = []
        for number in range(numbers[0], numbers[-1] + 1):
            # Its count comes from the header, and may be too high.
            found = capture.grab()
            if number in numbers:
                frames.append(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB) if found else frames[-1])
        return frames

    return _in_order(read, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))


class Clips:
    def __init__(self, folder: Path, read: Callable[[str], list[Any]]) -> None:
        self.paths, self.read = sorted(map(str, folder.glob("*/*"))), read

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        import cv2
        import numpy as np
        import torch
        from torchvision.transforms import RandomResizedCrop

        frames = self.read(self.paths[index])
        whole = torch.from_numpy(frames[0]).permute(2, 0, 1)
        top, left, height, width = RandomResizedCrop.get_params(whole, [0.08, 1.0], [3 / 4, 4 / 3])
        table = ((np.arange(256)[:, None] - MEAN) / STD).astype(np.float32)[None]
        clip = np.empty((FRAMES, SIDE, SIDE, 3), np.float32)
        for frame, place in zip(frames, clip, strict=True):
            cv2.LUT(cv2.resize(frame[top : top + height, left : left + width], (SIDE, SIDE)), table, place)
        return torch.from_numpy(clip)


def in_torch(read: Callable[[str], list[Any]], folder: Path) -> float:
    import cv2
    import torch

    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    clips: Any = Clips(folder, read)
    clips[0]  # The workers inherit what it imports.
    return rate(torch.utils.data.DataLoader(clips, BATCH, shuffle=True, num_workers=CORES), len, warm_up=2)


PEERS = {
    "decord": Contender(functools.partial(in_torch, decord), "decord"),
    "OpenCV": Contender(functools.partial(in_torch, opencv)),
    "TorchCodec": Contender(functools.partial(in_torch, torchcodec), "torchcodec"),
}
CASES = [
    Case(name, "clips/s", videos, {"feedline": Contender(functools.partial(feedline, first_epoch)), **PEERS}, bar)
    for name, first_epoch, bar in (("video-clips", False, 1.4), ("video-clips-first-epoch", True, None))
]
