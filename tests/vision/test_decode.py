import io
import json
import struct
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from tests.support.images import encoded, textured


def test_every_sample_file_gives_pillows_rgb(shared_data):
    entries = json.loads((shared_data / "formats/images.json").read_text())
    assert len(entries) > 40
    for entry in entries:
        data = (shared_data / "formats" / entry["file"].removeprefix("@/")).read_bytes()
        for key, upright in (("stored", False), ("transposed", True)):
            pixels = vision.Decode(exif_orientation=upright)(data)
            assert (list(pixels.shape), pixels.dtype) == (entry[key]["shape"], np.uint8), entry["file"]
            if "high_byte_mean" in entry:
                assert pixels.mean() == pytest.approx(entry["high_byte_mean"], abs=0.01), entry["file"]
                continue
            corner = pixels[: -(-pixels.shape[0] // 2), : -(-pixels.shape[1] // 2)]
            assert pixels.mean((0, 1)) == pytest.approx(entry[key]["means"], abs=0.1), entry["file"]
            assert corner.mean((0, 1)) == pytest.approx(entry[key]["top_left_means"], abs=0.1), entry["file"]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1}])
def test_jpegs_equal_pillows(mode, options):
    file = io.BytesIO()
    Image.fromarray(textured(45, 61)).convert(mode).save(file, "JPEG", **options)
    assert np.array_equal(vision.Decode()(file.getvalue()), Image.open(file).convert("RGB"))


@pytest.mark.parametrize("quality", [5, 75, 100])
@pytest.mark.parametrize(
    "options",
    [{}, {"optimize": True}, {"subsampling": 0}, {"subsampling": 1}, {"restart_marker_rows": 1}, {"mode": "L"}],
)
def test_regions_of_large_jpegs_equal_pillows(quality, options):
    pixels = textured(333, 517)
    pixels[100:200] = np.random.default_rng(0).integers(0, 2, (100, 517, 3)) * 255
    pixels[:40] = 0
    data = encoded(pixels[..., 0] if "mode" in options else pixels, quality=quality, **options)
    whole, crop = np.asarray(Image.open(io.BytesIO(data)).convert("RGB")), vision.RandomCrop((60, 70))
    assert np.array_equal(vision.Decode()(data), whole)
    regions = fl.NumpySlicesDataset([data]).repeat(20).map([vision.Decode(), crop]).batch(20)
    expected = fl.NumpySlicesDataset([whole]).repeat(20).map(crop).batch(20)
    assert np.array_equal(regions.loader(seed=0).peek()[0], expected.loader(seed=0, optimize=False).peek()[0])


def test_sixteen_bits_are_scaled_and_exif_is_off_by_default():
    levels = np.array([[0, 255, 256, 65535]], np.uint16)
    assert vision.Decode()(encoded(levels, "PNG"))[0, :, 0].tolist() == [0, 0, 1, 255]
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = encoded(textured(8, 16), exif=exif)
    assert np.array_equal(vision.Decode(exif_orientation=True)(turned), np.rot90(vision.Decode()(turned), -1))


@pytest.mark.parametrize("optimize", [True, False])
def test_too_many_pixels_are_refused_before_they_are_allocated(optimize):
    data = bytearray(encoded(textured(8, 8)))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 60_000, 60_000)
    tracemalloc.start()
    with pytest.raises(fl.DataError, match="60,000 x 60,000 pixels, more than max_pixels=268,435,456"):
        list(fl.NumpySlicesDataset([bytes(data)]).map(vision.Decode()).loader(optimize=optimize))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
    with pytest.raises(ValueError, match="max_pixels=63"):
        vision.Decode(max_pixels=63)(encoded(textured(8, 8), "PNG"))
