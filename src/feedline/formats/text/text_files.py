"""Text files, as people save them: compressed or not, in any encoding, and with any line ends."""

import codecs
import io
from collections.abc import Sequence
from typing import Any

from feedline.core.columns import Column
from feedline.formats.records.framing import Records
from feedline.formats.records.record_files import Opening, RecordFiles
from feedline.formats.text.lines import Lines, decoded, joined
from feedline.io.compression import open_content
from feedline.io.encodings import as_utf8, checked_encoding, encoding_of
from feedline.io.files import File, Paths, StorageOptions, find_files

_HEAD_BYTES = 2**18
LONGEST_HEAD = 64 * 2**20


class TextRecords(RecordFiles, builtin=True):
    """Lines end at LF or CRLF, or at CR in a file that begins with no LF at all."""

    unit = "line"
    blank = b""

    def __init__(self, files: Sequence[File], encoding: str | None) -> None:
        super().__init__(files)
        self.encoding = checked_encoding(encoding)

    def framing_settings(self) -> list[Any]:
        return [self.encoding]

    def head(self, file: File, lines: int = 0) -> tuple[Opening, bytes, bool]:
        """How the file opens, its first bytes as UTF-8 (with this many lines), and whether those are all."""
        compression = self.compression(file)
        with open_content(file, 0, compression) as stream:
            stored = stream.read(wanted := _HEAD_BYTES)
            while len(stored) == wanted < LONGEST_HEAD and max(stored.count(b"\n"), stored.count(b"\r")) < lines:
                stored += stream.read(wanted)
                wanted *= 2
        encoding = encoding_of(stored, self.encoding)
        head = as_utf8(io.BytesIO(stored), encoding).read()
        text = head.removeprefix(codecs.BOM_UTF8)
        framing = Lines(b"\n" not in text and b"\r" in text, self.blank)
        return Opening(framing, compression, encoding, len(head) - len(text), 1), text, len(stored) < wanted

    def opening(self, file: File) -> Opening:
        return self.head(file)[0]


class TextFile(TextRecords, builtin=True):
    columns = ("text",)

    def __init__(self, paths: Paths, encoding: str | None = None, storage_options: StorageOptions = None) -> None:
        super().__init__(find_files("dataset_files", paths, storage_options), encoding)

    def parse(self, records: Records) -> Sequence[Column]:
        return [decoded(joined(records)).split("\n")[1:]]
