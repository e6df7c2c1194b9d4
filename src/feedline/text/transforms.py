"""`feedline.text` under a name that code written for MindSpore imports."""

from feedline.text import *  # noqa: F403
