"""What tells one content of an object from the next. It is empty where a store does not say."""

from collections.abc import Mapping
from typing import Any

_KEYS = ("ETag", "etag", "generation", "Last-Modified", "LastModified", "last_modified", "mtime", "blob_id", "xet_hash")


def version_in(details: Mapping[str, Any]) -> str:
    """From an answer's headers, or from what fsspec knows of a file."""
    return next((str(details[key]) for key in _KEYS if details.get(key)), "")


def differ(one: str, other: str) -> bool:
    """Some stores put quotes around an ETag in their answers, and none in their listings."""
    return bool(one and other) and one.strip('"') != other.strip('"')
