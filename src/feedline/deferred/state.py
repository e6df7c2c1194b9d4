"""What each thread knows of the block that it is in."""

import threading
import weakref
from typing import TYPE_CHECKING

from feedline.core.system import at_fork

if TYPE_CHECKING:
    from feedline.deferred.block import Deferring
    from feedline.deferred.storage import StandIn

_MARK = "_feedline_file"


class _State(threading.local):
    block: "Deferring | None" = None
    """None wherever calls should go straight to Pillow."""
    file: str | None = None
    """The file that Pillow opened last inside a block. Whoever wants it for one sample clears it first."""
    several_views = False
    """Whether the last JPEG was needed more than once, as the next one then probably is."""
    wasteful: "weakref.WeakSet[StandIn] | None" = None
    """Small images that were cut from the last large one, and may still keep it alive."""


current = _State()

at_fork(after_in_child=lambda: vars(current).clear())


def with_file(error: Exception) -> Exception:
    """Marks the error with `current.file`. The mark is pickled with it."""
    if current.file is not None:
        vars(error).setdefault(_MARK, current.file)
    return error


def file_of(error: BaseException) -> str | None:
    return getattr(error, _MARK, None)
