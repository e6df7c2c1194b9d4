"""torch's global generator, for tests of seeding that also run where torch is not installed."""

import importlib.util
import random

torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None


def torch_draw():
    return torch.rand(1).item() if torch else random.random()


def seed_torch(seed):
    if torch:
        torch.manual_seed(seed)
