"""The folders of Pascal VOC, for detection and for segmentation."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import DataError, explain_error
from feedline.core.notices import Notice, report
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.formats.class_folders import checked_classes, numbered_classes
from feedline.formats.file_list import FileList
from feedline.formats.images.image_files import Decrypt, FileStems, ImageFiles, file_content
from feedline.formats.images.image_folder import IMAGE_EXTENSIONS
from feedline.formats.packed import Ragged
from feedline.formats.text.annotations import read_lines, read_text
from feedline.io import remote
from feedline.io.files import File, StorageOptions
from feedline.vision.encoded import as_encoded, open_image

_FLAGS = {"": 0, "0": 0, "false": 0, "unspecified": 0, "1": 1, "true": 1}


class _Object(NamedTuple):
    name: str
    box: tuple[float, ...]
    difficult: int
    truncated: int


def _ids(root: File, folder: str, usage: str) -> list[str]:
    path = root / "ImageSets" / folder / f"{usage}.txt"
    if not path.is_file():
        usages = [repr(name[:-4]) for name in path.parent.files() if name.endswith(".txt") and "_" not in name]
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


def _elements(path: File) -> list[ElementTree.Element]:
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


def _objects(path: File) -> Iterator[_Object]:
    for number, element in enumerate(_elements(path), 1):
        try:
            yield _object(element)
        except ValueError as error:
            raise DataError(f"{path}, object {number}: {error}.") from None


def _annotation(path: File) -> list[_Object] | str:
    """The objects, or why they cannot be read."""
    try:
        return list(_objects(path))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return f"{path} does not exist"
    except (DataError, ValueError) as error:
        return explain_error(error)


def _images(root: File, ids: list[str]) -> FileList:
    """Many datasets in this layout have PNG files, or another spelling of ".jpg"."""
    folder, names = root / "JPEGImages", [f"{name}.jpg" for name in ids]
    if folder.remote and (folder / names[0]).is_file():
        return FileList(folder, names)
    present = folder.files(depth=None)
    others = {name.rpartition(".")[0]: name for name in reversed(present) if name.lower().endswith(IMAGE_EXTENSIONS)}
    listed = set(present)
    return FileList(folder, [usual if usual in listed else others.get(usual[:-4], usual) for usual in names])


class VocDetection(ImageFiles, builtin=True):
    label_columns = ("label",)

    def __init__(
        self,
        dataset_dir: str,
        usage: str = "train",
        class_indexing: Mapping[str, int] | None = None,
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        root, given = File(dataset_dir, storage_options), checked_classes(class_indexing, 0)
        ids, folder = _ids(root, "Main", usage), root / "Annotations"
        # Classes are numbered over every annotation file, so that all splits agree.
        others = [] if given else [name[:-4] for name in folder.files(depth=None) if name.endswith(".xml")]
        if root.remote and not (given or others):
            raise ValueError(f"{folder} cannot be listed to find all the classes; name them in class_indexing")
        names = list(dict.fromkeys([*ids, *others]))
        results = dict(
            zip(names, remote.each(_annotation, [folder / f"{n}.xml" for n in names], root.remote), strict=True)
        )
        faults = {name: result for name, result in results.items() if isinstance(result, str)}
        parsed = {
            name: [found for found in result if not given or found.name in given]
            for name, result in results.items()
            if not isinstance(result, str)
        }
        self.classes = given or numbered_classes((found.name for row in parsed.values() for found in row), folder)
        # The faults of this split's own images are raised at their rows.
        if unread := sorted(faults.keys() - set(ids)):
            finding = f"{faults[unread[0]].removesuffix('.')}, so the classes are numbered without that file"
            advice = "Mend it, or fix the labels with class_indexing="
            report(Notice(f"classes of {folder}", finding, advice, count=len(unread)))
        if not (ids := [name for name in ids if not given or name in faults or parsed[name]]):
            raise ValueError(f"no image of usage {usage!r} in {root} has a class of class_indexing: {list(given)}")

        rows, files = [parsed.get(name, []) for name in ids], _images(root, ids)
        columns: dict[str, Any] = {
            "bbox": Ragged.of([[found.box for found in row] for row in rows], np.float32, 4),
            "label": Ragged.of([[self.classes[found.name] for found in row] for row in rows], np.uint32, 1),
            "difficult": Ragged.of([[found.difficult for found in row] for row in rows], np.uint32, 1),
            "truncate": Ragged.of([[found.truncated for found in row] for row in rows], np.uint32, 1),
        }
        if extra_metadata:
            columns[FileStems.NAME] = FileStems(files)
        by_row = {row: faults[name] for row, name in enumerate(ids) if name in faults}
        super().__init__(files, columns, decrypt, by_row)

    def class_indexing(self) -> dict[str, int]:
        return dict(self.classes)


class _Masks:
    def __init__(self, files: FileList, decrypt: Decrypt | None) -> None:
        self._files, self._decrypt = files, decrypt
        self.remote_ranges = files.remote_ranges

    def __getitem__(self, index: int) -> Array:
        return file_content(self._files, index, self._decrypt)

    def arrays(self) -> tuple[Array]:
        return (np.frombuffer(self._files.identity().encode(), np.uint8),)


class VocSegmentation(ImageFiles, builtin=True):
    def __init__(
        self,
        dataset_dir: str,
        usage: str = "train",
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        root = File(dataset_dir, storage_options)
        ids = _ids(root, "Segmentation", usage)
        files, masks = _images(root, ids), [f"{name}.png" for name in ids]
        columns: dict[str, Any] = {"target": _Masks(FileList(root / "SegmentationClass", masks), decrypt)}
        if extra_metadata:
            columns[FileStems.NAME] = FileStems(files)
        super().__init__(files, columns, decrypt)


@functools.cache
def _palette() -> tuple[Array, Array]:
    """VOC's colours in ascending order, and their class numbers. A number's bits are dealt to the channels in turn."""
    numbers = np.arange(256)
    colours = sum((numbers >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))
    return np.sort(colours), np.argsort(colours).astype(np.uint8)


class DecodeMask(Transform, builtin=True):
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
