"""CelebA's lists of attributes and partitions."""

from collections.abc import Collection, Iterator

import numpy as np

from feedline.core.errors import DataError
from feedline.formats.class_folders import file_endings
from feedline.formats.file_list import FileList
from feedline.formats.images.image_files import Decrypt, ImageFiles
from feedline.formats.text.annotations import read_lines
from feedline.io.files import File, StorageOptions

PARTITIONS = {"train": "0", "valid": "1", "test": "2"}

_IMAGE_FOLDERS = ("", "img_align_celeba", "img_celeba")


def _list(root: File, stem: str) -> tuple[File, Iterator[tuple[int, str]]]:
    if not (path := root / f"{stem}.txt").is_file():
        raise ValueError(f"{path} does not exist; dataset_dir must be the folder with CelebA's lists")
    return path, read_lines(path)


def _attributes(root: File) -> tuple[int, list[tuple[str, str]]]:
    """The number of attributes, and each file's name with its attributes as a string of 0 and 1."""
    path, lines = _list(root, "list_attr_celeba")
    _, header = next(lines, (0, ""))
    stated = header if header.isdecimal() else None
    if stated is not None:
        _, header = next(lines, (0, ""))
    names = header.split()
    if not names or names[-1] in ("1", "-1"):
        raise DataError(f"{path}: it must begin with the number of images and a line of attribute names.")
    rows = []
    for number, line in lines:
        name, *values = line.rsplit(None, len(names))
        if len(values) != len(names) or not set(values) <= {"1", "-1"} or name.endswith((" 1", " -1")):
            raise DataError(f"{path}, line {number}: it must hold a file's name and {len(names)} values of 1 or -1.")
        rows.append((name, "".join(values).replace("-1", "0")))
    if stated not in (None, str(len(rows))):
        raise DataError(f"{path}, line 1: it announces {stated:.20} images, but the file lists {len(rows)}.")
    return len(names), rows


def _in_partition(root: File, usage: str, rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    path, lines = _list(root, "list_eval_partition")
    partitions = {}
    for number, line in lines:
        *name, partition = line.rsplit(None, 1)
        if not name or partition not in PARTITIONS.values():
            raise DataError(f"{path}, line {number}: it must hold a file's name and 0, 1 or 2.")
        partitions[name[0]] = partition
    if missing := [name for name, _ in rows if name not in partitions]:
        raise DataError(f"{path}: it has no line for {missing[0]}, which the list of attributes names.")
    return [row for row in rows if partitions[row[0]] == PARTITIONS[usage]]


class CelebA(ImageFiles, builtin=True):
    label_columns = ("attr",)

    def __init__(
        self,
        dataset_dir: str,
        usage: str = "all",
        extensions: Collection[str] | None = None,
        decrypt: Decrypt | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        root = File(dataset_dir, storage_options)
        width, rows = _attributes(root)
        if usage != "all":
            rows = _in_partition(root, usage, rows)
        if extensions:
            endings = file_endings(extensions)
            rows = [row for row in rows if row[0].lower().endswith(endings)]
        if not rows:
            raise ValueError(f"{root} lists no {' or '.join(extensions or ['image'])} file for usage {usage!r}")
        folder = next((root / name for name in _IMAGE_FOLDERS if (root / name / rows[0][0]).is_file()), root)
        digits = np.frombuffer("".join(bits for _, bits in rows).encode(), np.uint8)
        attributes = (digits - ord("0")).astype(np.uint32).reshape(-1, width)
        super().__init__(FileList(folder, [name for name, _ in rows]), {"attr": attributes}, decrypt)
