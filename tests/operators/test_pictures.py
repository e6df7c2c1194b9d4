import numpy as np
from PIL import Image

from docs import build_operators
from docs.reference import names

FOLDER = build_operators.DOCS / build_operators.FOLDER
FIX = "run python docs/build_operators.py"


def test_each_operator_on_images_and_sound_has_a_picture():
    for module in build_operators.PAINTERS:
        operators = [path for path, value in names.exported(f"feedline.{module}").items() if hasattr(value, "compute")]
        assert operators and [path for path in operators if not build_operators.picture_of(path)] == []


def test_the_pictures_are_up_to_date_and_small():
    drawn = dict(build_operators.pictures())
    assert sorted(path.name for path in FOLDER.iterdir()) == sorted(drawn), FIX
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 1.5e6
    for name, picture in drawn.items():
        with Image.open(FOLDER / name) as stored:
            assert stored.size == picture.size, f"{name}: {FIX}"
            # JPEG's own error is in the fine detail, which this averages out.
            assert np.abs(np.asarray(stored.reduce(8), float) - picture.reduce(8)).max() < 12, f"{name}: {FIX}"
