"""The one class behind every operator, ours and users'."""

import secrets
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from feedline.core import config
from feedline.core.describe import Described, qualified_name
from feedline.core.kernel import Kernel
from feedline.core.left_out import NoDevice
from feedline.core.numpy_text import given_numpy_text
from feedline.core.rng import Rng, combine
from feedline.core.spec import Spec


class Transform(Described):
    """Turns the values of one row into new ones.

    Check parameters in `__init__`, and write `compute`. It takes one argument for each input column and returns a
    value, or a tuple for several columns. It must not change its input or keep state: it may run on any worker, in
    any order, and more than once for a row.

    Attributes:
        random: `compute` also gets `rng=`, the sample's own `Rng`. Draw from nothing else.
        frees_gil: it is thread-safe and spends its time outside Python, so it may run on threads. Otherwise a
            user's transform is treated like a plain function.
        holds_gil: a built-in one is all Python, so that threads would not help it.
        pointwise: each output value depends only on that channel's input value, and the layout is kept or turned
            from HWC to CHW. On uint8 images, a run of such operators becomes one table.
        casts: it sets its output type on purpose, so a label column is not widened for torch afterwards.
        input_columns: the columns that it takes, in order, if it names them itself.
        python_results: Python's numbers among its results stay so, and do not become NumPy's or tensors.
        decodes: it turns a file's bytes into something much larger, which is worth caching.
        opens_files: it reads files that its rows name, so a cache cannot tell when they change.
        takes_paths: its first input may be a path or a URL, which it opens itself.
        sound: it gives a waveform or a spectrogram, which a preview shows as such.
        time_axis: the axis of its result along which time runs, counted from the end. Batching measures lengths there.
        bands: the length of the axis before `time_axis`, if that is always the same.
        holds_kernels: it runs the operators inside it on their kernels.
        boxes_at: the place among its columns of boxes that it may drop or join. The loader warns if that leaves
            another column with an entry for each box behind.
        fused_by: a `Kernel` class that may run it together with its neighbours.

    Example:
        >>> import feedline as fl
        >>> class AddNoise(fl.Transform):
        ...     random = True
        ...     def __init__(self, std):
        ...         self.std = std
        ...     def compute(self, value, rng):
        ...         return value + rng.normal(std=self.std)
        >>> noisy = fl.NumpySlicesDataset([1.0, 2.0], shuffle=False).map(AddNoise(0.01))
        >>> [round(float(x)) for (x,) in noisy]
        [1, 2]
    """

    random: bool = False
    frees_gil: bool = False
    holds_gil: bool = False
    pointwise: bool = False
    casts: bool = False
    input_columns: tuple[str, ...] | None = None
    python_results: bool = False
    decodes: bool = False
    opens_files: bool = False
    takes_paths: bool = False
    sound: bool = False
    time_axis: int | None = None
    bands: int | None = None
    holds_kernels: bool = False
    _rate_needed: int | None = None
    """The one sample rate that it can work on."""

    def _rate_after(self, rate: int | None) -> int | None:
        """The sample rate of its result, where that is known."""
        return rate if self.builtin and not self.user_code else None

    boxes_at: int | None = None
    fused_by: type[Kernel] | None = None

    def compute(self, *values: Any, **keywords: Any) -> Any:
        """Computes the result for one row: a value, or a tuple for several columns. Every subclass defines it.

        Args:
            *values: one value for each input column. Do not change them in place.
            **keywords: `rng`, the sample's own `Rng`, if the class sets `random = True`.
        """
        raise NotImplementedError(f"{self.label} must define compute()")

    def compute_chunk(self, *columns: Any, **keywords: Any) -> Any:
        """Optionally, `compute` for many rows at once, with exactly the same results.

        Return a column, a tuple of columns, or NotImplemented. After NotImplemented or an exception, the rows go
        through `compute` one by one.

        Args:
            *columns: for each input column, a list, or an array whose first axis is the rows.
            **keywords: `keys`, if the transform is random. It is a uint64 array, and `Rng(int(keys[i]))` is the
                generator of row i.
        """
        return NotImplemented

    def output_spec(self, *specs: Any, **keywords: Any) -> Spec | tuple[Spec, ...] | None:
        """Optionally, the `Spec` of the output, or a tuple of them for several columns. None means unknown.

        Args:
            *specs: a `Spec` for each input column.
            **keywords: never passed. A subclass may leave it out.
        """
        return None

    def default_columns(self, available: tuple[str, ...]) -> tuple[tuple[str, ...] | None, tuple[str, ...] | None]:
        """Optionally, the columns that it takes and those that it gives, for a `map` that names none.

        Args:
            available: the names of the dataset's columns.
        """
        return None, None

    @property
    def own_threads(self) -> bool:
        """Whether its library spreads each chunk over the cores, so that more threads of ours would only queue."""
        return False

    @property
    def user_code(self) -> bool:
        """Whether it may be unsafe on threads, or draw from the global generators."""
        return not (self.builtin or self.frees_gil)

    def expand(self) -> tuple["Transform", ...]:
        """The operators that this one is a plain sequence of. The optimizer sees those instead."""
        return (self,)

    def run(self, values: tuple[Any, ...], rng: Rng) -> tuple[Any, ...]:
        """`compute` from tuple to tuple, for operators that hold other operators.

        Args:
            values: a tuple with one value for each input column.
            rng: the generator to draw from, if this operator is random.
        """
        result = self.compute(*values, rng=rng) if self.random else self.compute(*values)
        return result if isinstance(result, tuple) else (result,)

    def __call__(self, *values: Any) -> Any:
        """Applies it outside a pipeline. After `config.set_seed`, a series of such calls is repeatable."""
        return self.compute(*values, rng=_eager_rng()) if self.random else self.compute(*values)

    if not TYPE_CHECKING:
        device = NoDevice()


class Function(Transform, builtin=True):
    """A user's callable as an operator. Without `unpack`, a tuple that it returns is one value."""

    def __init__(self, function: Callable[..., Any], unpack: bool = True) -> None:
        self.function = function
        self.unpack = unpack

    @property
    def user_code(self) -> bool:
        return True

    @property
    def label(self) -> str:
        return qualified_name(self.function)

    def compute(self, *values: Any) -> Any:
        result = self.function(*values)
        return result if self.unpack else (result,)

    def __repr__(self) -> str:
        return self.label


def as_transform(name: str, operation: Any) -> Transform:
    if isinstance(operation, Transform):
        if type(operation).compute is Transform.compute:
            raise TypeError(f"{operation.label} must define compute()")
        return operation
    if isinstance(operation, type) and issubclass(operation, Transform):
        raise TypeError(f"{name} holds the class {operation.__name__}; pass an instance, {operation.__name__}(...)")
    if not callable(operation):
        raise TypeError(f"{name} must hold operators or functions, not {operation!r}")
    return Function(given_numpy_text(operation))


class _Calls(threading.local):
    keys: Rng | None = None


seeded_calls = _Calls()
"""While a pipeline runs user code, the source of keys for operators that this code calls itself."""


def _eager_rng() -> Rng:
    if seeded_calls.keys is not None:
        return seeded_calls.keys.child()
    seed = config.chosen_seed()
    return Rng(secrets.randbits(64) if seed is None else combine(seed, "call", config.next_call()))
