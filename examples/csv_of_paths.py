"""A Dataset of your own over a CSV of paths. Only the import differs from a torch script.

The loader gives Pillow's bytes, but decodes only the part of each JPEG that the crop keeps. A bad file is reported
with its row of the CSV, also behind `random_split`. `feedline check train.csv` lists all such files beforehand.

python examples/csv_of_paths.py train.csv
"""

import csv
import sys
from pathlib import Path

import torch
from PIL import Image
from torchvision import transforms

from feedline.torch import DataLoader


class Photos(torch.utils.data.Dataset):
    """The CSV has the columns path and label. Paths start at its folder."""

    def __init__(self, table: Path) -> None:
        with table.open(newline="", encoding="utf-8-sig") as file:
            self.rows = list(csv.DictReader(file))
        self.folder = table.parent
        self.transform = transforms.Compose(
            [
                transforms.RandomResizedCrop(224),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
            ]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        row = self.rows[index]
        return self.transform(Image.open(self.folder / row["path"]).convert("RGB")), int(row["label"])


def main(table: Path) -> None:
    torch.manual_seed(0)
    train, _ = torch.utils.data.random_split(Photos(table), [0.9, 0.1])
    loader = DataLoader(train, batch_size=8, shuffle=True, num_workers=2, on_error="skip")
    for epoch in range(2):
        count = sum(len(labels) for _, labels in loader)
        print(f"epoch {epoch}: {count} images, {len(loader.errors)} skipped")
    print(loader.explain())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
