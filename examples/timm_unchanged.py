"""A timm script that never mentions feedline. `launch` puts feedline behind the loader that timm makes.

feedline launch examples/timm_unchanged.py photos/train
torchrun --nproc-per-node 2 -m feedline launch examples/timm_unchanged.py photos/train
"""

import os
import sys

import torch
from timm.data import create_dataset, create_loader


def main(folder: str) -> None:
    distributed = "RANK" in os.environ
    if distributed:
        torch.distributed.init_process_group("gloo")
    torch.manual_seed(0)
    loader = create_loader(
        create_dataset("", folder),
        input_size=(3, 224, 224),
        batch_size=4,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        num_workers=2,
        distributed=distributed,
        device=torch.device("cuda" if torch.cuda.is_available() else "cpu"),
    )
    print(f"the loader comes from {type(loader.loader).__module__}")
    for epoch in range(2):
        if distributed:
            loader.sampler.set_epoch(epoch)
        means = torch.cat([images.mean((1, 2, 3)) for images, _ in loader])
        print(f"epoch {epoch}: {len(means)} images, mean {means.mean():.4f}")
    if distributed:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
