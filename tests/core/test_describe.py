import numpy as np
import pytest

import feedline as fl
from feedline import transforms, vision
from feedline.testing import assert_same
from tests.support.images import textured


@pytest.mark.parametrize(
    ("make", "argument", "other"),
    [
        (vision.Resize, [8, 8], [4, 4]),
        (lambda mean: vision.Normalize(mean, [1, 1, 1]), np.float32([1, 2, 3]), 0),
        (lambda inside: transforms.Compose(inside), [vision.Invert()], [vision.HWC2CHW()]),
        (lambda matrix: vision.LinearTransformation(matrix, np.zeros(12)), np.eye(12, dtype=np.float32), 2),
    ],
)
def test_an_operator_keeps_its_arguments_as_they_were(make, argument, other):
    image = textured(2, 2).astype(np.float32 if np.size(argument) > 3 else np.uint8)
    operator = make(argument)
    text, result = repr(operator), operator(image)
    argument[:] = other
    assert repr(operator) == text
    assert_same(operator(image), result)


def test_a_sampler_keeps_its_arguments_in_a_plan_file():
    indices = [2, 0]
    dataset = fl.NumpySlicesDataset(np.arange(4), sampler=fl.SubsetSampler(indices))
    indices[:] = [1]
    assert [x for (x,) in fl.from_json(dataset.to_json())] == [2, 0]
