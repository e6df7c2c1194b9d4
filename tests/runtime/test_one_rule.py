"""Generated pipelines give what the serial interpreter gives, under any settings, and resume from every step."""

import functools
import itertools
import json
import os
import random

import numpy as np
import pytest

import feedline as fl
from feedline.plan.node import walk
from feedline.plan.orders import Order
from feedline.runtime.table import TABLE
from feedline.testing import assert_same, check
from tests.support.plans import Parts, generated, numbers, random_pipeline
from tests.support.serial import Serial, run_serially
from tests.support.wide_plans import refuse_some, wide_pipeline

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


def test_every_node_and_order_has_a_reference():
    def orders(kind):
        return {found for own in kind.__subclasses__() for found in ({own} if "tag" in vars(own) else orders(own))}

    assert [kind for kind in {*TABLE, *orders(Order)} if kind.__name__.lower() not in vars(Serial)] == []


POLICIES = ["raise", "skip", "replace"]
WIDE = pytest.mark.parametrize("number", range(PLANS // 2))
wide = functools.cache(wide_pipeline)


def loader_of(dataset, seed, on_error, rng):
    settings = {"workers": rng.choice([0, 0, 2]), "optimize": rng.random() < 0.5, "executor": "threads"}
    return dataset.loader(seed=seed, on_error=on_error, max_errors=10**6, **settings)


def plain(dataset, given):
    return rows(given) if dataset._plan.named else list(given)


def test_the_wide_plans_hold_every_node():
    nodes = [node for seed in range(60) for policy in POLICIES for node in walk(wide(seed, policy)[0]._plan)]
    held = {type(part).__name__ for node in nodes for part in (node, getattr(node, "order", None))}
    # Buckets are in the other plans, and only a preview makes given steps.
    assert {kind.__name__ for kind in TABLE} - held == {"Buckets", "GivenSteps"}


@WIDE
@pytest.mark.parametrize("on_error", POLICIES)
def test_wide_plans_give_the_serial_result_and_resume(on_error, number):
    (dataset, expected), rng = wide(number, on_error), random.Random(number)
    with loader_of(dataset, number, on_error, rng) as loader:
        assert_same(plain(dataset, loader), expected[0], loader.explain())
        pairs = [(row, json.dumps(loader.state_dict())) for row in loader]
        assert_same(plain(dataset, [row for row, _ in pairs]), expected[1], loader.explain())
    for done in rng.sample(range(len(pairs)), min(len(pairs), 4)):
        with loader_of(dataset, 12345, on_error, rng) as loader:
            loader.load_state_dict(json.loads(pairs[done][1]))
            assert_same(plain(dataset, loader), expected[1][done + 1 :], f"after row {done}\n{loader.explain()}")
    with loader_of(dataset, number, on_error, rng) as loader:
        loader.set_epoch(2)
        assert_same(plain(dataset, loader), expected[2], loader.explain())


@pytest.mark.parametrize("number", range(PLANS // 10))
def test_wide_plans_resume_under_processes(number):
    on_error = POLICIES[number // 2 % 3]
    dataset, (expected, *_) = wide(number, on_error)
    got, state = [], None
    for workers, count in [(2, len(expected) // 2), (3, None)]:
        with dataset.loader(
            seed=number, on_error=on_error, max_errors=10**6, executor="processes", workers=workers
        ) as loader:
            if state is not None:
                loader.load_state_dict(state)
            got += plain(dataset, itertools.islice(loader, count))
            state = json.loads(json.dumps(loader.state_dict()))
    assert_same(got, expected, dataset.explain())


@pytest.mark.parametrize("failing", ["source", "map"])
def test_a_rank_whose_only_row_is_bad_keeps_in_step(failing):
    def rank(index):
        stream = fl.from_source(Parts([3], bad={1} if failing == "source" else ()))
        return stream.shard(3, index).map(refuse_some, "x").loader(on_error="replace")

    assert [[int(x) for x, _ in rank(index)] for index in range(3)] == [[0], [0], [2]]


def test_a_stream_is_shuffled_fully_after_its_shard():
    assert sorted(x for x, _ in generated(9).shard(3, 1).shuffle()) == [1, 4, 7]


def test_inputs_with_different_numbers_of_shards_resume():
    pairs = generated(8).shard(2, 0).zip(numbers(7).shard(3, 2).rename(["x", "y"], ["u", "v"]))
    check(pairs, workers=())
