"""Whether the installed Pillow rounds as the kernels do.

The kernels round after each multiplication, on every processor. Pillow's builds for Arm fuse it with the addition
that follows, which changes some levels by one. There, calls that compute in floating point are left to Pillow.
"""

import numpy as np
from PIL import Image


def _fuses() -> bool:
    levels, share = np.arange(256, dtype=np.uint8), np.float32(0.6)
    base, other = np.meshgrid(levels, levels)
    blended = Image.blend(Image.fromarray(base), Image.fromarray(other), float(share))
    return blended.tobytes() != (base + share * (other.astype(np.float32) - base)).astype(np.uint8).tobytes()


PILLOW_FUSES = _fuses()
