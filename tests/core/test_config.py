import numpy as np
import pytest

import feedline as fl
from feedline.core import checks


def test_set_seed_repeats_loaders_and_operators_called_alone():
    def run():
        fl.config.set_seed(11)
        crop = fl.vision.RandomCrop(1)
        return list(fl.NumpySlicesDataset(np.arange(30))), [
            crop(np.arange(99.0).reshape(9, 11)).item() for _ in range(5)
        ]

    assert run() == run()
    assert len(set(run()[1])) > 1


def test_sizes_may_have_units():
    assert [checks.byte_count("memory", size) for size in (7, "1.5kB", "2 GiB")] == [7, 1500, 2**31]
    with pytest.raises(ValueError, match="memory must be a number of bytes"):
        checks.byte_count("memory", "lots")
