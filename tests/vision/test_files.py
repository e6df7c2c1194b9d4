import importlib

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from tests.support.images import textured

IMAGE = textured(30, 44)


def test_written_files_are_those_that_pillow_reads(tmp_path):
    vision.write_png(tmp_path / "a.png", IMAGE)
    vision.write_jpeg(str(tmp_path / "a.jpg"), Image.fromarray(IMAGE), 90)
    Image.fromarray(IMAGE).save(tmp_path / "b.jpg", quality=90)
    with Image.open(tmp_path / "a.png") as picture:
        assert np.array_equal(picture, IMAGE)
    assert vision.read_file(tmp_path / "a.jpg").tobytes() == (tmp_path / "b.jpg").read_bytes()
    assert len(vision.encode_png(IMAGE, 0)) > len(vision.encode_png(IMAGE, 9))
    assert len(list(tmp_path.iterdir())) == 3


def test_cmyk_is_read_as_rgb(tmp_path):
    Image.fromarray(IMAGE).convert("CMYK").save(tmp_path / "a.tif")
    assert np.array_equal(vision.read_image(tmp_path / "a.tif"), IMAGE)


def test_bad_files_and_images_are_named(tmp_path):
    vision.write_file(tmp_path / "cut.png", vision.encode_png(IMAGE)[:200])
    with pytest.raises(fl.DataError, match=r"cut\.png cannot be read: the file ends after 200 bytes"):
        vision.read_image(tmp_path / "cut.png")
    with pytest.raises(FileNotFoundError, match=r"none\.png"):
        vision.read_image(tmp_path / "none.png")
    with pytest.raises(FileNotFoundError, match="its folder does not exist"):
        vision.write_png(tmp_path / "none" / "a.png", IMAGE)
    with pytest.raises(ValueError, match="must be uint8 with 1 or 3 channels, not float64"):
        vision.encode_jpeg(IMAGE / 255)
    with pytest.raises(ValueError, match="mode P"):
        vision.encode_png(Image.fromarray(IMAGE).convert("P"))


@pytest.mark.parametrize("path", ["audio.transforms", "audio.utils", "text.utils", "vision.utils"])
def test_mindspores_submodules_hold_their_familys_names(path):
    family, name = path.split(".")
    package = getattr(fl, family)
    module = getattr(package, name)
    assert module is importlib.import_module(f"feedline.{path}")
    assert all(getattr(module, public) is getattr(package, public) for public in package.__all__)
    with pytest.raises(AttributeError, match="leaves out MindSpore's not_random"):
        _ = module.not_random
