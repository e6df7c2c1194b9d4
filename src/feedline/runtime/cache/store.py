"""Rows by number, in a cache's files. A row that is missing, or cannot be kept, is simply computed again."""

import contextlib
import errno
import os
import secrets
import struct
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from feedline.core.columns import Column
from feedline.core.errors import explain_error, warn
from feedline.core.launchers import may_share_its_host
from feedline.core.permutation import Positions
from feedline.core.resources import available_memory
from feedline.core.system import POSIX
from feedline.plan.caching import Cached, CacheOptions, random_steps
from feedline.plan.node import walk
from feedline.runtime.cache import entries, folders
from feedline.runtime.cache.entries import HEADER, Form, RowLayout
from feedline.runtime.cache.files import Files
from feedline.runtime.cache.key import NeedsKey, cache_key

_MOST_LAYOUTS = 65536
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_pack_header = struct.Struct("<3q").pack


@dataclass
class Found:
    """`kept` and `missing` are places in the request. The other rows were dropped by a filter."""

    kept: Positions
    missing: Positions
    columns: list[Column]
    origins: Positions


class Store:
    """It can go to any worker, which opens the files of its own host."""

    def __init__(self, name: str, options: CacheOptions, for_all_ranks: bool = True) -> None:
        self._name, self._directory = name, options.directory
        self._budget = options.memory or (
            2**62 if options.directory else available_memory(for_all_ranks=for_all_ranks) // 2
        )
        self._open(is_worker=False)

    def __getstate__(self) -> dict[str, Any]:
        return {"_name": self._name, "_directory": self._directory, "_budget": self._budget, "_pid": None}

    def _open(self, is_worker: bool) -> None:
        self._layouts: dict[int, RowLayout] = {}
        self._written: dict[Form, int] = {}
        self._files: Files | None = None
        self._stopped = threading.Lock()
        self._folder, pid = Path(self._directory or folders.SHARED_MEMORY), os.getpid()
        with self._or_stop():
            if self._directory:
                self._folder = folders.disk_folder(self._directory, self._name)
                self._files = Files(self._folder)
                weakref.finalize(self, _in_process, pid, self._files.sync)
            else:
                memory = folders.shared_memory(pid)
                self._folder = memory.root / self._name
                # A worker may be killed at any time, so it leaves a folder to the loader that made it.
                if not (is_worker and self._folder.exists()):
                    weakref.finalize(self, _in_process, pid, memory.release, self._name)
                    # At exit this runs first, so threads that are still at work do not warn that the folder is gone.
                    weakref.finalize(self, self._stopped.acquire, False)
                    memory.hold(self._name)
                self._files = Files(self._folder)
                if not POSIX:
                    weakref.finalize(self, self._files.unmap)
        self._pid = pid

    @property
    def files(self) -> Files | None:
        if self._pid != os.getpid():
            self._open(is_worker=True)
        return self._files

    @contextlib.contextmanager
    def _or_stop(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and self._files:
                self._files = None
                self.stop(f"{self._folder} was deleted")
            elif error.errno in _NO_ROOM:
                remedy = "Free some space" if self._directory else "Enlarge shared memory, or give cache() a directory"
                self.stop(f"the file system of {self._folder} is full. {remedy}")
            else:
                raise

    def stop(self, reason: str) -> None:
        if self._stopped.acquire(blocking=False):
            warn(f"the cache takes no more rows, so the others are computed in each epoch: {reason}")

    @property
    def count(self) -> int | None:
        return files.count if (files := self.files) else None

    def finish(self, count: int) -> None:
        if (files := self.files) and not self._stopped.locked():
            with self._or_stop(), files.writing():
                files.finish(count)

    def get(self, rows: Positions, lent: Sequence[bool]) -> Found:
        """`lent` says for each column whether it may hold read-only views of the files."""
        with self._or_stop():
            if (files := self.files) and (addresses := files.addresses(rows)).any():
                return self._read(files.data(), addresses, rows, lent)
        return Found(rows[:0], np.arange(len(rows)), [], rows[:0])

    def _read(self, data: entries.Bytes, addresses: Positions, rows: Positions, lent: Sequence[bool]) -> Found:
        kept, missing = np.flatnonzero(addresses), np.flatnonzero(addresses == 0)
        addresses = addresses[kept]
        try:
            headers = data[addresses[:, None] + np.arange(HEADER)].view("<i8")
            if (headers[:, 0] != rows[kept]).any():
                raise ValueError("its index points at other rows")
            distinct, which = np.unique(headers[:, 1], return_inverse=True)
            layouts = [self._layout(data, address) for address in distinct.tolist()]
            filled = np.array([bool(layout.fields) for layout in layouts])[which]
            addresses, which = addresses[filled], which[filled]
            if len(which) and layouts[which[0]].small and _alike(layouts, which):
                columns = layouts[which[0]].columns(data, addresses)
            else:
                pairs = zip(which.tolist(), addresses.tolist(), strict=True)
                values = [layouts[number].values(data, address, lent) for number, address in pairs]
                columns = [list(column) for column in zip(*values, strict=True)]
        except (IndexError, TypeError, ValueError) as error:
            raise OSError(errno.EIO, f"the cache {self._folder} is damaged ({error}). Delete that folder") from error
        return Found(kept[filled], missing, columns, headers[filled, 2])

    def _layout(self, data: entries.Bytes, address: int) -> RowLayout:
        if (layout := self._layouts.get(address)) is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[address] = entries.read_layout(data, address)
        return layout

    def put(self, rows: Positions, columns: Sequence[Column], origins: Positions, *, renew: bool = False) -> None:
        """Without columns, it notes that a filter dropped the rows.

        With `renew`, they replace other rows that an unfinished pass over a stream left in their places.
        """
        if not len(rows) or not (files := self.files) or self._stopped.locked():
            return
        try:
            table = entries.encode_table(columns)
            values = zip(*columns, strict=True) if columns else [()] * len(rows)
            encoded = [] if table else [entries.encode_row(row) for row in values]
        except Exception as error:
            return self.stop(f"a value cannot be pickled ({explain_error(error)})")
        with self._or_stop(), files.writing():
            if renew and files.count is None:
                addresses = files.addresses(rows)
                for at in np.flatnonzero(addresses).tolist():
                    form, buffers = (table[0], [table[1][at, HEADER:]]) if table else encoded[at]
                    if not entries.holds(files.data(), int(addresses[at]), form, buffers):
                        files.forget(rows[at : at + 1])
            _, firsts = np.unique(rows, return_index=True)
            new = firsts[files.addresses(rows[firsts]) == 0]
            batch = _Batch(files, self._written, min(self._budget, files.end + files.room()))
            if table:
                batch.add_table(table[0], table[1][new], rows[new], origins[new])
            else:
                for at in new.tolist():
                    form, buffers = encoded[at]
                    batch.add_row(form, buffers, int(rows[at]), int(origins[at]))
            batch.write()
            if batch.full and batch.limit < self._budget:
                raise OSError(errno.ENOSPC, "only the reserve is left")
            if batch.full:
                self.stop(f"it has reached its budget of {self._budget:,} bytes. Raise memory=")


def _in_process(pid: int, function: Callable[..., None], *arguments: Any) -> None:
    if os.getpid() == pid:
        function(*arguments)


def _alike(layouts: Sequence[RowLayout], which: Positions) -> bool:
    """Each process writes its own copy of a layout."""
    return all(layouts[number].fields == layouts[which[0]].fields for number in np.unique(which).tolist())


class _Batch:
    """The rows of one write, as far as they end before `limit`."""

    def __init__(self, files: Files, written: dict[Form, int], limit: int) -> None:
        self.limit, self.full = limit, False
        self._files, self._written, self._end = files, written, files.end
        self._forms: dict[Form, int] = {}
        self._buffers: list[Any] = []
        self._rows: list[int] = []
        self._addresses: list[int] = []

    def _add(self, *buffers: Any) -> int:
        address = self._end
        self._buffers += buffers
        self._end += sum(map(len, buffers))
        return address

    def _layout(self, form: Form) -> int:
        address = self._written.get(form) or self._forms.get(form)
        if address is None:
            address = self._forms[form] = self._add(entries.layout_text(form))
        return address

    def add_row(self, form: Form, buffers: list[Any], row: int, origin: int) -> None:
        self.full |= self._end + HEADER + sum(map(len, buffers)) > self.limit
        if not self.full:
            self._rows.append(row)
            self._addresses.append(self._add(_pack_header(row, self._layout(form), origin), *buffers))

    def add_table(self, form: Form, table: entries.Bytes, rows: Positions, origins: Positions) -> None:
        layout, size = self._layout(form), table.shape[1]
        count = max(0, min(len(rows), (self.limit - self._end) // size))
        self.full = count < len(rows)
        headers = np.stack([rows, np.full(len(rows), layout), origins], axis=1).astype("<i8")
        table[:, :HEADER] = headers.view(np.uint8)
        self._rows += rows[:count].tolist()
        self._addresses += range(start := self._add(table[:count].reshape(-1)), start + count * size, size)

    def write(self) -> None:
        if not self._rows:
            return
        self._files.append(self._buffers, np.array(self._rows), np.array(self._addresses))
        if len(self._written) >= _MOST_LAYOUTS:
            self._written.clear()
        self._written |= self._forms


_stores: "weakref.WeakKeyDictionary[CacheOptions, dict[Any, Store]]" = weakref.WeakKeyDictionary()
_opening = threading.Lock()


def store_for(node: Cached, variant: str) -> Store:
    """The store of a numbered node. `variant` is whatever else its rows depend on."""
    plan, options = node.written or node.input, node.options
    # Draws depend on the ids, and so on the rest of the plan.
    ids = [getattr(part, "id", "") for part in walk(plan)] if random_steps(plan) else []
    ids += [op.id for part in walk(plan) for op in getattr(part, "ops", ())] if ids else []
    identity = (node.part, variant, *ids)
    with _opening:
        stores = _stores.setdefault(options, {})
        if identity not in stores:
            shared = _shared_name(node, options)
            name = (shared or secrets.token_hex(16)) + (f"-{node.part}" if node.part else "") + variant
            stores[identity] = Store(name, options, for_all_ranks=shared is not None)
        return stores[identity]


def _shared_name(node: Cached, options: CacheOptions) -> str | None:
    plan = node.written or node.input
    if options.directory is not None or options.key is not None:
        return cache_key(plan, options)
    if may_share_its_host():
        try:
            return cache_key(plan, options)
        except NeedsKey as error:
            warn(f"each rank keeps a cache of its own, since {error.reason}. To share one, pass a key to cache()")
    return None
