"""Column names and types, as MindData's schema files state them."""

import json
import os
from typing import Any


def schema_columns(schema: Any) -> tuple[list[str], list[Any]]:
    """The names and types in a schema file."""
    if not isinstance(schema, str | os.PathLike):
        raise TypeError(f"schema must be the path of a schema file, not {schema!r}")
    with open(schema, encoding="utf-8-sig") as file:
        columns = json.load(file)["columns"]
    if isinstance(columns, dict):
        columns = [{"name": name, **column} for name, column in columns.items()]
    return [column["name"] for column in columns], [column["type"] for column in columns]
