import re

import numpy as np
from PIL import Image

from docs import build_operators

FOLDER = build_operators.DOCS / build_operators.FOLDER
FIX = "run python docs/build_operators.py"


def test_the_page_is_up_to_date():
    assert (build_operators.DOCS / "operators.md").read_text(encoding="utf-8") == build_operators.page(), FIX


def test_the_pictures_are_up_to_date_and_small():
    drawn = dict(build_operators.pictures())
    linked = re.findall(rf"\({build_operators.FOLDER}/(.*?)\)", build_operators.page())
    assert sorted(path.name for path in FOLDER.iterdir()) == sorted(drawn) == sorted(linked), FIX
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 1.5e6
    for name, picture in drawn.items():
        with Image.open(FOLDER / name) as stored:
            assert stored.size == picture.size, f"{name}: {FIX}"
            # JPEG's own error is in the fine detail, which this averages out.
            assert np.abs(np.asarray(stored.reduce(8), float) - picture.reduce(8)).max() < 12, f"{name}: {FIX}"
