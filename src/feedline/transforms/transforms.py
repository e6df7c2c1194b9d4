"""`feedline.transforms` under a name that code written for MindSpore imports."""

from feedline.transforms import *  # noqa: F403
