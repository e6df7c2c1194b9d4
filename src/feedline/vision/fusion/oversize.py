"""Notices JPEGs that are much larger than what is made of them, and names the argument that would save the work."""

from dataclasses import dataclass
from typing import Any, Self

from feedline.vision.fusion.parameters import Kind


@dataclass
class Oversize:
    """Counts decoded pixels, and those of images that were then halved at least. Threads may lose a count."""

    change: str
    pixels: int = 0
    oversized: int = 0

    @classmethod
    def watch(cls, decoding: dict[str, Any], first_move: dict[str, Any]) -> Self | None:
        """None unless the decoder has a `min_size` that is not in use, and a resize follows it."""
        if decoding.get("min_size", 0) is not None:
            return None
        height, width = first_move.get("height", 0), first_move.get("width", 0)
        if first_move["kind"] == Kind.RANDOM_RESIZED_CROP:
            size = height if height == width else (height, width)
            return cls(f"Use RandomCropDecodeResize({size}, draft=True), with the crop's other arguments")
        if first_move["kind"] == Kind.RESIZE_SHORTER:
            # `width` is the shorter side's length, and `height` only a bound on the longer one.
            return cls(f"Pass min_size={width or height} to Decode")
        if first_move["kind"] == Kind.RESIZE:
            return cls(f"Pass min_size={max(height, width)} to Decode")
        return None

    def add(self, pixels: int, oversized: int) -> None:
        self.pixels += pixels
        self.oversized += oversized

    def advice(self) -> str:
        if self.oversized <= self.pixels / 2:
            return ""
        return f"the JPEGs are much larger than the result. {self.change}, which changes the pixels slightly"
