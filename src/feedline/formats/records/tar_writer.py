"""Tar shards as WebDataset has them: a member `<key>.<column>` for each value."""

import io
import json
import tarfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.formats.writer import Row, Unfit, Writer, kind_of, plain

_KEY = "__key__"


def _listed(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"JSON cannot hold {kind_of(value)}")
    return value.tolist()


def _content(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, str | np.generic):
        return str(int(value) if isinstance(value, np.bool_) else value).encode()
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OU":
        file = io.BytesIO()
        np.save(file, value, allow_pickle=False)
        return file.getvalue()
    return json.dumps(value, default=_listed, ensure_ascii=False).encode()


class TarWriter(Writer):
    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__(columns)
        for name in columns:
            if "/" in name or "\0" in name:
                raise ValueError(f"the column {name!r} cannot be a file's extension; rename it")
        if len({name.lower() for name in columns}) < len(columns):
            raise ValueError(f"extensions are read in lower case, so rename one of the columns {list(columns)}")
        self._last_key: str | None = None

    def _key(self, number: int, key: Any) -> str:
        if key is None:
            return f"{number:09}"
        text = str(key)
        *folders, last = text.split("/")
        if not last or "." in last or "\0" in text or {"", ".."} & set(folders):
            raise Unfit(_KEY, number, f"is {text!r}, but a key is a relative path with no dot in its last part")
        if text == self._last_key:
            raise Unfit(_KEY, number, f"is {text!r} like the row before, so that the two would be read as one")
        self._last_key = text
        return text

    def write_file(self, path: str, rows: Iterator[tuple[int, Row]]) -> None:
        # Not through TarFile, which would keep a record of every member.
        with open(path, "xb") as file:
            for number, row in rows:
                values = dict(zip(self.columns, row, strict=True))
                key = self._key(number, values.pop(_KEY, None))
                present = {name: value for name, value in values.items() if value is not None}
                if not present:
                    raise Unfit(self.columns[-1], number, "gives no file, and neither does another, so the row is lost")
                for name, value in present.items():
                    try:
                        content = _content(plain(value))
                    except (TypeError, ValueError) as error:
                        raise Unfit(name, number, f"cannot be a file: {error}") from None
                    member = tarfile.TarInfo(f"{key}.{name}")
                    member.size = len(content)
                    file.writelines(
                        [member.tobuf(tarfile.PAX_FORMAT), content, bytes(-len(content) % tarfile.BLOCKSIZE)]
                    )
            file.write(bytes(2 * tarfile.BLOCKSIZE))
