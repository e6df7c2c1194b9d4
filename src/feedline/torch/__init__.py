"""The front end for `torch.utils.data`: change the import of `DataLoader`, and keep the rest of the script."""

from feedline.core.errors import require

require("torch", "torch", "feedline.torch")

from feedline.torch.dataloader import DataLoader  # noqa: E402

__all__ = ["DataLoader"]
