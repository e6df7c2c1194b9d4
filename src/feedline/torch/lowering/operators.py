"""The operators that only lowering needs."""

import io
from typing import Any

import numpy as np
from PIL import Image

from feedline.core import checks
from feedline.core.columns import Array, Column
from feedline.core.describe import digest
from feedline.core.rng import Keys, Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision import decode, erasing
from feedline.vision.fusion.parameters import Kind


class Decode(decode.Decode, builtin=True):
    """Opens what is not a JPEG as torchvision does: 16-bit images are clipped, and Pillow's plugins count."""

    def kernel_parameters(self) -> dict[str, Any]:
        # Without `min_size`, which is then never suggested: the user has no Decode to pass it to.
        return {"kind": Kind.DECODE, "max_pixels": self.max_pixels}

    def compute(self, data: Any) -> Any:
        encoded = decode.as_encoded(data)
        if encoded[:2].tobytes() != b"\xff\xd8":
            try:
                return np.array(Image.open(io.BytesIO(encoded.tobytes())).convert("RGB"))
            except OSError:
                pass  # Our own decoder says better what is wrong.
        return super().compute(encoded)


class Lookup(Transform, builtin=True):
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

    def __repr__(self) -> str:
        return f"{self.name} ({self.table.dtype.name} table {digest(self.table.tobytes())})"


class Grayscale(Transform, builtin=True):
    """Pillow's grey, always with a channel axis."""

    def __init__(self, channels: int) -> None:
        self.channels = checks.choice("num_output_channels", channels, (1, 3))

    def compute(self, image: Array) -> Array:
        grey = image if image.shape[2] == 1 else np.asarray(Image.fromarray(image).convert("L"))[..., None]
        return np.repeat(grey, self.channels, axis=2)

    def output_spec(self, spec: Spec) -> Spec:
        return Spec(spec.shape and (*spec.shape[:2], self.channels), spec.dtype)


def channels_after(operator: Transform, channels: int) -> int:
    return operator.channels if isinstance(operator, Grayscale) else channels


class RandomErasing(erasing.RandomErasing, builtin=True):
    """Paints on the batch itself. It always follows a `Lookup`, whose result nobody else holds."""

    def compute_chunk(self, images: Column, keys: Keys | None = None) -> Any:
        assert keys is not None
        rows = zip(images, keys.tolist(), strict=True)
        erasing.paint_all(patch for image, key in rows for patch in self.patches(image.transpose(1, 2, 0), Rng(key)))
        return images
