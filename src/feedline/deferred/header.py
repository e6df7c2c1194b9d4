"""Opens a JPEG without Pillow's walk through its header. Pillow still interprets each segment that fills `info`."""

import io
from typing import Any

from PIL import ImageFile, JpegImagePlugin

from feedline.core.native import kernels
from feedline.deferred.patches import shortcut

_HEAD_BYTES = 4096
"""What an open file has buffered by now. A longer header is left to Pillow."""


def _open(image: Any) -> Any:
    fp = image.fp
    if type(fp) not in (io.BufferedReader, io.BytesIO) or not fp.seekable() or fp.tell():
        return NotImplemented
    end, segments, quantization = kernels.read_jpeg_header(fp.read(_HEAD_BYTES))
    if not end:
        fp.seek(0)
        return NotImplemented
    image.bits = image.layers = image._exif_offset = 0
    image.layer, image._huffman_dc, image._huffman_ac, image.quantization = [], {}, {}, quantization
    image.app, image.applist, image.icclist = {}, [], []
    handlers: Any = JpegImagePlugin.MARKER
    for marker, start in segments:
        fp.seek(start)
        handlers[marker][2](image, marker)
    fp.seek(end)
    image.tile = [ImageFile._Tile("jpeg", (0, 0, image.width, image.height), 0, (image.mode, ""))]
    image._read_dpi_from_exif()
    return None


PATCHES = [shortcut(JpegImagePlugin.JpegImageFile, "_open", _open)]
