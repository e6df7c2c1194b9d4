"""How TFRecord frames a record: its length, a checksum of that, the data, and a checksum of the data."""

import struct

from feedline.core import native
from feedline.core.errors import require
from feedline.formats.records.framing import Cut, as_spans

HEAD = 12
TAIL = 4


def checksum(data: bytes) -> int:
    """CRC-32C, rotated and offset as TensorFlow does."""
    crc = int(require("google_crc32c", "formats", "TFRecord").value(data))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(data: bytes) -> bytes:
    length = struct.pack("<Q", len(data))
    return b"".join([length, struct.pack("<I", checksum(length)), data, struct.pack("<I", checksum(data))])


def stated_length(head: bytes) -> int | None:
    """The length in a record's first twelve bytes, or None if they fail their checksum."""
    if len(head) < HEAD:
        return None
    length, stored = struct.unpack_from("<QI", head)
    return int(length) if checksum(head[:8]) == stored else None


def unframe(record: bytes) -> bytes:
    data = record[HEAD:-TAIL]
    if struct.pack("<I", checksum(data)) != record[-TAIL:]:
        raise ValueError("the record is damaged: its data does not match its checksum")
    return data


class Frames:
    """The framing of TFRecord files. Protobuf sets the limit."""

    unit = "byte"
    limit = 2**31

    def cut(self, data: bytes, final: bool) -> Cut:
        spans = as_spans(native.kernels.cut_frames(data) if native.ACTIVE else _cut_frames(data))
        spans[:, 2] = spans[:, 0]
        used = int(spans[-1, 1]) if len(spans) else 0
        if len(data) - used < HEAD:
            return Cut(spans, used, used, HEAD + TAIL if used < len(data) else 0)
        if (length := stated_length(data[used : used + HEAD])) is None:
            damage = "a record's length does not match its checksum: the file is damaged, or is no TFRecord file"
            return Cut(spans, used, used, damage=damage)
        return Cut(spans, used, used, HEAD + length + TAIL)


def _cut_frames(data: bytes) -> list[tuple[int, int, int]]:
    spans, at = [], 0
    while (length := stated_length(data[at : at + HEAD])) is not None and at + HEAD + length + TAIL <= len(data):
        spans.append((at, at + HEAD + length + TAIL, 0))
        at = spans[-1][1]
    return spans
