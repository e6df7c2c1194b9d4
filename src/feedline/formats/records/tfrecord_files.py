"""TFRecord files of `Example` messages."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline.core import checks
from feedline.core.columns import Column
from feedline.core.errors import DataError
from feedline.core.notices import Guess
from feedline.core.spec import Spec
from feedline.formats.records.example_features import STORED, Feature, features_of, parse_examples
from feedline.formats.records.framing import Records
from feedline.formats.records.record_files import Opening, RecordFiles
from feedline.formats.records.tfrecord_framing import HEAD, Frames, stated_length
from feedline.io.compression import compression_of
from feedline.io.files import File, Paths, StorageOptions, find_files, looking_at

_ENDINGS = (".tfrecord", ".tfrecords", ".tfrec", ".record")
_SAMPLE_RECORDS = 256


class TFRecord(RecordFiles, builtin=True):
    """`schema` gives each column's type and shape, where -1 stands for any length."""

    indexes_damage = True

    def __init__(
        self,
        paths: Paths,
        schema: Mapping[str, tuple[str, Sequence[int]]] | None = None,
        columns: Sequence[str] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(find_files("dataset_files", paths, storage_options, _ENDINGS))
        examples = self._first_examples()
        known = sorted(schema or (examples[0] if examples else ()))
        if not known:
            raise DataError(
                f"{self.files[0]} holds no features, so its columns are unknown; pass a schema.", self.label
            )
        self.columns = checks.names("columns_list", known if columns is None or not len(columns) else columns)
        for name in self.columns:
            if schema and name not in schema:
                raise ValueError(f"columns_list names {name!r}, but the schema has the columns {known}")
            if examples and not any(name in example for example in examples):
                raise ValueError(f"{self.files[0]} has no feature {name!r}, only {sorted(examples[0])}")
        guess = Guess(
            f"the columns are the features of the first record of {self.files[0]}", "name them in columns_list"
        )
        self._guess = None if schema or (columns is not None and len(columns)) else guess
        self._features = [_feature(name, examples, schema[name] if schema else None) for name in self.columns]

    def _first_examples(self) -> list[Mapping[str, Any]]:
        if (first := self.first_records()) is None:
            return []
        (file, records), examples = first, []
        for record in itertools.islice(records, _SAMPLE_RECORDS):
            with contextlib.suppress(ValueError):
                examples.append(features_of(record))
        with looking_at(self.label, file):
            try:
                return examples or [features_of(next(iter(records)))]
            except ValueError as error:
                raise self.placed(error, records) from None

    def compression(self, file: File) -> str | None:
        head = file.read(0, HEAD)
        # A length can begin like any signature, so the checksum has the first word.
        if len(head) < 2 or stated_length(head) is not None:
            return None
        is_zlib = head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0
        return compression_of(head) or ("zlib" if is_zlib else None)

    def opening(self, file: File) -> Opening:
        return Opening(Frames(), self.compression(file))

    def specs(self) -> Sequence[Spec]:
        return [feature.spec for feature in self._features]

    def parse(self, records: Records) -> Sequence[Column]:
        return parse_examples(records, self._features, self._guess)


def _feature(name: str, examples: Sequence[Mapping[str, Any]], declared: tuple[str, Sequence[int]] | None) -> Feature:
    seen = [example[name] for example in examples if name in example]
    kinds = [kind for stored in seen if (kind := stored.WhichOneof("kind"))]
    filled = [kind for stored in seen if (kind := stored.WhichOneof("kind")) and getattr(stored, kind).value]
    kind = next(iter(filled or kinds), None)
    several = any(len(stored.bytes_list.value) > 1 for stored in seen)
    if declared is None:
        return Feature(name, kind or "int64_list", STORED[kind or "int64_list"], several=several)
    dtype, shape = np.dtype(declared[0]), tuple(declared[1])
    allowed = {"U": ["bytes_list"], "f": ["float_list"]}.get(dtype.kind, ["int64_list"])
    if dtype in (np.uint8, np.int8):
        allowed.insert(0, "bytes_list")
    if filled and kind not in allowed:
        raise ValueError(f"the schema makes {name!r} {declared[0]}, but the records store it as {kind}")
    kind = kind if kind in allowed else allowed[0]
    # One byte string is a scalar to TensorFlow, whatever its length.
    if kind == "bytes_list" and dtype.kind != "U" and not shape:
        shape = (-1,)
    return Feature(name, kind, dtype, shape, several and shape == (-1,))
