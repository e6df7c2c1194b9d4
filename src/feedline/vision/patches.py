"""Operators that cut one image into several. Each part becomes a column, or an argument of the next function."""

from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.vision.arguments import IMAGE
from feedline.vision.image import single_image, size_pair
from feedline.vision.modes import SliceMode
from feedline.vision.moves import Mirror, Move, Window, move_image


class Cutting(Transform, builtin=True):
    """The base of operators that give `count` parts of one size."""

    count: int

    def parts(self, height: int, width: int) -> list[list[Move]]:
        raise NotImplementedError

    def part_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        raise NotImplementedError

    def compute(self, image: Any) -> Any:
        pixels = single_image(image)
        results = tuple(move_image(image, pixels, moves) for moves in self.parts(*pixels.shape[:2]))
        return results if self.count > 1 else results[0]

    def output_spec(self, spec: Spec) -> Spec | tuple[Spec, ...]:
        shape = spec.shape or ()
        part = Spec((*self.part_size(*shape[:2]), *shape[2:]) if len(shape) >= 2 else None, spec.dtype)
        return (part,) * self.count if self.count > 1 else part


@shared_args(IMAGE)
class FiveCrop(Cutting, builtin=True):
    """Crops the top left, top right, bottom left, bottom right and centre. Give `map` five `output_columns`.

    Args:
        size: shared; see help().
    """

    count = 5

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = size_pair("size", size)

    def parts(self, height: int, width: int) -> list[list[Move]]:
        low, right = height - self.size[0], width - self.size[1]
        if low < 0 or right < 0:
            raise ValueError(f"it cannot crop {self.size} from an image of {(height, width)}; add Resize first")
        corners = [(0, 0), (0, right), (low, 0), (low, right), (round(low / 2), round(right / 2))]
        return [[Window(*corner, *self.size)] for corner in corners]

    def part_size(self, height: int | None, width: int | None) -> tuple[int, int]:
        return self.size


@shared_args(IMAGE)
class TenCrop(FiveCrop, builtin=True):
    """Gives the crops of `FiveCrop`, and then those of the mirrored image. Give `map` ten `output_columns`.

    Args:
        size: shared; see help().
        use_vertical_flip: True mirrors top and bottom, instead of left and right.
    """

    count = 10

    def __init__(self, size: int | Sequence[int], use_vertical_flip: bool = False) -> None:
        super().__init__(size)
        self.mirror = Mirror(0 if checks.boolean("use_vertical_flip", use_vertical_flip) else 1)

    def parts(self, height: int, width: int) -> list[list[Move]]:
        five = super().parts(height, width)
        return five + [[self.mirror, *moves] for moves in five]


class SlicePatches(Cutting, builtin=True):
    """Cuts the image into a grid of equal patches, row by row. Give `map` an output column for each.

    Args:
        num_height: the number of patches from top to bottom.
        num_width: the number of patches from left to right.
        slice_mode: a `SliceMode`. Where a side does not divide evenly, PAD extends it and DROP cuts it short.
        fill_value: the level of the padding in every channel, from 0 to 255.
    """

    def __init__(
        self, num_height: int = 1, num_width: int = 1, slice_mode: SliceMode = SliceMode.PAD, fill_value: int = 0
    ) -> None:
        self.grid = checks.integer("num_height", num_height, 1), checks.integer("num_width", num_width, 1)
        self.count = self.grid[0] * self.grid[1]
        self.slice_mode = checks.instance("slice_mode", slice_mode, SliceMode)
        self.fill_value = checks.integer("fill_value", fill_value, 0, 255)

    def _side(self, length: int, count: int) -> int:
        return -(-length // count) if self.slice_mode is SliceMode.PAD else length // count

    def parts(self, height: int, width: int) -> list[list[Move]]:
        down, across = self.grid
        if down > height or across > width:
            raise ValueError(f"it cannot cut {self.grid} patches from an image of {(height, width)}; add Resize first")
        rows, columns, level = self._side(height, down), self._side(width, across), self.fill_value
        corners = [(y * rows, x * columns) for y in range(down) for x in range(across)]
        return [[Window(*corner, rows, columns, fill=(level, level, level))] for corner in corners]

    def part_size(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        return height and self._side(height, self.grid[0]), width and self._side(width, self.grid[1])
