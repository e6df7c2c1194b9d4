"""The folders of Pascal VOC, for detection and for segmentation."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import DataError, explain_error
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.formats.annotation_text import read_lines, read_text
from feedline.formats.class_folders import checked_classes
from feedline.formats.image_files import Decrypt, FileStems, ImageFiles, file_content
from feedline.formats.packed import FileList, Ragged
from feedline.vision.decode import as_encoded, open_image

_UNREADABLE = (DataError, FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError)
_FLAGS = {"": 0, "0": 0, "false": 0, "unspecified": 0, "1": 1, "true": 1}


class _Object(NamedTuple):
    name: str
    box: tuple[float, ...]
    difficult: int
    truncated: int


def _ids(root: str, folder: str, usage: str) -> list[str]:
    lists = os.path.join(root, "ImageSets", folder)
    path = os.path.join(lists, f"{usage}.txt")
    if not os.path.isfile(path):
        names = sorted(os.listdir(lists)) if os.path.isdir(lists) else []
        usages = [repr(name[:-4]) for name in names if name.endswith(".txt") and "_" not in name]
        advice = f"usage may be {', '.join(usages)}" if usages else "dataset_dir must be the folder with ImageSets"
        raise ValueError(f"{path} does not exist; {advice}")
    ids = []
    for _, line in read_lines(path):
        # The list of a single class adds 1, 0 (only difficult objects) or -1 (absent).
        *name, flag = line.rsplit(None, 1)
        if "_" not in usage or not name or flag not in ("1", "0", "-1"):
            ids.append(line)
        elif flag != "-1":
            ids.append(name[0])
    if not ids:
        raise DataError(f"{path} lists no image.")
    return ids


def _elements(path: str) -> list[ElementTree.Element]:
    text = read_text(path)
    # The parser gets this very text, and no entity exists without these letters.
    if (at := text.find("<!ENTITY")) >= 0:
        raise DataError(f"{path}, line {text.count(chr(10), 0, at) + 1}: it declares an XML entity, which is refused.")
    try:
        if "\0" in text:
            raise ElementTree.ParseError(f"character {text.index(chr(0))} is NUL")
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise DataError(f"{path}: it is not valid XML: {error}.") from None
    if root.tag != "annotation" and root.find("object") is None:
        raise DataError(f"{path}: its root element is <{root.tag}>, not <annotation>.")
    return root.findall("object")


def _text(element: ElementTree.Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _object(element: ElementTree.Element) -> _Object:
    if not (name := _text(element, "name")):
        raise ValueError("it has no <name>")
    if (box := element.find("bndbox")) is None:
        raise ValueError("it has no <bndbox>")
    corners = []
    for tag in ("xmin", "ymin", "xmax", "ymax"):
        try:
            corners.append(float(_text(box, tag)))
        except ValueError:
            raise ValueError(f"its <{tag}> is {_text(box, tag)!r:.40}, not a number") from None
    left, top, right, bottom = corners
    if not (left <= right and top <= bottom and math.hypot(*corners) < 1e38):
        raise ValueError(f"({left:g}, {top:g}) and ({right:g}, {bottom:g}) are not a box's top left and bottom right")
    flags = []
    for tag in ("difficult", "truncated"):
        if (flag := _FLAGS.get(_text(element, tag).lower())) is None:
            raise ValueError(f"its <{tag}> is {_text(element, tag)!r:.40}, not 0 or 1")
        flags.append(flag)
    return _Object(name, (left, top, right - left, bottom - top), *flags)


def _objects(path: str) -> Iterator[_Object]:
    for number, element in enumerate(_elements(path), 1):
        try:
            yield _object(element)
        except ValueError as error:
            raise DataError(f"{path}, object {number}: {error}.") from None


def _all_classes(folder: str, parsed: Mapping[str, list[_Object]]) -> dict[str, int]:
    """Numbers the names in every annotation file, so that all splits agree."""
    names = {found.name for objects in parsed.values() for found in objects}
    for parent, _, files in os.walk(folder):
        for file in files:
            if file.endswith(".xml") and not file.startswith(".") and os.path.join(parent, file) not in parsed:
                with contextlib.suppress(*_UNREADABLE):
                    names.update([found.name for found in _objects(os.path.join(parent, file))])
    return {name: number for number, name in enumerate(sorted(names))}


def _images(root: str, ids: list[str]) -> FileList:
    return FileList(os.path.join(root, "JPEGImages"), [f"{name}.jpg" for name in ids])


class VocDetection(ImageFiles):
    label_columns = ("label",)

    def __init__(
        self,
        root: str,
        usage: str = "train",
        class_indexing: Mapping[str, int] | None = None,
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
    ) -> None:
        given, folder = checked_classes(class_indexing, 0), os.path.join(root, "Annotations")
        listed = [(name, os.path.join(folder, f"{name}.xml")) for name in _ids(root, "Main", usage)]
        parsed, faults = {}, {}
        for _, path in listed:
            try:
                parsed[path] = [found for found in _objects(path) if not given or found.name in given]
            except _UNREADABLE as error:
                faults[path] = f"{path} does not exist" if isinstance(error, OSError) else explain_error(error)
        self.classes = given or _all_classes(folder, parsed)
        listed = [(name, path) for name, path in listed if not given or path in faults or parsed[path]]
        if not listed:
            raise ValueError(f"no image of usage {usage!r} in {root} has a class of class_indexing: {list(given)}")

        rows, files = [parsed.get(path, []) for _, path in listed], _images(root, [name for name, _ in listed])
        columns: dict[str, Any] = {
            "bbox": Ragged.of([[found.box for found in row] for row in rows], np.float32, 4),
            "label": Ragged.of([[self.classes[found.name] for found in row] for row in rows], np.uint32, 1),
            "difficult": Ragged.of([[found.difficult for found in row] for row in rows], np.uint32, 1),
            "truncate": Ragged.of([[found.truncated for found in row] for row in rows], np.uint32, 1),
        }
        if extra_metadata:
            columns[FileStems.NAME] = FileStems(files)
        by_row = {row: faults[path] for row, (_, path) in enumerate(listed) if path in faults}
        super().__init__(files, columns, decrypt, by_row)

    def class_indexing(self) -> dict[str, int]:
        return dict(self.classes)


class _Masks:
    def __init__(self, files: FileList, decrypt: Decrypt | None) -> None:
        self._files, self._decrypt = files, decrypt

    def __getitem__(self, index: int) -> Array:
        return file_content(self._files.path(index), self._decrypt)

    def arrays(self) -> tuple[Array]:
        return (np.frombuffer(self._files.identity().encode(), np.uint8),)


class VocSegmentation(ImageFiles):
    def __init__(
        self, root: str, usage: str = "train", extra_metadata: bool = False, decrypt: Decrypt | None = None
    ) -> None:
        ids = _ids(root, "Segmentation", usage)
        files, masks = _images(root, ids), [f"{name}.png" for name in ids]
        columns: dict[str, Any] = {"target": _Masks(FileList(os.path.join(root, "SegmentationClass"), masks), decrypt)}
        if extra_metadata:
            columns[FileStems.NAME] = FileStems(files)
        super().__init__(files, columns, decrypt)


@functools.cache
def _palette() -> tuple[Array, Array]:
    """VOC's colours in ascending order, and their class numbers. A number's bits are dealt to the channels in turn."""
    numbers = np.arange(256)
    colours = sum((numbers >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))
    return np.sort(colours), np.argsort(colours).astype(np.uint8)


class DecodeMask(Transform):
    """Decodes a mask to class numbers: its palette indices, its grey levels, or the numbers of VOC's colours."""

    def compute(self, data: Any) -> Array:
        image = open_image(as_encoded(data).tobytes())
        if len(image.getbands()) == 1:
            return np.array(image, np.uint8 if image.mode == "1" else None)
        pixels = np.asarray(image.convert("RGB"))
        colours, numbers = _palette()
        found = pixels @ np.array([1 << 16, 1 << 8, 1])
        places = np.searchsorted(colours, found).clip(max=255)
        if (known := colours[places] == found).all():
            return np.asarray(numbers[places])
        if (pixels == pixels[..., :1]).all():
            return pixels[..., 0].copy()
        y, x = np.argwhere(~known)[0]
        raise ValueError(f"the mask's colour {pixels[y, x].tolist()} at x={x}, y={y} stands for no class in VOC")

    def output_spec(self, spec: Spec) -> Spec:
        return Spec((None, None))
