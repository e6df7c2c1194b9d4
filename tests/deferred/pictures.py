"""Textured JPEG files, sound and damaged, and the way to compare what a call gives."""

import io
import warnings

import numpy as np
from PIL import Image

from feedline.deferred import Deferring
from feedline.deferred.storage import StandIn


def textured(width, height, seed=0):
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(0, 256, (height // 9 + 2, width // 9 + 2, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC)) * 1.4 - 50
    return Image.fromarray((smooth + rng.integers(-25, 25, (height, width, 3))).clip(0, 255).astype(np.uint8))


def encoded(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def photograph(seed=0, size=(150, 110)):
    return encoded(textured(*size, seed), quality=92)


def made_files():
    image = textured(131, 97)
    files = {
        f"{width}x{height}": photograph(1, (width, height)) for width, height in [(1, 1), (2, 70), (70, 1), (17, 16)]
    }
    files |= {f"subsampling {kind}": encoded(image, quality=95, subsampling=kind) for kind in range(3)}
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files[f"orientation {orientation}"] = encoded(image, exif=exif, comment="turned")
    return files | {
        "grey": encoded(image.convert("L"), quality=95),
        "cmyk": encoded(image.convert("CMYK")),
        "rgb": encoded(image, keep_rgb=True),
        "progressive": encoded(image, progressive=True),
        "restarts": encoded(image, quality=95, restart_marker_blocks=3),
        "optimized": encoded(image, optimize=True, quality=100, dpi=(300, 300), icc_profile=b"profile"),
        "coarse": encoded(image, quality=2),
        "trailing": encoded(image) + b"\0tail\xff\xd8",
        "two frames": encoded(image, "MPO", save_all=True, append_images=[textured(40, 30)]),
        "png": encoded(image, "PNG"),
    }


def damaged(file, rng):
    data = bytearray(file)
    scan = max(file.rfind(b"\xff\xda"), 3)
    in_header, in_scan = rng.randrange(2, scan + 14), rng.randrange(scan, len(data))
    match rng.randrange(7):
        case 0:
            del data[rng.choice([in_header, in_scan, len(data) - 1, len(data) - 2]) :]
        case 1 | 2:
            data[min(in_header, len(data) - 1)] = rng.choice([0, 1, 2, 17, 34, 255, rng.randrange(256)])
        case 3:
            data[in_scan] ^= 1 << rng.randrange(8)
        case 4:
            data[in_scan:in_scan] = bytes([255, rng.choice([0xD9, 0xD0, 0xC4, 0xD8, 0xFF, 0x02])])
        case 5:
            del data[in_scan : min(in_scan + rng.randrange(1, 900), len(data) - 2)]
        case 6:
            data[in_scan : in_scan + 40] = rng.randbytes(40).replace(b"\xff", b"\xff\0")
    return bytes(data)


def is_deferred(image):
    return isinstance(image._im, StandIn)


def attributes(image):
    """All that can be known without pixels."""
    own = {
        name: value
        for name, value in vars(image).items()
        if name not in ("_im", "fp", "_fp", "_exif", "palette", "png")
    }
    return (
        type(image),
        image.format,
        bool(image.readonly),
        repr(sorted(own.items())),
        getattr(image, "fp", None) is None,
    )


def described(value):
    if isinstance(value, Image.Image):
        return attributes(value), value.tobytes()
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.flags.writeable, value.tobytes()
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    return value


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except Exception as error:
            result = type(error), str(error).split(" <")[0]
    return result, [str(each.message) for each in caught if each.category is not ResourceWarning]


def both_ways(call):
    """Asserts that deferring changes nothing that `call` returns, and gives the tally."""
    expected = call()
    with Deferring() as block:
        assert call() == expected
    return block.tally
