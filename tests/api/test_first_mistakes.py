"""What a newcomer is told about a pipeline that cannot be meant."""

import numpy as np
import pytest

import feedline as fl
from feedline import vision

pytestmark = pytest.mark.filterwarnings("error")


def test_steps_that_do_not_fit_to_tensor():
    images = fl.NumpySlicesDataset({"image": np.zeros((2, 4, 5, 3), np.uint8)})
    with pytest.warns(fl.FeedlineWarning, match="HWC2CHW after it puts the width first"):
        images.map([vision.ToTensor(), vision.HWC2CHW()])
    with pytest.warns(fl.FeedlineWarning, match="Divide mean and std by 255"):
        images.map([vision.ToTensor(), vision.Normalize([123.7] * 3, [58.4] * 3, is_hwc=False)])
    images.map([vision.ToTensor(), vision.Normalize([0.5] * 3, [2.0] * 3, is_hwc=False)])


def test_packing_without_the_labels():
    rows = fl.NumpySlicesDataset({"input_ids": [[1, 2]], "labels": [[-100, 2]]})
    with pytest.warns(fl.FeedlineWarning, match="pack drops the column 'labels'"):
        rows.pack(4)
    rows.pack(4, aligned={"labels": -100})
    rows.project("input_ids").pack(4)


@pytest.mark.parametrize(
    "rest, dtype, advice",
    [((), np.uint8, "decode them first"), ((), np.int64, r"\. Use padded_batch"), ((4, 3), np.uint8, "Resize or crop")],
)
def test_the_advice_on_unequal_shapes_fits_the_values(rest, dtype, advice):
    rows = fl.NumpySlicesDataset({"x": [np.zeros((length, *rest), dtype) for length in (5, 6)]})
    with pytest.raises(fl.DataError, match=advice):
        list(rows.batch(2))
