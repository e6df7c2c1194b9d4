import dataclasses
import errno
import json
import threading
import traceback

import numpy as np
import pytest

import feedline as fl
from feedline import vision
from feedline.runtime.stage import window
from feedline.testing import assert_same, check
from tests.support.images import encoded, textured, write_image_folder
from tests.support.plans import Jitter, Parts, generated, numbers

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

JPEG = encoded(textured(200, 200))
DAMAGE = {
    "empty": (b"", "the file is empty"),
    "truncated": (JPEG[:4096], "the file ends after 4,096 bytes"),
    "text": (b"<html>not found</html>", "not an image"),
}


def training(folder):
    steps = [vision.Decode(), vision.RandomResizedCrop(16, scale=(0.01, 0.02)), vision.ToTensor()]
    return fl.ImageFolderDataset(folder, shuffle=False).map(steps)


def failing_on(*bad, error=KeyError):
    def lookup(x):
        if x in bad:
            raise error(int(x))
        return x

    return lookup


def until_error(loader):
    rows = []
    with pytest.raises(fl.DataError) as caught:
        rows.extend(loader)
    return rows, caught.value


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_file_is_named_at_its_place_with_or_without_fusion(tmp_path, kind):
    content, cause = DAMAGE[kind]
    path = write_image_folder(tmp_path) / "class1" / "3.jpg"
    path.write_bytes(content)
    messages = set()
    for settings in ({}, {"optimize": False}, {"workers": 0}):
        batches, error = until_error(training(tmp_path).batch(4).loader(seed=0, **settings))
        assert len(batches) == 2
        assert (error.operator, error.sample) == ("Decode", str(path))
        messages.add(str(error))
    (message,) = messages
    assert f"Decode failed on {path} (row 9 of epoch 0)" in message
    assert cause in message


def test_a_vanished_file_reads_the_same_with_or_without_fusion(tmp_path):
    dataset = training(write_image_folder(tmp_path))
    (tmp_path / "class0" / "1.jpg").unlink()
    fused, plain = (str(until_error(dataset.loader(optimize=optimize))[1]) for optimize in (True, False))
    assert fused == plain
    assert "class0/1.jpg (row 1 of epoch 0): FileNotFoundError" in fused


@pytest.mark.parametrize("optimize", [True, False])
def test_skipping_delivers_each_other_file_once_in_full_batches(tmp_path, optimize):
    whole = [image for image, _ in training(write_image_folder(tmp_path)).loader(seed=0)]
    for number, (content, _) in enumerate(DAMAGE.values()):
        (tmp_path / f"class{number}" / "2.jpg").write_bytes(content)
    loader = training(tmp_path).batch(4).loader(seed=0, on_error="skip", optimize=optimize)
    with pytest.warns(fl.FeedlineWarning, match="was skipped"):
        batches = [images for images, _ in loader]
    assert [len(images) for images in batches] == [4, 4, 4, 3]
    assert_same(list(np.concatenate(batches)), [image for at, image in enumerate(whole) if at % 6 != 2])
    assert [error.sample for error in loader.errors] == [str(tmp_path / f"class{n}" / "2.jpg") for n in range(3)]


def test_unequal_shapes_name_the_column_the_shapes_and_the_samples(tmp_path):
    dataset = fl.ImageFolderDataset(write_image_folder(tmp_path), shuffle=False, decode=True).batch(4)
    for on_error in ("raise", "skip"):
        message = str(until_error(dataset.loader(on_error=on_error))[1])
        for part in ("'image'", "(40, 90, 3)", "(47, 85, 3)", "class0/0.jpg", "class0/1.jpg"):
            assert part in message


@pytest.mark.parametrize("source", [numbers, generated])
@pytest.mark.parametrize("workers", [0, 3])
def test_rows_before_a_failure_arrive_and_its_traceback_is_kept(source, workers):
    rows, error = until_error(source(100).map(failing_on(37)).loader(workers=workers, executor="threads"))
    assert [x for x, _ in rows] == list(range(37))
    assert "lookup failed on " in str(error)
    assert "raise error(int(x))" in "".join(traceback.format_exception(error))


def test_stop_iteration_in_a_map_is_a_failure():
    rows, error = until_error(numbers(9).map(failing_on(4, error=StopIteration)).loader())
    assert len(rows) == 4
    assert "StopIteration" in str(error)


def test_a_generator_that_raises_is_never_skipped():
    dataset = fl.GeneratorDataset(lambda: (1 // (3 - n) for n in range(9)), "x")
    rows, error = until_error(dataset.loader(on_error="skip"))
    assert len(rows) == 3
    assert "item 3" in str(error)


@pytest.mark.parametrize(
    "fault", [OSError(errno.EIO, "disk"), OSError(errno.EMFILE, "files"), MemoryError(), ConnectionError()]
)
def test_faults_of_the_machine_are_never_skipped(fault):
    with pytest.raises(type(fault)) as caught:
        list(numbers(9).map(failing_on(4, error=lambda _: fault)).loader(on_error="skip"))
    assert "index 4" in caught.value.__notes__[0]


def test_max_errors_counts_by_epoch():
    dataset = numbers(20).map(failing_on(3, 8, 15))
    loader = dataset.loader(on_error="skip", max_errors=3)
    assert [len(list(loader)) for _ in range(2)] == [17, 17]
    rows, error = until_error(dataset.loader(on_error="skip", max_errors=2))
    assert len(rows) == 13
    assert "max_errors=2" in str(error)


BAD = (0, 1, 7, 8, 19, 22)
FAILING = {
    "indexed": lambda: numbers(23, shuffle=True).map([failing_on(*BAD), Jitter()]),
    "generator": lambda: generated(23).map([failing_on(*BAD), Jitter()]),
    "records": lambda: fl.from_source(Parts([23], BAD)).map(Jitter()),
    "shuffled records": lambda: fl.from_source(Parts([23], BAD)).shuffle(6).map([lambda x: x, Jitter()]),
    "children": lambda: numbers(23).flat_map(
        lambda x, y: numbers(23).skip(failing_on(*BAD)(x)).take(1), output_columns=["x", "y"]
    ),
}


@pytest.mark.parametrize("name", FAILING)
@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("batch", [None, 4])
def test_skipping_and_replacing_follow_the_one_rule(name, on_error, batch):
    rows = FAILING[name]()
    loader = rows.loader(on_error=on_error)
    values = [x % 1000 for x, _ in loader]
    assert len(values) == (23 if on_error == "replace" else 17)
    assert set(values) == set(range(23)) - set(BAD)
    assert len(loader.errors) == len(BAD)
    check(rows.batch(batch) if batch else rows, on_error=on_error, executor="threads")


@pytest.mark.parametrize(("on_error", "sizes"), [("skip", [3, 4]), ("replace", [4, 4])])
def test_batches_dealt_by_number_lose_only_their_bad_sample(on_error, sizes):
    dataset = numbers(16).map(failing_on(5)).batch(4).shard(2, 1)
    assert [len(x) for x, _ in dataset.loader(on_error=on_error)] == sizes


def test_skipping_never_mispairs_a_zip():
    other = numbers(9).rename(["x", "y"], ["u", "v"])
    rows = list(numbers(9).map(failing_on(4)).zip(other).loader(on_error="skip"))
    assert [(x, u) for x, _, u, _ in rows] == [(n, n) for n in range(9) if n != 4]
    assert "mispaired" in str(until_error(generated(9).map(failing_on(4)).zip(other).loader(on_error="skip"))[1])


def test_the_state_after_a_failure_resumes_at_it():
    dataset = numbers(20).map(failing_on(9)).batch(4)
    loader, again = dataset.loader(), dataset.loader(on_error="skip")
    until_error(loader)
    again.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert np.concatenate([x for x, _ in again]).tolist() == [8, *range(10, 20)]


def test_a_stuck_worker_is_reported_with_its_sample(monkeypatch):
    release = threading.Event()
    dataset = numbers(1).map(lambda x: (release.wait(30), x)[1])
    monkeypatch.setattr(window, "STALL_SECONDS", 0.05)
    threading.Timer(1.0, release.set).start()
    with pytest.warns(fl.FeedlineWarning, match="has not finished"), pytest.raises(TimeoutError, match="index 0"):
        list(dataset.loader(executor="threads", timeout=0.2))


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    row: int


def refuse_two(x):
    if x == 2:
        raise FrozenError(2)
    return x


@pytest.mark.parametrize("settings", [{"workers": 0}, {"workers": 1, "executor": "processes"}])
def test_an_exception_that_cannot_be_changed_is_raised_and_skipped_like_any(settings):
    dataset = fl.NumpySlicesDataset([1, 2, 3], shuffle=False).map(refuse_two)
    with pytest.raises(FrozenError) as caught:
        list(dataset.loader(**settings))
    assert isinstance(caught.value, fl.DataError) and caught.value.row == 2
    with pytest.warns(fl.FeedlineWarning, match="skipped"):
        assert list(dataset.loader(on_error="skip", **settings)) == [(1,), (3,)]
