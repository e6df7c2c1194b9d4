"""Recognizes the format of a file or folder."""

import glob
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.formats.image_folder import IMAGE_EXTENSIONS

_AUDIO_EXTENSIONS = (".wav", ".flac", ".ogg", ".mp3")
_COMPRESSED = (".gz", ".zst")
_BY_ENDING = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".tfrecord", ".tfrecords", ".tfrec"), "tfrecord"),
    ".txt": "text",
    ".parquet": "parquet",
    ".tar": "tar",
    ".tgz": "tar",
    ".mindrecord": "mindrecord",
    ".manifest": "manifest",
}


def _readers() -> dict[str, Callable[..., fl.Dataset]]:
    return {
        "images": fl.ImageFolderDataset,
        "audio": fl.AudioFolderDataset,
        "mnist": fl.MnistDataset,
        "cifar10": fl.Cifar10Dataset,
        "cifar100": fl.Cifar100Dataset,
        "voc": lambda path, shuffle: fl.VOCDataset(path, "Detection", shuffle=shuffle),
        "manifest": lambda paths, shuffle: fl.ManifestDataset(paths[0], shuffle=shuffle),
        "csv": lambda paths, shuffle: fl.CSVDataset(paths, shuffle=shuffle, column_types="infer"),
        "jsonl": fl.JsonLinesDataset,
        "text": fl.TextFileDataset,
        "parquet": fl.ParquetDataset,
        "tfrecord": fl.TFRecordDataset,
        "tar": fl.WebDataset,
        "mindrecord": fl.MindDataset,
    }


@dataclass(frozen=True)
class Data:
    """`place` is a folder for the formats that are one, and otherwise a list of files."""

    format: str
    place: str | list[str]

    def open(self, shuffle: Any = False) -> fl.Dataset:
        return _readers()[self.format](self.place, shuffle=shuffle)

    def pieces(self) -> list["Data"]:
        """Parts that can be read apart, so that one broken file hides nothing in the others."""
        if isinstance(self.place, str) or self.format == "mindrecord":
            return [self]
        return [Data(self.format, [file]) for file in self.place]


def format_of_file(path: str) -> str | None:
    name = path.lower()
    name = next((name.removesuffix(ending) for ending in _COMPRESSED if name.endswith(ending)), name)
    # Shards are often numbered after the ending: train.tfrecord-00000-of-00008, train.mindrecord0.
    ending = Path(name.rstrip("0123456789-of_") if name[-1:].isdigit() else name).suffix
    return _BY_ENDING.get(ending) or ("mindrecord" if Path(f"{path}.db").is_file() else None)


def _format_of_folder(folder: Path) -> str | None:
    marks = {
        "mnist": ("*-images?idx3-ubyte*",),
        "cifar10": ("data_batch_1*", "test_batch*"),
        "cifar100": ("train.bin", "test.bin", "meta"),
        "voc": ("ImageSets/Main",),
    }
    for name, patterns in marks.items():
        if any(any(folder.glob(pattern)) for pattern in patterns):
            return name
    for path in folder.glob("*/**/*"):
        if path.suffix.lower() in (*IMAGE_EXTENSIONS, *_AUDIO_EXTENSIONS):
            return "audio" if path.suffix.lower() in _AUDIO_EXTENSIONS else "images"
    return None


def recognize(path: str, format: str | None = None) -> Data:
    """Takes a file, a folder, a pattern or a URL. `format` settles what the names do not."""
    if format is not None and format not in _readers():
        raise ValueError(f"--format must be one of {', '.join(_readers())}, not {format!r}")
    if Path(path).is_dir():
        if (found := format or _format_of_folder(Path(path))) and found not in _BY_ENDING.values():
            return Data(found, path)
        files = sorted(str(file) for file in Path(path).iterdir() if file.is_file() and not file.name.startswith("."))
    else:
        files = [path] if "://" in path or Path(path).exists() else sorted(glob.glob(path))
        if not files:
            raise ValueError(f"{path} does not exist")
    kinds = {file: format_of_file(file) for file in files if not file.endswith(".db")}
    formats = {format} if format else {kind for kind in kinds.values() if kind}
    if len(formats) > 1:
        formats.discard("text")  # A README beside the data.
    if len(formats) != 1:
        seen = (
            f"holds several formats ({', '.join(sorted(formats))})"
            if formats
            else "has no format that is known by name"
        )
        raise ValueError(f"{path} {seen}. Pass --format, one of {', '.join(_readers())}")
    (chosen,) = formats
    return Data(chosen, [file for file, kind in kinds.items() if kind == chosen] or list(kinds))
