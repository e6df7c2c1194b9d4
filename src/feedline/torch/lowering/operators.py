"""The operators that only lowering needs."""

import io
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision import decode


class Decode(decode.Decode):
    """Opens what is not a JPEG as torchvision does: 16-bit images are clipped, and Pillow's plugins count."""

    def compute(self, data: Any) -> Any:
        encoded = decode.as_encoded(data)
        if encoded[:2].tobytes() != b"\xff\xd8":
            try:
                return np.array(Image.open(io.BytesIO(encoded)).convert("RGB"))
            except OSError:
                pass  # Our own decoder says better what is wrong.
        return super().compute(encoded)


class Lookup(Transform):
    """Gives `table[level, channel]` for each value of an HWC uint8 image. `name` says what filled the table."""

    pointwise = True

    def __init__(self, name: str, table: Array) -> None:
        self.name = name
        self.table = table

    @property
    def label(self) -> str:
        return self.name

    def compute(self, image: Array) -> Array:
        result: Array = self.table[image, np.arange(self.table.shape[1])]
        return result

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape, self.table.dtype)
