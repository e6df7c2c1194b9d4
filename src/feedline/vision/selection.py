"""Operators that choose among others, in the ways that augmentation papers do."""

from collections.abc import Sequence
from typing import Any

from feedline.core import checks
from feedline.core.rng import Rng
from feedline.core.transform import Transform
from feedline.transforms.composition import Container


class UniformAugment(Container, builtin=True):
    """Picks some operators at random, and applies each of those with probability 0.5, in the list's order.

    Args:
        transforms: the list of operators or functions to pick from.
        num_ops: how many different ones to pick, at most the length of the list.
    """

    def __init__(self, transforms: Sequence[Any], num_ops: int = 2) -> None:
        super().__init__(transforms)
        self.num_ops = checks.integer("num_ops", num_ops, 1, len(self.transforms))

    def choose(self, rng: Rng) -> Sequence[Transform]:
        picked = sorted(rng.permutation(len(self.transforms))[: self.num_ops].tolist())
        return [self.transforms[at] for at in picked if rng.random() < 0.5]


class RandomSelectSubpolicy(Container, builtin=True):
    """Picks one of several lists of operators at random, and applies its operators in turn.

    Args:
        policy: a list of lists of (operator, probability) pairs. Each operator of the chosen list runs with its own
            probability.
    """

    def __init__(self, policy: Sequence[Sequence[tuple[Any, float]]]) -> None:
        lists = [
            [
                checks.sequence("each (operator, probability) in policy", pair, [2])
                for pair in checks.sequence("policy", pairs)
            ]
            for pairs in checks.sequence("policy", policy)
        ]
        if not lists or not all(lists):
            raise ValueError("policy must hold lists of (operator, probability), and none may be empty")
        super().__init__([operator for pairs in lists for operator, _ in pairs])
        operators = iter(self.transforms)
        self.policy = [
            [(next(operators), checks.probability("a probability in policy", prob)) for _, prob in pairs]
            for pairs in lists
        ]

    def choose(self, rng: Rng) -> Sequence[Transform]:
        return [operator for operator, prob in rng.choice(self.policy) if rng.random() < prob]
