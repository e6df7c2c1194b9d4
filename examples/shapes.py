"""What the training examples share: feedline's demo pictures as plain torchvision datasets, and a small network."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import Subset
from torchvision import datasets, transforms

from feedline.cli.demo_data import draw_demo_set
from feedline.torch import DataLoader

BATCH = 16


def shape_sets(folder: Path) -> tuple[Any, Any]:
    """The training and validation sets. The pictures are drawn into `folder` if it does not exist."""
    if not folder.exists():
        draw_demo_set(folder, 160)
    to_input = [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    augment = [transforms.RandomResizedCrop(32, scale=(0.5, 1.0)), transforms.RandomHorizontalFlip()]
    train = datasets.ImageFolder(folder, transforms.Compose([*augment, *to_input]))
    valid = datasets.ImageFolder(folder, transforms.Compose([transforms.Resize((32, 32)), *to_input]))
    return Subset(train, [at for at in range(len(train)) if at % 5]), Subset(valid, range(0, len(valid), 5))


def network() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, stride=2), nn.ReLU(), nn.Conv2d(8, 16, 3, stride=2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 4)),
    )


@torch.no_grad()
def accuracy(model: nn.Module, dataset: Any) -> float:
    device = next(model.parameters()).device
    batches = DataLoader(dataset, BATCH)
    right = sum(int((model(images.to(device)).argmax(1).cpu() == labels).sum()) for images, labels in batches)
    return right / len(dataset)
