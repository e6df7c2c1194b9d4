"""How values cross between processes: tensors as arrays, exceptions with their tracebacks, and unnamed classes."""

import contextlib
import io
import os
import pickle
import sys
import traceback
import weakref
from collections import ChainMap
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

import cloudpickle
import numpy as np

from feedline.core import workspace
from feedline.runtime.workers.shared_memory import SMALLEST

_LONGEST_DEFINITION = 256 * 1024
_LONGEST_CHAIN = 8
# With multiprocessing's reducers, its locks, queues and shared arrays reach a spawned worker as they do its own.
_REDUCERS = ChainMap(cloudpickle.Pickler.dispatch_table, vars(ForkingPickler)["_extra_reducers"])

# A class that cannot be imported is known by its address and name in the process that defined it.
_Token = tuple[int, str]
_classes: "weakref.WeakValueDictionary[_Token, type]" = weakref.WeakValueDictionary()
_references: "weakref.WeakKeyDictionary[type, tuple[_Token, bytes | None] | None]" = weakref.WeakKeyDictionary()


class ValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """For tasks and results."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is np.ndarray:
            return _reduce_array(value)
        if kind is getattr(sys.modules.get("torch"), "Tensor", None):
            return _reduce_tensor(value)
        if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
            return _reduce_with_class(value)
        if isinstance(value, type):
            reference = _reference(value)
            return NotImplemented if reference is None else (_find_class, reference)
        if isinstance(value, BaseException):
            return _reduce_error(value, _LONGEST_CHAIN)
        return super().reducer_override(value)


def dumps(value: Any, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    stream = io.BytesIO()
    ValuePickler(stream, 5, buffer_callback).dump(value)
    return stream.getvalue()


def _reduce_array(array: Any) -> Any:
    if array.nbytes < SMALLEST or array.flags.forc or array.dtype.hasobject:
        return NotImplemented
    packed = workspace.allocate(array.shape, array.dtype)
    packed[...] = array
    return packed.__reduce_ex__(5)


def _reduce_tensor(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.__dict__:
        return _reduce_with_class(tensor)
    try:
        if tensor.is_contiguous():
            if tensor.dtype is torch.bfloat16 and not tensor.requires_grad:
                return _as_bfloat16, (tensor.view(torch.int16),)
            return _as_tensor, (tensor.numpy(), None)
        # The axes go in the order that they have in memory, so that channels-last stays so.
        order = sorted(range(tensor.ndim), key=lambda axis: -tensor.stride(axis))
        return _as_tensor, (tensor.permute(order).numpy(), np.argsort(order).tolist())
    except (TypeError, RuntimeError):
        return NotImplemented  # Sparse, quantized, on a device or in a graph: torch knows how.


def _reduce_with_class(tensor: Any) -> Any:
    """A subclass such as torchvision's `Image`, or a tensor with attributes: its numbers travel as any tensor's."""
    torch, kind = sys.modules["torch"], type(tensor)
    ways = ("__reduce_ex__", "__torch_dispatch__")
    if any(getattr(kind, way) is not getattr(torch.Tensor, way) for way in ways) or tensor.requires_grad:
        return NotImplemented
    with torch._C.DisableTorchFunctionSubclass():
        if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
            return NotImplemented
        return _with_class, (tensor.as_subclass(torch.Tensor), kind, torch._utils._get_obj_state(tensor))


def _with_class(plain: Any, kind: type, state: Any) -> Any:
    import torch

    # This is how torch's own pickles come back, with `__setstate__` and slots.
    return torch._tensor._rebuild_from_type_v2(lambda: plain, kind, (), state)


def _as_tensor(array: Any, axes: list[int] | None) -> Any:
    import torch

    return torch.from_numpy(array) if axes is None else torch.from_numpy(array).permute(axes)


def _as_bfloat16(bits: Any) -> Any:
    return bits.view(sys.modules["torch"].bfloat16)


def _importable(kind: type) -> bool:
    if kind.__module__ == "builtins":
        return True
    found: Any = None if kind.__module__ == "__main__" else sys.modules.get(kind.__module__)
    for name in kind.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is kind


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _LONGEST_DEFINITION:
            raise OverflowError
        return super().write(data)


def _reference(kind: type) -> tuple[_Token, bytes | None] | None:
    """The definition is only a last resort. Loading it would give a second class, or rewrite the user's own."""
    if kind not in _references:
        _references[kind] = None
        if not _importable(kind):
            token, definition = (id(kind), kind.__qualname__), None
            with contextlib.suppress(Exception), _Bounded() as stream:
                cloudpickle.dump(kind, stream)
                definition = stream.getvalue()
            _remember(kind, token, definition)
    return _references[kind]


def _remember(kind: type, token: _Token, definition: bytes | None) -> None:
    _classes[token], _references[kind] = kind, (token, definition)


def _find_class(token: _Token, definition: bytes | None) -> type:
    if (known := _classes.get(token)) is not None:
        return known
    # A fork leaves every class at the same address in both processes.
    waiting: list[type] = [object]
    seen: set[int] = set()
    while waiting:
        kind = waiting.pop()
        if id(kind) == token[0] and kind.__qualname__ == token[1]:
            break
        if id(kind) not in seen:
            seen.add(id(kind))
            waiting += type.__subclasses__(kind)
    else:
        if definition is None:
            raise pickle.UnpicklingError(f"the class {token[1]} exists only in another process; define it in a module")
        kind = pickle.loads(definition)
    _remember(kind, token, definition)
    return kind


class _ErrorPickler(ValuePickler):
    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if isinstance(value, BaseException) else super().reducer_override(value)


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._call = (function, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _copy(value: Any) -> tuple[bytes, Any] | None:
    try:
        stream = io.BytesIO()
        _ErrorPickler(stream).dump(value)
        return stream.getvalue(), pickle.loads(stream.getvalue())
    except Exception:
        return None


def _without_init(kind: type[BaseException], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> BaseException:
    error = kind.__new__(kind)
    object.__setattr__(error, "args", arguments)
    vars(error).update(attributes)
    return error


def _pickled_error(error: BaseException) -> bytes:
    """The most faithful copy that says the same. Many exceptions cannot be rebuilt from their `args`."""
    kind, text = type(error), str(error)
    attributes = {name: value for name, value in vars(error).items() if _copy(value)}
    for form in (error, *(_Call(_without_init, (kind, args, attributes)) for args in (error.args, (text,)))):
        with contextlib.suppress(Exception):
            if (copy := _copy(form)) and str(copy[1]) == text:
                return copy[0]
    base = next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))
    return pickle.dumps(_Call(_without_init, (base, (f"{kind.__name__}: {text}",), {})))


def _reduce_error(error: BaseException, depth: int) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    context = None if error.__suppress_context__ else error.__context__
    links = [
        _Call(*_reduce_error(link, depth - 1)) if link is not None and depth else None
        for link in (error.__cause__, context)
    ]
    return _rebuild_error, (_pickled_error(error), frames and f"Traceback in process {os.getpid()}:\n{frames}", *links)


def _rebuild_error(
    pickled: bytes, frames: str, cause: BaseException | None, context: BaseException | None
) -> BaseException:
    error: BaseException = pickle.loads(pickled)
    with contextlib.suppress(AttributeError):  # A frozen dataclass takes none of these.
        if frames:
            error.add_note(frames)
        error.__context__ = context
        if cause is not None:
            error.__cause__ = cause
    return error


class _PipelinePickler(cloudpickle.Pickler):  # type: ignore[misc]
    dispatch_table = _REDUCERS

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.unnamed: list[tuple[type, _Token]] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and not _importable(value):
            self.unnamed.append((value, (id(value), value.__qualname__)))
        elif type(value) in (io.BufferedReader, io.TextIOWrapper, io.FileIO) and _can_reopen(value):
            text = {"encoding": value.encoding, "errors": value.errors} if type(value) is io.TextIOWrapper else {}
            return _reopen, (os.path.abspath(value.name), value.mode, value.tell(), text)
        return super().reducer_override(value)


def _can_reopen(file: Any) -> bool:
    named = isinstance(getattr(file, "name", None), str) and getattr(file, "mode", None) in ("r", "rt", "rb")
    return named and not file.closed and os.path.isfile(file.name)


def _reopen(path: str, mode: str, offset: int, text: dict[str, Any]) -> Any:
    file = open(path, mode, **text)  # noqa: SIM115
    file.seek(offset)
    return file


class Shipment:
    """What a worker starts with. It is pickled only for one that is not forked, and `open` unpickles it there."""

    def __init__(self, contents: Any, pickled: bytes | None = None) -> None:
        self._contents, self._pickled = contents, pickled

    def __reduce__(self) -> tuple[Any, ...]:
        stream = io.BytesIO()
        pickler = _PipelinePickler(stream)
        try:
            pickler.dump(self._contents)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise TypeError(
                f"the pipeline cannot be sent to a spawned worker: {error}. Create that object on first use "
                "instead of in __init__, or use the fork start method"
            ) from error
        pickler.dump(list(pickler.unnamed))
        return Shipment, (None, stream.getvalue())

    def open(self) -> Any:
        if self._pickled is not None:
            unpickler, self._pickled = pickle.Unpickler(io.BytesIO(self._pickled)), None
            self._contents = unpickler.load()
            for kind, token in unpickler.load():
                _remember(kind, token, None)
        return self._contents
