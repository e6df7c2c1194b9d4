import numpy as np

from feedline import transforms as t
from tests.support.operator_cases import Case

VECTORS = [(np.array([3, 1, 3, 7 + row, -2], np.int32),) for row in range(3)]
WORDS = [(np.array(["a", "bee", "c" * (row + 1)]),) for row in range(3)]
NO_ARRAY = {"wrong": ({"a": 1},), "says": ["got dict", "check input_columns"]}
NO_NUMBERS = {"wrong": WORDS[0], "says": ["type <U3", "both text or numbers"]}
PARTS = [t.Fill(4), t.PadEnd([7], 1), t.Slice(slice(1, None))]


def read_file(folder):
    for number in range(3):
        (folder / f"{number}.bin").write_bytes(bytes(range(number + 4)))
    return t.ReadFile(folder)


CASES = [
    Case(t.Compose(PARTS), VECTORS, **NO_ARRAY),
    Case(t.RandomApply(PARTS), VECTORS, None),
    Case(t.RandomChoice(PARTS), VECTORS, **NO_ARRAY),
    Case(t.RandomOrder(PARTS), VECTORS, **NO_ARRAY),
    Case(t.Concatenate(prepend=[1], append=[2, 3]), VECTORS, (np.eye(2),), [r"shape \(2, 2\)", "input_columns"]),
    Case(t.Concatenate(), [row * 2 for row in VECTORS], VECTORS[0] + WORDS[0], ["int32, <U3", "add TypeCast"]),
    Case(t.Duplicate(), VECTORS, VECTORS[0] * 2, ["got 2", "input_columns"]),
    Case(t.Fill(9), VECTORS, **NO_NUMBERS),
    Case(t.Fill("longer"), WORDS, None, knows="shape"),
    Case(t.Mask(t.Relational.GT, 2, np.int8), VECTORS, **NO_NUMBERS),
    Case(t.OneHot(9), [(np.int32(row),) for row in range(3)], (np.float32(1),), ["float32", "add TypeCast"]),
    Case(t.PadEnd([8], -1), VECTORS, (np.eye(2),), [r"shape \(2, 2\)", "a length for each axis"]),
    Case(t.PadEnd([4], "<pad>"), WORDS, None, knows="shape"),
    Case(t.Slice([0, -1]), VECTORS, (np.zeros(0),), ["length 0", "add PadEnd"]),
    Case(t.TypeCast("float16"), VECTORS, **NO_ARRAY),
    Case(t.Unique(), VECTORS, **NO_ARRAY),
    Case(read_file, [(f"{number}.bin",) for number in range(3)], (np.int64(3),), ["got int64", "input_columns"]),
]
