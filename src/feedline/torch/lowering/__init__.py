"""Runs stock torchvision datasets and transforms on feedline's kernels.

Only exact types are matched. Whatever is not known runs as the user wrote it, after the part that is.
"""

from feedline.torch.lowering.lowered import Lowered, lower

__all__ = ["Lowered", "lower"]
