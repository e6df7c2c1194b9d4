"""`feedline.vision` under a name that code written for MindSpore imports."""

from typing import TYPE_CHECKING, Any

from feedline.core import left_out
from feedline.vision import *  # noqa: F403

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise left_out.missing(__name__, name)
