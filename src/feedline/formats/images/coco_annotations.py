"""Parses COCO's annotation files, for its five tasks."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import DataError
from feedline.core.notices import Notice, report
from feedline.formats.images.coco_masks import InstanceMasks, outline
from feedline.formats.images.coco_segmentation import numbers, segmentation_rows
from feedline.formats.packed import Ragged, Strings, offsets_of
from feedline.formats.text.annotations import member, parse_json, read_text
from feedline.io.files import File

Item = tuple[Any, ...]


class _Vectors:
    """For each image, its vectors as the rows of a matrix, filled up with -1."""

    def __init__(self, images: Sequence[Sequence[Array]]) -> None:
        vectors = [vector for image in images for vector in image]
        self._values = Ragged(np.concatenate([np.zeros(0, np.float32), *vectors]), (sum(map(len, i)) for i in images))
        self._lengths = Ragged(np.fromiter(map(len, vectors), np.int64), map(len, images))

    def __getitem__(self, index: int) -> Array:
        lengths = self._lengths[index]
        matrix = np.full((len(lengths), lengths.max(initial=0)), -1, np.float32)
        matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = self._values[index]
        return matrix

    def arrays(self) -> tuple[Array, ...]:
        return *self._values.arrays(), *self._lengths.arrays()

    @classmethod
    def from_arrays(cls, *arrays: Array) -> "_Vectors":
        vectors = cls(())
        vectors._values, vectors._lengths = Ragged.from_arrays(*arrays[:2]), Ragged.from_arrays(*arrays[2:])
        return vectors


class _Captions:
    def __init__(self, images: Sequence[Sequence[str]]) -> None:
        self._texts = Strings([text.encode(errors="surrogatepass") for image in images for text in image])
        self._offsets = offsets_of(map(len, images))

    def __getitem__(self, index: int) -> Array:
        places = range(self._offsets[index], self._offsets[index + 1])
        return np.array([self._texts[place].decode(errors="surrogatepass") for place in places], str).reshape(-1, 1)

    def arrays(self) -> tuple[Array, ...]:
        return *self._texts.arrays(), self._offsets

    @classmethod
    def from_arrays(cls, *arrays: Array) -> "_Captions":
        captions = cls(())
        captions._texts, captions._offsets = Strings.from_arrays(*arrays[:2]), arrays[2]
        return captions


def _boxes(images: Sequence[Sequence[Any]]) -> Ragged:
    return Ragged.of(images, np.float32, 4)


def _counts(images: Sequence[Sequence[Any]]) -> Ragged:
    return Ragged.of(images, np.uint32, 1)


def _count(record: Any, key: str, default: int | None = None) -> int:
    value = record.get(key, default)
    if value is None:
        raise ValueError(f"it has no {key!r}")
    if not (isinstance(value, int | float) and 0 <= value < 2**32 and (key == "area" or value == int(value))):
        raise ValueError(f"its {key!r} is {value!r:.40}, not an integer from 0 to {2**32 - 1}")
    return int(value)


def _object(record: Any, categories: Collection[int]) -> Item:
    box = member(record, "bbox", list)
    if len(box) != 4 or not set(map(type, box)) <= {int, float} or not math.hypot(*box) < 1e38:
        raise ValueError(f"its 'bbox' is {box!r:.60}, not four numbers")
    if (category := _count(record, "category_id")) not in categories:
        raise ValueError(f"its category_id {category} is not among the file's 'categories'")
    return box, category, _count(record, "iscrowd", 0)


def _detection(record: Any, categories: Collection[int]) -> list[Item]:
    return [_object(record, categories)]


def _panoptic(record: Any, categories: Collection[int]) -> list[Item]:
    return [(*_object(part, categories), _count(part, "area")) for part in member(record, "segments_info", list)]


def _stuff(record: Any, categories: Collection[int]) -> list[Item]:
    return [(row, _count(record, "iscrowd", 0)) for row in segmentation_rows(record)]


def _keypoint(record: Any, categories: Collection[int]) -> list[Item]:
    points = numbers(member(record, "keypoints", list), "'keypoints'")
    if len(points) % 3:
        raise ValueError(f"its 'keypoints' has {len(points)} numbers, where each point needs three")
    return [(points, _count(record, "num_keypoints", int(np.count_nonzero(points[2::3]))))]


def _caption(record: Any, categories: Collection[int]) -> list[Item]:
    return [(member(record, "caption", str),)]


@dataclass(frozen=True)
class _Task:
    key: str
    items: Callable[[Any, Collection[int]], list[Item]]
    columns: dict[str, Callable[[Sequence[Sequence[Any]]], Any]]


TASKS = {
    "Detection": _Task("bbox", _detection, {"bbox": _boxes, "category_id": _counts, "iscrowd": _counts}),
    "Stuff": _Task("segmentation", _stuff, {"segmentation": _Vectors, "iscrowd": _counts}),
    "Panoptic": _Task(
        "segments_info", _panoptic, {"bbox": _boxes, "category_id": _counts, "iscrowd": _counts, "area": _counts}
    ),
    "Keypoint": _Task("keypoints", _keypoint, {"keypoints": _Vectors, "num_keypoints": _counts}),
    "Captioning": _Task("caption", _caption, {"captions": _Captions}),
}


def _load(path: File, *tasks: str) -> Any:
    unused = [TASKS[other].key for other in ("Stuff", "Keypoint") if other not in tasks]

    def lighten(record: dict[str, Any]) -> dict[str, Any]:
        # Polygons are most of a file, and would take gigabytes as Python lists.
        for key in unused:
            if key in record:
                record[key] = None
        return record

    return parse_json(read_text(path), path, object_hook=lighten)


def _entries(path: File, document: Any, section: str, **members: tuple[type, ...]) -> Iterator[tuple[Any, ...]]:
    """Each entry of a section, followed by the named members of it."""
    place = str(path)
    try:
        entries = member(document, section, list)
        for number, entry in enumerate(entries):
            place = f"{path}, {section}[{number}]"
            yield entry, *[member(entry, key, *kinds) for key, kinds in members.items()]
    except ValueError as error:
        raise DataError(f"{place}: {error}.") from None


class Annotations(NamedTuple):
    """The images' file names, the columns after `image`, the classes, and why some rows cannot be used."""

    names: Strings
    columns: dict[str, Any]
    classes: dict[str, list[int]]
    faults: dict[int, str]


def restored_column(name: str, arrays: Sequence[Array]) -> Any:
    """From what its `arrays()` gave."""
    kinds: dict[str, Any] = {
        "segmentation": _Vectors,
        "keypoints": _Vectors,
        "captions": _Captions,
        "masks": InstanceMasks,
    }
    return arrays[0] if name == "image_id" else kinds.get(name, Ragged).from_arrays(*arrays)


def parse_annotations(path: File, task: str, instance_masks: bool, image_ids: bool) -> Annotations:
    kind = TASKS[task]
    document = _load(path, task, "Stuff") if instance_masks else _load(path, task)
    images = list(_entries(path, document, "images", id=(int, float, str), file_name=(str,)))
    annotations = list(_entries(path, document, "annotations", image_id=(int, float, str)))
    _check_task(path, task, [record for record, _ in annotations])
    if instance_masks and not any("segmentation" in record for record, _ in annotations):
        raise DataError(f"{path}: no annotation has the 'segmentation' that instance_masks=True reads.")
    classes: dict[str, list[int]] = {}
    categories = set()
    if "category_id" in kind.columns:
        for entry, number, name in _entries(path, document, "categories", id=(int, float), name=(str,)):
            flags = [int(bool(entry.get("isthing")))] if task == "Panoptic" else []
            if name in classes and classes[name][0] != number:
                finding = f"the categories {classes[name][0]} and {number} are both named {name!r}"
                advice = "The rows keep both ids, but get_class_indexing() gives only the later"
                report(Notice(f"categories of {path}", finding, advice, str(path)))
            classes[name] = [int(number) if number % 1 == 0 else number, *flags]
            categories.add(number)

    items: dict[int | str, list[Item]] = {}
    faults: dict[int | str, str] = {}
    entries = {image: entry for entry, image, _ in images}
    for number, (record, image) in enumerate(annotations):
        found = items.setdefault(image, [])
        try:
            masks = [outline(record, entries.get(image, {}))] if instance_masks else []
            found += [(*item, *masks) for item in kind.items(record, categories)]
        except (ValueError, OverflowError) as error:
            faults.setdefault(image, f"{path}, annotations[{number}]: {error}")
    _check_ids(path, [image for _, image, _ in images], items.keys())

    rows = [(image, name) for _, image, name in images if image in items]
    if bare := [name for _, image, name in images if image not in items]:
        finding = f"images without annotations are left out: {len(bare):,} of {len(images):,}, such as {bare[0]!r}"
        report(Notice(f"bare images of {path}", finding, "Remove them from 'images' if that is meant", str(path)))
    names = [name.replace("\\", "/").encode(errors="replace") for _, name in rows]
    packers = kind.columns | ({"masks": InstanceMasks} if instance_masks else {})
    columns = {
        name: pack([[item[place] for item in items[image]] for image, _ in rows])
        for place, (name, pack) in enumerate(packers.items())
    }
    if image_ids:
        columns["image_id"] = _ids([image for image, _ in rows])
    return Annotations(
        Strings(names), columns, classes, {row: faults[i] for row, (i, _) in enumerate(rows) if i in faults}
    )


def _ids(ids: Sequence[Any]) -> Array:
    """int64, or text if any id is something else."""
    whole = all(not isinstance(value, str) and value % 1 == 0 and -(2**63) <= value < 2**63 for value in ids)
    return np.array([int(value) for value in ids], np.int64) if whole else np.array([str(value) for value in ids])


def _check_task(path: File, task: str, annotations: list[dict[str, Any]]) -> None:
    if not annotations:
        raise DataError(f"{path}: its 'annotations' is empty, so it has no rows.")
    if not any(TASKS[task].key in record for record in annotations):
        fitting = [f"task={other!r}" for other, kind in TASKS.items() if kind.key in annotations[0]]
        advice = f" Pass {' or '.join(fitting)}." if fitting else ""
        raise DataError(f"{path}: no annotation has the {TASKS[task].key!r} that task={task!r} reads.{advice}")


def _check_ids(path: File, listed: list[int | str], annotated: Collection[int | str]) -> None:
    seen: set[int | str] = set()
    for number, image in enumerate(listed):
        if image in seen:
            raise DataError(f"{path}, images[{number}]: an earlier image has the same id, {image!r}.")
        seen.add(image)
    if unknown := [image for image in annotated if image not in seen]:
        cause = f"{path}: annotations refer to {len(unknown):,} ids that are not in 'images', such as {unknown[0]!r}."
        if len(unknown) == len(annotated):
            raise DataError(cause)
        report(Notice(f"unknown images of {path}", cause.removesuffix("."), "They are left out."))
