"""What must not grow with the number of rows: the wait for a checkpoint, and the memory of a worker."""

import os
import pickle
import threading

import numpy as np
import pytest

import feedline as fl
from feedline.formats import file_list
from feedline.io.sizes import file_sizes
from feedline.runtime.state import checkpoint
from tests.support.images import write_image_folder


def test_the_files_are_measured_beside_training_and_only_once(tmp_path, monkeypatch):
    root, threads = write_image_folder(tmp_path), []
    expected = fl.ImageFolderDataset(root).loader(seed=0).state_dict()["plan"]
    monkeypatch.setattr(checkpoint, "_MANY_ROWS", 10)
    monkeypatch.setattr(
        file_list, "file_sizes", lambda *names: threads.append(threading.current_thread()) or file_sizes(*names)
    )
    loader = fl.ImageFolderDataset(root).loader(seed=0)
    next(iter(loader))
    assert loader.state_dict()["plan"] == expected
    assert len(threads) == 1
    assert threads[0] is not threading.current_thread()


def test_sizes_are_those_of_stat_and_minus_one_for_a_missing_file(tmp_path):
    (tmp_path / "a").write_bytes(b"123")
    names = [b"a", b"gone", os.fsencode(tmp_path / "a"), b"a/b", b"a\0", b"a"] * 1000
    text, edges = np.frombuffer(b"".join(names), np.uint8), np.cumsum([0, *map(len, names)])
    assert file_sizes(os.fsencode(tmp_path) + b"/", text, edges).tolist() == [3, -1, 3, -1, -1, 3] * 1000


@pytest.mark.parametrize("values", [["", "a\0", "\udc80 é", "path/1.jpg"], [b"", b"\xff\0", b"x", b"y"]])
def test_a_list_of_strings_is_held_in_a_few_objects_and_comes_out_the_same(values):
    dataset = fl.NumpySlicesDataset({"x": values * 500}, shuffle=False)
    assert [x for (x,) in dataset] == values * 500
    pickler = pickle.Pickler(open(os.devnull, "wb"))  # noqa: SIM115
    distinct = [value + value[:1] * number for number in range(1, 500) for value in values[1:]]
    pickler.dump(fl.NumpySlicesDataset({"x": distinct}, shuffle=False)._plan)
    assert len(pickler.memo.copy()) < 200
