"""The native decoder alone, with no Pillow behind it, gives Pillow's pixels for every region."""

import numpy as np
import PIL
import pytest

from feedline import vision
from feedline.core import native
from feedline.vision.fusion.parameters import Kind, native_operator
from tests.support.images import encoded, textured
from tests.support.jpegs import half_height_chroma, lossless, pillows, resampled

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")


@pytest.fixture(params=[True, False], ids=["simd", "portable"])
def each_instruction_set(request):
    native.kernels.allow_simd(request.param)
    yield
    native.kernels.allow_simd(True)


def decoded(data, box=None, min_size=0):
    crop = [] if box is None else [{"kind": Kind.CROP, **dict(zip(("y", "x", "height", "width"), box, strict=True))}]
    job = native.kernels.ImageJob(
        list(map(native_operator, crop)), [0] * len(crop), np.zeros(1, np.uint64), 3, None, False, 2**28
    )
    job.reduce(min_size, False)
    job.add_arrays([np.frombuffer(data, np.uint8)])
    job.run()
    return None if job.undone() else job.release(0)


def assert_regions_match(data, count=12, factors=(1, 2, 4, 8)):
    rng = np.random.default_rng(len(data))
    shortest = min(pillows(data).shape[:2])
    for factor in (factor for factor in factors if factor <= shortest):
        whole, min_size = pillows(data, factor), shortest // factor
        assert np.array_equal(decoded(data, None, min_size), whole)
        for _ in range(count):
            (top, bottom), (left, right) = (np.sort(rng.choice(side + 1, 2, replace=False)) for side in whole.shape[:2])
            region = decoded(data, (top, left, bottom - top, right - left), min_size)
            assert np.array_equal(region, whole[top:bottom, left:right]), (factor, top, bottom, left, right)


def picture(sampling, height, width, **options):
    if sampling == "4:4:0":
        return half_height_chroma(height, width, **options)
    pixels = textured(height, width)
    pixels[height // 3 : height // 2] = (
        np.random.default_rng(0).integers(0, 2, pixels[height // 3 : height // 2].shape) * 255
    )
    pixels[: height // 8] = 0
    return (
        encoded(pixels[..., 0], **options) if sampling == "grey" else encoded(pixels, subsampling=sampling, **options)
    )


SAMPLINGS = ["4:4:4", "4:2:2", "4:2:0", "4:4:0", "grey"]


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize(
    "options",
    [
        {"quality": 1},
        {"quality": 100},
        {"quality": 80, "optimize": True},
        {"quality": 90, "restart_marker_rows": 1},
        {"quality": 90, "restart_marker_blocks": 1},
        {"quality": 95, "restart_marker_blocks": 47},
        {"qtables": [[1] * 32 + [400] * 32] * 2},
    ],
)
def test_regions_at_every_scale(sampling, options):
    assert_regions_match(picture(sampling, 203, 277, **options))


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_sizes_around_the_edges_of_blocks(sampling):
    for height in (1, 2, 3, 8, 15, 16, 17, 34):
        for width in (1, 2, 4, 5, 9, 16, 17, 31, 65):
            assert_regions_match(picture(sampling, height, width, quality=90), count=2)


@pytest.mark.parametrize(
    "data",
    [
        encoded(textured(90, 120), progressive=True),
        encoded(textured(90, 120), keep_rgb=True),
        resampled(encoded(textured(96, 128), subsampling=2), 48, 256, 0x41),
        resampled(encoded(textured(90, 120)[..., 0]), 90, 120, 0x22),
    ],
    ids=["progressive", "stored as RGB", "4:1:1", "grey that claims to be subsampled"],
)
def test_rarer_kinds(data):
    assert_regions_match(data)


def test_real_photographs(shared_data):
    paths = sorted((shared_data / "imagenet").glob("*/*"))
    assert len(paths) == 300
    for path in paths[::3]:
        assert_regions_match(path.read_bytes(), count=3, factors=(1, 4))


@pytest.mark.parametrize("tables", [b"", b"\xff\xdb\0\x43\0" + b"\1" * 64], ids=["plain", "with unused tables"])
def test_a_lossless_file_is_left_to_pillow(tables):
    data = b"\xff\xd8" + tables + lossless(120, 200)[2:]
    assert decoded(data) is None
    ramp = (129 + np.add.outer(np.arange(120), np.arange(200))).astype(np.uint8)
    for decode in (vision.Decode(), vision.Decode(min_size=8)):
        assert np.array_equal(decode(data), np.dstack([ramp] * 3))


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
def test_a_file_that_is_cut_short_below_the_region_is_refused(options):
    data = encoded(textured(200, 200), quality=90, **options)
    corner = pillows(data)[:8, :8]
    assert decoded(data[:-12], (0, 0, 8, 8)) is None
    assert decoded(data[: len(data) // 2], (0, 0, 8, 8)) is None
    for intact in (data[:-2], data + b"a phone's video" * 99):
        assert np.array_equal(decoded(intact, (0, 0, 8, 8)), corner)


@pytest.mark.skipif(PIL.__version__.startswith("10.1."), reason="this Pillow cannot write restart markers")
def test_restart_markers_may_be_padded_but_not_out_of_turn():
    data = encoded(textured(200, 200), quality=90, restart_marker_rows=1)
    assert_regions_match(data.replace(b"\xff\xd3", b"\xff\xff\xff\xd3"), factors=[1])
    for harm in (b"\xff\xd4", b""):
        assert decoded(data.replace(b"\xff\xd3", harm), (180, 0, 8, 8)) is None


def test_coefficients_that_no_picture_has_are_left_to_pillow():
    data = encoded(textured(64, 64), quality=100)
    table = data.index(b"\xff\xdb") + 5
    data = data[:table] + b"\xff" * 64 + data[table + 64 :]
    assert decoded(data) is None
    assert np.array_equal(vision.Decode()(data), pillows(data))
