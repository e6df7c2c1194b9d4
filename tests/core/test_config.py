import os

import numpy as np
import pytest

import feedline as fl
from feedline.core import checks, config


def test_the_tightest_quota_above_the_process_counts(tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "self").write_text("0::/job/step\n")
    (tmp_path / "job/step/cpu.max").write_text("max 100000\n")
    assert config.cgroup_quota(tmp_path, tmp_path / "self") is None
    (tmp_path / "job/cpu.max").write_text("250000 100000\n")
    assert config.cgroup_quota(tmp_path, tmp_path / "self") == 2.5
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text("50000\n")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    assert config.cgroup_quota(tmp_path, tmp_path / "self") == 0.5


@pytest.mark.parametrize(("affinity", "quota", "expected"), [(32, None, 8), (8, None, 8), (32, 8.0, 2), (32, 1.0, 1)])
def test_cores_are_shared_among_the_ranks_of_a_host(monkeypatch, affinity, quota, expected):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(affinity), raising=False)
    monkeypatch.setattr(config, "cgroup_quota", lambda *_: quota)
    assert config.available_cores() == expected


def test_set_seed_repeats_loaders_and_operators_called_alone():
    def run():
        fl.config.set_seed(11)
        crop = fl.vision.RandomCrop(1)
        return list(fl.NumpySlicesDataset(np.arange(30))), [
            crop(np.arange(99.0).reshape(9, 11)).item() for _ in range(5)
        ]

    assert run() == run()
    assert len(set(run()[1])) > 1


def test_sizes_may_have_units():
    assert [checks.byte_count("memory", size) for size in (7, "1.5kB", "2 GiB")] == [7, 1500, 2**31]
    with pytest.raises(ValueError, match="memory must be a number of bytes"):
        checks.byte_count("memory", "lots")
