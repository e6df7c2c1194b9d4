"""The enumerations that operators take."""

import enum


class Inter(enum.IntEnum):
    """How new pixels are computed when an image is resized or warped.

    Attributes:
        NEAREST: copies the nearest pixel. It makes no new values, so it suits masks.
        ANTIALIAS: a Lanczos filter, the sharpest and slowest. Warps do not take it.
        BILINEAR: interpolates linearly between neighbouring pixels.
        LINEAR: another name for BILINEAR.
        BICUBIC: interpolates with cubic curves, which is sharper than BILINEAR.
        CUBIC: another name for BICUBIC.
        AREA: averages the pixels that each new one covers. A warp uses BILINEAR instead.
        PILCUBIC: Pillow's bicubic filter, which is what BICUBIC uses too.
    """

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = 2
    LINEAR = 2
    BICUBIC = 3
    CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(enum.StrEnum):
    """What padding is filled with.

    Attributes:
        CONSTANT: fills it with one colour, the operator's `fill_value`.
        EDGE: repeats the pixel at the edge, so 1 2 3 goes on with 3 3.
        REFLECT: mirrors the image without the edge pixel, so 1 2 3 goes on with 2 1.
        SYMMETRIC: mirrors the image with the edge pixel, so 1 2 3 goes on with 3 2.
    """

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class SliceMode(enum.IntEnum):
    """What `SlicePatches` does where a side does not divide evenly.

    Attributes:
        PAD: pads the image at the bottom or right, so that nothing is lost.
        DROP: leaves out the remaining pixels at the bottom or right.
    """

    PAD = 0
    DROP = 1


class ImageBatchFormat(enum.IntEnum):
    """The order of a batch's axes.

    Attributes:
        NHWC: batch, height, width and channels, as after `Decode`.
        NCHW: batch, channels, height and width, as after `ToTensor` or `HWC2CHW`.
    """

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
