"""Text files, as people save them: compressed or not, in any encoding, and with any line ends."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import PipelineMistake
from feedline.formats.records.framing import LostRest, Records
from feedline.formats.records.record_files import Opening, RecordFiles
from feedline.formats.records.salvage import sound_content
from feedline.formats.text.lines import Lines, decoded, joined
from feedline.io.compression import open_content
from feedline.io.files import File, Paths, StorageOptions, find_files
from feedline.io.text import as_utf8, checked_encoding, encoding_of, without_mark

_HEAD_BYTES = 2**18
LONGEST_HEAD = 64 * 2**20
_NOT_TEXT = {b"PK\x03\x04": "a zip archive or an Excel workbook", b"PAR1\x15": "a Parquet file"}
_NOT_TEXT[b"\xd0\xcf\x11\xe0"] = "an Excel workbook"


def _refuse_other_kinds(head: bytes, assumed: bool) -> None:
    """With UTF-8 only `assumed`, NULs in most characters are refused too: being valid, they would pass unseen."""
    for start, kind in _NOT_TEXT.items():
        if head.startswith(start):
            raise ValueError(f"it is {kind}, not text")
    for order, half in (("le", head[1:512:2]), ("be", head[0:512:2])):
        if assumed and len(half) > 1 and half.count(0) > len(half) / 2:
            raise ValueError(f'it looks like UTF-16 without a byte-order mark; if so, pass encoding="utf-16-{order}"')


class TextRecords(RecordFiles, builtin=True):
    """Lines end at LF, CRLF or CR CR LF, or at CR in a file that begins with no LF at all."""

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
        try:
            with open_content(file, 0, compression) as stream:
                stored = stream.read(wanted := _HEAD_BYTES)
                while len(stored) == wanted < LONGEST_HEAD and max(stored.count(b"\n"), stored.count(b"\r")) < lines:
                    stored += stream.read(wanted)
                    wanted *= 2
        except ValueError as error:
            if compression is None or isinstance(error, PipelineMistake):
                raise
            # Reading the records meets the damage again, where it can be skipped.
            if b"\n" not in (stored := sound_content(file, compression, 0)):
                raise LostRest(str(error)) from error
            wanted = 0
        encoding = encoding_of(stored, self.encoding or "utf-8")
        _refuse_other_kinds(stored, assumed=encoding == "utf-8" and not self.encoding)
        encoding = encoding.removesuffix("-sig")  # UTF-8 is read as it is stored, from after the mark.
        head = as_utf8(io.BytesIO(stored), encoding).read()
        text = without_mark(head)
        framing = Lines(b"\n" not in text and b"\r" in text, self.blank)
        return Opening(framing, compression, encoding, len(head) - len(text), 1), text, len(stored) < wanted

    def opening(self, file: File) -> Opening:
        return self.head(file)[0]


class TextFile(TextRecords, builtin=True):
    columns = ("text",)

    def __init__(
        self,
        paths: Paths,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
        keep_blank: bool = False,
    ) -> None:
        self._keep_blank = checks.boolean("keep_blank", keep_blank)
        super().__init__(find_files("dataset_files", paths, storage_options), encoding)

    def opening(self, file: File) -> Opening:
        opening = super().opening(file)
        assert isinstance(opening.framing, Lines)
        on_blank, last = "keep" if self._keep_blank else "report", file == self.files[-1] and not self._keep_blank
        return replace(opening, framing=replace(opening.framing, on_blank=on_blank, loose_end=last))

    def framing_settings(self) -> list[Any]:
        return super().framing_settings() + ["keep_blank"] * self._keep_blank

    def parse(self, records: Records) -> Sequence[Column]:
        text = decoded(joined(records))
        lines = text.split("\n")[1:]
        return [[line.removesuffix("\r") for line in lines] if "\r" in text else lines]
