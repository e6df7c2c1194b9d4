"""The `Dataset` method behind augmentations that need several samples."""

from typing import TYPE_CHECKING

from feedline.api.base import DatasetBase
from feedline.core import checks
from feedline.plan.sample_with import SampleWith

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset

_MOST_COMPANIONS = 1024


class SampleWithMethods(DatasetBase):
    def sample_with(self, count: int) -> "Dataset":
        """Makes each column a list: the row's own value, then those of some other rows. `vision.Mosaic` needs this.

        The others are drawn anew each epoch, and differ from each other if the dataset is large enough. It needs random
        access. Put random operators after it: before it, a row looks the same in all lists of an epoch. With
        `on_error="skip"` or `"replace"`, a row takes the place of a companion that cannot be read.

        Args:
            count: how many other rows to add, from 1 to 1,024.
        """
        count = checks.integer("count", count, 1, _MOST_COMPANIONS)
        if not self._plan.indexed:
            raise TypeError(
                "sample_with needs random access, and this dataset is a stream; "
                "call it before filter, flat_map or a buffer shuffle, on a source that has an index"
            )
        return self._derive(SampleWith(self._plan, count))
