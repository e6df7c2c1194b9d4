import itertools
import json

import numpy as np
import pytest

import feedline as fl
from feedline.runtime import seeking
from feedline.testing import assert_same
from tests.support.plans import Jitter, generated, numbers

PIPELINES = {
    "index": lambda: numbers(90, shuffle=True).map(Jitter()).batch(4),
    "sharded": lambda: numbers(90, shuffle=True).repeat(2).shard(2, 1).batch(4),
    "rows": lambda: numbers(30, shuffle=True).map(abs),
    "mix": lambda: fl.mix([numbers(60), numbers(70)]).batch(4),
    "stream": lambda: generated(90).shuffle(9).filter(lambda x, y: x % 7 > 0).batch(4),
}


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("count", [0, 1, 9])
def test_skip_leaves_out_batches_inside_the_loop_and_before_it(name, count):
    whole, inside, before = (PIPELINES[name]().loader(seed=1) for _ in range(3))
    expected, states = zip(*((batch, whole.state_dict()) for batch in whole), strict=True)
    batches = iter(inside)
    next(batches), next(batches)
    before.load_state_dict(inside.state_dict())
    for loader in (inside, before):
        loader.skip(count)
        assert loader.state_dict() == states[1 + count]
    assert_same(list(batches), list(expected[2 + count :]))
    assert_same(list(before), list(expected[2 + count :]))


@pytest.mark.parametrize("name", PIPELINES)
def test_skip_stops_at_the_end_of_the_epoch(name):
    loader = PIPELINES[name]().loader(seed=1)
    loader.skip(1000)
    assert (loader.epoch, loader.state_dict()["position"]) == (1, None)


def test_skip_on_random_access_reads_next_to_nothing():
    loader = numbers(1000).repeat().batch(10).loader()
    loader.skip(10**9 + 3)
    assert next(iter(loader))[0].tolist() == list(range(30, 40))


@pytest.fixture
def documents(tmp_path):
    """Each token is the number of its line, and 100 more in the second file."""
    for file in range(2):
        lines = (json.dumps({"input_ids": [100 * file + line] * (1 + line * 5 % 11)}) for line in range(1, 100))
        (tmp_path / f"{file}.jsonl").write_text("\n".join(lines))
    return lambda token: f"line {token % 100} of {tmp_path / f'{token // 100}.jsonl'}", tmp_path


@pytest.mark.parametrize("shuffle", [False, True, fl.Shuffle.PARTIAL])
def test_origins_name_every_record_of_each_packed_row(documents, shuffle, monkeypatch):
    monkeypatch.setattr(seeking, "_MOST_LANDMARKS", 4)
    name, folder = documents
    dataset = fl.JsonLinesDataset(folder, shuffle=shuffle).pack(16).batch(3)
    first = dataset.loader(seed=0)
    epochs = [list(first), list(itertools.islice(first, 9))]
    resumed = dataset.loader()
    resumed.load_state_dict(first.state_dict())
    epochs[1] += resumed
    for loader, epoch, step in itertools.product((first, resumed), (0, None), (0, 5, 9, 20)):
        rows = epochs[1 if epoch is None else epoch][step][0].tolist()
        assert loader.origins(step, epoch) == [list(map(name, dict.fromkeys(row))) for row in rows]
    with pytest.raises(IndexError, match="epoch 1 ends before step 500"):
        resumed.origins(500)


def test_origins_do_not_disturb_the_pass():
    dataset = numbers(40, shuffle=True).batch(4)
    loader, found = dataset.loader(seed=0, workers=2), []
    for step, (x, _) in enumerate(loader):
        assert loader.origins(step) == [[f"index {index}"] for index in x]
        found.append(x)
    assert_same(np.concatenate(found), np.concatenate([x for x, _ in dataset.loader(seed=0)]))


@pytest.mark.parametrize("on_error", ["raise", "replace"])
@pytest.mark.parametrize("count", [3, 6, 7, 19, 35])
@pytest.mark.parametrize(
    "repeated",
    [lambda d: d.repeat(6), lambda d: d.repeat(2).map(abs).repeat(3), lambda d: d.take(5).repeat().skip(2).take(40)],
)
def test_skip_crosses_the_laps_of_repeated_batches(repeated, count, on_error):
    whole, skipping = (repeated(numbers(23, shuffle=True).batch(4)).loader(seed=1, on_error=on_error) for _ in "ab")
    skipping.skip(count)
    assert_same(list(skipping), list(whole)[count:])


def test_skip_over_long_laps_of_batches_reads_next_to_nothing():
    loader = numbers(1000).repeat(10**6).batch(10).repeat().loader()
    loader.skip(2 * 10**8 + 3)
    assert next(iter(loader))[0].tolist() == list(range(30, 40))


def test_skip_after_a_resume_with_larger_batches():
    small, large = (numbers(60).batch(size).loader() for size in (2, 6))
    list(itertools.islice(small, 9))
    large.load_state_dict(small.state_dict())
    large.skip(3)
    assert next(iter(large))[0].tolist() == list(range(36, 42))


def test_origins_do_not_end_an_epoch_for_the_users_object():
    class Ages(list):
        ended = 0

        def on_epoch_end(self):
            self.ended += 1

    rows = Ages(range(4))
    loader = fl.GeneratorDataset(rows, "x", shuffle=False).loader()
    list(loader), list(loader)
    assert loader.origins(2) == [[f"index 2 of {Ages.__qualname__}"]]
    with pytest.raises(ValueError, match="is in epoch 1, so the origins in epoch 0"):
        loader.origins(2, epoch=0)
    assert rows.ended == 1


def test_origins_do_not_rewind_the_users_iterator():
    class Counter:
        def __iter__(self):
            self.left = iter(range(6))
            return self

        def __next__(self):
            return next(self.left)

    loader = fl.GeneratorDataset(Counter(), "x").loader()
    rows = iter(loader)
    next(rows), next(rows)
    with pytest.raises(ValueError, match="its own iterator"):
        loader.origins(0)
    assert [int(x) for (x,) in rows] == [2, 3, 4, 5]
    assert loader.origins(1) == [[f"item 1 of {Counter.__qualname__}"]]
