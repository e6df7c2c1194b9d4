"""The streams that pipes pass along.

Until someone reads it, a stream is only what is stored and the layers to put on it, such as unpacking or decoding. So
it can wait in a buffer or go to a worker process.
"""

import contextlib
import functools
import io
import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from feedline.core.errors import PipelineMistake
from feedline.core.system import TEXT_ENCODING
from feedline.io.files import File
from feedline.io.local import BUFFER_BYTES
from feedline.io.paths import shown

IN_MEMORY_BYTES = 16 * 2**20
"""Content that must be set aside goes to a temporary file if it is longer."""

Layer = Callable[[Any], Any]
_REOPENABLE = (File, bytes, str, functools.partial)


@dataclass(frozen=True)
class AsText:
    encoding: str | None
    newline: str | None = None

    def __call__(self, file: Any) -> Any:
        return io.TextIOWrapper(file, self.encoding or TEXT_ENCODING, newline=self.newline)


class StreamWrapper:
    """A file object that opens when it is first used, can be pickled, and is closed when it is dropped.

    Args:
        file_obj: the open file to wrap. It is closed when the wrapper is dropped.
        parent_stream: a stream that this one reads from, such as its archive. It is kept alive as long as this one is.
        name: what to call the stream in messages.
    """

    def __init__(self, file_obj: Any, parent_stream: Any = None, name: str | None = None) -> None:
        self._stored, self._parent, self.name = file_obj, parent_stream, name
        self._layers: tuple[Layer, ...] = ()
        self._file: Any = None
        self._position: int | None = None
        self._release = weakref.finalize(self, file_obj.close) if hasattr(file_obj, "close") else None
        self.closed = False

    @property
    def _reopenable(self) -> bool:
        return isinstance(self._stored, _REOPENABLE)

    @property
    def _given(self) -> bool:
        """Whether it is just a file that someone else has opened."""
        return not (self._reopenable or self._layers)

    def _open(self, hold: bool) -> Any:
        if self.closed:
            raise ValueError(f"{self!r} is closed")
        file = self._stored
        if not self._given:
            with contextlib.ExitStack() as stack:
                if isinstance(file, bytes | str):
                    file = io.StringIO(file, newline="") if isinstance(file, str) else io.BytesIO(file)
                elif self._reopenable:
                    file = stack.enter_context(file.open(hold=hold) if isinstance(file, File) else file())
                elif hasattr(file, "close"):
                    stack.callback(file.close)
                for layer in self._layers:
                    file = stack.enter_context(layer(file))
                if self._position:
                    file.seek(self._position)
                self._release = weakref.finalize(self, stack.pop_all().close)
        self._file = file
        return file

    @property
    def file_obj(self) -> Any:
        """The file itself, which is opened now if it is not open yet."""
        return self._open(hold=False) if self._file is None else self._file

    @property
    def nbytes(self) -> int:
        """For the loader's memory budget. A file that is open already counts as large, so that few of those wait."""
        size = len(self._stored) if isinstance(self._stored, bytes | str) else 256 if self._reopenable else 2**20
        return size + (0 if self._file is None else BUFFER_BYTES)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "file_obj":
            # Python comes here when the property raises AttributeError, too.
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.file_obj, name)

    # A method that was looked up on the file would not keep this wrapper, and so the file, alive.
    def read(self, *size: Any, **keywords: Any) -> Any:
        """Reads bytes or text, as a file's `read` does.

        Args:
            *size: the most bytes or characters to read. By default, all that are left.
            **keywords: passed on to the file's own method.
        """
        return self.file_obj.read(*size, **keywords)

    def readline(self, *size: Any, **keywords: Any) -> Any:
        """Reads the next line, with its line ending.

        Args:
            *size: the most bytes or characters to read. By default, the whole line.
            **keywords: passed on to the file's own method.
        """
        return self.file_obj.readline(*size, **keywords)

    def readlines(self, *hint: Any) -> Any:
        """Reads the remaining lines into a list.

        Args:
            *hint: stops after the line that brings the total to this many bytes or characters.
        """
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
        """Closes the file. The stream cannot be read afterwards."""
        if self._release is not None:
            self._release()
        elif hasattr(self._stored, "close"):
            self._stored.close()
        self._file, self.closed = None, True

    autoclose = close

    @classmethod
    def close_streams(cls, value: Any, depth: int = 0) -> None:
        """Closes the streams in an element, down to ten levels of tuples, lists and dicts.

        Args:
            value: a stream, or an element that holds some.
            depth: the levels that were searched already. Leave it out.
        """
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
        if not getattr(self.file_obj, "closed", False):
            rest = set_aside(self.file_obj)
            if self._release is not None and not self._given:
                self._release()
            self._stored, self._layers, self._file, self._position = rest._stored, rest._layers, None, None

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.closed and not (self._reopenable and (self._file is None or _has_position(self._file))):
            self._detach()
        if not self._reopenable:
            return _restored, (b"", (), self.name, None, True)
        position = self._position if self._file is None else self._file.tell()
        return _restored, (self._stored, self._layers, self.name, position, self.closed)

    def __repr__(self) -> str:
        return f"StreamWrapper<{shown(str(self.name or type(self._stored).__name__))}>"


def _has_position(file: Any) -> bool:
    try:
        return bool(file.seekable()) and file.tell() >= 0
    except (AttributeError, OSError):
        return False


def _restored(stored: Any, layers: tuple[Layer, ...], name: Any, position: int | None, closed: bool) -> StreamWrapper:
    stream = stream_of(stored, *layers, name=name)
    stream._position, stream.closed = position, closed
    return stream


def stream_of(stored: Any, *layers: Layer, name: str | None = None) -> StreamWrapper:
    """`stored` is a `File`, content, a `partial` that opens a file, or an open file, which dropping does not close."""
    stream = StreamWrapper(None, name=name)
    stream._stored, stream._layers = stored, layers
    return stream


def layered(stream: Any, *layers: Layer, name: str | None = None) -> StreamWrapper:
    """A new stream over a pipe's: from the start if that is unread or done with, and otherwise from where it is."""
    if isinstance(stream, StreamWrapper):
        if stream._reopenable and (stream.closed or (stream._file is None and not stream._position)):
            return stream_of(stream._stored, *stream._layers, *layers, name=name)
    elif isinstance(stream, str) or not (hasattr(stream, "read") or hasattr(stream, "__iter__")):
        raise PipelineMistake(f"it needs (name, stream) pairs, such as open_files() gives, but got {stream!r:.80}")
    return stream_of(bytes(stream) if isinstance(stream, bytearray) else stream, *layers, name=name)


def file_behind(stream: Any) -> File | None:
    """The local file whose own bytes or text a new stream over this one would give."""
    new = layered(stream)
    plain = isinstance(new._stored, File) and all(isinstance(layer, AsText) for layer in new._layers)
    return new._stored if plain else None


@contextlib.contextmanager
def consumed(stream: Any) -> Iterator[Any]:
    """The file object of a stream, for a built-in pipe that reads it through. Both are closed afterwards."""
    with stream if isinstance(stream, StreamWrapper) else contextlib.nullcontext(), layered(stream) as new:
        yield new._open(hold=True)


class _Spooled(File):
    """A temporary file, which goes when the last stream over it does."""

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.read(),)


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            os.unlink(path)


def set_aside(file: Any, size: int | None = None) -> StreamWrapper:
    """What is left of an open file, where it no longer depends on that file. `size` is how much, if it is known."""
    if size is not None and size <= IN_MEMORY_BYTES:
        return StreamWrapper(file.read())
    head = file.read(IN_MEMORY_BYTES)
    if not (more := file.read(1)):
        return StreamWrapper(head)
    descriptor, path = tempfile.mkstemp(prefix="feedline-")
    weakref.finalize(spooled := _Spooled(path), _remove, path, os.getpid())
    layers = [AsText("utf-8", "")] if isinstance(head, str) else []
    with open(descriptor, "wb") as raw, layers[0](raw) if layers else raw as copy:
        copy.write(head + more)
        shutil.copyfileobj(file, copy)
    return stream_of(spooled, *layers)


def adopted(element: Any) -> Any:
    """The element, but if it is a name and a file that user code has opened, a new one with a stream of ours."""
    if type(element) is not tuple or len(element) != 2 or not hasattr(type(element[1]), "readline"):
        return element
    name, given = element
    file = given._stored if isinstance(given, StreamWrapper) and given._given else given
    if not isinstance(file, io.IOBase) or isinstance(file, io.BytesIO | io.StringIO) or file.closed:
        return element
    if not file.readable():
        return element
    if (stored := _without_descriptor(file)) is not None:
        return name, stream_of(stored, name=str(name))
    return name, stream_of(file, name=str(name)) if file is given else given


def _without_descriptor(file: Any) -> File | str | None:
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
        return File(os.path.abspath(file.name))
    if status.st_size > BUFFER_BYTES:
        return None
    text: str = file.read()
    file.seek(0)  # The same file may be offered again.
    return text


class Loan:
    """An open file that is out in an element, and that its owner may close once it is asked for the next one."""

    def __init__(self, stream: StreamWrapper) -> None:
        self._stream = weakref.ref(stream)

    @classmethod
    def of(cls, element: Any) -> "Loan | None":
        stream = element[1] if type(element) is tuple and len(element) == 2 else None
        return cls(stream) if isinstance(stream, StreamWrapper) and stream._given else None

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
