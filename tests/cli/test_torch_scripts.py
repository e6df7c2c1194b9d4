"""The commands on scripts that were written for torch, and on tables of paths."""

import json
import re
import subprocess
import sys

import pytest

SCRIPT = """
import argparse, pathlib, time
import torch
from PIL import Image
from torchvision import datasets, transforms as T
import feedline as fl
import feedline.torch

argparse.ArgumentParser().parse_args()

class Dawdle:
    def __call__(self, image):
        time.sleep(0.02)
        return image

class Photos(torch.utils.data.Dataset):
    def __init__(self):
        self.files = sorted(pathlib.Path("photos").glob("*/*.jpg"))
        self.transform = T.Compose([T.RandomResizedCrop(16), T.Compose([Dawdle(), T.ToTensor()])])
    def __len__(self):
        return len(self.files)
    def __getitem__(self, index):
        return self.transform(Image.open(self.files[index]).convert("RGB")), index % 2

class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return map(Photos().__getitem__, range(18))

dataset, stream = Photos(), Stream()
loader = torch.utils.data.DataLoader(torch.utils.data.Subset(dataset, range(1, 18)), 2, shuffle=True)
lowered = fl.torch.DataLoader(datasets.ImageFolder("photos", T.Compose([T.RandomResizedCrop(16), T.ToTensor()])), 4)
plan = fl.ImageFolderDataset("photos").map([fl.vision.Decode(), fl.vision.Resize((8, 8))]).batch(4)
"""


@pytest.mark.parametrize("name", ["loader", "dataset", "stream"])
def test_profile_names_the_slow_transform_and_an_argument_that_exists(feedline, name):
    done = feedline("profile", f"train.py:{name}", "--seconds", "0.3", "--workers", "0", "--json")
    report = json.loads(done.out)
    assert re.search(r"Pass num_workers=\d+ to the DataLoader", report["remedy"])
    assert next(iter(report["inside_a_sample"])) == "Dawdle"


@pytest.mark.parametrize("name", ["loader", "dataset", "stream", "lowered"])
def test_preview_shows_each_transform(feedline, tmp_path, name):
    assert feedline("preview", f"train.py:{name}", "--count", "2").code == 0
    page = (tmp_path / "preview.html").read_text()
    steps = re.findall(r"<tr><th>(\w+)</th>", page)[:-1]
    assert steps == ["input", "RandomResizedCrop", *["Dawdle"] * (name != "lowered"), "ToTensor"]
    assert page.count("<img") >= 8


@pytest.mark.parametrize(("name", "rows"), [("loader", 15), ("dataset", 16), ("lowered", 16), ("plan", 16)])
def test_check_lists_each_bad_sample_of_a_script(feedline, tmp_path, name, rows):
    for file in ("class0/3.jpg", "class2/1.jpg"):
        (path := tmp_path / "photos" / file).write_bytes(path.read_bytes()[:900])
    done = feedline("check", f"train.py:{name}", "--json")
    report = json.loads(done.out)
    files = [re.search(r"class\d/\d.jpg", fault["reason"])[0] for fault in report["faults"]]
    assert (done.code, report["rows"], sorted(files)) == (1, rows, ["class0/3.jpg", "class2/1.jpg"])
    assert sum(report["classes"].values()) == rows


@pytest.mark.parametrize(("prefix", "options"), [("photos/", []), ("", []), ("", ["--root", "photos"])])
def test_check_follows_a_column_of_paths(feedline, tmp_path, prefix, options):
    (tmp_path / "photos/class0/1.jpg").write_text("<html>")
    names = [f"{prefix}class0/{name}.jpg" for name in (0, 1, "gone", 2)]
    (tmp_path / "train.csv").write_text("file;caption\n" + "".join(f"{name};a cat\n" for name in names))
    done = feedline("check", "train.csv", "--json", *options)
    report = json.loads(done.out)
    bad, gone = (fault["reason"] for fault in report["faults"])
    assert (done.code, report["rows"], report["sizes"]["file"]["smallest"]) == (1, 2, [40, 80, 3])
    assert "photos/class0/1.jpg" in bad and "line 3" in bad and "gone.jpg: No such file" in gone
    assert any("taken to start at photos" in each for each in report["warnings"]) == (not prefix and not options)


LAUNCHED = """
import subprocess, sys
early = "torch" in sys.modules
import neighbour
print(__name__, sys.argv[1:], early, flush=True)
subprocess.run([sys.executable, "-c", "import sys; print(getattr(sys, 'own_site', None), sys.meta_path[0])"])
sys.exit(3)
"""


@pytest.mark.parametrize("way", [["job.py"], ["-m", "job"]])
def test_launch_runs_a_script_as_python_would(tmp_path, monkeypatch, way):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.own_site = 'ran'")
    (tmp_path / "job.py").write_text(LAUNCHED)
    (tmp_path / "neighbour.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    command = [sys.executable, "-m", "feedline", "--local-rank=1", "launch", *way, "--help", "-m"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 3, done.stderr
    assert done.stdout.startswith("__main__ ['--local-rank=1', '--help', '-m'] False\nran <sitecustomize._WhenImported")


def test_launch_says_what_is_missing(feedline):
    assert "name what to run" in feedline("launch").err
    assert "gone.py does not exist" in feedline("launch", "gone.py").err
