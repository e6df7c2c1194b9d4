import json
import os
import shutil
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

from tests.support import ranked_training  # noqa: E402

pytestmark = pytest.mark.slow


def launch(folder, ranks, *script, **variables):
    """The ranks meet through files and talk over loopback, so nothing listens on the network."""
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", "--local-addr=127.0.0.1"]
    command += ["--rdzv-backend=c10d", f"--rdzv-endpoint={folder}/meeting{ranks}", "--rdzv-conf=store_type=file"]
    settings = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "OMP_NUM_THREADS": "1",
    }
    command += map(str, script)
    return subprocess.run(command, env=os.environ | settings | variables, capture_output=True, text=True)


def torchrun(folder, ranks, last_step=-1):
    return launch(folder, ranks, ranked_training.__file__, folder, last_step)


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    done = torchrun(folder, 2, last_step=4)
    assert "SIGKILL" in done.stderr, done.stderr
    assert len(json.loads((folder / "checkpoint.json").read_text())["steps"]) == 4
    return folder / "checkpoint.json"


@pytest.mark.parametrize("ranks", [3, 1])
def test_two_ranks_are_killed_mid_epoch_and_others_go_on(killed, ranks, tmp_path):
    shutil.copy(killed, tmp_path)
    done = torchrun(tmp_path, ranks)
    assert done.returncode == 0, done.stderr

    steps, weight = [], torch.tensor(0.0, dtype=torch.float64)
    batches = ranked_training.training_data().map(ranked_training.Noise(), "x").batch(ranked_training.GLOBAL_BATCH)
    for x, y, ids in batches.loader(seed=0, workers=0, output="torch"):
        weight -= 0.5 * ranked_training.gradient(weight, x, y)
        steps.append(sorted(map(list, zip(ids.tolist(), x.tolist(), strict=True))))
    saved = json.loads((tmp_path / "checkpoint.json").read_text())
    assert saved["steps"] == steps
    assert saved["weight"] == pytest.approx(weight.item(), rel=1e-12)

    assert [json.loads((tmp_path / f"counts{rank}.json").read_text()) for rank in range(ranks)] == [[1] * 7] * ranks
    assert (tmp_path / "computed").read_text() == "", "later epochs find the rows that other ranks computed"
