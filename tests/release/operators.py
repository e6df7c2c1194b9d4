"""What each operator gives for fixed rows and keys, in a form that a few rounded floats do not change."""

import functools
import hashlib

import numpy as np

from feedline.core.rng import Rng
from feedline.core.transform import Transform
from tests.operators.test_every_operator import CASES


def _summary(value):
    if isinstance(value, list | tuple):
        return [item for part in value for item in _summary(part)]
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        return [hashlib.sha256(repr(array.tolist()).encode()).hexdigest()[:8]]
    weights = 1 + np.arange(array.size) % 17
    total = np.nan_to_num(np.abs(array.ravel().astype(np.complex128)), posinf=0) @ weights
    return [f"{array.dtype.name}{list(array.shape)}", float(f"{total:.9g}")]


@functools.cache
def operators():
    """By their text in fingerprints, which is thereby pinned too."""
    return {repr(case.operator): case for case in reversed(CASES) if isinstance(case.operator, Transform)}


def results(case):
    return _summary([case.operator.run(row, Rng(key)) for key, row in enumerate(case.rows[:3])])
