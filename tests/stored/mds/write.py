"""Wrote this folder, with mosaicml-streaming 0.13.0. That package is no dependency, so this is not run by the tests."""

from decimal import Decimal
from pathlib import Path

import numpy as np
from PIL import Image

ROWS = 12
EVERY = {
    "n": "int",
    "blob": "bytes",
    "note": "str",
    "meta": "json",
    "half": "float16",
    "small": "uint8",
    "any": "ndarray",
    "typed": "ndarray:int16",
    "fixed": "ndarray:float32:2,3",
    "pixels": "pil",
    "png": "png",
    "jpeg": "jpeg",
    "big": "str_int",
    "ratio": "str_float",
    "price": "str_decimal",
    "frames": "list[png]",
    "strip": "jpeg_array",
    "object": "pkl",
}


def pixels(n):
    return (np.arange(3 * 4 * 3).reshape(3, 4, 3) * 7 + n).astype(np.uint8)


def row(n):
    image = Image.fromarray(pixels(n))
    return {
        "n": n,
        "blob": bytes(range(n)),
        "note": f"数据 {n}",
        "meta": {"tags": [n, None]},
        "half": n / 4,
        "small": n,
        "any": np.arange(1 + 260 * (n == 3), dtype=np.uint8),
        "typed": np.full((n + 1, 2), -n, np.int16),
        "fixed": np.full((2, 3), n, np.float32),
        "pixels": image,
        "png": image,
        "jpeg": image,
        "big": 10**20 + n,
        "ratio": n / 3,
        "price": Decimal(n) / 10,
        "frames": [image] * (n % 3),
        "strip": [b"a" * n, b"b"],
        "object": {n},
    }


def write(folder):
    from streaming.base.format.mds.writer import MDSWriter

    for compression in ("every", "zstd", "gz", "bz2", "br", "snappy"):
        every = compression == "every"
        columns = EVERY if every else {"n": "int", "note": "str"}
        arguments = {"size_limit": 8000} if every else {"size_limit": 380, "compression": compression}
        with MDSWriter(out=str(folder / compression), columns=columns, **arguments) as writer:
            for n in range(ROWS):
                writer.write(row(n))


if __name__ == "__main__":
    write(Path(__file__).parent)
