"""A manifest: one JSON object for each image, with its path, its usage and the names of its classes."""

from collections.abc import Iterator, Mapping

import numpy as np

from feedline.core.errors import DataError
from feedline.core.notices import Notice, report
from feedline.formats.class_folders import checked_classes, numbered_classes
from feedline.formats.file_list import FileList
from feedline.formats.images.image_files import ImageFiles
from feedline.formats.packed import Ragged
from feedline.formats.text.annotations import member, parse_json, read_lines
from feedline.io.files import File, StorageOptions

USAGES = ("train", "eval", "inference")


def _entries(path: File, usage: str) -> Iterator[tuple[bool, str, list[str]]]:
    """For each line: whether it has the usage, its file, and its classes."""
    for number, line in read_lines(path):
        record = parse_json(line, path, number)
        try:
            source, stated = member(record, "source", str), member(record, "usage", str).strip().lower()
            if stated not in USAGES:
                raise ValueError(f"its 'usage' is {stated!r:.40}, not one of {', '.join(USAGES)}")
            labelled = stated == usage or record.get("annotation")
            names = [member(entry, "name", str) for entry in member(record, "annotation", list)] if labelled else []
        except ValueError as error:
            raise DataError(f"{path}, line {number}: {error}.") from None
        yield stated == usage, source, names


class Manifest(ImageFiles, builtin=True):
    label_columns = ("label",)

    def __init__(
        self,
        file: str,
        usage: str = "train",
        class_indexing: Mapping[str, int] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        path = File(file, storage_options)
        entries = list(_entries(path, usage))
        # The numbers and the column's shape come from the whole file, so that all usages agree.
        found = (name for _, _, names in entries for name in names)
        self.classes = checked_classes(class_indexing) or numbered_classes(found, path)
        labels = [[self.classes[name] for name in names if name in self.classes] for _, _, names in entries]
        rows = [row for row, (chosen, _, _) in enumerate(entries) if chosen and labels[row]]
        if not rows:
            wanted = "a class of class_indexing" if class_indexing else "a class"
            raise ValueError(f"no line of {path} has the usage {usage!r} and {wanted}")
        if bare := [source for chosen, source, names in entries if chosen and not names]:
            finding = f"images with an empty 'annotation' are left out: {len(bare):,}, such as {bare[0]!r}"
            report(Notice(f"bare images of {path}", finding, "Give them a class to keep them", str(path)))
        kept = [labels[row] for row in rows]
        column = Ragged.of(kept, np.int32) if max(map(len, labels)) > 1 else np.array(kept, np.int32).reshape(-1)
        names = [entries[row][1].replace("\\", "/").encode(errors="replace") for row in rows]
        super().__init__(FileList(path.parent, names), {"label": column}, None)

    def class_indexing(self) -> dict[str, int]:
        return dict(self.classes)
