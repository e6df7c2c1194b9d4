"""A remote object as a file. While it is read in order, the next blocks are on their way."""

import io
from collections import deque
from typing import Any

from feedline.io import fetching
from feedline.io.download import Download
from feedline.io.fetching import Claim
from feedline.io.supply import BLOCK, Remote

_MOST_AHEAD = 16
_FIRST_LOOK = 2**20


class RemoteStream(io.RawIOBase):
    """It holds no connection between reads, unless the store can only be read in order."""

    def __init__(self, file: Remote, offset: int = 0) -> None:
        self._file, self._position = file, offset
        self._fetcher = fetcher = fetching.current.get()
        self._start, self._data = 0, memoryview(b"")
        self._ahead: deque[tuple[int, Claim]] = deque()
        # A file that the plan has claimed is read to its end. Another may be only looked at, or be a video.
        self._depth = _MOST_AHEAD if fetcher.claimed(file, 0, 1) else 0
        self._download: Download | None = None
        self._wanted = fetcher.until_abandoned()
        fetcher.streams.add(self)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size or not len(buffer):
            return 0
        if not 0 <= self._position - self._start < len(self._data):
            if not self._ahead and (count := self._fetcher.supply.fill(self._file, self._position, memoryview(buffer))):
                self._position += count
                return count
            self._load()
        data = self._data[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        self._depth = _MOST_AHEAD
        return b"".join(iter(lambda: self.read(BLOCK), b""))

    def _load(self) -> None:
        file, fetcher, begin = self._file, self._fetcher, self._position
        if self._data:
            in_order = begin == self._start + len(self._data)
            self._depth = min(_MOST_AHEAD, 2 * self._depth + (begin % BLOCK == 0)) if in_order else 0
        end = min(file.size, begin - begin % BLOCK + BLOCK)
        self._data = memoryview(b"")
        download = self._download or Download(file.path, file.options, file.size, file.version, self._wanted)
        if download.in_order and not fetcher.claimed(file, begin, end):
            self._download, supply = download, fetcher.supply
            data = (supply.near(file, begin, end) or supply.fetch(file, begin, end, self._wanted, download)).data
        else:
            if not download.in_order:
                self._claim(begin)
            data = fetcher.read(file, begin, end if self._depth else min(end, begin + _FIRST_LOOK))
        self._start, self._data = begin, memoryview(data)

    def _claim(self, begin: int) -> None:
        """All open streams share the memory. The block at `begin` is among the claims."""
        fetcher, ahead = self._fetcher, self._ahead
        while ahead and (not self._depth or ahead[0][0] <= begin):
            ahead.popleft()[1].close()
        depth = min(self._depth, fetcher.memory // BLOCK // max(1, len(fetcher.streams)) - 1)
        start, stop = ahead[-1][0] if ahead else begin, min(self._file.size, (begin // BLOCK + 1 + depth) * BLOCK)
        for span in fetching.blocks(start, stop) if depth > 0 else ():
            if ahead and fetcher.held + BLOCK > fetcher.memory:
                break
            ahead.append((span[1], fetcher.claim([(self._file, *span)])))

    def close(self) -> None:
        self._fetcher.streams.discard(self)
        while self._ahead:
            self._ahead.pop()[1].close()
        if self._download is not None:
            self._download.close()
        self._data = memoryview(b"")
        super().close()
