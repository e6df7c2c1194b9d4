"""What is known about a column's values before any is computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Spec:
    """A shape and a type. None stands for unknown, for the whole shape or for one axis."""

    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype[Any] | None = None

    def __post_init__(self) -> None:
        if self.dtype is not None:
            object.__setattr__(self, "dtype", np.dtype(self.dtype))

    @classmethod
    def of(cls, value: Any) -> "Spec":
        return cls(value.shape, value.dtype) if isinstance(value, np.ndarray | np.generic) else cls()

    def __str__(self) -> str:
        kind = "?" if self.dtype is None else self.dtype.name
        if self.shape is None:
            return kind
        return f"{kind}[{', '.join('?' if side is None else str(side) for side in self.shape)}]"
