import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import feedline as fl
from feedline import vision
from tests.support.images import write_image_folder

ROOT = Path(__file__).parents[2]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++20 compiler")]


def with_command(folder, pipe=""):
    """An environment whose `feedline` command is this checkout's."""
    (folder / "feedline").write_text(f'#!/bin/sh\n"{sys.executable}" -m feedline "$@" {pipe}\n')
    (folder / "feedline").chmod(0o755)
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def test_cpp_gets_the_same_bytes_as_python_resumes_and_notices_failures(tmp_path):
    build, output = tmp_path / "build", tmp_path / "bytes"
    subprocess.run(
        ["cmake", "-S", ROOT / "bindings/cpp", "-B", build, f"-DPython_EXECUTABLE={sys.executable}"], check=True
    )
    subprocess.run(["cmake", "--build", build, "--target", "example"], check=True)
    folder = write_image_folder(tmp_path / 'the "猫\\ folder', classes=8)

    def example(*state, pipe=""):
        command = [build / "example", folder, output, *state]
        return subprocess.run(command, env=with_command(tmp_path, pipe), capture_output=True, text=True)

    steps = [
        vision.Decode(),
        vision.RandomResizedCrop(64, (0.5, 1.0), interpolation=vision.Inter.BICUBIC),
        vision.RandomHorizontalFlip(),
        vision.Normalize([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
        vision.HWC2CHW(),
    ]
    loader = fl.ImageFolderDataset(folder).shuffle(10).map(steps).batch(32).loader(seed=0)
    batches = [
        (images.tobytes() + labels.tobytes(), loader.state_dict()) for _ in range(2) for images, labels in loader
    ]
    lines = example().stdout.splitlines()
    assert [line.partition(" {")[0] for line in lines] == ["32 3 64 64", "16 3 64 64"] * 2
    assert output.read_bytes() == b"".join(data for data, _ in batches)

    assert example(json.dumps(batches[0][1])).returncode == 0
    assert output.read_bytes() == b"".join(data for data, _ in batches[1:])
    assert "ended before its final marker" in example(pipe="| head -c 2000000").stderr
    (folder / "class3/0.jpg").write_bytes(b"")
    assert "example: DataError: Decode failed" in example().stderr


def test_the_example_of_an_operator_with_a_kernel(tmp_path):
    source = ROOT / "examples/native_kernel/running_peak"
    subprocess.run(["g++", "-O2", "-shared", "-fPIC", source.with_suffix(".cpp"), "-o", tmp_path / "k.so"], check=True)
    done = subprocess.run(
        [sys.executable, source.with_suffix(".py"), tmp_path / "k.so"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "[8.0, 4.0, 2.0, 3.0, 1.5]\n"), done.stderr
