"""The two halves of `RandomCropDecodeResize(draft=True)`.

A JPEG's scale depends on its crop, so the first half passes JPEGs on and the second decodes them. There are two, as
without `draft`, so that this operator and all later ones make the same draws either way.
"""

import io
import struct
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import JpegImagePlugin

from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.decode import MAX_PIXELS, Decode
from feedline.vision.encoded import Upright, is_reducible, unwrapped
from feedline.vision.fusion.kernel import ImageKernel
from feedline.vision.fusion.parameters import Kind
from feedline.vision.moves import NO_DRAWS, Window

if TYPE_CHECKING:
    from feedline.vision.resizing import RandomResizedCrop


def _reducible_size(data: Any) -> tuple[int, int] | None:
    """The height and width of a JPEG that can be decoded at a reduced size."""
    if isinstance(data, Upright):
        return None
    if not isinstance(data, bytes | bytearray | memoryview) and not (isinstance(data, np.ndarray) and data.ndim == 1):
        return None
    if not is_reducible(content := bytes(data)):
        return None
    try:
        header = JpegImagePlugin.JpegImageFile(io.BytesIO(content))
    except (OSError, SyntaxError, IndexError, ValueError, TypeError, struct.error):
        return None
    return header.height, header.width


class DraftDecode(Transform, builtin=True):
    """Decodes everything but JPEGs."""

    decodes = True
    fused_by = ImageKernel

    def __init__(self, fusable: bool) -> None:
        self.fusable = fusable

    def kernel_parameters(self) -> dict[str, Any] | None:
        return {"kind": Kind.DECODE, "max_pixels": MAX_PIXELS, "draft": True} if self.fusable else None

    def compute(self, data: Any) -> Any:
        data = unwrapped(data)
        return data if _reducible_size(data) else Decode().compute(data)


class DraftCrop(Transform, builtin=True):
    """`crop` on pixels, or on a JPEG, which it decodes no larger than it needs."""

    random = True
    fused_by = ImageKernel

    def __init__(self, crop: "RandomResizedCrop") -> None:
        self.crop = crop

    def kernel_parameters(self) -> dict[str, Any] | None:
        return self.crop.kernel_parameters()

    def compute(self, image: Any, rng: Rng = NO_DRAWS) -> Any:
        if (size := _reducible_size(image)) is None:
            return self.crop.compute(image, rng=rng)
        box, resize = self.crop.moves(*size, rng)
        assert isinstance(box, Window)
        room = min(box.height // self.crop.size[0], box.width // self.crop.size[1])
        factor = next((factor for factor in (8, 4, 2) if factor <= room), 1)
        pixels = Decode(min_size=min(size) // factor).compute(image)
        smaller = Window(box.top // factor, box.left // factor, box.height // factor, box.width // factor)
        return np.ascontiguousarray(resize.pixels(smaller.pixels(pixels)))

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((*self.crop.size, 3), np.dtype(np.uint8))
