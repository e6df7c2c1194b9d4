"""Turns framed `Example` messages into columns."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.core import native
from feedline.core.columns import Array, Column
from feedline.core.notices import Guess
from feedline.core.spec import Spec
from feedline.formats.records.example_message import KINDS, example_class
from feedline.formats.records.framing import Records
from feedline.formats.records.tfrecord_framing import unframe

STORED = dict(zip(KINDS, map(np.dtype, (np.uint8, np.float32, np.int64)), strict=True))
_LARGE_RECORD = 2**14


class Values(NamedTuple):
    """One feature of many records: how many values each has, the length of each byte string, and all the bytes."""

    counts: Array
    lengths: Array
    data: Array


@dataclass(frozen=True)
class Feature:
    """`kind` is the list that stores it. `shape` may hold one -1. `several` byte strings always come as a list."""

    name: str
    kind: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] = (-1,)
    several: bool = False

    @property
    def spec(self) -> Spec:
        if self.several or self.dtype.kind == "U":
            return Spec()
        return Spec(tuple(None if side < 0 else side for side in self.shape), self.dtype)

    def column(self, values: Values) -> Column:
        counts, data = values.counts, values.data.view(STORED[self.kind])
        if self.kind != "bytes_list":
            return self._shaped(self._cast(data), counts)
        if self.dtype.kind == "U":
            return self._texts(_pieces(data, values.lengths), counts)
        sizes = np.diff(np.concatenate([[0], np.cumsum(values.lengths)])[np.cumsum(counts)], prepend=0)
        rows = self._shaped(data.view(self.dtype), sizes)
        if self.shape != (-1,) or not (self.several or (counts > 1).any()):
            return rows
        lists = _pieces([piece.tobytes() for piece in _pieces(data, values.lengths)], counts)
        return [many if self.several or len(many) > 1 else one for one, many in zip(rows, lists, strict=True)]

    def _cast(self, data: Array) -> Array:
        if data.dtype == self.dtype:
            return data
        cast = data.astype(self.dtype)
        # TensorFlow stores a uint64 by its bits.
        if self.kind == "int64_list" and self.dtype != np.uint64 and (changed := cast != data).any():
            raise ValueError(
                f"feature {self.name!r} has {data[changed][0]}, which does not fit the schema's {self.dtype}"
            )
        return cast

    def _texts(self, pieces: list[Array], counts: Array) -> Column:
        try:
            texts = [str(piece.data, "utf-8") for piece in pieces]
        except UnicodeDecodeError:
            raise ValueError(f"feature {self.name!r} is not UTF-8 text; make it uint8 in the schema") from None
        self._check_counts(counts)
        return texts if not self.shape else [np.array(row, str).reshape(self.shape) for row in _pieces(texts, counts)]

    def _check_counts(self, counts: Array) -> None:
        size = math.prod(self.shape)
        if size != -1 and (wrong := counts % size != 0 if size < 0 else counts != size).any():
            found = counts[wrong][0]
            raise ValueError(f"feature {self.name!r} has {found} values, but the schema's shape is {list(self.shape)}")

    def _shaped(self, data: Array, counts: Array) -> Column:
        self._check_counts(counts)
        if counts[0] and (counts == counts[0]).all():
            return data.reshape(len(counts), *self.shape)
        rows = _pieces(data, counts)
        return rows if self.shape == (-1,) else [row.reshape(self.shape) for row in rows]


def _pieces(items: Any, counts: Array) -> list[Any]:
    return [items[begin:end] for begin, end in itertools.pairwise([0, *np.cumsum(counts).tolist()])]


def features_of(record: bytes) -> Mapping[str, Any]:
    example, data = example_class(), unframe(record)
    from google.protobuf.message import DecodeError

    try:
        features: Mapping[str, Any] = example.FromString(data).features.feature
    except DecodeError:
        raise ValueError("the record is not an Example message") from None
    return features


def parse_examples(records: Records, features: Sequence[Feature], guess: Guess | None) -> list[Column]:
    """With a `guess`, the `features` are meant to be all that there are."""

    def doubt(row: int) -> None:
        if guess is not None:
            others = set(features_of(next(iter(records[row : row + 1])))) - {feature.name for feature in features}
            guess.doubt(f"the features {sorted(others)} are not read", row)

    if native.ACTIVE:
        names, kinds = [feature.name for feature in features], [KINDS.index(feature.kind) + 1 for feature in features]
        data = records.array
        lend = data.flags.writeable and len(data) >= _LARGE_RECORD * len(records)
        if (found := native.kernels.read_examples(data, records.spans, names, kinds, lend, doubt)) is not None:
            return [
                _lent(feature, Values(*values), data)
                if lend and feature.kind == "bytes_list"
                else feature.column(Values(*values))
                for feature, values in zip(features, found, strict=True)
            ]
    examples = [features_of(record) for record in records]
    if wider := [row for row, example in enumerate(examples) if len(example) > len(features)]:
        doubt(wider[0])
    return [feature.column(_by_protobuf(examples, feature)) for feature in features]


def _lent(feature: Feature, values: Values, data: Array) -> Column:
    """`values.data` holds where the byte strings lie in `data`. Only a column that fills much of it keeps it alive."""
    starts = values.data.view(np.int64).tolist()
    pieces = [data[start : start + length] for start, length in zip(starts, values.lengths.tolist(), strict=True)]
    plain = feature.spec == Spec((None,), data.dtype) and (values.counts == 1).all()
    if plain and 4 * values.lengths.sum() >= len(data):
        return pieces
    return feature.column(values._replace(data=np.concatenate([data[:0], *pieces])))


def _by_protobuf(examples: Sequence[Mapping[str, Any]], feature: Feature) -> Values:
    counts: list[int] = []
    items: list[Any] = []
    for example in examples:
        if feature.name not in example:
            raise ValueError(f"the record has no feature {feature.name!r}, only {sorted(example)}; see columns_list")
        stored = example[feature.name]
        kind = stored.WhichOneof("kind") or feature.kind
        values = getattr(stored, kind).value
        if values and kind != feature.kind:
            raise ValueError(f"feature {feature.name!r} is stored as {kind}, where {feature.kind} is expected")
        counts.append(len(values))
        items += values
    if feature.kind == "bytes_list":
        data = np.frombuffer(bytearray().join(items), np.uint8)
        return Values(np.array(counts), np.array([len(item) for item in items], np.int64), data)
    return Values(np.array(counts), np.empty(0, np.int64), np.array(items, STORED[feature.kind]).view(np.uint8))
