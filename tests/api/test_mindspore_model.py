"""The protocol through which MindSpore's `Model` reads a dataset, against a mock of it."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as fl

MOCK = Path(__file__).parents[1] / "support" / "mock_mindspore"


@pytest.fixture
def ms(monkeypatch):
    monkeypatch.syspath_prepend(MOCK)
    yield importlib.import_module("mindspore")
    for name in [name for name in sys.modules if name.partition(".")[0] == "mindspore"]:
        del sys.modules[name]


def batches():
    return fl.NumpySlicesDataset({"x": np.arange(12)}).batch(4)


def epochs(count, seed):
    loader = batches().loader(seed=seed)
    return [[[x.tolist()] for (x,) in loader] for _ in range(count)]


def test_each_epoch_has_tensors_in_a_new_order_from_mindspores_seed(ms):
    ms.set_seed(7)
    assert ms.train.Model().train(3, batches()) == epochs(3, 7)
    assert len(set(map(str, epochs(3, 7)))) == 3
    fl.config.set_seed(8)
    assert ms.train.Model().train(2, batches()) == epochs(2, 8)


@pytest.mark.parametrize("make", [batches, lambda: batches().loader()])
def test_initial_epoch_goes_on_with_that_epochs_order(ms, make):
    fl.config.set_seed(1)
    model, data = ms.train.Model(), make()
    assert model.train(4, make(), initial_epoch=2) == epochs(4, 1)[2:]
    assert model.train(2, data) + model.train(4, data, initial_epoch=2) == epochs(4, 1)


def test_a_loaders_state_resumes_inside_an_epoch(ms):
    stopped, resumed = batches().loader(seed=3), batches().loader()
    stopped.set_epoch(1)
    stopped.skip(2)
    resumed.load_state_dict(stopped.state_dict())
    assert ms.train.Model().train(3, resumed, initial_epoch=1) == [epochs(2, 3)[1][2:], epochs(3, 3)[2]]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_script_for_mindspore_may_treat_text_as_an_array_and_ask_any_length(ms, tmp_path, workers):
    (tmp_path / "lines.txt").write_text("a b\nskip\nc d\n")
    fl.config.set_iterator_output("mindspore")
    lines = fl.TextFileDataset(tmp_path / "lines.txt", shuffle=False).filter(lambda line: line.item() != "skip")
    upper = fl.transforms.Compose([lambda line: line.tolist().upper()])
    words = lines.map([lambda line: line, upper, lambda line: np.array(line.item().split())])
    with words.loader(workers=workers) as loader:
        assert [each.tolist() for (each,) in loader] == [["A", "B"], ["C", "D"]]
    assert len(words) == 2
    assert len(lines.flat_map(lambda line: line.item().split())) == 4
    assert len(list(lines.bucket_batch_by_length(["text"], [2], [1, 2], lambda line: len(line.item())))) == 1
    lengths = lines.batch(2, per_batch_map=lambda texts, info: ([len(each.item()) for each in texts],))
    assert [each.tolist() for (each,) in lengths.loader(workers=0)] == [[3, 3]]
    with pytest.raises(TypeError):
        len(words.repeat())


def test_a_generator_is_counted_once(ms):
    starts = []

    def rows():
        starts.append(1)
        yield from range(3)

    assert ms.train.Model().train(2, fl.GeneratorDataset(rows, "x")) == [[[0], [1], [2]]] * 2
    assert len(starts) == 3


def test_sink_mode_is_refused_with_the_remedy(ms):
    with pytest.raises(AttributeError, match="dataset_sink_mode=False"):
        ms.train.Model().train(1, batches(), dataset_sink_mode=True)


def test_a_users_loop_gets_numpy_until_tensors_are_chosen(ms):
    data = fl.GeneratorDataset([(1.5, Image.new("RGB", (3, 2)), "word")], ["number", "image", "text"])
    assert isinstance(next(batches().create_tuple_iterator())[0], np.ndarray)
    fl.config.set_iterator_output("mindspore")
    for number, image, text in (*data, *data.create_tuple_iterator(), next(data.create_dict_iterator()).values()):
        assert (number.asnumpy(), image.asnumpy().shape, text) == (1.5, (2, 3, 3), "word")
    assert isinstance(next(batches().create_dict_iterator(output_numpy=True))["x"], np.ndarray)
    assert isinstance(batches().loader().peek()[0], np.ndarray)


def test_launch_puts_feedline_behind_every_spelling_but_not_inside_mindspore(tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("""
import importlib.util, subprocess, sys
assert importlib.util.find_spec("mindspore") and "mindspore" not in sys.modules
import mindspore.dataset as ds
import mindspore.dataset.engine.datasets as de
import mindspore.dataset.vision.c_transforms as C
from mindspore.dataset import vision
from mindspore.dataset.transforms.py_transforms import *
import feedline, mindspore

assert ds.MnistDataset is de.MnistDataset is mindspore.dataset.MnistDataset is feedline.MnistDataset
assert vision.Resize is C.Resize is ds.vision.transforms.Resize is feedline.vision.Resize
assert OneHotOp is feedline.transforms.OneHot
assert mindspore.train.Model().import_late() == ("their Resize", "their DecodeVideo")
mindspore.set_seed(5)
assert feedline.config.get_seed() == 5
assert next(ds.NumpySlicesDataset({"x": [4]}).create_dict_iterator())["x"].asnumpy() == 4
try:
    from mindspore.dataset import KMnistDataset
except ImportError as error:
    print("MnistDataset reads" in str(error), sys.argv[1:], flush=True)
subprocess.run([sys.executable, "-c", "from mindspore import dataset; print(dataset.Schema.__module__[:8])"])
""")
    monkeypatch.setenv("PYTHONPATH", str(MOCK), prepend=":")
    command = [sys.executable, "-m", "feedline", "launch", "--mindspore", "train.py", "--mindspore"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "True ['--mindspore']\nfeedline\n"
