"""How TFRecord frames a record: its length, a checksum of that, the data, and a checksum of the data."""

import struct

from feedline.core.errors import require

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
