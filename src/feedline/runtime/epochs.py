"""The one epoch counter and the one choice of a seed, for every front end."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from feedline.core import config
from feedline.plan.node import Node, walk
from feedline.runtime.state.forms import State

SEED_BITS = 53
"""With at most this many, a seed survives any JSON reader."""


def choose_seed(shared: bool, draw: Callable[[], int] | None = None, configured: bool = True) -> int:
    """The seed where none was given: `config`'s, or 0 if ranks share the rows and must agree, or else a drawn one.

    torch's habits are options. `draw` takes it from one of torch's generators, and without `configured` that
    generator comes before `config`.
    """
    chosen = config.chosen_seed()
    if shared or (configured and chosen is not None):
        return chosen or 0
    return secrets.randbits(SEED_BITS) if draw is None else draw()


@dataclass(frozen=True)
class Checkpoint:
    """`position` is None at the start of the epoch."""

    seed: int
    epoch: int
    position: State | None
    step: int = 0
    """How many rows or batches of the epoch were delivered."""
    strict: bool | None = None
    """That of `load_state_dict`, where the position is as a pass saved it, and so must be within reach."""


@dataclass
class EpochCounter:
    """The epoch of the next pass, and the loaded state from which that pass goes on, if there is one."""

    epoch: int = 0
    loaded: State | None = None

    def set(self, epoch: int) -> None:
        if epoch != self.epoch:
            self.epoch, self.loaded = epoch, None

    def take(self) -> int:
        """Counts a pass, and gives its epoch."""
        self.set(self.epoch + 1)
        return self.epoch - 1

    def follow(self, told: int, told_when_saved: int | None) -> None:
        """torch's habit: the epoch is told to a sampler. If it is told one twice, the draws must still be new."""
        if self.loaded is None:
            self.set(max(told, self.epoch))
        elif told != (self.epoch if told_when_saved is None else told_when_saved):
            self.set(max(told, self.epoch + 1))


def begin_epoch(plan: Node, seed: int, epoch: int) -> None:
    """Tells the sources and the users' objects in a plan that a pass starts."""
    for node in walk(plan):
        node.begin_epoch(epoch)
        if node.hooks:
            node.hooks.catch_up(seed, epoch)
