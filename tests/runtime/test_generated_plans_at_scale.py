"""Generated pipelines under a cache, in a mix, and on changing numbers of ranks."""

import itertools
import json
import os
import random
import warnings

import pytest

import feedline as fl
from feedline.plan.analysis.ranks import shares
from feedline.testing import assert_same, check
from tests.support.plans import random_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

NUMBERS = pytest.mark.parametrize("number", range(int(os.environ.get("FEEDLINE_TEST_PLANS", 200)) // 10))


def epochs(dataset, order, **settings):
    found = {}
    with dataset.loader(seed=1, **settings) as loader:
        for epoch in order:
            loader.set_epoch(epoch)
            found[epoch] = list(loader)
    return [found[epoch] for epoch in sorted(found)]


@NUMBERS
def test_it_does_not_matter_which_epoch_filled_a_cache(number):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cached = random_pipeline(number).cache()
    expected = epochs(cached, [0, 1, 2], workers=0, optimize=False)
    assert_same(epochs(random_pipeline(number).cache(), [2, 1, 0]), expected, cached.explain())
    check(random_pipeline(number).cache(), workers=(), executor="threads")
    if cached._plan.indexed and not any("one draw" in str(warning.message) for warning in caught):
        assert_same(expected, epochs(random_pipeline(number), [0, 1, 2]), cached.explain())


@NUMBERS
def test_mixes_keep_the_one_rule(number):
    rng = random.Random(number)
    parts = [random_pipeline(3 * number + at).project(["x", "y"]) for at in range(3)]
    stop = rng.choice(["first", "all", "never"])
    if stop != "first":
        parts = [part + fl.NumpySlicesDataset({"x": range(20), "y": range(20)}) for part in parts]
    check(fl.mix(parts, [rng.uniform(1, 5) for _ in parts], stop=stop), limit=40, workers=(2,), executor="threads")


@NUMBERS
def test_the_rest_of_an_epoch_arrives_once_on_any_number_of_ranks(number):
    rng = random.Random(number)
    whole = next(plan for plan in map(random_pipeline, itertools.count(100 * number)) if not shares(plan._plan))
    rows, state = [], None
    for steps in (rng.randint(0, 3), rng.randint(1, 3), None):
        ranks, on_error = rng.randint(1, 4), rng.choice(["raise", "replace"])
        parts, states = [], []
        for rank in range(ranks):
            loader = whole.shard(ranks, rank, mask_column="real").loader(seed=1, on_error=on_error)
            if state is not None:
                loader.load_state_dict(state)
            parts.append(list(itertools.islice(loader, steps)))
            states.append(json.loads(json.dumps(loader.state_dict())))
        rows += [row[:-1] for step in zip(*parts, strict=True) for row in step if row[-1]]
        state = rng.choice(states)
        if state["epoch"]:
            break
    assert_same(rows, list(whole.loader(seed=1)), whole.explain())
