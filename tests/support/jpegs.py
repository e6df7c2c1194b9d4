"""JPEGs of kinds that Pillow does not write, made by editing those that it does."""

import io
import re
import struct
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.images import encoded, textured


def pillows(data, factor=1):
    image = Image.open(io.BytesIO(data))
    if factor > 1:
        image.draft(None, (image.width // factor, image.height // factor))
    return np.asarray(image.convert("RGB"))


def resampled(data, height, width, sampling):
    """Declares another size and luma sampling. If the blocks stay as many, it is a valid picture of shuffled blocks."""
    data = bytearray(data)
    frame = re.search(b"\xff[\xc0\xc1]\x00", data).start()
    struct.pack_into(">HH", data, frame + 5, height, width)
    data[frame + 11] = sampling
    return bytes(data)


def half_height_chroma(height, width, **options):
    """4:4:0, which is what a camera's 4:2:2 becomes when it is turned without loss."""
    return resampled(encoded(textured(width, height), subsampling=1, **options), height, width, 0x12)


def lossless(height, width):
    """A grey ramp. Each sample is its left neighbour plus one, which is the code 10 and the bit 1."""

    def segment(marker, body):
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    bits = "101" * (height * width)
    scan = int(bits + "1" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8), "big")
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xC3, struct.pack(">BHHB", 8, height, width, 1) + b"\x01\x11\x00"),
            segment(0xC4, b"\x00\x01\x01" + bytes(14) + b"\x00\x01"),
            segment(0xDA, b"\x01\x01\x00\x01\x00\x00"),
            scan.replace(b"\xff", b"\xff\x00"),
            b"\xff\xd9",
        ]
    )


def write_seeds(folder):
    """Small files of each kind, for fuzzing. Most are just large enough to be indexed."""
    files = [lossless(20, 30), encoded(textured(40, 50), progressive=True), encoded(textured(40, 50), keep_rgb=True)]
    for options in ({}, {"optimize": True}, {"restart_marker_blocks": 2}, {"restart_marker_blocks": 11}):
        for height, width in [(9, 5), (75, 107)]:
            pixels = textured(height, width)
            files += [encoded(pixels, quality=96, subsampling=kind, **options) for kind in range(3)]
            files += [
                encoded(pixels[..., 0], quality=96, **options),
                half_height_chroma(height, width, quality=96, **options),
            ]
    files.append(encoded(textured(130, 130), quality=97, subsampling=0))
    paths = [Path(folder) / f"seed-{number}.jpg" for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    return paths


if __name__ == "__main__":
    write_seeds(sys.argv[1])
