import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

from feedline import vision
from feedline.core.rng import Rng
from tests.support.draws import assert_follows, assert_share, outcomes
from tests.support.images import textured

ONES = np.ones((3, 48, 64), np.float32)


def holes(images):
    """The height, width, top and left of what was erased."""
    erased = np.array([np.asarray(image)[0] == 0 for image in images])
    rows, columns = erased.any(axis=2), erased.any(axis=1)
    return np.array([rows.sum(axis=1), columns.sum(axis=1), rows.argmax(axis=1), columns.argmax(axis=1)])


def test_erase_agrees_with_torchvision(photo):
    colour = torch.tensor([1, 2, 3]).reshape(3, 1, 1)
    expected = v2.functional.erase(torch.from_numpy(photo).permute(2, 0, 1), 5, 60, 20, 999, colour)
    np.testing.assert_array_equal(vision.Erase(5, 60, 20, 999, (1, 2, 3))(photo), expected.permute(1, 2, 0))


def test_log_ratio_gives_torchvisions_rectangles():
    torch.manual_seed(0)
    reference = v2.RandomErasing(0.8, ratio=(0.5, 4.0))
    expected = holes(reference(torch.from_numpy(ONES)) for _ in range(1000))
    actual = holes(outcomes(vision.RandomErasing(0.8, ratio=(0.5, 4.0), log_ratio=True), ONES))
    for ours, theirs in zip(actual, expected, strict=True):
        assert_follows(ours, theirs)


def test_by_default_the_ratio_is_uniform():
    heights, widths, _, _ = holes(outcomes(vision.RandomErasing(1, (0.1, 0.2), (0.5, 3.0)), ONES))
    assert_follows(widths / heights, stats.uniform(0.5, 2.5))
    assert_follows(widths * heights / ONES[0].size, stats.uniform(0.1, 0.1))


def test_values():
    noisy = vision.RandomErasing(1, (0.3, 0.3), (1, 1), "random").compute(ONES * 50, rng=Rng(0))
    assert_follows(noisy[noisy != 50], stats.norm())
    coloured = vision.RandomErasing(1, value=(0.5, 2, 3))(ONES)
    assert coloured[:, coloured[0] != 1].mean(axis=1).tolist() == [0.5, 2, 3]
    with pytest.raises(ValueError, match="is a colour"):
        vision.RandomErasing(1, value=(0.5, 2, 3))(ONES[:1])


def test_cut_out_covers_each_pixel_equally_often():
    results = np.array(outcomes(vision.CutOut(6), textured(13, 23) | 1, count=2000))
    for y, x in [(0, 0), (6, 11), (12, 22)]:
        assert_share(results[:, y, x, 0] == 0, 6 / 20 * 6 / 30)
    assert holes(results.transpose(0, 3, 1, 2))[:2].max() == 6
