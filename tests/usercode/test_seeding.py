import random

import numpy as np
import pytest

from feedline.core.rng import Rng
from feedline.usercode import seeding
from tests.support.torch_draws import seed_torch, torch, torch_draw


def draws():
    return random.gauss(0, 1), random.random(), np.random.normal(), np.random.rand(), torch_draw()


@pytest.mark.parametrize("in_place", [True, False])
def test_seeding_gives_the_libraries_own_draws_and_restoring_the_trainers(in_place, monkeypatch):
    assert seeding._KNOWN_LAYOUT
    monkeypatch.setattr(seeding, "_KNOWN_LAYOUT", in_place)
    for key in range(20):
        keys = Rng(key)
        random.seed(keys.bits())
        np.random.seed(np.array(divmod(keys.bits(), 2**32), np.uint32))
        seed_torch(keys.bits())
        expected = [draws(), draws()]
        draws()
        seeding.seed_all(key)
        assert torch is None or 0 <= torch.initial_seed() < 2**63
        first = draws()
        restore = seeding.set_aside()
        seeding.seed_all(key + 1)
        draws()
        restore()
        assert [first, draws()] == expected
