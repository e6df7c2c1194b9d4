"""The rows that MindSpore reads from the sample files, recorded as digests in cases.json, and its refusals."""

import hashlib
import json

import numpy as np

import feedline as fl
from tests.conftest import SHARED_DATA

FORMATS = SHARED_DATA / "formats"


def load_cases(*sources, file="cases.json"):
    """The cases of these constructors by id. Without the sample files there are none, and pytest skips the test."""
    path = FORMATS / file
    cases = json.loads(path.read_text()) if path.exists() else []
    return {case["id"]: case for case in cases if case["source"] in sources}


def resolve(value):
    if isinstance(value, list):
        return [resolve(item) for item in value]
    return str(FORMATS / value[2:]) if isinstance(value, str) and value.startswith("@/") else value


def open_case(case, **changes):
    arguments = {name: resolve(value) for name, value in case["kwargs"].items()}
    return getattr(fl, case["source"])(*resolve(case["args"]), **arguments | changes)


def rows_of(dataset, **settings):
    """One epoch, as dicts."""
    with dataset.loader(**{"as_dict": True, "seed": 0} | settings) as loader:
        return list(loader)


def digest(value):
    if isinstance(value, bytes):
        kind, shape, payload = "bytes", (1,), value
    elif (array := np.asarray(value)).dtype.kind in "UO":
        kind, shape, payload = "str", array.shape, "\0".join(array.ravel().tolist()).encode()
    else:
        kind, shape, payload = array.dtype.name, array.shape, array.astype(array.dtype.newbyteorder("<")).tobytes()
    return hashlib.sha256(f"{kind}|{','.join(map(str, shape))}|".encode() + payload).hexdigest()[:16]


def check_case(case, rows=None, *, differing=()):
    """Compares the rows with the recorded ones, and returns them. The caller asserts the `differing` columns."""
    rows = rows_of(open_case(case)) if rows is None else rows
    assert len(rows) == case["rows"]
    for number, (row, recorded) in enumerate(zip(rows, case["digests"], strict=True)):
        assert list(row) == case["columns"]
        for name, expected in zip(case["columns"], recorded, strict=True):
            if name not in differing:
                assert digest(row[name]) == expected, f"row {number}, {name}: {row[name]!r}, {case['first'][name]}"
    return rows
