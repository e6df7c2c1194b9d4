import json
import subprocess
import sys

import numpy as np
import pytest

import feedline as fl
from tests.support.frames import columns_of, frames

RUN = [sys.executable, "-m", "feedline", "run", "-", "--seed", "0"]


def run(dataset, *arguments):
    return subprocess.run([*RUN, *arguments], input=dataset.to_json().encode(), capture_output=True)


def test_the_safetensors_stream_has_the_loaders_batches_and_states_and_then_the_error():
    dataset = fl.NumpySlicesDataset({"n": np.arange(9)}, shuffle=False).map(fl.transforms.OneHot(4)).batch(2)
    done = run(dataset, "--safetensors")
    *batches, (end, _) = frames(done.stdout)
    assert (len(batches), done.returncode) == (2, 2)
    with dataset.loader(seed=0) as loader:
        for (metadata, tensors), (expected,) in zip(batches, loader, strict=False):
            np.testing.assert_array_equal(columns_of(metadata, tensors)["n"], expected, strict=True)
            assert (json.loads(metadata["__state__"]), metadata["__end__"]) == (loader.state_dict(), "false")
    assert (end["__end__"], end["__state__"]) == ("true", batches[-1][0]["__state__"])
    assert end["__error__"].startswith("DataError: OneHot failed on index 4")


@pytest.mark.parametrize("flag", ["--arrow", "--safetensors"])
def test_a_consumer_may_leave_early(flag):
    with subprocess.Popen([*RUN, flag], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdin.write(fl.NumpySlicesDataset({"n": np.ones((4, 9000))}).repeat().batch(2).to_json().encode())
        child.stdin.close()
        assert len(child.stdout.read(100)) == 100
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_only_one_stream_can_be_asked_for():
    done = run(fl.NumpySlicesDataset([1]), "--arrow", "--safetensors")
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"choose one" in done.stderr
