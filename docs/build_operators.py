"""Draws the operators' pictures for the reference. Run it as `python docs/build_operators.py`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent))

from docs.pictures import audio, vision  # noqa: E402

PAINTERS = {"vision": vision, "audio": audio}
FOLDER = "operators"


def picture_of(path: str) -> tuple[str, str] | None:
    """For a name such as `feedline.vision.Resize`: its picture's path in the manual, and the call that it shows."""
    module, _, name = path.removeprefix("feedline.").partition(".")
    example = PAINTERS[module].EXAMPLES.get(name) if module in PAINTERS else None
    return example and (f"{FOLDER}/{module}-{name}.jpg", example.code)


def pictures() -> Iterator[tuple[str, Image.Image]]:
    for module, painter in PAINTERS.items():
        for name, example in painter.EXAMPLES.items():
            yield f"{module}-{name}.jpg", painter.draw(example)


def main() -> None:
    drawn = dict(pictures())
    (DOCS / FOLDER).mkdir(exist_ok=True)
    for path in (DOCS / FOLDER).glob("*.jpg"):
        path.unlink()
    for name, picture in drawn.items():
        picture.save(DOCS / FOLDER / name, quality=80, optimize=True, subsampling=0)


if __name__ == "__main__":
    main()
