"""CLIP's contrastive training on tar shards of images and captions, with an exact resume.

Each sample is NAME.jpg and NAME.txt. The towers are tiny and the captions are read as bytes, to keep this short: put
your own model and tokenizer in their place.

python examples/clip_from_shards.py 'shards/*.tar'
"""

import sys

import numpy as np
import torch
from torch import nn

import feedline as fl
from feedline import vision

MEAN, STD = (122.8, 116.7, 104.1), (68.5, 66.6, 70.3)
CONTEXT = 32


def tokens(caption: bytes) -> np.ndarray:
    return np.frombuffer(caption[:CONTEXT].ljust(CONTEXT, b"\0"), np.uint8).astype(np.int64)


def pairs(shards: str) -> fl.Dataset:
    image = [vision.Decode(), vision.RandomResizedCrop(64, (0.9, 1.0)), vision.Normalize(MEAN, STD), vision.HWC2CHW()]
    rows = fl.WebDataset(shards).project(["jpg", "txt"]).shuffle(1000).shard()
    return rows.map(image, "jpg").map(tokens, "txt").batch(16, drop_remainder=True)


class Towers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, 16))
        self.text = nn.EmbeddingBag(256, 16, padding_idx=0)

    def forward(self, images: torch.Tensor, captions: torch.Tensor) -> torch.Tensor:
        logits = 10 * nn.functional.normalize(self.image(images)) @ nn.functional.normalize(self.text(captions)).T
        own = torch.arange(len(logits))
        return (nn.functional.cross_entropy(logits, own) + nn.functional.cross_entropy(logits.T, own)) / 2


def main(shards: str) -> None:
    torch.manual_seed(0)
    model = Towers()
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    loader = pairs(shards).loader(seed=0, output="torch", on_error="replace")
    for epoch in range(5):
        losses = []
        for images, captions in loader:
            optimizer.zero_grad()
            (loss := model(images, captions)).backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.2f}")

    batches = iter(loader)
    next(batches)
    resumed = pairs(shards).loader(output="torch", on_error="replace")
    resumed.load_state_dict(loader.state_dict())
    print("the resumed epoch is the same:", all(a[0].equal(b[0]) for a, b in zip(batches, resumed, strict=True)))


if __name__ == "__main__":
    main(sys.argv[1])
