import numpy as np
import pytest
from PIL import Image

from tests.support.images import textured


@pytest.fixture(scope="session", params=["drawn", "real"])
def photo(request):
    if request.param == "drawn":
        return textured(75, 102)
    path = sorted((request.getfixturevalue("shared_data") / "imagenet").glob("*/*"))[7]
    with Image.open(path) as image:
        return np.array(image.convert("RGB").resize((121, 90)))
