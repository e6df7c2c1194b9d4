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
