"""`feedline.transforms` under a name that code written for MindSpore 1.x imports."""

from feedline.transforms import *  # noqa: F403
from feedline.transforms.casting import OneHot

OneHotOp = OneHot
