"""Seeds the global generators of `random`, NumPy and torch for user code, and gives the trainer its own back."""

import ctypes
import functools
import random
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.rng import Rng
from feedline.core.transform import seeded_calls
from feedline.usercode import albumentations

# NumPy's type stubs leave out the two documented functions that swap the global bit generator.
_numpy_random: Any = np.random
_python: Any = random.random.__self__  # type: ignore[attr-defined]
_Twister: Any = random.Random.__base__
_WORDS = 624 * 4


def _memory(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


def _state_of(twister: Any) -> memoryview:
    """A generator's position and words, in place. `getstate` would make a Python integer of each."""
    return _memory(id(twister) + object.__basicsize__, _Twister.__basicsize__ - object.__basicsize__)


@functools.lru_cache(maxsize=4)
def _numpy_state(bits: Any) -> memoryview:
    """MT19937's words and position, in place. `np.random.get_state` takes over 100 µs."""
    return _memory(bits.ctypes.state_address, _WORDS + 4)


class _Scratch(threading.local):
    """Python's generator is NumPy's too, and seeds itself from two words in a third of the time."""

    def __init__(self) -> None:
        self.twister = _Twister(0)
        self.state = _state_of(self.twister)


_scratch, _python_state = _Scratch(), _state_of(_python)
_KNOWN_LAYOUT = _scratch.state[: _WORDS + 4] == np.roll(np.array(_scratch.twister.getstate(), np.uint32), 1).tobytes()


def _torch_generator() -> Any:
    # `torch.manual_seed` would also reach for every accelerator, at a hundred times the cost.
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _seed_numpy(high: int, low: int) -> None:
    bits = _numpy_random.get_bit_generator()
    if not (_KNOWN_LAYOUT and low and type(bits) is np.random.MT19937):
        np.random.seed(np.array([high, low], np.uint32))
        return
    _scratch.twister.seed(low << 32 | high)
    state, seeded = _numpy_state(bits), _scratch.state
    state[:_WORDS], state[_WORDS:] = seeded[4 : _WORDS + 4], seeded[:4]
    _numpy_random.set_bit_generator(bits)  # It drops the spare normal.


def seed_all(key: int) -> None:
    keys = Rng(key)
    _Twister.seed(_python, keys.bits())
    _python.gauss_next = None
    _seed_numpy(*divmod(keys.bits(), 2**32))
    for_torch = keys.bits() % 2**63  # It must fit a tensor. The CPU generator uses only the low 32 bits.
    if (generator := _torch_generator()) is not None:
        generator.manual_seed(for_torch)
    seeded_calls.keys = keys
    albumentations.seed(key)


def set_aside() -> Callable[[], None]:
    """Saves the generators and returns the function that puts them back. Seed or restore them before any draw."""
    python: Any = _python_state.tobytes() if _KNOWN_LAYOUT else random.getstate()
    spare, calls, generator = _python.gauss_next, seeded_calls.keys, _torch_generator()
    draws = albumentations.current.draws
    torch_state = None if generator is None else generator.get_state()
    bits = _numpy_random.get_bit_generator()
    state: Any = None
    if type(bits) is np.random.MT19937:
        memory = _numpy_state(bits)
        words = memory.tobytes()
        # Normals come in pairs. If this one leaves the words alone, it was the spare, which is state too.
        normal = np.random.standard_normal()
        if memory.tobytes() == words:
            state = {**bits.state, "has_gauss": 1, "gauss": normal}
    else:
        state = np.random.get_state(legacy=False)

    def restore() -> None:
        if _KNOWN_LAYOUT:
            _python_state[:], _python.gauss_next = python, spare
        else:
            random.setstate(python)
        _numpy_random.set_bit_generator(bits)
        if state is None:
            memory[:] = words
        else:
            np.random.set_state(state)
        seeded_calls.keys, albumentations.current.draws = calls, draws
        if generator is not None:
            generator.set_state(torch_state)

    return restore


class IteratorContext:
    """Surrounds each visit to a user's iterator. Its draws go on where they stopped, however the visits are cut."""

    def __init__(self, key: int, epoch: int) -> None:
        self._resume: Callable[[], None] = lambda: seed_all(key)
        self._epoch = epoch

    def __enter__(self) -> None:
        self._leave = set_aside()
        self._resume()
        self._outer_epoch, workspace.current.epoch = workspace.current.epoch, self._epoch

    def __exit__(self, *exception: object) -> None:
        workspace.current.epoch = self._outer_epoch
        self._resume = set_aside()
        self._leave()
