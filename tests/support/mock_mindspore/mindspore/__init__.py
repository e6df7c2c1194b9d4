"""As much of MindSpore's shape as feedline relies on. `test_real_mindspore.py` runs the real one."""

import numpy as np

from mindspore import dataset, train  # noqa: F401
from mindspore.train.seed import get_seed, set_seed  # noqa: F401


class Tensor:
    @classmethod
    def from_numpy(cls, array):
        assert type(array) is np.ndarray and array.flags.c_contiguous and array.flags.writeable
        tensor = cls()
        tensor.asnumpy = lambda: array
        return tensor
