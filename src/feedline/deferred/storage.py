"""The stand-in for a Pillow image's pixel storage, and the two ways between it and Pillow's own."""

import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from PIL import Image, JpegImagePlugin

from feedline.deferred.patches import Patch, shortcut
from feedline.deferred.pixels import LONGEST_SIDE, Pixels
from feedline.deferred.state import current
from feedline.deferred.tally import Event

_PILLOW_STORAGE = type(Image.new("L", (1, 1)).im)
_SPARE_BYTES = 2**18


class StandIn:
    """Takes the place of `Image._im`. Pillow's code reaches that through `Image.im`, which swaps it first."""

    readonly = 0

    def __init__(self, pixels: Pixels, mode: str) -> None:
        self.pixels: Pixels | None = pixels
        """None once there is Pillow's storage, which may be written to."""
        self.mode, self.size = mode, pixels.size
        self._storage: Any = None
        self._lock = threading.Lock()

    def storage(self) -> Any:
        with self._lock:
            if self.pixels is not None:
                image = Image.new(self.mode, self.size, None)
                image.frombytes(self.pixels.data() if self.mode == "RGB" else self.pixels.grey_data())
                self._storage, self.pixels = image.im, None
        return self._storage

    def let_go_of_source(self) -> None:
        with self._lock:
            if self.pixels is not None and _wasteful(self.pixels):
                self.pixels = Pixels(self.size, self.pixels.data())


def _wasteful(pixels: Pixels) -> bool:
    """Whether it keeps far more memory alive than Pillow's image would take."""
    return pixels.source_bytes() > _SPARE_BYTES + 8 * pixels.size[0] * pixels.size[1]


def let_go_of_sources() -> None:
    """Before the next large image comes in. Otherwise a list of thumbnails would hold all of their originals."""
    if stand_ins := current.wasteful:
        current.wasteful = None
        for stand_in in list(stand_ins):
            stand_in.let_go_of_source()


class _PixelAccess:
    """What `load` returns, since nearly every caller drops it."""

    def __init__(self, stand_in: StandIn, readonly: int) -> None:
        self._stand_in, self._readonly = stand_in, readonly
        self._access: Any = None

    def _open(self) -> Any:
        _note_forced("pixel access")
        self._access = self._stand_in.storage().pixel_access(self._readonly)
        return self._access

    def __getitem__(self, place: Any) -> Any:
        return (self._access or self._open())[place]

    def __setitem__(self, place: Any, colour: Any) -> None:
        (self._access or self._open())[place] = colour


def track(image: Image.Image) -> Image.Image:
    """Lets the block give the image its pixels in the end."""
    block = current.block
    assert block is not None and block.images is not None and block.stand_ins is not None
    block.images[id(image)] = image
    block.stand_ins.add(image._im)
    return image


def derived(image: Any, pixels: Pixels, mode: str | None = None) -> Image.Image:
    """A new image with a copy of the `info` of `image`."""
    stand_in = StandIn(pixels, mode or image._mode)
    if _wasteful(pixels):
        if current.wasteful is None:
            current.wasteful = weakref.WeakSet()
        current.wasteful.add(stand_in)
    return track(image._new(stand_in))


def deferred_pixels(image: Any) -> Pixels | None:
    """Loads a JPEG, as every Pillow call on its pixels does. None unless the image is deferred."""
    if type(image) is JpegImagePlugin.JpegImageFile and image.tile:
        image.load()
    held = getattr(image, "_im", None)
    return held.pixels if type(held) is StandIn and held.mode == image._mode and _deferring() else None


def any_pixels(image: Any) -> Pixels | None:
    """For work that gains more than a copy costs: also the pixels of an RGB image that Pillow holds."""
    if (pixels := deferred_pixels(image)) is not None:
        return pixels
    held: Any = getattr(image, "_im", None)
    if type(held) is not _PILLOW_STORAGE or not _deferring() or getattr(image, "tile", None):
        return None
    fits = held.size == image.size and all(0 < side <= LONGEST_SIDE for side in held.size)
    if not fits or not held.mode == image.mode == "RGB":
        return None
    let_go_of_sources()
    return Pixels(held.size, Image.Image.tobytes(image))


def _deferring() -> bool:
    return (block := current.block) is not None and block.images is not None


def _note_forced(cause: str) -> None:
    if (block := current.block) is not None:
        block.tally[Event.FORCED, cause] += 1


def _calling_function() -> str:
    """The outermost function of Pillow on the way here, which is the one that the user's code called."""
    name, frame = "Image.im", sys._getframe().f_back
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(("PIL.", "feedline.deferred.")):
        if module.startswith("PIL."):
            name = f"{module.removeprefix('PIL.')}.{frame.f_code.co_qualname.removeprefix('Image.')}"
        frame = frame.f_back
    return name


def swap(image: Any) -> bool:
    """Gives the image Pillow's own storage. False if it had that already."""
    if type(held := image._im) is not StandIn:
        return False
    image._im = held.storage()
    return True


def _swapping(plain: property) -> property:
    read: Callable[[Any], Any] = plain.__get__

    def im(image: Any) -> Any:
        if swap(image):
            _note_forced(_calling_function())
        return read(image)

    return property(im, plain.fset)


def _load(image: Any) -> Any:
    held = image._im
    return _PixelAccess(held, image.readonly) if type(held) is StandIn and not image.palette else NotImplemented


SWAP = Patch(Image.Image, "im", _swapping)
LOAD = shortcut(Image.Image, "load", _load)
