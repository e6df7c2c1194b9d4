"""Column names, types and shapes, as MindData's schema files state them."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from feedline.api.arguments import STREAM_SOURCE
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.left_out import missing_member
from feedline.io.files import PathLike, StorageOptions, find_file


@shared_args(STREAM_SOURCE)
class Schema:
    """The columns of a `TFRecordDataset` or a `GeneratorDataset`, from a JSON file or from `add_column`.

    Args:
        schema_file: the path or URL of a JSON schema file. Without one, the schema starts with no columns.
        storage_options: shared; see help().

    Attributes:
        columns: a dict with `name`, `type` and `shape` for each.
        num_rows: the most rows to read, if the file states it.
    """

    _by_name = False

    def __init__(self, schema_file: PathLike | None = None, *, storage_options: StorageOptions = None) -> None:
        self.columns: list[dict[str, Any]] = []
        self.num_rows: int | None = None
        if schema_file is not None:
            try:
                self.from_json(json.loads(find_file(schema_file, storage_options).read()))
            except (FileNotFoundError, ValueError, TypeError) as error:
                raise ValueError(f"{schema_file} is no schema file: {error}") from error

    def add_column(self, name: str, de_type: Any, shape: Sequence[int] | None = None) -> None:
        """Adds a column to the schema.

        Args:
            name: the column's name, which must be new.
            de_type: the type of its values: a NumPy number type or its name, "bool" or "string".
            shape: `[]` for a scalar, or the length of each axis. One axis may be -1, for any length. The default is a
                vector of any length.
        """
        checks.names("the schema", [*(column["name"] for column in self.columns), checks.instance("name", name, str)])
        dtype = checks.dtype(f"the type of {name!r}", de_type)
        if dtype.kind in "cS":
            raise TypeError(f'the type of {name!r} must be a real number type, "bool" or "string", not {de_type!r}')
        label = f"the shape of {name!r}"
        sides = [-1] if shape is None else [checks.integer(label, side, -1) for side in checks.sequence(label, shape)]
        if 0 in sides or sides.count(-1) > 1:
            raise ValueError(f"{label} may hold one -1 and no 0, but is {sides}")
        self.columns.append({"name": name, "type": "string" if dtype.kind == "U" else dtype.name, "shape": sides})

    def parse_columns(self, columns: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Replaces all the columns of the schema.

        Args:
            columns: `{name: {"type": ..., "shape": ...}}`, or a list of such dicts that each have a "name" too.
        """
        self._by_name = isinstance(columns, Mapping)
        if isinstance(columns, Mapping):
            columns = [{"name": name, **checks.instance(name, column, dict)} for name, column in columns.items()]
        self.columns = []
        for column in checks.sequence("columns", columns):
            if not isinstance(column, Mapping) or not {"name", "type"} <= column.keys():
                raise ValueError(f"each column needs a name and a type, unlike {column!r}")
            name, shape, rank = column["name"], column.get("shape"), column.get("rank")
            if rank == 0 and shape in (None, [1]):
                shape = []
            if rank is not None and rank != (1 if shape is None else len(checks.sequence("shape", shape))):
                raise ValueError(f"column {name!r} has the rank {rank!r}, and needs a shape with as many sides")
            self.add_column(name, column["type"], shape)

    def from_json(self, json_obj: Mapping[str, Any]) -> None:
        """Replaces the schema by the content of a schema file.

        Args:
            json_obj: the parsed file: a dict with the key "columns", and optionally "numRows".
        """
        if not isinstance(json_obj, Mapping) or "columns" not in json_obj:
            raise ValueError('a schema must be an object with the key "columns"')
        self.parse_columns(json_obj["columns"])
        self.num_rows = checks.optional_integer("numRows", json_obj.get("numRows"), 0) or None

    def to_json(self) -> str:
        """The content of a schema file."""
        columns = [column | {"rank": len(column["shape"])} for column in self.columns]
        return json.dumps({"columns": columns} | ({"numRows": self.num_rows} if self.num_rows else {}), indent=2)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return missing_member(self, "Schema", name)


def in_record_order(schema: Schema) -> list[dict[str, Any]]:
    """The columns as a `TFRecordDataset` gives them. The keys of a JSON object have no order, so those are sorted."""
    return sorted(schema.columns, key=lambda column: column["name"]) if schema._by_name else schema.columns


def as_schema(schema: Any, storage_options: StorageOptions = None) -> Schema:
    if not isinstance(schema, Schema | str | os.PathLike):
        raise TypeError(f"schema must be a Schema or the path of a schema file, not {schema!r}")
    result = schema if isinstance(schema, Schema) else Schema(schema, storage_options=storage_options)
    if not result.columns:
        raise ValueError("the schema has no columns")
    return result


def schema_columns(schema: Any) -> tuple[list[str], list[Any]]:
    columns = as_schema(schema).columns
    return [column["name"] for column in columns], [column["type"] for column in columns]
