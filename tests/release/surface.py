"""The public names, parameters and commands of the installed feedline, as plain data."""

import enum
import importlib
import inspect
import re

import typer

MODULES = [
    f"feedline{suffix}"
    for suffix in (
        *("", ".config", ".testing", ".torch", ".torch.lowering", ".audio", ".feature", ".text", ".transforms"),
        *(".vision", ".datapipes", ".datapipes.iter", ".datapipes.map", ".datapipes.utils", ".core.native"),
        *(".api.sources.records", ".api.sources.tables"),
    )
]
ALIASES = [
    f"feedline.{name}"
    for name in (
        *("vision.transforms", "vision.c_transforms", "vision.py_transforms", "text.transforms"),
        *("transforms.transforms", "transforms.c_transforms", "transforms.py_transforms"),
    )
]
_PROTOCOLS = ("__iter__", "__len__", "__getitem__", "__call__", "__add__", "__enter__")


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("feedline")


def _parameters(function):
    """Each as "name", "name=default", "*name" or "**name". Keyword-only ones follow a "*"."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    found = []
    for each in parameters:
        if each.kind is each.KEYWORD_ONLY and not any(item.startswith("*") for item in found):
            found.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = "" if each.default is each.empty else "=" + re.sub(r" at 0x\w+", "", repr(each.default))
        if not each.name.startswith("_"):
            found.append(f"{stars}{each.name}{default}")
    return found


def _members(kind):
    if issubclass(kind, enum.Enum):
        return {name: repr(member.value) for name, member in kind.__members__.items()}
    members = {}
    for base in reversed([base for base in kind.__mro__ if _is_ours(base)]):
        for name, member in vars(base).items():
            if not name.startswith("_") or name in _PROTOCOLS:
                members[name] = _parameters(getattr(kind, name)) if inspect.isroutine(member) else None
    return members


def _base(kind, public):
    """The nearest public class that it derives from, whose members need no second listing."""
    return next((base for base in kind.__mro__[1:] if base in public), None)


def names():
    exported = {}
    for module in map(importlib.import_module, MODULES):
        exported |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    public = {value: path for path, value in reversed(exported.items()) if inspect.isclass(value)}
    found = {}
    for path, value in exported.items():
        found[path] = None
        if inspect.isclass(value) and _is_ours(value):
            found[path] = _parameters(value.__init__) if _is_ours(value.__init__) else None
            inherited = _members(base) if (base := _base(value, public)) else {}
            found |= {f"{path}.{k}": v for k, v in _members(value).items() if inherited.get(k, ...) != v}
        elif inspect.isfunction(value):
            found[path] = _parameters(value)
    ids = set(map(id, public))
    for module in map(importlib.import_module, ALIASES):
        found |= {f"{module.__name__}.{name}": None for name, value in vars(module).items() if id(value) in ids}
    return found


def resolve(path):
    """What a pinned path leads to now."""
    module = max((name for name in MODULES + ALIASES if path.startswith(f"{name}.")), key=len)
    value = importlib.import_module(module)
    for name in path.removeprefix(f"{module}.").split("."):
        value = getattr(value, name)
    return value


def described(value):
    if isinstance(value, enum.Enum):
        return repr(value.value)
    return _parameters(value.__init__ if inspect.isclass(value) else value)


def pipe_methods():
    import feedline.datapipes as dp

    return {kind.__name__: sorted(kind.functions) for kind in (dp.iter.IterDataPipe, dp.map.MapDataPipe)}


def commands():
    from feedline.cli.app import app

    return {
        name: {
            " ".join(each.opts + each.secondary_opts): "required" if each.required else repr(each.default)
            for each in command.params
        }
        for name, command in typer.main.get_command(app).commands.items()
    }
