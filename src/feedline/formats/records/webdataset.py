"""WebDataset: tar files in which the members of a sample share a name and differ in their extensions."""

from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import DataError
from feedline.formats.records.framing import Records
from feedline.formats.records.record_files import Opening, RecordFiles
from feedline.formats.records.tar_samples import TarSamples, members
from feedline.io.files import File, Paths, StorageOptions, find_files

KEY = "__key__"


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="surrogateescape")


class WebDataset(RecordFiles, builtin=True):
    def __init__(
        self, paths: Paths, columns: Sequence[str] | None = None, storage_options: StorageOptions = None
    ) -> None:
        super().__init__(find_files("dataset_files", paths, storage_options, (".tar", ".tgz")))
        found: dict[str, None] = {}
        if (first := self.first_records()) is not None:
            for begin, end, _ in first[1].spans.tolist():
                found |= dict.fromkeys(_text(member.extension) for member in members(first[1].data, begin, end))
        elif columns is None:
            raise DataError(f"{self.files[0]} holds no samples, so its columns are unknown; pass columns=.", self.label)
        self.columns = checks.names("columns", [*found, KEY] if columns is None else columns)
        self._choices = [
            [part.encode(errors="surrogateescape").lower() for part in name.split(";")] for name in self.columns
        ]
        for name, choices in zip(self.columns, self._choices, strict=True):
            if found and name != KEY and not any(_text(choice) in found for choice in choices):
                raise ValueError(f"columns names {name!r}, but the first samples of {self.files[0]} have {list(found)}")

    def opening(self, file: File) -> Opening:
        return Opening(TarSamples(), self.compression(file))

    def parse(self, records: Records) -> Sequence[Column]:
        rows = [self._sample(records.data, begin, end) for begin, end, _ in records.spans.tolist()]
        return [list(column) for column in zip(*rows, strict=True)]

    def _sample(self, data: bytes | memoryview, begin: int, end: int) -> list[Any]:
        listed = list(members(data, begin, end))
        key, present = _text(listed[0].key), {member.extension: member for member in listed}
        if len(present) < len(listed):
            raise ValueError(f"sample {key!r} has two members with one extension")
        row: list[Any] = []
        for name, choices in zip(self.columns, self._choices, strict=True):
            member = next((present[choice] for choice in choices if choice in present), None)
            if name == KEY:
                row.append(key)
            elif member is None:
                raise ValueError(
                    f"sample {key!r} has no {name!r}, only {list(map(_text, present))}. Its members must be neighbours "
                    '(tar --sort=name). Choose columns= that all samples have, where "jpg;png" takes either'
                )
            elif not member.regular:
                raise ValueError(
                    f"{key}.{name} is a link or a sparse file; pack with tar --dereference --hard-dereference"
                )
            else:
                row.append(bytes(data[member.content]))
        return row
