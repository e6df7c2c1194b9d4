"""Trains a small 3-D network on clips, from a folder that has a subfolder of videos for each class.

python examples/video_clips.py FOLDER

If FOLDER does not exist, it is filled with videos of a square that moves. Only the order of the frames tells their
classes apart.
"""

import argparse
from pathlib import Path

import av
import numpy as np
import torch
from torch import nn

import feedline as fl
from feedline import video, vision

FRAMES, STRIDE, SIDE = 8, 3, 32
TO_INPUT = [vision.Normalize([128] * 3, [64] * 3), vision.HWC2CHW()]
DIRECTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}


def draw_videos(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, direction in DIRECTIONS.items():
        (folder / name).mkdir(parents=True)
        for number in range(2):
            pixels = np.zeros((64, 64, 3), np.uint8)
            pixels[:24, :24] = 255
            start = rng.integers(64, size=2)
            with av.open(folder / name / f"{number}.mp4", "w") as file:
                stream = file.add_stream("libx264", 25, width=64, height=64)
                for time in range(50):
                    moved = np.roll(pixels, tuple(start + time * np.array(direction)), (0, 1))
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(moved)))
                file.mux(stream.encode())


def clips(folder: Path, training: bool) -> fl.Dataset:
    """Batches of (clip, time, channel, height, width). Each time that a video is repeated, it gives another clip."""
    crop = vision.RandomResizedCrop(SIDE, scale=(0.8, 1.0)) if training else vision.Resize((SIDE, SIDE))
    videos = fl.VideoFolderDataset(folder).repeat(4).shuffle()
    return videos.map([video.RandomClip(FRAMES, STRIDE), crop, *TO_INPUT]).batch(8)


def network(classes: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv3d(3, 16, 3, (1, 2, 2)), nn.BatchNorm3d(16, momentum=0.5), nn.ReLU()),
        *(nn.Conv3d(16, 32, 3, 2), nn.BatchNorm3d(32, momentum=0.5), nn.ReLU()),
        *(nn.AdaptiveAvgPool3d((1, 2, 2)), nn.Flatten(), nn.Linear(128, classes)),
    )


def train(folder: Path, epochs: int) -> float:
    """Returns the accuracy on new clips of the same videos."""
    torch.manual_seed(0)
    model = network(fl.VideoFolderDataset(folder).num_classes())
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    with clips(folder, training=True).loader(seed=0, output="torch") as loader:
        for epoch in range(epochs):
            for batch, labels in loader:
                # A 3-D convolution wants the channels before time.
                loss = nn.functional.cross_entropy(model(batch.transpose(1, 2)), labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {epoch}: loss {loss.item():.3f}")
    model.eval()
    with torch.no_grad(), clips(folder, training=False).loader(seed=1, output="torch") as loader:
        right = torch.cat([model(batch.transpose(1, 2)).argmax(1) == labels for batch, labels in loader])
    return right.float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        draw_videos(arguments.folder)
    print(f"accuracy {train(arguments.folder, arguments.epochs):.2f}")


if __name__ == "__main__":
    main()
