"""Pipes that users write."""

import copy
import gzip
import json
import os
import pickle
import random

import pytest

import feedline as fl
import feedline.datapipes as dp
from tests.support.pipes import check_pipe, loader, wrap


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    for kind in (dp.IterDataPipe, dp.MapDataPipe):
        monkeypatch.setattr(kind, "functions", dict(kind.functions))


class MyJson(dp.iter.IterDataPipe[tuple[str, dict]]):
    def __init__(self, source_datapipe, **kwargs):
        self.source_datapipe, self.kwargs = source_datapipe, kwargs

    def __iter__(self):
        for name, stream in self.source_datapipe:
            yield name, json.loads(stream.read(), **self.kwargs)

    def __len__(self):
        return len(self.source_datapipe)


class Noisy(dp.iter.IterDataPipe):
    def __init__(self, *sources):
        self.sources = sources

    def __iter__(self):
        for source in self.sources:
            for element in source:
                yield element, random.random()


@pytest.fixture
def files(tmp_path):
    for number in range(30):
        (tmp_path / f"{number:02}.json").write_text(json.dumps({"n": number}))
    return dp.iter.FileLister(tmp_path).open_files()


def test_class_form_and_method_form_compose_on_both_sides(files):
    dp.functional_datapipe("my_json")(MyJson)
    for pipe in (MyJson(files, parse_int=str), files.my_json(parse_int=str)):
        batches = pipe.map(lambda pair: pair[1]["n"]).batch(8)
        assert len(batches) == 4
        assert list(batches)[-1] == ["24", "25", "26", "27", "28", "29"]
    assert "my_json" in dir(files)
    assert not hasattr(dp.map.SequenceWrapper([]), "my_json")


def test_a_registration_replaces_a_built_in_name_and_no_other_pipe():
    @dp.functional_datapipe("batch")
    class Mine(dp.iter.IterDataPipe):
        def __init__(self, source):
            self.source = source

        def __iter__(self):
            return iter(["mine"])

    assert list(wrap(range(4)).batch()) == ["mine"]
    assert list(wrap(range(4)).map_batches(lambda batch: [sum(batch)], 2)) == [1, 5]
    with pytest.raises(TypeError, match="subclass"):
        dp.functional_datapipe("other")(dict)


def test_pipes_beneath_a_users_pipe_follow_the_loader():
    def make():
        return Noisy(Noisy(wrap(range(60)).shuffle().map(lambda n: (n, os.getpid()))))

    def order(**settings):
        return [element[0][0][0] for element in loader(make(), **settings)]

    assert order() == order() != order(seed=4)
    assert order(shuffle=False) == list(range(60))
    assert os.getpid() not in {element[0][0][1] for element in loader(make(), workers=1)}


def test_users_pipes_resume_exactly():
    class Nested(dp.iter.IterDataPipe):
        def __iter__(self):
            yield from wrap(range(20)).shuffle()

    def make():
        source = wrap(range(30)).shuffle()
        return Noisy(source, source, Nested()).shuffle(buffer_size=7).batch(2)

    elements = [number for batch in check_pipe(make, every=6, workers=[2]) for number, _ in batch]
    assert sorted(elements) == sorted([*range(30), *range(30), *range(20)])


def test_a_failure_in_a_users_pipe_names_the_file(files, tmp_path):
    (tmp_path / "07.json").write_text("{")
    seen = []
    with pytest.raises(fl.DataError, match=r"MyJson failed on .*07\.json"):
        seen.extend(MyJson(files).map(len))
    assert len(seen) == 7


def test_a_failure_beneath_a_users_pipe_is_reported_as_it_is():
    with pytest.raises(fl.DataError, match=r"^map\(int\) failed on item 1"):
        list(loader(Noisy(wrap(["1", "x"]).map(int))))


def test_a_live_pipe_is_asked_only_for_what_is_needed():
    asked = []

    class Live(dp.iter.IterDataPipe):
        def __iter__(self):
            for number in range(100):
                asked.append(number)
                yield number

    batches = iter(Noisy(Live().map(abs)).enumerate().batch(4))
    next(batches)
    assert asked == [0, 1, 2, 3]
    asked.clear()
    assert next(iter(Live().prefetch(20))) == 0
    assert asked == list(range(20))


def test_a_list_that_is_filled_again_is_not_overwritten():
    class Reusing(dp.iter.IterDataPipe):
        def __iter__(self):
            row = []
            for number in range(6):
                row[:] = [number]
                yield row

    assert list(Reusing().map(sum).batch(3)) == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(("opener", "mode"), [(open, "rb"), (open, "rt"), (gzip.open, "rt")])
def test_files_that_a_users_pipe_closes_can_be_read_later(tmp_path, opener, mode, workers):
    paths = [tmp_path / str(number) for number in range(12)]
    for path in paths:
        with opener(path, "wt") as file:
            file.write(path.name)

    class Opening(dp.iter.IterDataPipe):
        def __iter__(self):
            for path in paths:
                with opener(path, mode) as file:
                    yield str(path), file

    pipe = Opening().shuffle().map(lambda pair: int(pair[1].read()))
    assert sorted(loader(pipe, workers=workers)) == list(range(12))
    assert [int(line) for _, line in loader(Opening().readlines(), workers=workers)] == list(range(12))


def test_a_users_shuffler_is_told_and_seeded():
    class Reversing(dp.iter.IterDataPipe):
        def __init__(self, source):
            self.source, self._enabled, self._seed = source, False, None

        def set_shuffle(self, shuffle=True):
            self._enabled = shuffle

        def set_seed(self, seed):
            self._seed = seed

        def __iter__(self):
            return iter(list(self.source)[:: -1 if self._enabled else 1])

    pipe = Reversing(wrap(range(9)))
    assert list(loader(pipe.map(abs), True)) == list(range(8, -1, -1))
    assert isinstance(pipe._seed, int)


def test_a_subclass_of_a_built_in_pipe_may_extend_its_loop():
    class Twice(dp.iter.Mapper):
        def __iter__(self):
            for element in super().__iter__():
                yield from (element, element)

    assert list(Twice(wrap([1, 2]), str)) == ["1", "1", "2", "2"]
    assert list(Twice(wrap([1, 2]), str).batch(3)) == [["1", "1", "2"], ["2"]]


def test_pipes_can_be_pickled_and_copied(files):
    pipe = MyJson(files.shuffle().set_seed(1).fork(2)[0]).slice(1).flatten().batch(4)
    copies = [pickle.loads(pickle.dumps(pipe)), copy.deepcopy(pipe)]
    assert list(copies[0]) == list(copies[1]) == list(pipe)


def test_a_users_map_pipe():
    @dp.functional_datapipe("doubled")
    class Doubled(dp.map.MapDataPipe):
        def __init__(self, source):
            self.source = source

        def __getitem__(self, index):
            return self.source[index] * 2

        def __len__(self):
            return len(self.source)

    assert list(dp.map.SequenceWrapper([1, 2, 3]).doubled().batch(2)) == [[2, 4], [6]]
    assert list(dp.map.SequenceWrapper({"k": 4}).doubled().shuffle(indices=["k"])) == [8]
