"""Reading the word lists and tables that text operators are built from."""

import codecs
import os
from collections.abc import Iterator
from typing import Any

FileName = str | os.PathLike[str]


def existing_file(name: str, path: Any) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, not {path!r}")
    if not os.path.isfile(path):
        raise ValueError(f"{name} must be a file, and there is none at {os.fspath(path)}")
    return str(os.fspath(path))


def numbered_lines(path: str) -> Iterator[tuple[int, str]]:
    """The lines without their ends, from 1. The file is UTF-8, or UTF-16 with a byte order mark."""
    with open(path, "rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding, errors = ("utf-16", "surrogatepass") if wide else ("utf-8-sig", "surrogateescape")
    with open(path, encoding=encoding, errors=errors) as lines:
        for number, line in enumerate(lines, 1):
            try:
                line.encode()
            except UnicodeEncodeError:
                raise ValueError(f"{path}, line {number:,}, is not UTF-8; save the file in that encoding") from None
            yield number, line.removesuffix("\n")
