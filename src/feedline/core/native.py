"""Finds the C++ kernels. Every kernel has a Pillow or NumPy twin that gives the same bytes, only slower."""

import functools
import importlib
import os
import sys
from typing import TYPE_CHECKING

from feedline.core import jpeg_index
from feedline.core.errors import warn
from feedline.core.system import POSIX

__all__ = ["ACTIVE", "REASON", "kernels", "remedy", "warn_if_missing"]

if TYPE_CHECKING:
    from feedline import _native as kernels

    REASON: str | None
elif not POSIX:
    kernels, REASON = None, "there are none for Windows"
elif os.environ.get("FEEDLINE_NATIVE") == "0":
    kernels, REASON = None, "FEEDLINE_NATIVE=0 turns them off"
else:
    try:
        kernels, REASON = importlib.import_module("feedline._native"), None
    except ModuleNotFoundError:
        kernels, REASON = None, "the install found no C++ compiler or no libjpeg-turbo headers"
    except ImportError as error:
        kernels, REASON = None, f"they do not load: {error}"

ACTIVE = REASON is None
if ACTIVE:
    # Also in a process that never decodes, so that the index outlives workers that end with each epoch.
    kernels.open_jpeg_index(jpeg_index.budget())


def remedy() -> str:
    """The command that gets the native path."""
    if not POSIX:
        return "wsl --install, and run feedline there"
    if os.environ.get("FEEDLINE_NATIVE") == "0":
        return "unset FEEDLINE_NATIVE"
    system = "brew install jpeg-turbo" if sys.platform == "darwin" else "sudo apt-get install g++ libjpeg-dev"
    # By its name alone, pip would look for feedline on PyPI, where a package of that name is not ours.
    return f"{system} && pip install --force-reinstall --no-deps --no-cache-dir /path/to/your/clone/of/feedline"


@functools.cache
def warn_if_missing() -> None:
    if not ACTIVE:
        warn(f"feedline's native kernels are not active ({REASON}), so images load slowly. To get them: {remedy()}")
    elif kernels.jpeg_clashes:
        warn(
            "another libjpeg was loaded before feedline's, so JPEGs decode slowly, through Pillow. Import feedline "
            "before the library that loads it, or install one of feedline's wheels, which carry their own"
        )
