import io

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from feedline.core import native
from tests.support.images import encoded, textured

KINDS = [{"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2}, {"progressive": True}, {"restart_marker_rows": 1}]


def drafted(data, side):
    image = Image.open(io.BytesIO(data))
    image.draft(None, (side, side))
    return np.asarray(image.convert("RGB"))


def rows(files, steps, **options):
    return [image for (image,) in fl.NumpySlicesDataset(files, shuffle=False).map(steps).loader(seed=0, **options)]


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize(
    ("side", "shape"), [(200, (131, 203)), (66, (131, 203)), (65, (66, 102)), (32, (33, 51)), (1, (17, 26))]
)
def test_min_size_gives_the_pixels_of_pillows_draft(options, side, shape):
    data = encoded(textured(131, 203), **options)
    expected = drafted(data, side)
    assert expected.shape[:2] == shape
    assert np.array_equal(vision.Decode(min_size=side)(data), expected)
    regions = rows([data] * 8, [vision.Decode(min_size=side), vision.RandomCrop((9, 11))])
    assert np.array_equal(
        regions, rows([data] * 8, [vision.Decode(min_size=side), vision.RandomCrop((9, 11))], optimize=False)
    )


def test_min_size_reduces_cmyk_and_leaves_other_formats_whole():
    file = io.BytesIO()
    Image.fromarray(textured(64, 80)).convert("CMYK").save(file, "JPEG")
    assert np.array_equal(vision.Decode(min_size=16)(file.getvalue()), drafted(file.getvalue(), 16))
    assert np.array_equal(vision.Decode(min_size=16)(encoded(textured(64, 80), "PNG")), textured(64, 80))


def test_max_pixels_counts_the_stored_size():
    with pytest.raises(ValueError, match="80 x 64 pixels"):
        vision.Decode(min_size=8, max_pixels=1000)(encoded(textured(64, 80)))


@pytest.mark.parametrize("antialias", [True, False])
def test_a_draft_is_the_same_fused_or_not_and_keeps_the_crops_and_later_draws(antialias):
    smooth = np.asarray(Image.fromarray(textured(9, 12)).resize((603, 451), Image.Resampling.BICUBIC))
    cmyk = io.BytesIO()
    Image.fromarray(smooth).convert("CMYK").save(cmyk, "JPEG")
    files = [encoded(smooth, "PNG"), cmyk.getvalue(), *(encoded(smooth, **options) for options in KINDS)] * 3

    def run(draft, **options):
        crop = vision.RandomCropDecodeResize((40, 48), antialias=antialias, draft=draft)
        return np.array(rows(files, [crop, vision.RandomHorizontalFlip()], **options), int)

    draft = run(True)
    assert np.array_equal(draft, run(True, optimize=False))
    errors = np.abs(draft - run(False)).mean((1, 2, 3))
    assert [error == 0 for error in errors] == [True, *[False] * 6] * 3
    assert errors.max() < 8 < np.abs(draft[1:] - draft[:-1]).mean((1, 2, 3)).min()


def test_a_draft_of_a_cut_file_says_so():
    data = encoded(textured(200, 200))[:3000]
    with pytest.raises(fl.DataError, match="ends after 3,000 bytes"):
        rows([data], [vision.RandomCropDecodeResize(16, draft=True)])


@pytest.mark.parametrize("step", [vision.Decode(min_size=8), vision.RandomCropDecodeResize(8, draft=True)])
def test_boxes_cannot_follow_a_reduced_decode(step):
    with pytest.raises(ValueError, match="targets cannot follow"):
        vision.Joint([step], boxes="boxes")


def test_views_refuse_a_draft_and_take_a_min_size():
    with pytest.raises(ValueError, match="draft=True cannot choose a scale for each view"):
        vision.Views([vision.RandomCropDecodeResize(size, draft=True) for size in (32, 16)])
    data = encoded(textured(64, 80))
    views = vision.Views([[vision.Decode(min_size=16)]] * 2)(data)
    assert np.array_equal(views, [drafted(data, 16)] * 2)


@pytest.mark.skipif(not native.ACTIVE, reason="the remedy is then to get the kernels")
@pytest.mark.parametrize(
    ("steps", "remedy"),
    [
        ([vision.Decode(), vision.RandomResizedCrop(32)], "Use RandomCropDecodeResize(32, draft=True)"),
        ([vision.Decode(), vision.Resize(48), vision.CenterCrop(32)], "Pass min_size=48 to Decode"),
        ([vision.Decode(), vision.Resize(48, max_size=500)], "Pass min_size=48 to Decode"),
        ([vision.Decode(), vision.Resize((20, 30))], "Pass min_size=30 to Decode"),
        ([vision.Decode(), vision.RandomResizedCrop(400)], None),
        ([vision.Decode(), vision.RandomCrop(200), vision.Resize(8)], None),
        ([vision.Decode(min_size=300), vision.Resize(8)], None),
        ([vision.RandomCropDecodeResize(8, draft=True)], None),
    ],
)
def test_the_statistics_suggest_them_only_where_they_would_help(steps, remedy):
    photos = fl.NumpySlicesDataset([encoded(textured(600, 600), quality=95)]).repeat(96)
    loader = photos.map(steps).batch(8).loader(seed=0)
    assert len(list(loader)) == 12
    found = loader.stats().remedy
    assert remedy in found if remedy else "draft" not in found and "min_size" not in found
