"""Recognizes the format of a file or folder."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.coco_files import is_coco, open_coco
from feedline.cli.loose_files import AudioFiles, ImageFiles, VideoFiles
from feedline.formats.audio_folder import AUDIO_EXTENSIONS
from feedline.formats.images.image_folder import IMAGE_EXTENSIONS
from feedline.formats.records.tfrecord_framing import stated_length
from feedline.formats.text.annotations import read_text
from feedline.formats.video_folder import VIDEO_EXTENSIONS
from feedline.io import listing
from feedline.io.files import File
from feedline.io.media import Media, open_container
from feedline.io.text import without_mark

_MEDIA = {
    **dict.fromkeys(IMAGE_EXTENSIONS, "images"),
    **dict.fromkeys(AUDIO_EXTENSIONS, "audio"),
    **dict.fromkeys(VIDEO_EXTENSIONS, "video"),
}
_LOOSE = {"images": ImageFiles, "audio": AudioFiles, "video": VideoFiles}
_FILES_TO_JUDGE_BY = 1000
_HEAD_BYTES = 2**16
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


def _only(paths: list[str]) -> str:
    if len(paths) > 1:
        raise ValueError(f"each of {', '.join(paths)} is a dataset of its own; name one")
    return paths[0]


def _open_voc(path: str, shuffle: Any) -> fl.Dataset:
    usage = "trainval" if Path(path, "ImageSets/Main/trainval.txt").is_file() else "train"
    return fl.VOCDataset(path, "Detection", usage, shuffle=shuffle)


def _usages(manifest: str) -> list[str]:
    text = read_text(File(manifest)).lower() if Path(manifest).is_file() else ""
    return sorted(set(re.findall(r'"usage"\s*:\s*"(train|eval|inference)"', text))) or ["train"]


def _readers() -> dict[str, Callable[..., fl.Dataset]]:
    return {
        "images": fl.ImageFolderDataset,
        "audio": fl.AudioFolderDataset,
        "video": fl.VideoFolderDataset,
        "mnist": fl.MnistDataset,
        "cifar10": fl.Cifar10Dataset,
        "cifar100": fl.Cifar100Dataset,
        "celeba": fl.CelebADataset,
        "voc": _open_voc,
        "coco": lambda paths, shuffle: open_coco(_only(paths), shuffle),
        "manifest": lambda paths, **options: fl.ManifestDataset(_only(paths), **options),
        "csv": lambda paths, shuffle: fl.CSVDataset(paths, shuffle=shuffle, column_types="infer"),
        "jsonl": fl.JsonLinesDataset,
        "json": fl.JsonDataset,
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
    options: dict[str, str] = field(default_factory=dict)

    def open(self, shuffle: Any = False) -> fl.Dataset:
        if self.format in _LOOSE and isinstance(self.place, list):
            return fl.from_source(_LOOSE[self.format](self.place), shuffle=shuffle)
        return _readers()[self.format](self.place, shuffle=shuffle, **self.options)

    def pieces(self) -> list["Data"]:
        """Parts that can be read apart, so that one broken file hides nothing in the others."""
        if isinstance(self.place, str) or self.format in ("mindrecord", *_LOOSE):
            return [self]
        if self.format == "manifest":
            return [Data(self.format, [file], {"usage": usage}) for file in self.place for usage in _usages(file)]
        return [Data(self.format, [file]) for file in self.place]


def format_of_file(path: str) -> str | None:
    name = path.lower()
    name = next((name.removesuffix(ending) for ending in _COMPRESSED if name.endswith(ending)), name)
    # Shards are often numbered after the ending: train.tfrecord-00000-of-00008, train.mindrecord0.
    ending = Path(name.rstrip("0123456789-of_") if name[-1:].isdigit() else name).suffix
    return _BY_ENDING.get(ending) or ("mindrecord" if Path(f"{path}.db").is_file() else None)


def format_of_content(path: str) -> str | None:
    if not Path(path).is_file():
        return None
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    if stated_length(head) is not None:
        return "tfrecord"
    if head.startswith(b"PAR1"):
        return "parquet"
    if not path.lower().endswith(".json"):
        return None
    if re.match(rb"\s*\[\s*\{", without_mark(head)):
        return "json"
    first, _, rest = head.partition(b"\n")
    try:
        if rest.strip() and isinstance(json.loads(first), dict):
            return "jsonl"
    except ValueError:
        pass
    return "coco" if is_coco(head) else None


def _media_kind(path: Path) -> str | None:
    """WebM is the ending of both videos and sounds, so its streams decide."""
    ending = path.suffix.lower()
    if ending in AUDIO_EXTENSIONS and ending in VIDEO_EXTENSIONS:
        with (
            contextlib.suppress(ValueError, OSError, ImportError),
            open_container(Media.of(path, "a file"), "it is damaged") as container,
        ):
            return "video" if container.streams.video else "audio"
    return _MEDIA.get(ending)


def _kinds(files: list[str]) -> dict[str, str | None]:
    """Contents are asked only where no name tells, so that a stray file beside the data is left alone."""
    named = {file: format_of_file(file) or _media_kind(Path(file)) for file in files}
    if set(named.values()) - {"text", None}:
        return named
    return {file: kind or format_of_content(file) for file, kind in named.items()}


def _format_of_folder(folder: Path) -> str | None:
    marks = {
        "mnist": ("*-images?idx3-ubyte*",),
        "cifar10": ("data_batch_1*", "test_batch*"),
        "cifar100": ("train.bin", "test.bin", "meta"),
        "celeba": ("list_attr_celeba.txt",),
        "voc": ("ImageSets/Main",),
        "manifest": ("*.manifest",),
    }
    for name, patterns in marks.items():
        if any(any(folder.glob(pattern)) for pattern in patterns):
            return name
    return _media_in_classes(folder)


def _media_in_classes(folder: Path) -> str | None:
    found = filter(None, map(_media_kind, folder.glob("[!.]*/**/*")))
    kinds = list(itertools.islice(found, _FILES_TO_JUDGE_BY))
    return "video" if _mostly_videos(kinds) else next((kind for kind in kinds if kind != "video"), None)


def _mostly_videos(kinds: list[str]) -> bool:
    """Videos come with a thumbnail or a sound track each, and other data with a demo."""
    return 0 < kinds.count("video") >= len(kinds) / 2


def _matching(pattern: str, left_out: listing.LeftOut) -> list[str]:
    return sorted(listing.each_once(listing.matches(pattern, left_out), left_out))


def _files_in(folder: str, left_out: listing.LeftOut) -> list[str]:
    """Those that a source would find, in subfolders too. Its own files decide the kind, if they can."""
    top = os.path.join(folder, "")
    below = listing.each_once([entry.path for entry in listing.Walk([top], left_out).files(top)], left_out)
    own = [file for file in below if os.sep not in file.removeprefix(top)]
    kinds = set(map(format_of_file, own)) - {None}
    kinds = kinds - {"text"} or (set(map(format_of_file, below)) - {None, "text"}) or kinds
    files = [file for file in below if os.sep not in file.removeprefix(top) or format_of_file(file) in kinds]
    for file in files:
        if os.path.basename(file).startswith("_") and format_of_file(file):
            left_out.add('names that start with "_", which a source reads only if it is given them', file)
    return sorted(files)


def recognize(path: str, format: str | None = None) -> Data:
    """Takes a file, a folder, a pattern or a URL. `format` settles what the names do not."""
    if format is not None and format not in _readers():
        raise ValueError(f"--format must be one of {', '.join(_readers())}, not {format!r}")
    left_out = listing.LeftOut()
    if Path(path).is_dir():
        found = format or _format_of_folder(Path(path))
        loose = found in _LOOSE and not _media_in_classes(Path(path))
        if found and not loose and found not in (*_BY_ENDING.values(), "coco", "json"):
            return Data(found, path)
        files = _files_in(path, left_out)
    else:
        files = [path] if "://" in path or Path(path).exists() else _matching(path, left_out)
        if not files:
            raise ValueError(f"{path} does not exist{left_out.clause()}")
    kinds = _kinds([file for file in files if not file.endswith(".db")])
    formats = {format} if format else {kind for kind in kinds.values() if kind}
    if len(formats) > 1:
        formats.discard("text")  # A README beside the data.
    if "video" in formats and len(formats & _LOOSE.keys()) > 1:
        videos = _mostly_videos([kind for kind in kinds.values() if kind in _LOOSE])
        formats -= {"images", "audio"} if videos else {"video"}
    if len(formats) > 1 and formats & _LOOSE.keys():
        # Photographs with a table of labels, or tables with a chart.
        media = sum(kind in _LOOSE for kind in kinds.values())
        others = sum(kind in formats for kind in kinds.values()) - media
        formats = formats & _LOOSE.keys() if media > others else formats - _LOOSE.keys()
    if len(formats) != 1:
        seen = f"holds several formats ({', '.join(sorted(formats))})" if formats else "has no known format"
        script = f". To check a dataset that this script makes, write {path}:NAME" * path.endswith(".py")
        raise ValueError(f"{path} {seen}. Pass --format, one of {', '.join(_readers())}{script}")
    (chosen,) = formats
    left_out.report(path, "Restore those that you need")
    return Data(chosen, [file for file, kind in kinds.items() if kind == chosen] or list(kinds))
