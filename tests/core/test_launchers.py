import os

import numpy as np
import pytest

import feedline as fl
from feedline.core import jpeg_index, launchers, resources

SRUN = "SLURM_PROCID=5 SLURM_NTASKS=16 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 SLURM_STEP_TASKS_PER_NODE=3(x2),2"
MPIRUN = "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=4"
TORCHRUN = "RANK=2 WORLD_SIZE=4 LOCAL_RANK=2 LOCAL_WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none"
LIGHTNING = "WORLD_SIZE=4 NODE_RANK=0 LOCAL_RANK=1 MASTER_ADDR=127.0.0.1"
GIB = 2**30


@pytest.fixture
def launch(monkeypatch):
    def launched(variables):
        for pair in variables.split():
            monkeypatch.setenv(*pair.split("="))

    return launched


@pytest.mark.parametrize(
    ("variables", "ranks", "rank", "local"),
    [
        ("", 1, 0, 1),
        (TORCHRUN, 4, 2, 4),
        (f"{SRUN} SLURM_NODEID=1", 8, 5, 3),
        (f"{SRUN} SLURM_NODEID=2 SLURM_PROCID=7", 8, 7, 2),
        (f"{SRUN} WORLD_SIZE=8", 8, 5, 3),
        (f"{SRUN} WORLD_SIZE=8 RANK=5", 8, 5, 3),
        (f"{SRUN} PMI_SIZE=8 PMI_RANK=5", 8, 5, 3),
        (f"{SRUN} {TORCHRUN}", 4, 2, 4),
        (f"{SRUN} {MPIRUN}", 8, 3, 4),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_TASKS_PER_NODE=8", 1, 0, 1),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290", 1, 0, 1),
        (f"{SRUN} SLURM_PROCID=0 SLURM_PTY_PORT=4000", 1, 0, 1),
        ("PMI_SIZE=4 PMI_RANK=1 MPI_LOCALNRANKS=2", 4, 1, 2),
        (LIGHTNING, 4, 1, 4),
        (f"{LIGHTNING} NODE_RANK=1 MASTER_ADDR=head", 4, 3, 2),
    ],
)
def test_each_launcher_tells_the_rank(launch, variables, ranks, rank, local):
    launch(variables)
    rows = fl.NumpySlicesDataset({"x": np.arange(16)}, shuffle=False).shard()
    assert [x for (x,) in rows] == list(range(rank, 16, ranks))
    assert launchers.local_ranks() == local


def test_a_rank_that_cannot_be_known_is_refused(launch):
    launch("WORLD_SIZE=16 NODE_RANK=1 LOCAL_RANK=1")
    with pytest.raises(ValueError, match="shard in setup"):
        launchers.job_ranks()


def test_sharding_before_the_job_starts_is_told(launch):
    rows = fl.NumpySlicesDataset({"x": np.arange(4)}).shard()
    launch(f"{LIGHTNING} LOCAL_RANK=0")
    with pytest.warns(fl.FeedlineWarning, match="before this process joined its job of 4 ranks"):
        list(rows)


def test_a_group_or_a_mesh_gives_the_data_parallel_rank():
    import torch.distributed as dist
    from torch.distributed.device_mesh import init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    def rows(group):
        return [x for (x,) in fl.NumpySlicesDataset({"x": np.arange(8)}, shuffle=False).shard(group=group)]

    dist.init_process_group("fake", store=FakeStore(), rank=5, world_size=8)
    try:
        mesh = init_device_mesh("cpu", (2, 2, 2), mesh_dim_names=("dp_replicate", "dp_shard", "tp"))
        assert rows(None) == [5]
        assert rows(mesh["dp_replicate", "dp_shard"]) == [2, 6]
        assert rows(mesh["dp_replicate"]) == rows(mesh.get_group("dp_replicate")) == [1, 3, 5, 7]
        with pytest.raises(ValueError, match="data-parallel part"):
            rows(mesh)
        with pytest.raises(ValueError, match="not in group"):
            rows(dist.new_group([0, 1]))
        with pytest.raises(TypeError, match="process group or a device mesh"):
            rows("dp")
    finally:
        dist.destroy_process_group()


@pytest.fixture
def host(monkeypatch, tmp_path):
    """32 cores and 64 GiB, with the process in the control group job/step/task_1."""

    def made(files, affinity=32, parents=32):
        fixed = {"self/cgroup": "0::/job/step/task_1\n3:cpu,cpuacct:/old\n", "meminfo": "MemAvailable: 50331648 kB"}
        for name, text in (fixed | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(parents if pid else affinity), raising=False)

    sysconf = os.sysconf
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_PROC", tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    monkeypatch.setattr(
        os, "sysconf", lambda name: 64 * GIB // sysconf("SC_PAGE_SIZE") if name == "SC_PHYS_PAGES" else sysconf(name)
    )
    return made


@pytest.mark.parametrize(
    ("variables", "files", "affinity", "parents", "cores"),
    [
        ("", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 32, 32, 3),
        ("", {"cpu/old/cpu.cfs_quota_us": "50000", "cpu/old/cpu.cfs_period_us": "100000"}, 32, 32, 1),
        (TORCHRUN, {}, 32, 32, 8),
        (TORCHRUN, {}, 8, 32, 8),
        (TORCHRUN, {}, 8, 8, 2),
        (TORCHRUN, {"job/cpu.max": "800000 100000"}, 32, 32, 2),
        (TORCHRUN, {"job/cpu.max": "100000 100000"}, 32, 32, 1),
        (TORCHRUN, {"job/step/task_1/cpu.max": "800000 100000"}, 32, 32, 2),
        (MPIRUN, {"job/step/task_1/cpu.max": "400000 100000"}, 32, 32, 4),
        (MPIRUN, {}, 16, 32, 8),
        (MPIRUN, {"job/cpuset.cpus.effective": "0-3,16-19"}, 8, 8, 2),
        (f"{SRUN} SLURM_CPUS_ON_NODE=12", {}, 12, 32, 4),
        (f"{SRUN} SLURM_CPUS_ON_NODE=12", {"job/step/task_1/cpuset.cpus.effective": "0-3"}, 4, 32, 4),
        (LIGHTNING, {}, 8, 8, 2),
    ],
)
def test_cores_are_shared_among_the_ranks_of_a_host(launch, host, variables, files, affinity, parents, cores):
    launch(variables)
    host(files, affinity, parents)
    assert fl.config.get_num_parallel_workers() == cores


def test_the_tightest_memory_limit_above_the_process_counts(launch, host):
    launch(MPIRUN)
    host({"memory.max": "max"})
    assert resources.available_memory(for_all_ranks=True) == 48 * GIB
    host({"job/memory.max": 16 * GIB, "job/step/memory.max": "max"})
    assert resources.available_memory(for_all_ranks=True) == 16 * GIB
    assert resources.available_memory(for_all_ranks=False) == 4 * GIB
    assert jpeg_index.budget() == GIB
    host({"job/step/task_1/memory.max": 2 * GIB})
    assert resources.available_memory(for_all_ranks=False) == 2 * GIB
