"""The streams that pipes pass along.

A stream is a recipe until someone reads it, so it can wait in a buffer or go to a worker process. A local file that
user code reads holds a descriptor only during each read from the disk, so no number of them can exhaust the limit.
"""

import contextlib
import io
import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from feedline.core.errors import PipelineMistake

IN_MEMORY_BYTES = 16 * 2**20
"""Content that must be set aside goes to a temporary file if it is longer."""
_BUFFER_BYTES = 2**17


class Recipe:
    """How to open a stream. If it is `repeatable`, each `open` starts at the first byte, in any process."""

    @property
    def repeatable(self) -> bool:
        return True

    @property
    def nbytes(self) -> int:
        """Roughly the memory that it holds."""
        return 256

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        """Opens it, and leaves the closing to `stack`. With `held`, the caller closes that as soon as it has read."""
        raise NotImplementedError


class _Unheld(io.RawIOBase):
    """A regular file that is opened for each read."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.name, self._path, self._inode, self._position = path, os.path.abspath(path), status.st_ino, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = os.path.getsize(self._path) if whence == os.SEEK_END else self._position if whence else 0
        if start + offset < 0:
            raise OSError(f"cannot seek to before the start of {self.name}")
        self._position = start + offset
        return self._position

    @contextlib.contextmanager
    def _file(self) -> Iterator[io.FileIO]:
        with io.FileIO(self._path) as file:
            if os.fstat(file.fileno()).st_ino != self._inode:
                raise OSError(f"{self.name} was replaced while it was being read")
            file.seek(self._position)
            yield file
            self._position = file.tell()

    def readinto(self, buffer: Any) -> int | None:
        with self._file() as file:
            return file.readinto(buffer)

    def readall(self) -> bytes:
        with self._file() as file:
            return file.readall()


@dataclass(frozen=True)
class LocalFile(Recipe):
    path: str
    text: bool = False
    encoding: str | None = None
    errors: str | None = None

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        file: Any
        if held or not stat.S_ISREG((status := os.stat(self.path)).st_mode):
            file = open(self.path, "rb")  # noqa: SIM115
        else:
            file = io.BufferedReader(_Unheld(self.path, status), min(max(status.st_size, 512), _BUFFER_BYTES))
        stack.enter_context(file)
        return stack.enter_context(io.TextIOWrapper(file, self.encoding, self.errors)) if self.text else file


@dataclass(frozen=True)
class Content(Recipe):
    data: bytes | str

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        return io.StringIO(self.data, newline="") if isinstance(self.data, str) else io.BytesIO(self.data)


class _Spooled(Recipe):
    """Content in a temporary file, which goes when the last stream over it does."""

    def __init__(self, head: Any, rest: Any) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="feedline-")
        weakref.finalize(self, _remove, self._path, os.getpid())
        self._text = isinstance(head, str)
        with open(descriptor, "w", encoding="utf-8", newline="") if self._text else open(descriptor, "wb") as file:
            file.write(head)
            shutil.copyfileobj(rest, file)

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        file = LocalFile(self._path).open(stack, held)
        return io.TextIOWrapper(file, "utf-8", newline="") if self._text else file

    def __reduce__(self) -> tuple[Any, ...]:
        with contextlib.ExitStack() as stack:
            return Content, (self.open(stack, True).read(),)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            os.unlink(path)


def set_aside(file: Any, size: int | None = None) -> Recipe:
    """What is left of an open file, where it no longer depends on that file. `size` is how much, if it is known."""
    if size is not None and size <= IN_MEMORY_BYTES:
        return Content(file.read())
    head = file.read(IN_MEMORY_BYTES)
    more = file.read(1)
    return _Spooled(head + more, file) if more else Content(head)


@dataclass(frozen=True)
class Given(Recipe):
    """A file that someone else has opened."""

    file: Any

    @property
    def repeatable(self) -> bool:
        return False

    @property
    def nbytes(self) -> int:
        """Counted as large, so that few are open at once."""
        return 2**20

    def open(self, stack: contextlib.ExitStack, held: bool) -> Any:
        if hasattr(self.file, "close"):
            stack.callback(self.file.close)
        return self.file


class StreamWrapper:
    """A file object that opens when it is first used, can be pickled, and is closed when it is dropped."""

    def __init__(self, file_obj: Any, parent_stream: Any = None, name: str | None = None) -> None:
        self._recipe = file_obj if isinstance(file_obj, Recipe) else Given(file_obj)
        self._parent, self.name = parent_stream, name
        self._file: Any = None
        self._stack: contextlib.ExitStack | None = None
        self._position: int | None = None
        self._dropped: Any = None
        self.closed = False

    @property
    def file_obj(self) -> Any:
        if self._file is None:
            if self.closed:
                raise ValueError(f"{self!r} is closed")
            with contextlib.ExitStack() as stack:
                file = self._recipe.open(stack, False)
                if self._position:
                    file.seek(self._position)
                self._file, self._stack = file, stack.pop_all()
            if not isinstance(self._recipe, Given):
                self._dropped = weakref.finalize(self, self._stack.close)
        return self._file

    @property
    def nbytes(self) -> int:
        """For the loader's memory budget, whose question must not open the file."""
        return self._recipe.nbytes + (0 if self._file is None else _BUFFER_BYTES)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "file_obj":
            # Python comes here when the property raises AttributeError, too.
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.file_obj, name)

    # A method that was looked up on the file would not keep this wrapper, and so the file, alive.
    def read(self, *size: Any) -> Any:
        return self.file_obj.read(*size)

    def readline(self, *size: Any) -> Any:
        return self.file_obj.readline(*size)

    def readlines(self, *hint: Any) -> Any:
        return list(self) if not hint else self.file_obj.readlines(*hint)

    def __iter__(self) -> Iterator[Any]:
        if not hasattr(self.file_obj, "readline"):
            yield from self.file_obj
            return
        # Iterating over a text file would turn off `tell`, which pickling needs.
        while line := self.file_obj.readline():
            yield line

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def close(self) -> None:
        if self._stack is not None:
            self._stack.close()
        elif isinstance(self._recipe, Given) and hasattr(self._recipe.file, "close"):
            self._recipe.file.close()
        if self._dropped is not None:
            self._dropped.detach()
        self._file, self._stack, self.closed = None, None, True

    autoclose = close

    @classmethod
    def close_streams(cls, value: Any, depth: int = 0) -> None:
        """Closes the streams in an element, down to ten levels of tuples, lists and dicts."""
        if isinstance(value, StreamWrapper):
            value.close()
        elif isinstance(value, dict | list | tuple) and depth < 10:
            for item in value.values() if isinstance(value, dict) else value:
                cls.close_streams(item, depth + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _detach(self) -> None:
        """Takes in what is left of a file that cannot be opened again."""
        file, stack = self.file_obj, self._stack
        if not getattr(file, "closed", False):
            recipe = set_aside(file)
            if stack is not None and not isinstance(self._recipe, Given):
                stack.close()
            self._recipe, self._file, self._stack, self._position = recipe, None, None, None

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.closed and not (self._recipe.repeatable and (self._file is None or _has_position(self._file))):
            self._detach()
        recipe = self._recipe if self._recipe.repeatable else Content(b"")
        position = self._position if self._file is None else self._file.tell()
        return _restored, (recipe, self.name, position, self.closed or not self._recipe.repeatable)

    def __repr__(self) -> str:
        return f"StreamWrapper<{self.name or type(self._recipe).__name__}>"


def _has_position(file: Any) -> bool:
    try:
        return bool(file.seekable()) and file.tell() >= 0
    except (AttributeError, OSError):
        return False


def _restored(recipe: Recipe, name: str | None, position: int | None, closed: bool) -> StreamWrapper:
    stream = StreamWrapper(recipe, name=name)
    stream._position, stream.closed = position, closed
    return stream


def recipe_of(stream: Any) -> Recipe:
    """How a built-in pipe reads a stream: anew if it is unread or done with, and otherwise from where it is."""
    if isinstance(stream, StreamWrapper):
        unread = stream._file is None and not stream._position
        return stream._recipe if stream._recipe.repeatable and (unread or stream.closed) else Given(stream)
    if isinstance(stream, bytes | bytearray):
        return Content(bytes(stream))
    if isinstance(stream, str) or not (hasattr(stream, "read") or hasattr(stream, "__iter__")):
        raise PipelineMistake(f"it needs (name, stream) pairs, such as open_files() gives, but got {stream!r:.80}")
    return Given(stream)


@contextlib.contextmanager
def consumed(stream: Any) -> Iterator[Any]:
    """The file behind a stream, which is closed afterwards."""
    with contextlib.ExitStack() as stack:
        if isinstance(stream, StreamWrapper):
            stack.callback(stream.close)
        yield recipe_of(stream).open(stack, True)


def adopted(element: Any) -> Any:
    """The element, but if it is a name and a file that user code has opened, with that file as a stream of ours."""
    if type(element) is not tuple or len(element) != 2 or not hasattr(type(element[1]), "readline"):
        return element
    name, file = element
    if isinstance(file, StreamWrapper):
        if not isinstance(file._recipe, Given):
            return element
        file = file._recipe.file
    if not isinstance(file, io.IOBase) or isinstance(file, io.BytesIO | io.StringIO) or file.closed:
        return element
    return (name, StreamWrapper(_without_descriptor(file) or file, name=str(name))) if file.readable() else element


def _without_descriptor(file: Any) -> Recipe | None:
    """For an unread regular file. Text must be read to be let go, since nothing tells how it treats line ends."""
    stored = file.buffer if type(file) is io.TextIOWrapper else file
    if type(stored) is not io.BufferedReader or type(stored.raw) is not io.FileIO or not isinstance(file.name, str):
        return None
    try:
        status = os.fstat(file.fileno())
        if stored.tell() or not (stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(file.name))):
            return None
    except OSError:
        return None
    if stored is file:
        return LocalFile(os.path.abspath(file.name))
    return Content(file.read()) if status.st_size <= _BUFFER_BYTES else None


class Loan:
    """An open file that is out in an element, and that its owner may close once it is asked for the next one."""

    def __init__(self, stream: StreamWrapper) -> None:
        self._stream = weakref.ref(stream)

    @classmethod
    def of(cls, element: Any) -> "Loan | None":
        stream = element[1] if type(element) is tuple and len(element) == 2 else None
        return cls(stream) if isinstance(stream, StreamWrapper) and isinstance(stream._recipe, Given) else None

    def recall(self) -> None:
        """If the stream is still waiting somewhere, it takes its content along."""
        stream = self._stream()
        if stream is not None and not stream.closed and hasattr(stream.file_obj, "read"):
            stream._detach()


def binary(file: Any) -> Any:
    if isinstance(getattr(file, "file_obj", file), io.TextIOBase):
        raise PipelineMistake('it needs bytes, so open the files with mode="b"')
    return file


def name_and_stream(element: Any) -> tuple[Any, Any]:
    if not (isinstance(element, tuple | list) and len(element) == 2):
        raise PipelineMistake(f"it needs (name, stream) pairs, such as open_files() gives, not {element!r:.80}")
    return element[0], element[1]
