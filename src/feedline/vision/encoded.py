"""An image file as a column holds it, and opening it with Pillow."""

import io
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from PIL import Image

from feedline.core.columns import Array, file_bytes

MAX_PIXELS = 2**28
_JPEG_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_JPEG_FRAMES = b"\xc0\xc1\xc2\xc3\xc9\xca\xcb"

# Not EPS, WMF and the like: a data file must never start another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF", "QOI", "PCX", "ICO")
_ORIENTATION = 0x0112
_JPEG_HEAD = 2**17
_PNG_NOTES = (b"iCCP", b"zTXt", b"iTXt", b"tEXt")
_PILLOW_ERRORS = (OSError, SyntaxError, LookupError, EOFError, struct.error, ValueError, TypeError)
_NO_MODE = ("unknown pixel mode", "samples per pixel", "unknown data organization", "unknown raw mode")


class Upright(bytes):
    """A file that is stored turned, from a source whose own readers show it upright. `Decode` does so too."""


def _is_plugin(name: str) -> bool:
    return name in Image.OPEN and not str(getattr(Image.OPEN[name][0], "__module__", "")).startswith("PIL.")


def plugin_extensions() -> list[str]:
    """Those of the formats that the program has added to Pillow, as `register_heif_opener()` does."""
    return sorted(extension for extension, name in Image.EXTENSION.items() if _is_plugin(name))


def _readers(head: bytes) -> Iterator[tuple[str, Callable[..., Image.Image]]]:
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for name in _FORMATS:
            factory, accepts = Image.OPEN.get(name, (None, None))
            if factory is not None and accepts is not None and (verdict := accepts(head)):
                if isinstance(verdict, str):
                    raise ImportError(f"this build of Pillow cannot read {name}: {verdict}")
                yield name, factory
    for name in filter(_is_plugin, list(Image.OPEN)):
        factory, accepts = Image.OPEN[name]
        if accepts is None or accepts(head):
            yield name, factory


def orientation_of(image: Image.Image) -> int:
    found = image.getexif().get(_ORIENTATION, 1)
    return int(found) if found in range(1, 9) else 1


def marked_upright(data: bytes) -> bytes:
    """As `Upright` if its EXIF tag turns it. Other files stay as they are, for the fast decoder."""
    head = data[:_JPEG_HEAD] if data.startswith(b"\xff\xd8") else data
    if not any(mark in head for mark in (b"Exif\0\0", b":Orientation", b"eXIf", b"EXIF")):
        return data
    try:
        turned = any(orientation_of(factory(io.BytesIO(data), "")) > 1 for _, factory in _readers(data[:16]))
    except _PILLOW_ERRORS:
        return data  # Decoding it will say what is wrong.
    return Upright(data) if turned else data


def unwrapped(value: Any) -> Any:
    """The file in Hugging Face's {"bytes": ..., "path": ...}, which it shows upright. Anything else stays."""
    if isinstance(value, dict) and isinstance(value.get("bytes"), bytes):
        return marked_upright(value["bytes"])
    return value


def as_encoded(data: Any) -> Array:
    if isinstance(data := unwrapped(data), bytes | bytearray | memoryview):
        return np.frombuffer(data, np.uint8)
    if (content := file_bytes(data)) is not None:
        return content
    if isinstance(data, Mapping) and isinstance(data.get("path"), str):
        raise TypeError(f"it got only the path {data['path'][:80]!r}; take it out of its dict, and add ReadFile")
    if isinstance(data, str):
        raise TypeError(f"it needs a file's bytes, and got the text {data[:80]!r}; add ReadFile first")
    if isinstance(data, Image.Image) or np.ndim(data) >= 2:
        raise TypeError(f"it got an image of shape {np.shape(data)} that is decoded already; remove one Decode")
    raise TypeError(f"it needs a file's bytes, and got {type(data).__name__}; check input_columns")


def open_image(data: bytes, max_pixels: int = MAX_PIXELS, min_size: int | None = None) -> Image.Image:
    """Reads an image in its own mode. Pillow's `open` is not used, since its size limit is global."""
    if not data:
        raise ValueError("the file is empty")
    for name, factory in _readers(data[:16]):
        try:
            return _load(factory, name, data, max_pixels, min_size)
        except ValueError as error:
            # A plugin without a test of the first bytes refuses others' files in this way.
            if Image.OPEN[name][1] is not None or not isinstance(error.__cause__, SyntaxError):
                raise
    if data[4:8] == b"ftyp" and data[8:11] in (b"hei", b"hev", b"mif", b"msf"):
        raise ValueError("it is a HEIF image; install pillow-heif, and call its register_heif_opener() first")
    raise ValueError(f"it is not an image in a known format: it starts with {data[:16]!r}")


def too_large(width: int, height: int, max_pixels: int) -> ValueError:
    return ValueError(f"it has {width:,} x {height:,} pixels, more than max_pixels={max_pixels:,}")


def is_reducible(data: bytes) -> bool:
    """Whether it is a JPEG that can be decoded at a reduced size. Pillow would also try a lossless one, and fail."""
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    while found := _JPEG_SEGMENT.search(data, at):
        if found[1] in _JPEG_FRAMES:
            return found[1][0] % 4 != 3
        at = found.start(2) + int.from_bytes(found[2])
    return False


def _load(factory: Any, name: str, data: bytes, max_pixels: int, min_size: int | None) -> Image.Image:
    try:
        image: Image.Image = factory(io.BytesIO(data), "")
        if image.width * image.height <= max_pixels:
            if min_size and is_reducible(data):
                image.draft(None, (min_size, min_size))
            image.load()
            return image
    except _PILLOW_ERRORS as error:
        text = str(error)
        if name == "PNG" and "MAX_TEXT" in text and len(bare := _without_notes(data)) < len(data):
            return _load(factory, name, bare, max_pixels, min_size)
        if name == "TIFF" and (any(words in text for words in _NO_MODE) or _bands_of_tiff(data) > 4):
            raise ValueError(f"its bands have no RGB form ({text}); pass keep_depth=True to read them") from error
        if "truncated" in text.lower() or (name == "JPEG" and b"\xff\xd9" not in data):
            raise ValueError(f"the file ends after {len(data):,} bytes, before its {name} image does") from error
        if any(words in text.lower() for words in ("unsupported", "cannot handle", "not available", "not supported")):
            raise ValueError(f"Pillow cannot read this kind of {name}: {text}") from error
        raise ValueError(f"its {name} data is damaged: {text}") from error
    raise too_large(image.width, image.height, max_pixels)


def _bands_of_tiff(data: bytes) -> int:
    from PIL import TiffImagePlugin

    try:
        tags, stream = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8]), io.BytesIO(data)
        stream.seek(tags.next or 0)
        tags.load(stream)
        return int(tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1))
    except _PILLOW_ERRORS:
        return 0


def _without_notes(png: bytes) -> bytes:
    """Pillow refuses colour profiles and texts that unpack to over 1 MiB, though no pixel depends on them."""
    pieces, at = [png[:8]], 8
    while at < len(png):
        end = at + 12 + int.from_bytes(png[at : at + 4])
        if png[at + 4 : at + 8] not in _PNG_NOTES:
            pieces.append(png[at:end])
        at = end
    return b"".join(pieces)
