"""Sleeps stand in for work here. They are far apart, so that no verdict depends on the machine's speed."""

import json
import time

import pytest

import feedline as fl
from feedline.core.workspace import ThreadTime
from feedline.runtime.stage import tuner
from feedline.runtime.stage.task import Cost
from feedline.runtime.stats.meter import Meter
from tests.support.plans import numbers


def slow(x):
    time.sleep(0.02)
    return x


def quick(x):
    return x


def run(dataset, step=0.0, **settings):
    loader = dataset.loader(**settings)
    for _ in loader:
        time.sleep(step)
    return loader.stats()


def test_the_slow_function_is_the_bottleneck_and_workers_are_the_remedy():
    stats = run(numbers(24).map(quick).map(slow, "y").batch(2), workers=None)
    assert stats.bottleneck == "slow"
    assert "Pass workers=" in stats.remedy
    assert (stats.delivered, {stage.rows for stage in stats.stages}) == (12, {24})
    assert stats.stages[-1].busy >= 24 * 0.02
    assert "Bottleneck: slow" in str(stats)
    assert json.loads(json.dumps(stats.as_dict()))["stages"][-1]["bytes"] >= 24 * 16


def test_a_slow_generator_is_not_blamed_on_the_steps_after_it():
    stats = run(fl.GeneratorDataset(lambda: map(slow, range(20)), "x").shuffle(3).map(quick).batch(2))
    assert stats.bottleneck.startswith("Iterate(")
    assert "do the work in a map" in stats.remedy


def test_a_slow_trainer_is_named():
    assert run(numbers(8).batch(1), step=0.15).bottleneck == "the trainer"


def test_before_any_batch_there_is_no_verdict():
    assert numbers(3).loader().stats().bottleneck == "unknown"


@pytest.mark.parametrize(
    ("on_cpu", "speed", "expected"),
    [
        (0.05, lambda threads: min(threads, 8), 8),
        (0.05, lambda threads: threads, 32),
        (0.05, lambda threads: min(threads, 2), 2),
        (0.95, lambda threads: threads, 2),
        (0.6, lambda threads: 1 / threads, 1),
        (0.3, lambda threads: 1 / threads, 1),
    ],
)
def test_the_tuner_keeps_only_thread_counts_that_are_faster(monkeypatch, on_cpu, speed, expected):
    now, meter, workers = 0.0, Meter(), 2
    monkeypatch.setattr(tuner, "perf_counter", lambda: now)
    tuning = tuner.Tuner(workers)
    for _ in range(5000):
        gap = 0.02 / speed(workers)
        now += gap
        meter.waited += gap
        meter.record(10, Cost((gap * workers,), gap * workers * on_cpu, (ThreadTime(now, gap * workers, 0, 0),)), 0)
        workers = tuning.workers(meter)
    assert workers == expected
