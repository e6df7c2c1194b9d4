import numpy as np

from feedline import feature
from tests.support.operator_cases import Case

NUMBERS = [(np.float64(1.5),), (np.float64(-20),), (np.float64(7),)]
VECTORS = [(np.array([1, 2], np.int32),), (np.array([5, -3], np.int32),)]
WORDS = [("red",), ("grün",), ("blue",)]
TEXT = ("3.5",), ("got text", "ToNumber")

CASES = [
    Case(feature.Standardize(2, 3), NUMBERS, *TEXT),
    Case(
        feature.Standardize([1, 2], [3, 4]), VECTORS, NUMBERS[0], ("2 features", r"got the shape \(\)", "fit it anew")
    ),
    Case(feature.MinMaxScale(-20, 7), NUMBERS, *TEXT),
    Case(feature.Bucketize([0, 7]), NUMBERS, (np.nan,), ("missing value", "FillMissing")),
    Case(feature.FillMissing(0.5), [*NUMBERS, (np.float64("nan"),), (None,), (3,)], *TEXT, knows="shape"),
    Case(feature.FillMissing(0), [(np.int64(3),), (None,)], *TEXT, knows="shape"),
    Case(feature.FillMissing("?"), [*WORDS, ("",), (None,)], (2.5,), ("got float", "pass a number"), knows="shape"),
    Case(feature.CategoryLookup(["blue", "red", "grün"]), WORDS, ("pink",), ("'pink' is not one of", "pass unknown=")),
    Case(feature.HashBucket(100), [*WORDS, (np.int64(-4),)], (2.5,), ("got the float", "Bucketize")),
    Case(
        feature.Cross(100),
        [("red", np.int64(3)), ("blue", np.int64(4))],
        ("red", None),
        ("missing", "FillMissing"),
        knows="dtype",
    ),
    Case(feature.Stack(), [NUMBERS[0] + row for row in VECTORS], (1.0, "red"), ("got text", "CategoryLookup")),
]
