"""Where deferring starts and ends: a JPEG is opened, and the block is left."""

import functools
import io
import itertools
import os
import sys
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PIL import Image, ImageFile, JpegImagePlugin

from feedline.core import native
from feedline.deferred import header, pillow_calls, self_check, storage
from feedline.deferred.patches import Patch, PatchSet, shortcut
from feedline.deferred.pixels import LONGEST_SIDE, Jpeg
from feedline.deferred.state import current
from feedline.deferred.tally import Event

if TYPE_CHECKING:
    from feedline.deferred.block import Deferring


@functools.cache
def _torchvision_calls(version: int) -> PatchSet:
    from feedline.deferred import torchvision_calls

    return PatchSet(torchvision_calls.patches(version))


def begin() -> None:
    """Readies this thread's block for its first image, or turns it off."""
    if (block := current.block) is None or block.images is not None:
        return
    if not native.ACTIVE:
        reason: str | None = f"the native kernels are not active ({native.REASON})"
    elif not isinstance(vars(Image.Image).get("im"), property):
        reason = "it needs Pillow 11 or later"
    else:
        versions = [version for version, name in self_check.TORCHVISION.items() if _imported(name)]
        sets = [_SWAPPING, _PILLOW_CALLS, *map(_torchvision_calls, versions)]
        for patches in sets:
            block.hold(patches)
        block.images, block.stand_ins = weakref.WeakValueDictionary(), weakref.WeakSet()
        reason = self_check.difference(sets, versions, type(block))
    if reason is not None:
        block.tally[Event.OFF, reason] += 1
        current.block = None


def _imported(name: str) -> bool:
    return hasattr(sys.modules.get(name), "Normalize")


def _refusal(image: Any) -> str | None:
    if type(image) is not JpegImagePlugin.JpegImageFile:
        return str(image.format)
    if "progressive" in image.info:
        return "progressive"
    if image.mode not in ("RGB", "L"):
        return str(image.mode)
    if image.decoderconfig or image.tile != [("jpeg", (0, 0, *image.size), 0, (image.mode, ""))]:
        return "draft"
    if max(image.size) > LONGEST_SIDE:
        return f"a side over {LONGEST_SIDE:,}"
    return None if isinstance(image.fp, io.IOBase) and image._im is None else "an unusual file object"


def _whole_file(image: Any) -> bytes:
    image.fp.seek(0)
    if type(image.fp) in (io.BufferedReader, io.BytesIO):
        file: bytes = image.fp.read()
        return file
    # As Pillow asks for it: somebody's own class may need a size, or be a view into a far larger file.
    blocks = iter(functools.partial(image.fp.read, image.decodermaxblock), b"")
    most_bytes = 2**20 + 8 * image.width * image.height
    return b"".join(itertools.islice(blocks, 1 + most_bytes // image.decodermaxblock))


def _load(image: Any) -> Any:
    block = current.block
    if block is None or block.images is None or not image.tile:
        return NotImplemented
    if (refusal := _refusal(image)) is None:
        file = _whole_file(image)
        length, size = native.kernels.check_jpeg(file)
        refusal = None if length and size == image.size else "damaged or unusual"
    if refusal is not None:
        block.tally[Event.REFUSED, refusal] += 1
        return NotImplemented
    if image._exclusive_fp and image._close_exclusive_fp_after_loading:
        image.fp.close()
    image.fp, image.map, image.tile, image.readonly = None, None, [], 0
    storage.let_go_of_sources()
    image._im = storage.StandIn(Jpeg(image.size, file, length), image.mode)
    block.tally[Event.DEFERRED, ""] += 1
    return Image.Image.load(storage.track(image))


def settle(block: "Deferring") -> None:
    """Gives Pillow's own storage to images that outlive their block."""
    for image in list(block.images.values()) if block.images else ():
        if storage.swap(image):
            block.tally[Event.FORCED, "being returned or kept"] += 1
    if block.stand_ins:
        # Held by something that we never saw, such as an image that took over another's `__dict__`.
        _SWAPPING.hold()


def _note_file(filename: Any, fp: Any) -> None:
    if isinstance(name := filename or getattr(fp, "name", None), str | bytes):
        current.file = os.fsdecode(name)


def _watching_jpegs(entry: tuple[Callable[..., Any], Any]) -> tuple[Callable[..., Any], Any]:
    factory, accepts = entry

    def open_jpeg(fp: Any, filename: Any = None) -> Any:
        _note_file(filename, fp)
        begin()
        return factory(fp, filename)

    return open_jpeg, accepts


def _watching_loads(plain: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(plain)
    def load(image: Any) -> Any:
        if image.tile:
            _note_file(getattr(image, "filename", None), image.fp)
            if image.mode == "RGB":
                begin()
        return plain(image)

    return load


# Through the table of formats, since user code may hold `Image.open` itself.
WATCH = PatchSet([Patch(Image.OPEN, "JPEG", _watching_jpegs), Patch(ImageFile.ImageFile, "load", _watching_loads)])
_SWAPPING = PatchSet([storage.SWAP])
_PILLOW_CALLS = PatchSet(
    [shortcut(JpegImagePlugin.JpegImageFile, "load", _load), *header.PATCHES, storage.LOAD, *pillow_calls.PATCHES]
)
