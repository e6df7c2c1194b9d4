"""Keys, and the counter-based generator that random operators draw from.

A draw is a pure function of a 64-bit key and a counter (SplitMix64). The arithmetic is a promise to users, pinned by
tests, and repeated in `native/random.h`.
"""

import functools
import hashlib
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from feedline.core import native

T = TypeVar("T")
Keys = NDArray[np.uint64]

MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15
_FIRST, _SECOND = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def mix(x: int) -> int:
    x = ((x ^ (x >> 30)) * _FIRST) & MASK
    x = ((x ^ (x >> 27)) * _SECOND) & MASK
    return x ^ (x >> 31)


def mix_all(x: Keys) -> Keys:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(_FIRST)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(_SECOND)
    return x ^ (x >> np.uint64(31))


@functools.lru_cache(maxsize=4096)
def _hash_text(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def combine(key: int, *parts: int | str) -> int:
    """A key that depends on every part and on their order."""
    for part in parts:
        key = mix(mix((key + GOLDEN) & MASK) ^ (_hash_text(part) if isinstance(part, str) else part & MASK))
    return key


def as_keys(values: int | NDArray[Any]) -> Keys:
    if isinstance(values, int):
        return np.array([values & MASK], np.uint64)
    return np.ascontiguousarray(values.view(np.uint64) if values.dtype == np.int64 else values, np.uint64)


def combine_all(a: int | NDArray[Any], b: int | NDArray[Any]) -> Keys:
    """`combine` for arrays. An integer, or an array of one item, stands for all rows."""
    a, b = as_keys(a), as_keys(b)
    if not native.ACTIVE:
        return mix_all(mix_all(a + np.uint64(GOLDEN)) ^ b)
    result = np.empty(len(b) if len(a) == 1 else len(a), np.uint64)
    native.kernels.combine(a, b, result)
    return result


def first_draws(keys: Keys) -> NDArray[np.float64]:
    """What `Rng(key).random()` gives first, for each key."""
    return (mix_all(keys + np.uint64(GOLDEN)) >> np.uint64(11)) * 2.0**-53


class Rng:
    """The random generator that an operator gets for one sample. Its draws are the same on any worker.

    Args:
        key: an integer, whose low 64 bits decide every draw.
    """

    __slots__ = ("_counter",)

    def __init__(self, key: int) -> None:
        self._counter = key & MASK

    @classmethod
    def of(cls, salt: int, key: Any) -> "Rng":
        """The generator of one operator for one row, from what a `Kernel` is given.

        Args:
            salt: the operator's entry in `salts`.
            key: the row's entry in `keys`.
        """
        return cls(combine(salt, int(key)))

    def bits(self) -> int:
        """Draws an integer of 64 random bits."""
        self._counter = (self._counter + GOLDEN) & MASK
        return mix(self._counter)

    def child(self) -> "Rng":
        """An independent generator, for an operator inside this one."""
        return Rng(self.bits())

    def random(self) -> float:
        """Uniform in [0, 1)."""
        return (self.bits() >> 11) * 2.0**-53

    def uniform(self, low: float, high: float) -> float:
        """Draws a float evenly from a range.

        Args:
            low: the smallest possible value.
            high: the upper end of the range.
        """
        return low + (high - low) * self.random()

    def below(self, count: int) -> int:
        """Draws an integer from 0 to `count - 1`.

        Args:
            count: the number of possible values.
        """
        return int(self.random() * count)

    def choice(self, options: Sequence[T]) -> T:
        """Draws one item, each with the same chance.

        Args:
            options: the sequence to draw from, which must not be empty.
        """
        return options[self.below(len(options))]

    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        """Draws a float from a normal distribution.

        Args:
            mean: the centre of the distribution.
            std: its standard deviation.
        """
        radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
        return mean + std * radius * math.cos(2.0 * math.pi * self.random())

    def beta(self, a: float, b: float) -> float:
        """Draws a float between 0 and 1 from a beta distribution, whose mean is `a / (a + b)`.

        Args:
            a: the first shape parameter, above 0.
            b: the second shape parameter, above 0.
        """
        difference = self._log_gamma(b) - self._log_gamma(a)
        return 1.0 / (1.0 + math.exp(min(difference, 700.0)))

    def _log_gamma(self, shape: float) -> float:
        # Marsaglia and Tsang's method. Logarithms keep small shapes from underflowing to 0.
        if shape < 1.0:
            return self._log_gamma(shape + 1.0) + math.log(1.0 - self.random()) / shape
        d = shape - 1.0 / 3.0
        while True:
            x = self.normal()
            v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
            if v > 0.0 and math.log(1.0 - self.random()) < 0.5 * x * x + d - d * v + d * math.log(v):
                return math.log(d * v)

    def randoms(self, count: int) -> NDArray[np.float64]:
        """Draws an array of floats in [0, 1), the same that as many calls of `random()` would give.

        Args:
            count: the number of values to draw.
        """
        counters = np.arange(count, dtype=np.uint64) * np.uint64(GOLDEN) + np.uint64(self._counter)
        self._counter = (self._counter + count * GOLDEN) & MASK
        return first_draws(counters)

    def normals(self, count: int) -> NDArray[np.float64]:
        """Draws an array from the normal distribution with mean 0 and standard deviation 1.

        Args:
            count: the number of values to draw.
        """
        return as_normals(self.randoms(2 * count))

    def permutation(self, count: int) -> NDArray[np.intp]:
        """Draws the integers from 0 to `count - 1` in a random order.

        Args:
            count: the length of the result.
        """
        return np.argsort(self.randoms(count), kind="stable")

    def numpy(self) -> np.random.Generator:
        """A NumPy generator for user code. Its distributions may change with NumPy's version."""
        return np.random.Generator(np.random.PCG64(self.bits()))


def as_normals(draws: NDArray[np.float64]) -> NDArray[np.float64]:
    """A standard normal value from each two uniform ones."""
    return np.sqrt(-2.0 * np.log(1.0 - draws[::2])) * np.cos(2.0 * np.pi * draws[1::2])


def joined_randoms(runs: Sequence[tuple[Rng, int]]) -> NDArray[np.float64]:
    """`rng.randoms(count)` for each pair, end to end."""
    if not native.ACTIVE:
        return np.concatenate([rng.randoms(count) for rng, count in runs])
    starts = []
    for rng, count in runs:
        starts.append((rng._counter, count))
        rng._counter = (rng._counter + count * GOLDEN) & MASK
    result = np.empty(sum(count for _, count in runs))
    native.kernels.fill_randoms(starts, result)
    return result
