import pickle

import torch
from torchvision import tv_tensors

from feedline.runtime.workers.pickling import dumps
from feedline.torch import DataLoader


def sample():
    image = torch.arange(3 * 200 * 100, dtype=torch.float32).view(200, 100, 3).permute(2, 0, 1)
    boxes = tv_tensors.BoundingBoxes([[1, 2, 3, 4]], format="XYWH", canvas_size=(200, 100))
    noted = torch.ones(100_000, dtype=torch.bfloat16)
    noted.note = "kept"
    return tv_tensors.Image(image), boxes, noted, torch.nn.Parameter(torch.ones(2))


def test_they_come_back_from_a_worker_with_their_class_and_attributes():
    (got,) = DataLoader([sample()], batch_size=None, num_workers=1, collate_fn=lambda row: row)
    for value, expected in zip(got, sample(), strict=True):
        assert type(value) is type(expected) and vars(value) == vars(expected)
        assert value.equal(expected) and value.stride() == expected.stride()


def test_their_numbers_travel_outside_the_pickle():
    buffers = []
    message = dumps(sample(), lambda buffer: buffers.append(buffer))
    assert len(message) < 5000 and pickle.loads(message, buffers=buffers)[0].equal(sample()[0])
