"""An error names the row of the user's own dataset, and the file that the sample was reading."""

import cv2
import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, Subset

import feedline as fl
from feedline.torch import DataLoader
from tests.support.images import encoded, textured


class Photos(torch.utils.data.Dataset):
    def __init__(self, folder, read):
        self.folder, self.read = folder, read

    def __len__(self):
        return 10

    def __getitem__(self, index):
        path = str(self.folder / ("bad.jpg" if index == 7 else "good.jpg"))
        return self.read(path)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "read", [lambda path: Image.open(path).convert("RGB").width, lambda path: cv2.imread(path).shape[0]]
)
def test_the_row_behind_subsets_and_its_file(tmp_path, read, workers):
    data = encoded(textured(64, 64))
    (tmp_path / "good.jpg").write_bytes(data)
    (tmp_path / "bad.jpg").write_bytes(data[:100])
    joined = ConcatDataset([[1, 2, 3], Photos(tmp_path, read)])
    rows = Subset(Subset(joined, torch.tensor([4, 10, 5])), [2, 0, 1])
    with pytest.raises(fl.DataError, match=r"^Photos failed on index 7 of Photos, through index 2 of Subset") as raised:
        list(DataLoader(rows, 3, num_workers=workers))
    assert str(tmp_path / "bad.jpg") in str(raised.value)
