"""Decoding by file extension."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.decoders import basichandlers, has_torch, imagehandler
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import Call, mapped
from feedline.datapipes.streams import consumed, name_and_stream
from feedline.plan.node import Node

Handler = Callable[[str, Any], Any]


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:]


def _decoded(handlers: Sequence[Handler], key_fn: Callable[[str], str], element: Any) -> tuple[Any, Any]:
    name, data = name_and_stream(element)
    if hasattr(type(data), "read"):
        with consumed(data) as file:
            data = file.read()
    key = key_fn(name)
    for handler in handlers:
        if (result := handler(key, data)) is not None:
            return name, result
    return name, data


@functional_datapipe("routed_decode")
@shared_args(PIPE)
class RoutedDecoder(Planned[tuple[str, Any]]):
    """Decodes each `(name, stream)` pair with the first handler that takes it. If none does, it gives the bytes.

    As a method, it is `pipe.routed_decode`.

    Args:
        datapipe: shared; see help().
        *handlers: functions that are given the key and the bytes, and return a value, or None to pass. By default they
            are `basichandlers`, which unpickles and so can run code, and one that turns images into float CHW tensors,
            or HWC arrays without torch.
        key_fn: a function from a file's name to the key. By default it gives the extension without its dot.
    """

    def __init__(
        self, datapipe: IterDataPipe[Any], *handlers: Handler, key_fn: Callable[[str], str] = _extension
    ) -> None:
        self.datapipe, self.key_fn = as_pipe("datapipe", datapipe), checks.function("key_fn", key_fn)
        self._handlers: tuple[Handler, ...] = ()
        self.add_handler(*handlers or (basichandlers, imagehandler("torch" if has_torch() else "rgb")))

    def add_handler(self, *handler: Handler) -> None:
        """Puts handlers before the others.

        Args:
            *handler: functions like those of the constructor, which are then tried first.
        """
        self._handlers = (*(checks.function("a handler", one) for one in handler), *self._handlers)

    def _node(self, build: Build) -> Node:
        step = Call(functools.partial(_decoded, self._handlers, self.key_fn), "routed_decode")
        return mapped(build.plan(self.datapipe), step)
