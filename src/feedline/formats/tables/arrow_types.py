"""Finds columns in Arrow schemas, and one type for a column that several files store differently."""

from collections.abc import Mapping, Sequence
from typing import Any

from feedline.formats.tables.arrow_columns import arrow


def refuse_128_bits(name: str, kind: Any) -> None:
    """Polars has integers that neither Arrow nor NumPy can hold."""
    if type(kind).__module__.startswith("polars") and "Int128" in str(kind):
        raise TypeError(f"column {name!r} is {kind}, and NumPy has no 128-bit integers; cast it to Int64 or String")


def exported_table(frame: Any) -> Any:
    """The Arrow table of a record batch or a data frame."""
    if isinstance(schema := getattr(frame, "schema", None), Mapping):
        for name, kind in schema.items():
            refuse_128_bits(name, kind)
    return arrow().table(frame)


def without_views(kind: Any) -> Any:
    """The same values in the classic layouts, since few of Arrow's kernels take the views that Polars exports."""
    pa = arrow()
    if "_view" not in str(kind):
        return kind
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_views(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(without_views(kind.key_type), without_views(kind.item_type))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(without_views(kind.value_type), kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(without_views(kind.value_type))
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def find_column(schema: Any, name: str) -> tuple[Sequence[str], Any] | None:
    """The fields that lead to a column, and its type. A dot leads into a struct, unless a column has that name."""
    path = [name] if schema.get_field_index(name) >= 0 else name.split(".")
    holder = schema
    for depth, step in enumerate(path):
        if (depth and not arrow().types.is_struct(holder)) or holder.get_field_index(step) < 0:
            return None
        holder = holder.field(step).type
    return path, plain(holder)


def plain(kind: Any) -> Any:
    return without_views(kind.value_type if arrow().types.is_dictionary(kind) else kind)


def wider(kind: Any, other: Any) -> Any:
    """The type that holds the values of both, or None."""
    pa = arrow()
    if kind == other:
        return kind
    try:
        schemas = [pa.schema([("column", one)]) for one in (kind, other)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return None


def exact_cast(array: Any, kind: Any) -> Any:
    """None where values would change: Arrow's own checks let it round floats, parse text and make 2 true."""
    pa, found = arrow(), plain(array.type)
    checked = pa.types.is_integer(kind) and (pa.types.is_integer(found) or pa.types.is_floating(found))
    offsets_only = str(found).replace("large_", "") == str(kind).replace("large_", "")
    try:
        array = array.cast(without_views(array.type))
        return array.cast(kind) if checked or offsets_only or wider(kind, found) == kind else None
    except pa.ArrowException:
        return None
