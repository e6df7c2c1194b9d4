import json
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest

import feedline as fl
from feedline.cli.run import run
from tests.support.frames import columns_of, frames

RUN = [sys.executable, "-m", "feedline", "run", "-", "--seed", "0"]


def test_the_safetensors_stream_has_the_loaders_batches_and_states_and_then_the_error():
    dataset = fl.NumpySlicesDataset({"n": np.arange(9)}, shuffle=False).map(fl.transforms.OneHot(4)).batch(2)
    done = subprocess.run([*RUN, "--safetensors"], input=dataset.to_json().encode(), capture_output=True)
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
    with subprocess.Popen([*RUN, flag], stdin=PIPE, stdout=PIPE, stderr=PIPE) as child:
        child.stdin.write(fl.NumpySlicesDataset({"n": np.ones((4, 9000))}).repeat().batch(2).to_json().encode())
        child.stdin.close()
        assert len(child.stdout.read(100)) == 100
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


def test_a_broken_pipe_inside_the_pipeline_is_a_failure():
    script = """if True:
        import feedline.cli.app
        def lost(loader):
            raise BrokenPipeError("the server has gone")
        feedline.Loader.__iter__ = lost
        feedline.cli.app.main()
    """
    plan = fl.NumpySlicesDataset([1]).to_json().encode()
    done = subprocess.run([sys.executable, "-c", script, "run", "-", "--safetensors"], input=plan, capture_output=True)
    ((end, _),) = frames(done.stdout)
    assert end["__error__"] == "BrokenPipeError: the server has gone"
    assert done.returncode == 2 and b"the server has gone" in done.stderr


def test_only_one_stream_can_be_asked_for():
    with pytest.raises(ValueError, match="choose one"):
        run("-", arrow=True, safetensors=True)
