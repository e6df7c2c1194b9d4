"""The form of the tables in tests/operators/, which take every operator through the same checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    """One operator with fitting and unfitting input. A table is a file `table_<name>.py` with a list `CASES`.

    operator: a `Transform`, or a function from an empty folder to one, if it needs files or is slow to make.
    rows: a few rows, each a tuple with a value for each input column.
    wrong: a row that it must refuse; None if it takes anything.
    says: regular expressions that the refusal must match: what it got, and the likely fix.
    knows: what `output_spec` must state for each output, given the input's spec: "shape", "dtype", both or neither.
        Whatever else it states must be true as well.
    """

    operator: Any | Callable[[Any], Any]
    rows: Sequence[tuple]
    wrong: tuple | None
    says: Sequence[str] = ()
    knows: str = "shape dtype"
    name: str = ""

    @property
    def id(self):
        return self.name or getattr(self.operator, "label", None) or self.operator.__name__
