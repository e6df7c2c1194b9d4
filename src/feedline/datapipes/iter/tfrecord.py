"""TFRecord files of `Example` or `SequenceExample` messages."""

from collections.abc import Generator, Mapping
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import require
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.decoders import has_torch
from feedline.datapipes.planning import Build
from feedline.datapipes.steps import BuiltIn, mapped
from feedline.datapipes.streams import binary, consumed
from feedline.formats.records.example_message import example_class
from feedline.formats.records.framing import cut_stream
from feedline.formats.records.tfrecord_framing import Frames, unframe
from feedline.plan.node import Node
from feedline.plan.pipes import Parse, Parsed, ParseFailure, with_length

Spec = Mapping[str, tuple[Any, Any] | None]


def _records(name: Any, stream: Any) -> Generator[Parsed, None, None]:
    first = 1
    with consumed(stream) as file:
        try:
            for block in cut_stream(binary(file), Frames()):
                yield Parsed(list(block), range(first, first + len(block)))
                first += len(block)
        except ValueError as error:
            raise ParseFailure(first) from error


def _values(feature: Any) -> Any:
    kind = feature.WhichOneof("kind") or "bytes_list"
    values = getattr(feature, kind).value
    return list(values) if kind == "bytes_list" else np.array(values, np.float32 if kind == "float_list" else np.int64)


def _shaped(name: str, value: Any, shape: Any, dtype: Any) -> Any:
    first = value[0] if isinstance(value, list) and value else value
    numbers = isinstance(first, np.ndarray)
    if shape is None and not (numbers and dtype is not None):
        return value
    try:
        array = np.array(value, None if numbers else object)
        array = array if shape is None else array.reshape(shape)
    except ValueError as error:
        raise ValueError(f"the feature {name!r} does not fit the shape {shape}: {error}") from None
    if not numbers:
        return array.tolist()
    return array if dtype is None or _is_torch(dtype) else array.astype(dtype)


def _is_torch(dtype: Any) -> bool:
    return type(dtype).__module__ == "torch"


def _as_tensors(torch: Any, value: Any, dtype: Any) -> Any:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value).to(dtype) if _is_torch(dtype) else torch.from_numpy(value)
    steps = isinstance(value, list) and value and isinstance(value[0], np.ndarray)
    return list(map(torch.from_numpy, value)) if steps else value


def _example(spec: Spec | None, tensors: bool, record: bytes) -> dict[str, Any]:
    message = example_class("SequenceExample").FromString(unframe(record))
    context = message.context.feature
    found = {name: _values(context[name]) for name in sorted(context) if spec is None or name in spec}
    for entry in message.sequences.entries:
        if entry.key in found:
            raise ValueError(f"{entry.key!r} is both a feature and a list of features")
        if spec is None or entry.key in spec:
            found[entry.key] = list(map(_values, entry.value.feature))
    for name, wanted in (spec or {}).items():
        if name not in found:
            raise ValueError(f"the spec names the feature {name!r}, which this example lacks")
        found[name] = found[name] if wanted is None else _shaped(name, found[name], *wanted)
    if not tensors:
        return found
    torch = require("torch", "torch", "load_from_tfrecord")
    types = {name: wanted[1] for name, wanted in (spec or {}).items() if wanted is not None}
    return {name: _as_tensors(torch, value, types.get(name)) for name, value in found.items()}


@functional_datapipe("load_from_tfrecord")
@shared_args(PIPE)
class TFRecordLoader(Planned[dict[str, Any]]):
    """Gives a dict for each record of each TFRecord stream, with numbers as tensors (or arrays) and bytes in lists.

    As a method, it is `pipe.load_from_tfrecord`.

    Args:
        datapipe: shared; see help().
        spec: the features to keep, as `{name: (shape, dtype)}`, where either may be None. By default all are kept as
            they are stored.
        length: shared; see help().
    """

    def __init__(self, datapipe: IterDataPipe[Any], spec: Spec | None = None, length: int = -1) -> None:
        self.datapipe, self.length = as_pipe("datapipe", datapipe), checks.integer("length", length, -1)
        for name, wanted in (spec or {}).items():
            if wanted is not None:
                checks.sequence(f"spec[{name!r}]", wanted, [2])
        self.spec = spec

    def _node(self, build: Build) -> Node:
        records = Parse(build.plan(self.datapipe), _records, "load_from_tfrecord", "record")
        return with_length(mapped(records, BuiltIn("parse_example", _example, self.spec, has_torch())), self.length)
