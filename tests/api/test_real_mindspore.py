import os
import subprocess
import sys
from pathlib import Path

import pytest

import feedline

SCRIPT = Path(__file__).parents[1] / "support" / "train_lenet.py"


@pytest.mark.peer
@pytest.mark.parametrize(
    "command", [[SCRIPT, "feedline"], ["-m", "feedline", "launch", "--mindspore", SCRIPT, "mindspore.dataset"]]
)
def test_lenet_learns(command, peer_python, tmp_path):
    python = peer_python("mindspore")
    theirs = Path(python).parents[1].glob("lib/*/site-packages")
    ours = [Path(feedline.__file__).parents[1], *(folder for folder in sys.path if folder.endswith("site-packages"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*theirs, *ours]))}
    run = subprocess.run([python, *command], cwd=tmp_path, env=environment, text=True, capture_output=True)
    assert run.stdout.endswith("learned\n"), run.stdout[-2000:] + run.stderr[-4000:]
    assert "epoch: 4 step: 10, loss is" in run.stdout
