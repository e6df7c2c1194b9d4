"""Generated pipelines give what the serial interpreter gives, under any settings, and resume from every step."""

import json
import os
import random

import numpy as np
import pytest

from feedline.testing import assert_same
from tests.support.plans import random_pipeline
from tests.support.serial import run_serially

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

PLANS = int(os.environ.get("FEEDLINE_TEST_PLANS", 120))
SETTINGS = [
    {"workers": workers, "optimize": optimize, "executor": "threads"}
    for workers in (0, 1, 3)
    for optimize in (True, False)
] + [{}, {"on_error": "skip"}, {"on_error": "replace", "memory": 1}]


def rows(iterable):
    return [tuple(np.asarray(value)[()] for value in row) for row in iterable]


@pytest.mark.parametrize("number", range(PLANS))
def test_any_settings_give_the_serial_result(number):
    dataset = random_pipeline(number)
    expected = [run_serially(dataset, number, epoch) for epoch in range(2)]
    assert dataset._plan.length() in (None, len(expected[0]))
    for settings in SETTINGS + [{"workers": 3}] * (number % 10 == 0):
        with dataset.loader(seed=number, **settings) as loader:
            assert_same([rows(loader), rows(loader)], expected, f"{settings}\n{loader.explain()}")


@pytest.mark.parametrize("number", range(PLANS))
def test_resumes_from_every_step_three_times_in_a_row(number):
    dataset, rng = random_pipeline(number), random.Random(number)
    expected, following = (run_serially(dataset, number, epoch) for epoch in (1, 2))

    def restored(state):
        loader = dataset.loader(seed=12345, **rng.choice(SETTINGS))
        loader.load_state_dict(json.loads(json.dumps(state)))
        return loader

    first = dataset.loader(seed=number, **rng.choice(SETTINGS))
    first.set_epoch(1)
    states = [first.state_dict(), *(first.state_dict() for _ in first)]
    assert len(states) == len(expected) + 1
    for done, state in enumerate(states):
        got = []
        for _ in range(2):
            with restored(state) as loader:
                got += rows(row for _, row in zip(range(rng.randint(0, 3)), loader, strict=False))
                state = loader.state_dict()
            if state["epoch"] == 2:
                break
        else:
            with restored(state) as loader:
                got += rows(loader)
                state = loader.state_dict()
        assert_same(got, expected[done:], f"after {done} rows\n{dataset.explain()}")
    assert_same(rows(restored(state)), following)
