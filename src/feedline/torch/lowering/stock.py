"""Tells torchvision's own classes from everything else, without importing torchvision."""

import contextlib
from collections.abc import Iterator
from typing import Any

from feedline.core.describe import qualified_name


class NotLowered(Exception):
    """Its text says why something must run as written."""


@contextlib.contextmanager
def refusing_arguments() -> Iterator[None]:
    """Arguments that an operator of ours refuses are left to torchvision, which may have a meaning for them."""
    try:
        yield
    except (TypeError, ValueError, AttributeError) as error:
        raise NotLowered(f"our operator refuses its arguments: {error}") from error


def stock_name(value: Any, package: str) -> str | None:
    """The name of the value's class, if `package` defines that very class and nothing was hooked onto the value."""
    kind = type(value)
    if not kind.__module__.startswith(package + "."):
        return None
    attributes = getattr(value, "__dict__", {})
    hooked = attributes.get("_forward_hooks") or attributes.get("_forward_pre_hooks") or "forward" in attributes
    return None if hooked else kind.__name__


def transform_name(transform: Any) -> str | None:
    return stock_name(transform, "torchvision.transforms")


def is_v2(transform: Any) -> bool:
    return type(transform).__module__.startswith("torchvision.transforms.v2.")


def why_unknown(value: Any) -> str:
    """A clause on a value that no table names."""
    if type(value).__module__.startswith("torchvision."):
        return "no operator of ours stands for it there" if stock_name(value, "torchvision") else "it has hooks"
    parent = next((kind for kind in type(value).__mro__ if kind.__module__.startswith("torchvision.")), None)
    return "it is not from torchvision" if parent is None else f"it is a subclass of {parent.__name__}"


def members(transform: Any) -> list[Any] | None:
    """The transforms of a plain sequence."""
    if transform_name(transform) == "Compose":
        return list(transform.transforms)
    return list(transform) if stock_name(transform, "torch.nn.modules") == "Sequential" else None


def flatten(transform: Any) -> list[Any]:
    """The transforms that are called in turn. A `weights.transforms()` preset becomes its five steps."""
    if transform is None:
        return []
    if (inside := members(transform)) is not None:
        return [step for member in inside for step in flatten(member)]
    if transform_name(transform) != "ImageClassification":
        return [transform]
    import torch
    from torchvision import transforms
    from torchvision.transforms import v2

    return [
        transforms.Resize(transform.resize_size, transform.interpolation, antialias=transform.antialias),
        transforms.CenterCrop(transform.crop_size),
        v2.PILToTensor(),
        transforms.ConvertImageDtype(torch.float),
        transforms.Normalize(transform.mean, transform.std),
    ]


def names(transforms: list[Any]) -> str:
    return ", ".join(map(qualified_name, transforms))
