"""The IDX files of MNIST and Fashion-MNIST, plain or gzipped."""

import gzip
import io
import math
import re
import struct
import zlib
from typing import Any

import numpy as np

from feedline.core.columns import Array
from feedline.core.errors import DataError
from feedline.formats.images.small_images import SmallImages, find_files
from feedline.io.files import File, StorageOptions

_PREFIXES = {"train": "train", "test": "t10k", "all": "(train|t10k)"}
_PIECE = 2**24


def _read_idx(path: File, axes: int) -> Array:
    data = path.read()
    file = io.BytesIO(data)
    try:
        return _parse(gzip.GzipFile(fileobj=file) if data.startswith(b"\x1f\x8b") else file, path, axes)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path}, byte {file.tell():,}: its gzip data is damaged: {error}.") from None


def _parse(file: Any, path: File, axes: int) -> Array:
    start = 4 + 4 * axes
    header = file.read(start)
    if len(header) < start or header[:4] != bytes([0, 0, 8, axes]):
        kind = "images" if axes == 3 else "labels"
        raise DataError(f"{path}, byte 0: it starts with {header[:8]!r}, which is not the header of IDX {kind}.")
    shape = struct.unpack(f">{axes}I", header[4:])
    size, data = math.prod(shape), bytearray()
    # In pieces, so that memory follows what the file holds and not what it claims.
    while len(data) <= size and (piece := file.read(_PIECE)):
        data += piece
    if len(data) != size or not size:
        cause = "goes on" if len(data) > size else "ends"
        raise DataError(
            f"{path}, byte {start + min(size, len(data)):,}: the file {cause} here, "
            f"but its header announces {' x '.join(map(str, shape))} values."
        )
    return np.frombuffer(data, np.uint8).reshape(shape)


def _key(path: File) -> str:
    """What the images and the labels of one set have in common, gzipped or not."""
    return re.sub(r"-(images|labels)[-.]idx\d-ubyte|\.gz$", "", path.basename)


class Mnist(SmallImages, builtin=True):
    _DOWNLOAD = "MNIST"

    def __init__(self, dataset_dir: str, usage: str = "all", storage_options: StorageOptions = None) -> None:
        root = File(dataset_dir, storage_options)

        def find(kind: str) -> dict[str, File]:
            paths = find_files(root, ("raw", f"{self._DOWNLOAD}/raw"), rf".*{_PREFIXES[usage]}-{kind}-ubyte(\.gz)?")
            # An unpacked file sorts before its download, and wins.
            return {_key(path): path for path in reversed(paths)}

        images, labels = find("images[-.]idx3"), find("labels[-.]idx1")
        if not images and not labels:
            example = f"{'t10k' if usage == 'test' else 'train'}-images-idx3-ubyte"
            raise ValueError(f"{root} has no file for usage {usage!r}, such as {example} or {example}.gz")
        for key in sorted(images.keys() ^ labels.keys()):
            raise ValueError(f"{(images | labels)[key]} has no file of {'labels' if key in images else 'images'}")
        files: dict[File, tuple[Array, Array]] = {}
        for key in sorted(images):
            pixels, numbers = _read_idx(images[key], 3)[..., None], _read_idx(labels[key], 1)
            if len(pixels) != len(numbers):
                raise DataError(f"{images[key]} has {len(pixels):,} images, but {labels[key]} has {len(numbers):,}.")
            if any(other.shape[1:] != pixels.shape[1:] for other, _ in files.values()):
                raise DataError(f"{images[key]}, byte 8: its images differ in size from those of {next(iter(files))}.")
            files[images[key]] = pixels, numbers
        super().__init__(["label"], files, max(10, *(int(numbers.max()) + 1 for _, numbers in files.values())))


class FashionMnist(Mnist, builtin=True):
    _DOWNLOAD = "FashionMNIST"
