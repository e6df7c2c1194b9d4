"""The methods that change a dataset in place. The expected rows are those that MindSpore 2.10 gives."""

import copy
import pickle

import numpy as np
import pytest

import feedline as fl


def numbers(count=10, **options):
    return fl.NumpySlicesDataset({"x": np.arange(count)}, **options)


def rows(dataset):
    return [x.tolist() for (x,) in dataset]


def test_use_sampler_replaces_the_last_sampler_and_add_sampler_follows_it():
    used, added = (numbers(num_shards=2, shard_id=0, shuffle=False) for _ in range(2))
    used.use_sampler(fl.SequentialSampler(1, 7))
    assert rows(used) == [1, 2, 3, 4, 5, 6, 7] and used.get_dataset_size() == 7
    added.add_sampler(fl.SequentialSampler(1, 3))
    assert rows(added) == [2, 4, 6]
    added.use_sampler(fl.SequentialSampler(0, 2))
    assert rows(added) == rows(fl.from_json(added.to_json())) == [0, 2]


def test_use_sampler_keeps_the_child_of_the_sampler_that_it_replaces():
    sampler = fl.RandomSampler()
    sampler.add_child(fl.SubsetSampler([9, 7, 5]))
    assert rows(numbers(sampler=sampler).use_sampler(fl.SequentialSampler(1))) == [7, 5]


def test_pipelines_on_a_source_change_with_it_but_loaders_and_copies_do_not():
    source = numbers(shuffle=False)
    batches = source.map(np.negative).batch(2)
    joined = (numbers(1) + source).use_sampler(fl.DistributedSampler(2, 1, False))
    loader, copies = batches.loader(), [copy.deepcopy(batches), pickle.loads(pickle.dumps(batches))]
    source.use_sampler(fl.SequentialSampler(2, 4))
    assert rows(batches) == [[-2, -3], [-4, -5]] and rows(joined) == [2, 4]
    source.use_sampler(fl.SubsetSampler([7]))
    assert rows(batches) == [[-7]] and rows(joined) == [7]
    assert [len(rows(each)) for each in (loader, *copies)] == [5, 5, 5]


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: numbers() + fl.PaddedDataset([{"x": -1}] * 2), [[0, 4, 8], [1, 5, 9], [2, 6, -1], [3, 7, -1]]),
        (lambda: fl.PaddedDataset([{"x": -1}] * 2) + numbers(), [[-1, 2, 6], [-1, 3, 7], [0, 4, 8], [1, 5, 9]]),
        (lambda: numbers() + numbers(3), [[0, 4, 8, 2], [1, 5, 9], [2, 6, 0], [3, 7, 1]]),
    ],
)
def test_a_concatenation_is_dealt_out_without_repeats(make, expected):
    assert [rows(make().use_sampler(fl.DistributedSampler(4, rank, False))) for rank in range(4)] == expected


@pytest.mark.parametrize("randomize", [False, True])
def test_a_part_of_a_split_is_sampled_among_its_own_rows(randomize):
    def part():
        return numbers().split([3, 7], randomize, seed=5)[1]

    own = rows(part().use_sampler(fl.SequentialSampler()))
    assert sorted(own) == sorted(rows(part())) and (randomize or own == [3, 4, 5, 6, 7, 8, 9])
    shard = part().use_sampler(fl.RandomSampler()).use_sampler(fl.DistributedSampler(2, 1, False))
    assert rows(shard) == rows(shard) == rows(fl.from_json(shard.to_json())) == [*own[1::2], own[0]]


def test_what_cannot_be_sampled_is_refused_and_stays_as_it_was():
    data = numbers(3, shuffle=False)
    with pytest.raises(ValueError, match=r"result of batch\(\)"):
        data.batch(2).use_sampler(fl.RandomSampler())
    with pytest.raises(ValueError, match="random access"):
        fl.GeneratorDataset(lambda: range(3), "x").add_sampler(fl.RandomSampler())
    with pytest.raises(ValueError, match="has 3 rows"):
        data.use_sampler(fl.SubsetSampler([3]))
    assert rows(data) == rows(fl.from_json(data.to_json())) == [0, 1, 2]


@pytest.mark.parametrize("step", [0, 2, 5, 7])
def test_init_step_goes_on_where_a_run_stopped(step):
    fl.config.set_seed(4)
    whole = numbers().batch(2)
    expected = [rows(whole) for _ in range(3)][step // 5 :]
    expected[0] = expected[0][step % 5 :]
    source = numbers()
    resumed = source.batch(2)
    source.set_init_step(step)
    assert (resumed.get_init_step(), resumed.get_dataset_size()) == (step, 5)
    for each in (resumed.loader(), resumed.create_tuple_iterator()):
        assert [rows(each) for _ in expected] == expected
