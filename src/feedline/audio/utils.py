"""`feedline.audio` under a name that code written for MindSpore imports."""

from typing import TYPE_CHECKING, Any

from feedline.audio import *  # noqa: F403
from feedline.core import left_out

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise left_out.missing(__name__, name)
