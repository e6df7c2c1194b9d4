"""The name of a cache: a digest of everything that its rows depend on.

A checkpoint's fingerprint forgives much, since a refusal costs a run. This one forgives nothing, since a stale cache
would train on the wrong data in silence. What it cannot see through, it refuses, unless the user gave a key.
"""

import collections
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import os
import re
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from feedline.core.describe import Described, describe, qualified_name
from feedline.core.source import BaseSource, Source
from feedline.core.transform import Transform
from feedline.io.files import File
from feedline.io.paths import with_slashes
from feedline.plan.caching import CacheOptions, random_steps
from feedline.plan.leaves import Iterate
from feedline.plan.node import Node, walk
from feedline.runtime.cache import released
from feedline.usercode.hooks import as_written

_READS_THE_WORLD = frozenset(
    {"open", "load", "loadtxt", "fromfile", "memmap", "imread", "read", "read_bytes", "read_text", "read_image"}
    | {"read_csv", "urlopen", "environ", "getenv", "argv", "globals", "eval", "exec", "import_module", "__import__"}
)
_NOT_PART_OF_THE_ROWS = ("parallel", "options", "written", "lent")
_PLAIN = (type(None), type(...), bool, int, float, complex, bytes, range, slice, re.Pattern, np.dtype, np.ufunc)
_EXTENSIBLE = (enum.Enum, int, float, str, tuple, list, set, frozenset, Mapping, np.ndarray)
_SPECIAL = re.compile(r"_abc_|__\w+__$")
_IDLE_METHODS = re.compile(r"__(repr|del|[gs]etstate|reduce\w*|getnewargs\w*|annotate\w*|replace)__$")


class NeedsKey(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"cache() cannot tell when the rows change: {reason}. "
            'Pass a key, such as key="v1", and change it whenever they do'
        )
        self.reason = reason


def cache_key(plan: Node, options: CacheOptions, *, read_data: bool = True) -> str:
    """Without `read_data` it touches no file, and is only good for raising `NeedsKey` early."""
    hasher = _Hasher(options, read_data)
    hasher.add(options.key)
    draws = bool(random_steps(plan))
    for node in walk(plan):
        if isinstance(node, Iterate):
            hasher.refuse(f"{qualified_name(node.owner)} may give other rows in another run", node.owner)
        hasher.keeps_ids = draws
        hasher.add_fields(node)
    return hasher.state.hexdigest()


def _tag(value: Any) -> str:
    """One of our classes that is renamed declares its first name as `tag`."""
    return str(vars(type(value)).get("tag", type(value).__name__))


def _installed(module: str | None) -> bool:
    """Whether the module is a library's, whose version stands for its code."""
    top = (module or "").partition(".")[0]
    if top == "feedline" or top in sys.builtin_module_names:
        return True
    path = getattr(sys.modules.get(module or ""), "__file__", None) or getattr(sys.modules.get(top), "__file__", "")
    libraries = ("site-packages", "dist-packages")
    return bool(path) and (path.startswith(sysconfig.get_path("stdlib")) or any(name in path for name in libraries))


def _home(value: Any) -> str | None:
    """The module that has the code. `functools.wraps` may have given a function another one's name."""
    if isinstance(value, types.ModuleType):
        return value.__name__
    return value.__globals__.get("__name__") if isinstance(value, types.FunctionType) else value.__module__


def _module_digest(module: str) -> str | None:
    """A package of the user's own is often installed again under the same version."""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    if not path.endswith(".py") or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "blake2b").hexdigest()


def _members(kind: type) -> Iterator[tuple[str, Any]]:
    """What a class's author wrote, without what Python, `enum` and `namedtuple` added."""
    added: tuple[str, ...] = ()
    if issubclass(kind, tuple) and "_fields" in vars(kind):
        added = (*vars(kind)["_fields"], "_make", "_replace", "_asdict")
    for name, member in vars(kind).items():
        if issubclass(kind, enum.Enum) and name.startswith("_") and not isinstance(member, types.FunctionType):
            continue
        acts = name == "__call__" or (isinstance(member, types.FunctionType) and not _IDLE_METHODS.match(name))
        if name not in added and (acts or not _SPECIAL.match(name)):
            yield name, member


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _files(value: Any, depth: int = 4) -> Iterator[File]:
    """The files that a built-in source found for its patterns and URLs."""
    if isinstance(value, File):
        yield value
    elif depth and type(value).__module__.startswith("feedline.") and hasattr(value, "__dict__"):
        for name, item in vars(value).items():
            yield from _files(item, depth - 1) if name != "_index" else ()
    elif depth and isinstance(value, list | tuple) and value and type(value[0]).__module__.startswith("feedline."):
        for item in value:
            yield from _files(item, depth - 1)


class _Hasher:
    def __init__(self, options: CacheOptions, read_data: bool) -> None:
        self.state = hashlib.blake2b(digest_size=16)
        self.keeps_ids = False
        self._options, self._read_data = options, read_data
        self._seen: dict[int, tuple[int, Any]] = {}
        self._listed: list[bytes] = []
        self._user = "it"
        self._in_source = False

    def _put(self, *parts: object) -> None:
        self.state.update(ascii(parts).encode())

    def refuse(self, reason: str, value: Any) -> None:
        if self._options.key is None:
            raise NeedsKey(reason)
        self._put(qualified_name(value))

    def add(self, value: Any) -> None:
        value = as_written(value)
        if isinstance(value, _EXTENSIBLE) and not _installed(type(value).__module__):
            self._add_subclass(value)
        if isinstance(value, enum.Enum):
            self._put(describe(value))
        elif isinstance(value, np.ufunc) and value.__name__.endswith("(vectorized)"):
            self.refuse(f"{self._user} uses numpy.frompyfunc, which hides its function", value)
        elif isinstance(value, _PLAIN):
            self._put(value.pattern if isinstance(value, re.Pattern) else None, value)
        elif isinstance(value, str | os.PathLike):
            self._put(os.fspath(value))
            if "/" in with_slashes(path := os.fsdecode(value)) or "." in path:
                self._add_file(path)
        elif isinstance(value, np.generic):
            self._put(value.dtype.str, value.tobytes())
        elif isinstance(value, Node):
            self._put("input")
        elif isinstance(value, tuple):
            self._add_items(value)
        elif id(value) in self._seen:
            self._put("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = (len(self._seen), value)
            self._add_object(value)

    def _add_subclass(self, value: Any) -> None:
        """What a user's class adds to a plain value: its methods and attributes."""
        self.add(type(value))
        if self._options.key is None:
            self.add(value.value if isinstance(value, enum.Enum) else getattr(value, "__dict__", None))

    def _add_items(self, items: Any) -> None:
        self._put(type(items).__name__, len(items))
        for item in items:
            self.add(item)

    def add_fields(self, value: Any) -> None:
        tag = _tag(value)
        self._put(tag)
        names, wrappers = released.FIELDS.get(tag, "").split(), released.wrappers(value)
        for name in names:
            if name != "id":
                self.add(wrappers[name] if name in wrappers else getattr(value, name))
            elif self.keeps_ids:
                self._put(value.id)
        for field in sorted(dataclasses.fields(value), key=lambda field: field.name):
            if field.init and field.compare and field.name not in (*names, *_NOT_PART_OF_THE_ROWS):
                default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
                if describe(item := getattr(value, field.name)) != describe(default):
                    self.add((field.name, item))

    def _add_object(self, value: Any) -> None:
        module = type(value).__module__
        if isinstance(value, np.ndarray):
            self._add_array(value)
        elif isinstance(value, list):
            self._add_items(value)
        elif isinstance(value, set | frozenset):
            self._add_items(sorted(value, key=describe))
        elif isinstance(value, Mapping):
            self._add_items(list(value.items()))
            if isinstance(value, collections.defaultdict):
                self.add(value.default_factory)
        elif isinstance(value, functools.partial):
            self.add((value.func, value.args, value.keywords))
        elif isinstance(value, types.MethodType):
            self.add((value.__func__, value.__self__))
        elif isinstance(value, types.ModuleType | types.FunctionType | types.BuiltinFunctionType | type):
            self._add_code(value)
        elif isinstance(value, BaseSource):
            self._add_source(value)
        elif module.startswith("feedline."):
            self._add_built_in(value)
        elif module.startswith("numpy") and hasattr(value, "__wrapped__"):
            self._add_code(value.__wrapped__)
        elif _installed(module) or not hasattr(value, "__dict__"):
            self.refuse(f"{self._user} uses an object of type {type(value).__name__}, whose state is hidden", value)
        else:
            self.add(type(value))
            if self._options.key is None:
                self.add(vars(value))
            else:
                self._add_text_attributes(value)

    def _add_text_attributes(self, value: Any) -> None:
        """Under one key, they often tell a training set from a validation set."""
        attributes = getattr(value, "__dict__", {}).items()
        self._put([(name, item) for name, item in attributes if isinstance(item, str | os.PathLike)])

    def _add_array(self, array: Any) -> None:
        self._put(array.dtype.descr, array.shape)
        if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray):
            self._add_array(np.ma.getmaskarray(array))
        if array.dtype.hasobject:
            self._add_items(array.ravel().tolist())
        elif self._read_data:
            self.state.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def _add_built_in(self, value: Any) -> None:
        if isinstance(value, Described):
            if isinstance(value, Transform) and value.opens_files:
                self.refuse(f"{value.label} opens files that are not known beforehand", value)
            arguments = {name: item for name, item in value.given_arguments().items() if name != "storage_options"}
            self._put(_tag(value))
            for argument in arguments.values():
                if isinstance(argument, str | os.PathLike):
                    self._add_folder(os.fsencode(argument))
            self._add_items([(name, released.as_given(value, item)) for name, item in arguments.items()])
        elif dataclasses.is_dataclass(value):
            self.add_fields(value)
        else:
            self.add((type(value), getattr(value, "__dict__", None)))

    def _add_source(self, source: BaseSource) -> None:
        if source.user_code or not source.builtin:
            self.refuse(f"{source.label} reads its data with your own code", source)
            self._add_text_attributes(getattr(source, "owner", source))
            self._put(source.identity(), source.columns, len(source) if isinstance(source, Source) else None)
            return
        outer, self._user, self._in_source = self._user, source.label, True
        self._add_built_in(source)
        self._user, self._in_source = outer, False
        remote = any(isinstance(value, str) and "://" in value for value in source.given_arguments().values())
        if remote and next(_files(source), None) is None:
            self.refuse(f"{source.label} does not know when its remote files were last changed", source)
        if not self._read_data:
            return
        self._put(source.identity(), sorted({(file.name, file.size, file.version) for file in _files(source)}))
        if isinstance(source, Source) and source.file_column is not None:
            column, listed = list(source.columns).index(source.file_column), tuple(self._listed)
            for path in source.read_paths(np.arange(len(source)))[column]:
                if not path.startswith(listed):
                    self._add_file(path)

    def _add_file(self, path: str | bytes) -> None:
        if self._read_data and os.path.isfile(path):
            status = os.stat(path)
            self._put(bytes(os.fsencode(path)), status.st_size, status.st_mtime_ns)

    def _add_folder(self, root: bytes) -> None:
        named = b"/" in with_slashes(root) and os.path.basename(with_slashes(root).rstrip(b"/")).strip(b".")
        if not (self._read_data and named and os.path.isdir(root)):
            return
        self._listed.append(os.path.join(root, b""))
        visited = {os.path.realpath(os.fsencode(self._options.directory))} if self._options.directory else set()
        for folder, folders, files in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in visited or b"rows.bin" in files:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(b"."))
            for name in sorted(files):
                if not name.startswith(b"."):
                    self._add_file(os.path.join(folder, name))

    def _add_code(self, value: Any) -> None:
        module = _home(value) or ""
        self._put(qualified_name(value))
        if self._in_source and not isinstance(value, type):
            self.refuse(f"{self._user} reads its data through {qualified_name(value)}", value)
        elif _installed(module):
            top = module.partition(".")[0]
            if top == "feedline":
                self._put(
                    released.HOMES.get(f"{module}.{qualified_name(value)}") or released.HOMES.get(module, module), None
                )
            else:
                self._put(module, getattr(sys.modules.get(top), "__version__", None))
            if self._read_data and top != "feedline" and top not in sys.stdlib_module_names:
                self._put(_module_digest(module))
            if getattr(value, "__name__", "") in _READS_THE_WORLD:
                self.refuse(f"{value.__name__} reads from outside the pipeline", value)
            if isinstance(value, types.FunctionType) and "<locals>" in value.__code__.co_qualname:
                self._add_captured(value)
            if isinstance(value, types.FunctionType) and not _installed(value.__module__):
                self.add(getattr(value, "__wrapped__", None))  # A library's decorator around the user's function.
        elif isinstance(value, types.FunctionType):
            self._add_function(value)
        elif isinstance(value, type):
            self.add(value.__bases__)
            for name, member in _members(value):
                if self._options.key is None or callable(member):
                    self.add((name, getattr(member, "__func__", None) or getattr(member, "fget", member)))
        else:
            name = getattr(value, "__name__", "")
            self.refuse(f"{self._user} uses {name}, which is neither a function of yours nor a library's", value)

    def _add_function(self, function: types.FunctionType) -> None:
        outer, self._user = self._user, qualified_name(function)
        for code in _codes(function.__code__):
            self._put(code.co_code, code.co_names, code.co_argcount)
            self._add_items([item for item in code.co_consts if not isinstance(item, types.CodeType)])
            if self._options.key is not None:
                continue
            if outside := sorted(_READS_THE_WORLD.intersection(code.co_names)):
                self.refuse(f"{self._user} uses {outside[0]}, and so may read from outside the pipeline", function)
            for instruction in dis.get_instructions(code):
                name = instruction.argval
                if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                    self.add(function.__globals__[name])
                elif instruction.opname == "IMPORT_NAME" and not _installed(name):
                    self.refuse(f"{self._user} imports {name}", function)
        self._add_captured(function)
        if self._options.key is None and vars(function):
            self.add(vars(function))
        self._user = outer

    def _add_captured(self, function: types.FunctionType) -> None:
        code = function.__code__
        captured = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        assigned = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if self._options.key is None or name not in assigned:
                with contextlib.suppress(ValueError):
                    captured.append(cell.cell_contents)
        if self._options.key is None:
            self._add_items(captured)
        else:
            self._put([value for value in captured if isinstance(value, str | os.PathLike | int | float)])
