"""`feedline.vision` under a name that code written for MindSpore imports."""

from feedline.vision import *  # noqa: F403
