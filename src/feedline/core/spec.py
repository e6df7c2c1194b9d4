"""What is known about a column's values before any is computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Spec:
    """What is known about a column's values before any is computed.

    Args:
        shape: the length of each axis, with None for one that is unknown. None alone means that the whole shape is
            unknown.
        dtype: the NumPy type of the values, or None if it is unknown.
    """

    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype[Any] | None = None

    def __post_init__(self) -> None:
        if self.dtype is not None:
            object.__setattr__(self, "dtype", np.dtype(self.dtype))

    @classmethod
    def of(cls, value: Any) -> "Spec":
        """The spec that one value has.

        Args:
            value: a NumPy array or scalar. For anything else, the shape and the type are unknown.
        """
        return cls(value.shape, value.dtype) if isinstance(value, np.ndarray | np.generic) else cls()

    def __str__(self) -> str:
        kind = "?" if self.dtype is None else self.dtype.name
        if self.shape is None:
            return kind
        return f"{kind}[{', '.join('?' if side is None else str(side) for side in self.shape)}]"
