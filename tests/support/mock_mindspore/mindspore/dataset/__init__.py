from mindspore.dataset import vision  # noqa: F401
from mindspore.dataset.core import config  # noqa: F401
