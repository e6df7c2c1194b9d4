"""The enumerations that operators take."""

import enum


class Inter(enum.IntEnum):
    """An interpolation. ANTIALIAS is Lanczos, and AREA a box filter."""

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = 2
    LINEAR = 2
    BICUBIC = 3
    CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(enum.StrEnum):
    """What lies outside an image. REFLECT mirrors without repeating the last pixel, and SYMMETRIC repeats it."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class SliceMode(enum.IntEnum):
    """What becomes of a remainder that fills no whole patch."""

    PAD = 0
    DROP = 1


class ImageBatchFormat(enum.IntEnum):
    """The order of a batch's axes."""

    NHWC = 0
    NCHW = 1


class ImageReadMode(enum.IntEnum):
    """The channels that `read_image` gives.

    Attributes:
        UNCHANGED: one for a grey file without alpha, and otherwise RGB, in the file's own depth.
        GRAYSCALE: one uint8 channel of brightness.
        COLOR: red, green and blue, as uint8.
    """

    UNCHANGED = 0
    GRAYSCALE = 1
    COLOR = 2
