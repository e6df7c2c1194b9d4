import io
import warnings

import cv2
import numpy as np
import pyarrow as pa
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

import feedline as fl
from feedline import vision

RNG = np.random.default_rng(0)
PHOTO = RNG.integers(0, 255, (20, 30, 3), np.uint8)


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def saved(pixels, format, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def turned(format, orientation=6):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(PHOTO, format, exif=exif)
    return data, np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("bands", [1, 3, 13])
def test_keep_depth_gives_a_tiff_s_own_values(dtype, bands):
    pixels, decode = (RNG.random((6, 7, bands)) * 4000).astype(np.int64).astype(dtype), vision.Decode(keep_depth=True)
    files = [tiff(pixels[..., 0], byteorder=">")]
    if bands > 1:
        files = [
            tiff(pixels, photometric="minisblack", planarconfig="contig", compression="zlib"),
            tiff(pixels.transpose(2, 0, 1), photometric="minisblack", planarconfig="separate"),
        ]
    for file in files:
        assert decode(file).dtype == dtype and np.array_equal(decode(file), pixels)


def test_keep_depth_of_other_formats():
    deep, decode = RNG.integers(0, 4096, (6, 7, 3), np.uint16), vision.Decode(keep_depth=True)
    assert np.array_equal(decode(cv2.imencode(".png", deep[..., ::-1])[1].tobytes()), deep)
    assert np.array_equal(decode(saved(deep[..., 0], "PNG")), deep[..., :1])
    assert np.array_equal(decode(saved(deep[..., 0], "TIFF", compression="tiff_lzw")), deep[..., :1])
    assert np.array_equal(decode(saved(PHOTO, "JPEG")), vision.Decode()(saved(PHOTO, "JPEG")))
    with pytest.raises(ValueError, match="damaged"):
        decode(tiff(deep)[:-20])
    with pytest.raises(ValueError, match="more than max_pixels"):
        vision.Decode(keep_depth=True, max_pixels=41)(tiff(deep))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_keep_depth_turns_as_pillow_does(orientation):
    data, upright = turned("PNG", orientation)
    assert np.array_equal(vision.Decode(keep_depth=True, exif_orientation=True)(data), upright)


@pytest.mark.parametrize(
    ("pixels", "message", "levels"),
    [
        (np.linspace(0, 1, 64, dtype="f4"), "stretched to 0..255", 64),
        (np.linspace(-1, 1, 64, dtype="f4"), "floats run from -1 to 1", 2),
        (np.linspace(0, 4095, 64).astype("u2"), "become 16 of 256 levels", 16),
    ],
)
def test_lost_range_is_told_once_with_its_file(tmp_path, pixels, message, levels):
    (tmp_path / "a").mkdir()
    for number in range(3):
        (tmp_path / f"a/{number}.tif").write_bytes(tiff(pixels.reshape(8, 8)))
    with pytest.warns(fl.FeedlineWarning, match=f"0.tif: .*{message}.*keep_depth=True") as caught:
        images = [image for image, _ in fl.ImageFolderDataset(tmp_path, decode=True, shuffle=False)]
    assert len(caught) == 1 and len(np.unique(images[0])) == levels


def test_sound_files_are_not_called_damaged():
    with pytest.raises(ValueError, match=r"^its bands have no RGB form.*keep_depth=True"):
        vision.Decode()(tiff(np.ones((4, 4, 13), "u2"), photometric="minisblack", planarconfig="contig"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.array_equal(vision.Decode()(saved(PHOTO, "PNG", icc_profile=bytes(2**21))), PHOTO)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("optimize", [False, True])
def test_hugging_face_s_images_come_upright(format, optimize):
    import datasets

    (data, upright), plain = turned(format), saved(PHOTO, format)
    files = [{"bytes": data, "path": "a"}, {"bytes": plain, "path": None}]
    held = datasets.Dataset.from_dict({"image": files}).cast_column("image", datasets.Image())
    for dataset in (
        fl.from_huggingface(held),
        fl.from_huggingface(held).cache(),
        fl.from_arrow(pa.table({"image": files})),
    ):
        loader = dataset.map([vision.Decode(), vision.HWC2CHW()]).loader(optimize=optimize)
        for _ in range(2):
            first, second = (image.transpose(1, 2, 0) for (image,) in loader)
            assert np.array_equal(first, upright) and second.shape == PHOTO.shape
    assert vision.Decode()(data).shape == PHOTO.shape


class Plain(ImageFile.ImageFile):
    format = "PLAIN"

    def _open(self):
        self._size, self._mode = (30, 20), "RGB"
        self.tile = [ImageFile._Tile("raw", (0, 0, 30, 20), 5, "RGB")]


def test_a_registered_plugin_is_used(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/0.plain").write_bytes(b"PLAIN" + PHOTO.tobytes())
    (tmp_path / "a/1.png").write_bytes(saved(PHOTO, "PNG"))
    with pytest.warns(fl.FeedlineWarning, match="files of another kind: a/0.plain"):
        assert len(fl.ImageFolderDataset(tmp_path)) == 1
    monkeypatch.setitem(Image.OPEN, "PLAIN", (Plain, lambda head: head.startswith(b"PLAIN")))
    monkeypatch.setitem(Image.EXTENSION, ".plain", "PLAIN")
    assert [np.array_equal(image, PHOTO) for image, _ in fl.ImageFolderDataset(tmp_path, decode=True)] == [True, True]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
def test_a_sound_tiff_of_many_planes_is_never_called_damaged(dtype, photometric):
    file = tiff(RNG.integers(0, 255, (5, 6, 7)).astype(dtype), photometric=photometric, planarconfig="separate")
    try:
        assert vision.Decode()(file).shape == (6, 7, 3)
    except ValueError as error:
        assert "keep_depth=True" in str(error) and "damaged" not in str(error)


def test_further_pages_of_a_tiff_are_told():
    file = saved(PHOTO, "TIFF", save_all=True, append_images=[Image.fromarray(PHOTO[::-1])])
    with pytest.warns(fl.FeedlineWarning, match="several pages"):
        assert np.array_equal(vision.Decode()(file), PHOTO)
