"""Seeds the global generators of `random`, NumPy and torch for user code, and gives the trainer its own back."""

import ctypes
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.core import workspace
from feedline.core.rng import Rng
from feedline.core.transform import seeded_calls

# MT19937's 624 words and its position.
_TWISTER_BYTES = 625 * 4
# NumPy's type stubs leave out the two documented functions that swap the global bit generator.
_numpy_random: Any = np.random


def _torch_generator() -> Any:
    # `torch.manual_seed` would also reach for every accelerator, at a hundred times the cost.
    return getattr(sys.modules.get("torch"), "default_generator", None)


def seed_all(key: int) -> None:
    keys = Rng(key)
    random.seed(keys.bits())
    np.random.seed(np.array(divmod(keys.bits(), 2**32), np.uint32))
    for_torch = keys.bits() % 2**63  # It must fit a tensor. The CPU generator uses only the low 32 bits.
    if (generator := _torch_generator()) is not None:
        generator.manual_seed(for_torch)
    seeded_calls.keys = keys


def _set_aside_numpy() -> Callable[[], None]:
    """`np.random.get_state` takes over 100 µs, so in the usual case this copies the generator's memory instead."""
    bits = _numpy_random.get_bit_generator()
    state: Any = None
    if type(bits) is np.random.MT19937:
        address = bits.ctypes.state_address
        words = ctypes.string_at(address, _TWISTER_BYTES)
        # Normals come in pairs. If this one leaves the words alone, it was the spare, which is state too.
        normal = np.random.standard_normal()
        if ctypes.string_at(address, _TWISTER_BYTES) == words:
            state = {**bits.state, "has_gauss": 1, "gauss": normal}
    else:
        state = np.random.get_state(legacy=False)

    def restore() -> None:
        _numpy_random.set_bit_generator(bits)
        if state is None:
            ctypes.memmove(address, words, _TWISTER_BYTES)
        else:
            np.random.set_state(state)

    return restore


def set_aside() -> Callable[[], None]:
    """Saves the generators and returns the function that puts them back. Seed or restore them before any draw."""
    python, restore_numpy, calls = random.getstate(), _set_aside_numpy(), seeded_calls.keys
    generator = _torch_generator()
    torch_state = None if generator is None else generator.get_state()

    def restore() -> None:
        random.setstate(python)
        restore_numpy()
        seeded_calls.keys = calls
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
