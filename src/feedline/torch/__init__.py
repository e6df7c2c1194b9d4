"""The front end for `torch.utils.data`: change the import of `DataLoader`, and keep the rest of the script."""

from typing import TYPE_CHECKING, Any

from feedline.core.errors import require

require("torch", "torch", "feedline.torch")

from feedline.torch.accelerating import prepare  # noqa: E402
from feedline.torch.dataloader import DataLoader  # noqa: E402
from feedline.torch.installing import install  # noqa: E402

if TYPE_CHECKING:
    from feedline.torch.trainer import Trainer as Trainer

# Trainer is public too. It is not listed, since `import *` would then need transformers.
__all__ = ["DataLoader", "install", "prepare"]


def __getattr__(name: str) -> Any:
    if name != "Trainer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from feedline.torch.trainer import Trainer

    return Trainer
