import itertools
import random
import threading

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same, check
from tests.support.plans import generated, numbers
from tests.support.torch_draws import seed_torch, torch_draw


def draws(_=None):
    return np.array(
        [
            random.random(),
            np.random.normal(),
            torch_draw(),
            fl.vision.RandomCrop(1)(np.eye(99) + np.arange(99)).item(),
        ]
    )


class Drawing:
    def __len__(self):
        return 70

    def __getitem__(self, index):
        return draws()


PIPELINES = {
    "getitem": lambda: fl.GeneratorDataset(Drawing(), "x").batch(8),
    "map under a shuffle": lambda: numbers(70).map(draws).shuffle(),
    "map after a filter": lambda: numbers(99).filter(lambda x, y: random.random() < 0.7).map(draws).batch(8),
    "generator": lambda: fl.GeneratorDataset(lambda: (draws() for _ in range(70)), "x").shuffle(5).batch(8),
    "map of a generator": lambda: generated(70).map(draws).batch(8),
    "map of batches": lambda: numbers(70).batch(8).map(draws),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_global_generators_follow_the_one_rule_and_never_repeat(name):
    dataset = PIPELINES[name]()
    check(dataset, workers=(2,))
    loader = dataset.loader(seed=0)
    drawn = np.concatenate([row[0].reshape(-1, 4)[:, :3] for _ in range(2) for row in loader])
    assert len(np.unique(drawn)) == drawn.size


@pytest.mark.parametrize("name", ["getitem", "generator"])
@pytest.mark.parametrize("spare_normal", [False, True])
def test_the_trainers_generators_are_left_as_they_were(name, spare_normal):
    def trainer(batches):
        random.seed(1), np.random.seed(1), seed_torch(1)
        np.random.normal(size=int(spare_normal))
        return [draws()[:3] for _ in batches]

    assert_same(trainer(PIPELINES[name]().loader()), trainer(range(9)))


def test_a_generator_that_seeds_itself_keeps_its_own_stream():
    def seeded():
        np.random.seed(5)
        return (np.random.normal() for _ in range(7))

    expected = np.random.RandomState(5).normal(size=7).tolist()
    assert [x for (x,) in fl.GeneratorDataset(seeded, "x")] == expected


def test_user_code_stays_on_the_callers_thread_unless_asked():
    def threads(**arguments):
        return {x for x, _ in numbers(200).map(lambda x: threading.get_ident(), **arguments)}

    assert threads() == {threading.get_ident()}
    assert threading.get_ident() not in threads(num_parallel_workers=2, python_multiprocessing=False)


def test_current_epoch_reaches_maps_and_generators():
    loader = fl.GeneratorDataset(lambda: [fl.current_epoch()], "x").map(lambda x: 10 * x + fl.current_epoch()).loader()
    assert [list(loader) for _ in range(3)] == [[(0,)], [(11,)], [(22,)]]
    with pytest.raises(RuntimeError, match="only inside"):
        fl.current_epoch()


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
def test_skipped_records_are_never_read():
    read = []

    class Watched:
        def __len__(self):
            return 10**6

        def __getitem__(self, index):
            read.append(index)
            return index

    dataset = fl.GeneratorDataset(Watched(), "x").map(lambda x: x).shuffle(50).shard(4, 1).skip(200_000).take(5)
    for optimize in (True, False):
        read.clear()
        assert [x for (x,) in dataset.loader(optimize=optimize)] == read


def test_a_generator_may_reuse_its_array():
    def refilling(buffer=np.zeros(2)):  # noqa: B008
        for value in range(4):
            buffer[:] = value
            yield (buffer,)

    assert next(iter(fl.GeneratorDataset(refilling, "x").batch(4)))[0][:, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "spent", [lambda: (n for n in range(3)), lambda: iter([0, 1, 2]), lambda: itertools.islice(range(3), 3)]
)
def test_a_spent_iterator_that_was_too_long_to_keep_is_no_empty_epoch(spent, monkeypatch):
    monkeypatch.setattr("feedline.usercode.remembering.MOST_BYTES", 300)
    dataset = fl.GeneratorDataset(spent(), "x")
    assert len(list(dataset)) == 3
    with pytest.raises(fl.DataError, match="cannot start again"):
        list(dataset)


def test_a_source_that_is_its_own_iterator_is_not_rewound():
    class Rewinding:
        def __iter__(self):
            self.rows = iter(range(5))
            return self

        def __next__(self):
            return next(self.rows)

    loader = fl.GeneratorDataset(Rewinding(), "x").take(9).loader()
    assert [[int(x) for (x,) in loader] for _ in range(2)] == [[0, 1, 2, 3, 4]] * 2


def test_an_indexed_objects_arrays_are_neither_changed_nor_shared():
    def add_one(x):
        x += 1
        return x

    class Refills:
        buffer = np.zeros(1)

        def __len__(self):
            return 4

        def __getitem__(self, index):
            self.buffer[0] = index
            return self.buffer

    rows = [(np.zeros(1),)]
    assert [x[0] for (x,) in fl.GeneratorDataset(rows, "x").repeat(8).map(add_one, "x")] == [1] * 8
    assert rows[0][0][0] == 0
    ((batch,),) = fl.GeneratorDataset(Refills(), "x", shuffle=False).batch(4).loader()
    assert batch.ravel().tolist() == [0, 1, 2, 3]
