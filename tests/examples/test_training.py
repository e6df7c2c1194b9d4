"""Each training example learns the demo set, and a resumed run ends with the weights of an unbroken one."""

import importlib
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from feedline.cli.demo_data import draw_demo_set
from feedline.torch import DataLoader

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def new_run(tmp_path_factory):
    pictures = draw_demo_set(tmp_path_factory.mktemp("shapes"), 160)

    def make():
        folder = tmp_path_factory.mktemp("run")
        (folder / "shapes").symlink_to(pictures)
        return folder

    return make


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    """More would only spin on so small a network."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def last_accuracy(output):
    return float(re.findall(r"accuracy (\S+)", output)[-1])


def test_a_killed_run_resumes_to_the_same_weights(new_run, tmp_path):
    def run(folder, *options):
        command = [sys.executable, EXAMPLES / "train_and_resume.py", folder, *options]
        return subprocess.run(command, capture_output=True, text=True)

    unbroken, killed = tmp_path / "draws its own pictures", new_run()
    assert last_accuracy(run(unbroken).stdout) >= 0.9
    assert run(killed, "--kill-at", "13").returncode == -signal.SIGKILL
    assert "resumed at step 10, in epoch 1" in run(killed).stdout
    torch.testing.assert_close(torch.load(killed / "weights.pt"), torch.load(unbroken / "weights.pt"), rtol=0, atol=0)


# An epoch has 8 steps of 32 in all. The checkpoints lie inside an epoch, on its last batch, and after it.
@pytest.mark.parametrize(
    ("name", "checkpoints"),
    [
        ("with_lightning", {"step=12.ckpt": 12, "step=16.ckpt": 16, "epoch=0.ckpt": 8}),
        ("with_accelerate", {"12": 12, "16": 16}),
        ("with_transformers", {"checkpoint-10": 10, "checkpoint-16": 16}),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_trainer_keeps_our_loader_and_its_resume(name, checkpoints, new_run, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    example = importlib.import_module(name)
    samples, iterate = [], type(iter(DataLoader([0]))).__next__

    def counted(batches):
        batch = iterate(batches)
        if len(batches._loader.dataset) == 128:
            samples.append(len(batch["labels"] if isinstance(batch, dict) else batch[1]))
        return batch

    monkeypatch.setattr(type(iter(DataLoader([0]))), "__next__", counted)
    unbroken = new_run()
    weights = example.train(unbroken).state_dict()
    assert last_accuracy(capsys.readouterr().out) >= 0.9 and sum(samples) == 32 * 16
    for checkpoint, step in checkpoints.items():
        samples.clear()
        resumed = example.train(new_run(), unbroken / "checkpoints" / checkpoint).state_dict()
        assert sum(samples) == (32 - step) * 16, checkpoint
        torch.testing.assert_close(resumed, weights, rtol=0, atol=0)
