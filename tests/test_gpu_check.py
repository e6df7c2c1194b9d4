import json
import subprocess
from pathlib import Path

import pytest

from tests.support.images import write_image_folder

SCRIPT = Path(__file__).parents[1] / "scripts" / "gpu-check"


@pytest.mark.slow
def test_a_rehearsal_runs_every_contender_and_claims_no_gpu(tmp_path):
    options = ["--rehearse", "--no-tests", "--cores", "1", "999", "--seconds", "0", "--json", "results.json"]
    write_image_folder(tmp_path / "photos")
    done = subprocess.run([SCRIPT, "photos", *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No GPU is used" in done.stdout
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert [row["loader"] for row in rows] == ["feedline", "torch", "torchvision's nvJPEG"]
    assert all(row["loading"] > 0 and row["training"] > 0 and 0 <= row["idle"] < 1 for row in rows)
