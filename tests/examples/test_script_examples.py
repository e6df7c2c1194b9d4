import io
import re
import runpy
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from tests.support.images import encoded, textured, write_image_folder

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_csv_of_paths_is_deferred_and_names_its_bad_row(tmp_path, capsys):
    files = sorted(write_image_folder(tmp_path / "photos", classes=2, each=10).glob("*/*.jpg"))
    files[7].write_bytes(files[7].read_bytes()[:900])
    (tmp_path / "train.csv").write_text("path,label\n" + "".join(f"{f.relative_to(tmp_path)},0\n" for f in files))
    with pytest.warns(fl.FeedlineWarning, match=r"index 7 of Photos.*class0/7.jpg"):
        runpy.run_path(EXAMPLES / "csv_of_paths.py")["main"](tmp_path / "train.csv")
    output = capsys.readouterr().out
    assert output.count("17 images, 1 skipped") == 2 and "Deferred images" in output


@pytest.mark.slow
def test_timm_runs_on_our_loader_through_launch(tmp_path):
    folder = write_image_folder(tmp_path, classes=2, each=8)
    command = [sys.executable, "-m", "feedline", "launch", EXAMPLES / "timm_unchanged.py", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "the loader comes from feedline" in done.stdout, done.stderr
    first, second = re.findall(r"16 images, mean (.*)", done.stdout)
    assert first != second


def test_clip_learns_from_shards_and_resumes(tmp_path, capsys):
    colours = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}
    for shard in range(3):
        with tarfile.open(tmp_path / f"{shard}.tar", "w") as tar:
            for row, name in enumerate([*colours] * 8):
                image = encoded(textured(70, 80, seed=row) * np.array(colours[name], np.uint8))
                for ending, data in (("jpg", image), ("txt", f"something {name}".encode())):
                    member = tarfile.TarInfo(f"{shard}-{row}.{ending}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
    runpy.run_path(EXAMPLES / "clip_from_shards.py")["main"](f"{tmp_path}/*.tar")
    output = capsys.readouterr().out
    losses = list(map(float, re.findall(r"loss (.*)", output)))
    assert losses[-1] < min(losses[0], 1.8) and "the resumed epoch is the same: True" in output
