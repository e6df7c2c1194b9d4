"""WebDataset: tar files in which the members of a sample share a name and differ in their extensions."""

from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import DataError
from feedline.core.notices import Guess, Notice
from feedline.core.source import Block
from feedline.formats.records.framing import Records
from feedline.formats.records.record_files import Opening, RecordFiles
from feedline.formats.records.tar_samples import TarSamples, members
from feedline.io.compression import compression_of
from feedline.io.files import File, Paths, StorageOptions, find_files

KEY = "__key__"


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="surrogateescape")


class WebDataset(RecordFiles, builtin=True):
    indexes_damage = True
    names_records = True

    def __init__(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        storage_options: StorageOptions = None,
        optional: Sequence[str] | bool = (),
    ) -> None:
        super().__init__(find_files("dataset_files", paths, storage_options, (".tar", ".tgz")))
        found: dict[str, None] = {}
        if (first := self.first_records()) is not None:
            for begin, end, _ in first[1].spans.tolist():
                found |= dict.fromkeys(_text(member.extension) for member in members(first[1].data, begin, end))
        elif columns is None:
            raise DataError(f"{self.files[0]} holds no samples, so its columns are unknown; pass columns=.", self.label)
        named = () if isinstance(optional, bool) or optional in ((), []) else checks.names("optional", optional)
        guessed = [*found, *(name for name in named if name not in found and name != KEY), KEY]
        self.columns = checks.names("columns", guessed if columns is None else columns)
        if stray := [name for name in named if name not in self.columns]:
            raise ValueError(f"optional names {stray[0]!r}, which is not among the columns {list(self.columns)}")
        self._optional = self.columns if optional is True else named
        self._choices = [
            [part.encode(errors="surrogateescape").lower() for part in name.split(";")] for name in self.columns
        ]
        for name, choices in zip(self.columns, self._choices, strict=True):
            if found and name not in (KEY, *self._optional) and not any(_text(choice) in found for choice in choices):
                raise ValueError(
                    f"columns names {name!r}, but the first samples of {self.files[0]} have {list(found)}. "
                    "If only some samples have it, name it in optional= too"
                )
        self._read = {choice for choices in self._choices for choice in choices}
        claim = f"the columns were taken from the first samples of {self.files[0]}"
        self._guess = Guess(claim, "choose them with columns= and optional=") if columns is None else None

    def opening(self, file: File) -> Opening:
        head = file.read(0, 10)
        empty = Notice("empty shards", "the file is empty", "It gives no samples; copy it again", str(file))
        return Opening(TarSamples(), compression_of(head), notices=() if head else (empty,))

    def parse(self, records: Records) -> Sequence[Column]:
        return self.block(records).columns

    def block(self, records: Records) -> Block:
        spans = enumerate(records.spans.tolist())
        rows = [self._sample(records.data, begin, end, number) for number, (begin, end, _) in spans]
        keys, *columns = map(list, zip(*rows, strict=True))
        return Block(columns, records.offset, keys)

    def record_name(self, record: bytes) -> str:
        return _text(next((member.key for member in members(record, 0, len(record))), None))

    def _sample(self, data: bytes | memoryview, begin: int, end: int, number: int) -> list[Any]:
        """Its key, and then its row."""
        listed = list(members(data, begin, end))
        key, present = _text(listed[0].key), {member.extension: member for member in listed}
        if len(present) < len(listed):
            raise ValueError(f"sample {key!r} has two members with one extension")
        if self._guess is not None and not self._read.issuperset(present):
            unread = [_text(extension) for extension in present if extension not in self._read]
            self._guess.doubt(f"sample {key!r} also has {unread}, which no column holds", number)
        row: list[Any] = [key]
        for name, choices in zip(self.columns, self._choices, strict=True):
            member = next((present[choice] for choice in choices if choice in present), None)
            if name == KEY:
                row.append(key)
            elif member is None and name in self._optional:
                row.append(None)
            elif member is None:
                raise ValueError(
                    f"sample {key!r} has no {name!r}, only {list(map(_text, present))}. Its members must be neighbours "
                    '(tar --sort=name). Name it in optional=, or choose columns=, where "jpg;png" takes either'
                )
            elif not member.regular:
                raise ValueError(
                    f"{key}.{name} is a link or a sparse file; pack with tar --dereference --hard-dereference"
                )
            else:
                row.append(bytes(data[member.content]))
        return row
