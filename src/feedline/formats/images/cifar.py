"""CIFAR-10 and CIFAR-100, in the binary and in the Python edition."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import DataError
from feedline.formats.images.array_pickle import load_arrays
from feedline.formats.images.small_images import SmallImages, find_files
from feedline.io.files import File, StorageOptions

_PIXELS = 3 * 32 * 32


def _binary(path: File, labels: int) -> list[Array]:
    data, size = np.frombuffer(path.read(), np.uint8), labels + _PIXELS
    if len(data) % size or not len(data):
        place = len(data) - len(data) % size
        raise DataError(f"{path}, byte {place:,}: the file ends {len(data) % size:,} bytes into a record of {size:,}.")
    records = data.reshape(-1, size)
    return [records[:, labels:], *records[:, :labels].T]


def _pickled(path: File, keys: Sequence[str]) -> list[Array]:
    try:
        content = load_arrays(path.read())
    except ValueError as error:
        raise DataError(f"{path}, {error}.") from None
    pixels = content.get("data")
    if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[1:] != (_PIXELS,):
        raise DataError(f"{path}: its 'data' must be a uint8 array with {_PIXELS} columns.")
    columns = [pixels]
    for key in keys:
        labels = content[key].tolist() if isinstance(content.get(key), np.ndarray) else content.get(key)
        if not isinstance(labels, list) or len(labels) != len(pixels) or not set(map(type, labels)) <= {int}:
            raise DataError(f"{path}: its {key!r} must be {len(pixels):,} integers, one for each image.")
        columns.append(np.array(labels))
    return columns


class _Cifar(SmallImages, builtin=True):
    _NAMES: ClassVar[Mapping[str, str]]
    _FOLDERS: ClassVar[Sequence[str]]
    _CLASSES: ClassVar[Mapping[str, int]]

    def __init__(self, dataset_dir: str, usage: str = "all", storage_options: StorageOptions = None) -> None:
        root, stem = File(dataset_dir, storage_options), self._NAMES.get(usage) or "|".join(self._NAMES.values())
        binary, pickled = rf".*({stem}).*\.bin", rf"({stem})(_\d+)?"
        if not (paths := find_files(root, self._FOLDERS, binary) or find_files(root, self._FOLDERS, pickled)):
            archives = [name for name in root.files() if name.endswith((".tar.gz", ".tar", ".zip"))]
            advice = f"; unpack {archives[0]} first" if archives else ""
            raise ValueError(f"{root} has no {stem.replace('|', ' or ')} file of {self.label}{advice}")
        super().__init__(list(self._CLASSES), {path: self._load(path) for path in paths}, max(self._CLASSES.values()))

    def _load(self, path: File) -> list[Array]:
        binary = path.basename.endswith(".bin")
        pixels, *labels = (
            _binary(path, len(self._CLASSES)) if binary else _pickled(path, [f"{c}s" for c in self._CLASSES])
        )
        for (name, count), column in zip(self._CLASSES.items(), labels, strict=True):
            for row in np.flatnonzero((column < 0) | (column >= count))[:1].tolist():
                place = f"byte {row * (len(labels) + _PIXELS):,}" if binary else f"image {row}"
                raise DataError(f"{path}, {place}: its {name} is {column[row]}, but there are {count} classes.")
        return [pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), *labels]


class Cifar10(_Cifar, builtin=True):
    _NAMES: ClassVar = {"train": "data_batch", "test": "test_batch"}
    _FOLDERS = ("cifar-10-batches-bin", "cifar-10-batches-py")
    _CLASSES: ClassVar = {"label": 10}


class Cifar100(_Cifar, builtin=True):
    _NAMES: ClassVar = {"train": "train", "test": "test"}
    _FOLDERS = ("cifar-100-binary", "cifar-100-python")
    _CLASSES: ClassVar = {"coarse_label": 20, "fine_label": 100}
