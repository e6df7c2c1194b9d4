"""COCO as a source. A large annotation file is parsed once, into an index.

`arrays.npz` holds the arrays of the file names and of each column, in order. `index.json` has the number of arrays of
each column, the classes, and the rows' faults.
"""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core.notices import report
from feedline.formats.file_list import FileList
from feedline.formats.images.coco_annotations import TASKS as TASKS
from feedline.formats.images.coco_annotations import Annotations, parse_annotations, restored_column
from feedline.formats.images.image_files import Decrypt, FileStems, ImageFiles
from feedline.formats.index_store import Advance, stored_index, stored_notices
from feedline.formats.packed import Strings
from feedline.io.files import File, StorageOptions

_LAYOUT = 1
SMALLEST_INDEXED = 2**20


def _indexed(path: File, *options: Any) -> Annotations:
    def build(folder: Path, advance: Advance) -> dict[str, Any]:
        names, columns, classes, faults = parse_annotations(path, *options)
        arrays = {name: [c] if isinstance(c, np.ndarray) else c.arrays() for name, c in columns.items()}
        np.savez(folder / "arrays.npz", *names.arrays(), *(array for some in arrays.values() for array in some))
        counts = {name: len(some) for name, some in arrays.items()}
        return {"columns": counts, "classes": classes, "faults": list(faults.items())}

    folder, facts = stored_index([path], ["Coco", _LAYOUT, *options], build)
    with np.load(folder / "arrays.npz") as stored:
        arrays = (stored[f"arr_{number}"] for number in range(len(stored.files)))
        names = Strings.from_arrays(next(arrays), next(arrays))
        counts = facts["columns"].items()
        columns = {name: restored_column(name, [next(arrays) for _ in range(count)]) for name, count in counts}
    report(*stored_notices(folder))
    return Annotations(names, columns, facts["classes"], dict(facts["faults"]))


def _annotations(path: File, *options: Any) -> Annotations:
    # The index only saves time, so a cache folder that cannot be written must not stop anyone.
    with contextlib.suppress(OSError, ImportError):
        if (found := path.found()).size >= SMALLEST_INDEXED:
            return _indexed(found, *options)
    return parse_annotations(path, *options)


class Coco(ImageFiles, builtin=True):
    def __init__(
        self,
        root: str,
        annotation_file: str,
        task: str = "Detection",
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
        storage_options: StorageOptions = None,
        *,
        instance_masks: bool = False,
        image_ids: bool = False,
    ) -> None:
        path = File(annotation_file, storage_options)
        names, columns, self.classes, faults = _annotations(path, task, instance_masks, image_ids)
        if "category_id" in columns:
            self.label_columns = ("category_id",)
        files = FileList(File(root, storage_options), names.take(np.arange(len(names))))
        if extra_metadata:
            columns[FileStems.NAME] = FileStems(files)
        super().__init__(files, columns, decrypt, faults)

    def class_indexing(self) -> dict[str, list[int]] | None:
        return {name: list(numbers) for name, numbers in self.classes.items()} or None
