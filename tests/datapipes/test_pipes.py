"""What each pipe gives, that it gives the same for any settings, and that it resumes."""

import itertools
import random
import threading

import numpy as np
import pytest

import feedline as fl
import feedline.datapipes as dp
from tests.support.pipes import check_pipe, loader, wrap


def numbers(count, start=0):
    return wrap(range(start, start + count))


def stream(count, start=0):
    """Without random access or a length."""
    return numbers(count, start).filter(lambda _: True)


LINES = [("a", "x"), ("a", "y"), ("a", ""), ("a", ""), ("a", "z"), ("b", "w")]
PARTS = [("d.x/1.jpg", 1), ("d.x/1.seg.png", 2), ("d.x/README", 3), ("d.x/2.jpg", 4)]
EXAMPLES = {
    "flatmap": (numbers(3).flatmap(lambda n: [n] * n), [1, 2, 2]),
    "flatmap pipes": (numbers(3).flatmap(numbers), [0, 0, 1]),
    "flatmap column": (wrap([("a", [1, 2])]).flatmap(input_col=1), [1, 2]),
    "map_batches": (numbers(5).map_batches(lambda batch: [sum(batch)] * 2, 3), [3, 3, 7, 7]),
    "map_batches column": (wrap([(1, 2), (3, 4)]).map_batches(reversed, 2, input_col=1), [4, 2]),
    "threadpool_map": (wrap([(1, 2), (3, 4)]).threadpool_map(str, 0, -1), [(1, 2, "1"), (3, 4, "3")]),
    "drop": (wrap([(1, 2, 3), [4, 5, 6]]).drop([0, -1]), [(2,), [5]]),
    "drop key": (wrap([{"a": 1, "b": 2}]).drop("a"), [{"b": 2}]),
    "slice": (wrap([(1, 2, 3, 4)]).slice(1, 4, 2), [(2, 4)]),
    "slice keys": (wrap([{"a": 1, "b": 2, "c": 3}]).slice(["c", "a"]), [{"a": 1, "c": 3}]),
    "flatten": (wrap([(1, (2, 3), [4, [5]])]).flatten(), [(1, 2, 3, 4, [5])]),
    "flatten key": (wrap([{"a": {"x": 1}, "b": {"y": 2}}]).flatten("a"), [{"x": 1, "b": {"y": 2}}]),
    "enumerate": (wrap("ab").enumerate(5), [(5, "a"), (6, "b")]),
    "add_index": (wrap([{"a": 7}, {}]).add_index("n"), [{"a": 7, "n": 0}, {"n": 1}]),
    "header": (numbers(3).cycle().header(5), [0, 1, 2, 0, 1]),
    "cycle": (stream(2).cycle(2) + numbers(2).cycle(0) + numbers(0).cycle(), [0, 1, 0, 1]),
    "repeat": (numbers(2).repeat(3), [0, 0, 0, 1, 1, 1]),
    "rows2columnar": (wrap([(1, "a"), (2, "b")]).batch(2).rows2columnar(["n", "s"]), [{"n": [1, 2], "s": ["a", "b"]}]),
    "prefetch": (numbers(3).prefetch(2), [0, 1, 2]),
    "zip_longest": (numbers(1).zip_longest(stream(2, 5), fill_value=-1), [(0, 5), (-1, 6)]),
    "mux_longest": (numbers(1).mux_longest(numbers(3, 5), stream(2, 10)), [0, 5, 10, 6, 11, 7]),
    "zip_with_iter": (
        numbers(2).zip_with_iter(wrap(["1", "9", "0"]), key_fn=str, ref_key_fn=str, keep_key=True),
        [("0", (0, "0")), ("1", (1, "1"))],
    ),
    "zip_with_map": (
        wrap("ba").zip_with_map(dp.map.SequenceWrapper({"a": 1, "b": 2}), str, np.repeat).map(len),
        [2, 1],
    ),
    "unzip": (dp.iter.Concater(*wrap([(1, 2, 3), (4, 5, 6)]).unzip(3, columns_to_skip=[1])), [1, 4, 3, 6]),
    "paragraphs": (wrap(LINES).lines_to_paragraphs(), [("a", "x\ny"), ("a", "z"), ("b", "w")]),
    "webdataset": (
        wrap(PARTS).webdataset(),
        [{"__key__": "d.x/1", ".jpg": 1, ".seg.png": 2}, {"__key__": "d.x/2", ".jpg": 4}],
    ),
    "max_token_bucketize": (
        wrap(["aaa", "b", "cccccc", "dd", "eeee"]).max_token_bucketize(5),
        [["b", "dd"], ["aaa"], ["eeee"]],
    ),
    "padded tokens": (wrap(["b", "dd", "ee"]).max_token_bucketize(5, include_padding=True), [["b", "dd"], ["ee"]]),
    "bucketbatch": (wrap([5, 1, 4, 2, 0]).bucketbatch(2, batch_num=2, sort_key=sorted), [[1, 2], [4, 5], [0]]),
    "shard_expand": (wrap(["a{08..10}.tar"]).shard_expand(), ["a08.tar", "a09.tar", "a10.tar"]),
    "empty batches": (wrap([[], [1]]).filter(lambda _: True, drop_empty_batches=True), [[1]]),
    "shuffle off by default": (numbers(9).shuffle(default=False), list(range(9))),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    pipe, expected = EXAMPLES[name]
    assert list(pipe) == expected


def test_lengths():
    sized = [
        numbers(5).enumerate(),
        numbers(5).repeat(2).header(7),
        numbers(5).cycle(3),
        numbers(5).zip_longest(numbers(2)),
        numbers(5).mux_longest(numbers(2)),
        numbers(50).bucketbatch(4, batch_num=3, bucket_num=2, sort_key=sorted),
        dp.iter.SampleMultiplexer({numbers(5): 1, numbers(3): 2}),
        stream(5).set_length(5).batch(2),
        numbers(5).fork(2)[1].in_memory_cache().threadpool_map(str),
        stream(10).random_split({"a": 1, "b": 2}, 0, total_length=10, target="b"),
    ]
    assert [len(pipe) for pipe in sized] == [sum(1 for _ in pipe) for pipe in sized]
    for pipe in (stream(3), numbers(3).cycle(), numbers(3).flatmap(range)):
        with pytest.raises(TypeError, match="valid length"):
            len(pipe)


def noisy(element):
    return element, random.random()


def forked():
    first, second = stream(150).shuffle(buffer_size=20).map(noisy).fork(2)
    return first.batch(2).zip(second)


RESUMED = {
    "shuffle": lambda: stream(150).shuffle(buffer_size=30).map(noisy).batch(2),
    "flatmap": lambda: numbers(99).flatmap(lambda n: (noisy(n) for _ in range(n % 5))),
    "enumerate": lambda: stream(200).shuffle().enumerate(1),
    "repeat": lambda: numbers(70).shuffle().repeat(3),
    "cycle": lambda: stream(80).shuffle().enumerate().cycle().header(200),
    "map_batches": lambda: stream(150).map_batches(lambda batch: map(noisy, batch), 7),
    "threadpool_map": lambda: stream(200).threadpool_map(str, scheduled_tasks=30),
    "groupby": lambda: stream(400).groupby(lambda n: n // 4 * 2 + n % 2, group_size=2),
    "bucketbatch": lambda: stream(300).bucketbatch(2, batch_num=5, bucket_num=2, sort_key=sorted),
    "max_token_bucketize": lambda: stream(200).max_token_bucketize(20, lambda n: n * 7 % 13, buffer_size=9),
    "in_batch_shuffle": lambda: numbers(200).batch(5).in_batch_shuffle(),
    "mux": lambda: stream(99).mux(numbers(80, 100).shuffle()),
    "mux_longest": lambda: stream(20).mux_longest(numbers(160, 100)),
    "zip_longest": lambda: stream(20).zip_longest(numbers(160)),
    "zip_with_iter": lambda: stream(200).zip_with_iter(numbers(200).map(lambda n: n ^ 3), abs),
    "SampleMultiplexer": lambda: dp.iter.SampleMultiplexer({stream(50): 3, numbers(150, 100): 1}),
    "random_split": lambda: numbers(300).shuffle().random_split({"a": 2, "b": 1}, 1, target="a"),
    "webdataset": lambda: numbers(400).map(lambda n: (f"{n // 2}.{n % 2}", n)).webdataset(),
    "paragraphs": lambda: numbers(600).map(lambda n: (n // 50, "x" * (n % 4))).lines_to_paragraphs(),
    "fork": forked,
    "demux": lambda: dp.iter.Concater(*stream(200).shuffle().demux(2, lambda _: random.randrange(2))),
    "in_memory_cache": lambda: stream(150).shuffle().map(noisy).in_memory_cache(),
    "map pipe": lambda: dp.map.SequenceWrapper(range(99)).map(noisy).shuffle(),
}


@pytest.mark.parametrize("name", RESUMED)
def test_same_for_any_settings_and_after_a_resume(name):
    check_pipe(RESUMED[name], every=13, workers=[2] if name in ("shuffle", "fork", "bucketbatch", "map pipe") else [])


def test_a_resume_does_not_go_back_to_the_start():
    seen = []

    def make():
        return numbers(5000).map(lambda n: seen.append(n) or n).enumerate().repeat(2)

    saving = loader(make())
    rows = iter(saving)
    assert len(list(itertools.islice(rows, 9000))) == 9000
    resumed = loader(make())
    resumed.load_state_dict(saving.state_dict())
    expected, seen[:] = list(rows), []
    assert list(resumed) == expected
    assert min(seen) > 4300


def test_a_stored_state_of_version_1_resumes():
    shuffled = {"round": 10, "given": 4, "input": {"input": {"position": 0}, "given": 57}}
    numbered = {"items": 96, "from": 64, "carry": 64, "inputs": [shuffled]}
    branch = ["IterableWrapper(1 rows)", "readlines()", "Shuffle(9)", "enumerate", "Fork(2)"]
    state = {
        "version": 1,
        "seed": 3,
        "epoch": 0,
        "position": {"items": 201, "from": 192, "carry": None, "inputs": [numbered, {"items": 96}]},
        "shape": "piped(branch(piped(window(parse(index)))),remember(branch(piped(window(parse(index))))))",
        "plan": [*branch, *branch, "InMemoryCache", "mux"],
        "batch_size": None,
        "ranks": {"count": 1, "index": 0, "fixed_by": None, "alone": False},
    }

    def make():
        lines = wrap([("f", b"".join(b"%d\n" % number for number in range(300)))]).readlines()
        first, second = lines.shuffle(buffer_size=9).enumerate().fork(2)
        return loader(first.mux(second.in_memory_cache()))

    resumed = make()
    resumed.load_state_dict(state)
    assert list(resumed) == list(make())[201:]


def test_branches_get_the_same_shuffle_and_draws_computed_once():
    calls = []
    first, second = stream(3000).shuffle().map(lambda n: calls.append(n) or noisy(n)).fork(2)
    pairs = list(first.zip(second))
    assert all(one == other for one, other in pairs)
    assert sorted(calls) == list(range(3000))
    epochs = [list(first), list(first)]
    assert epochs[0] != epochs[1]
    assert [list(second), list(second)] == epochs


def test_a_branch_that_falls_behind_computes_the_same_again(monkeypatch):
    monkeypatch.setattr("feedline.runtime.stream.branch._ALWAYS_HELD_BYTES", 0)
    first, second = stream(3000).shuffle().map(noisy).fork(2, buffer_size=10)
    pairs = list(first.batch(1000).zip(second.batch(3)))
    leader = [element for batch, _ in pairs for element in batch]
    assert [element for _, batch in pairs for element in batch] == leader[:9]
    both = list(first + second)
    assert len(both) == 6000
    assert both[:3000] == both[3000:]


def test_a_generator_can_be_forked():
    even, odd = wrap(n for n in range(6)).demux(2, lambda n: n % 2)
    assert (list(odd), list(even)) == ([1, 3, 5], [0, 2, 4])
    with pytest.raises(fl.DataError, match="cannot start again"):
        list(odd)


def test_copies_keep_a_step_from_changing_what_others_see():
    def spoil(element):
        element["items"].append(1)
        return element

    source = wrap([{"items": []}])
    first, second = source.fork(2, copy="deep")
    for _ in range(2):
        assert list(first.map(spoil).zip(second)) == [({"items": [1]}, {"items": []})]
        assert list(source.map(spoil)) == [{"items": [1]}]


def test_split_parts_are_disjoint_whatever_their_loaders_are_told():
    train, valid = stream(5000).shuffle(buffer_size=99).random_split({"train": 0.8, "valid": 0.2}, 7, 5000)
    members = list(loader(train, True, seed=1))
    others = list(loader(valid, False, seed=2))
    assert (len(members), sorted(members + others)) == (4000, list(range(5000)))
    again = list(loader(train, None, seed=5))
    assert again != members
    assert sorted(again) == sorted(members)
    train.override_seed(8)
    assert sorted(valid) != sorted(others)
    assert sorted([*train, *valid]) == list(range(5000))


def test_sample_multiplexer_follows_the_weights():
    pipe = dp.iter.SampleMultiplexer({wrap(["a"]).cycle(): 3, wrap(["b"]).cycle(): 1}, seed=0).header(4000)
    first = list(pipe)
    assert 2900 < first.count("a") < 3100
    assert list(pipe) != first


@pytest.mark.parametrize(("size", "again"), [(None, range(1)), (0.05, range(1, 3000)), (0, range(3000, 3001))])
def test_in_memory_cache_computes_only_what_it_could_not_keep(size, again):
    calls = []
    pipe = stream(3000).shuffle().map(lambda n: calls.append(n) or n).in_memory_cache(size)
    next(iter(pipe))
    first, calls[:] = list(pipe), []
    assert sorted(first) == list(range(3000))
    assert list(pipe) == first
    assert len(calls) in again
    assert list(loader(pipe, True)) != list(loader(pipe, True, seed=4))


def test_threadpool_map_runs_calls_at_once():
    barrier = threading.Barrier(4, timeout=20)
    assert list(numbers(8).threadpool_map(lambda n: [barrier.wait(), n][1], max_workers=4)) == list(range(8))


@pytest.mark.parametrize("step", ["map", "flatmap", "threadpool_map"])
def test_a_failing_element_is_named_and_can_be_skipped(step):
    pipe = getattr(wrap(["1", "x", "3"]), step)(lambda text: [int(text)])
    with pytest.raises(fl.DataError, match=rf"{step}.* failed on item 1 of IterableWrapper \('x'\)"):
        list(pipe)
    with pytest.warns(fl.FeedlineWarning):
        assert np.ravel(list(loader(pipe, on_error="skip"))).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("pipe", "message"),
    [
        (numbers(3).unbatch(), "not a list"),
        (numbers(3).add_index(), "needs dicts"),
        (numbers(3).filter(lambda _: None), "returned None"),
        (numbers(3).demux(2, abs)[0], "returned 2, not a number from 0 to 1"),
        (numbers(9).groupby(abs, buffer_size=3, group_size=2), "Raise buffer_size"),
        (numbers(3).zip_with_iter(numbers(2), abs), "no element with the key 2"),
        (numbers(3).zip_with_map(dp.map.SequenceWrapper([1]), abs), "no element with the key 1"),
        (stream(9).random_split({"a": 1}, 0, 5, "a"), "told of 5 elements"),
        (wrap(["a.csv"]).parse_csv(), "open_files"),
    ],
)
def test_failures_say_what_is_wrong(pipe, message):
    with pytest.raises(fl.DataError, match=message):
        list(pipe)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda pipe: pipe.batch(0), "batch_size"),
        (lambda pipe: pipe.map(3), "fn must be callable"),
        (lambda pipe: pipe.map(lambda one: one, [0, 1]), "cannot take that many"),
        (lambda pipe: pipe.map(str, output_col=1), "needs an input_col"),
        (lambda pipe: pipe.open_files("w"), "mode"),
        (lambda pipe: pipe.open_files("b", "utf-8"), "no encoding"),
        (lambda pipe: pipe.parse_csv(delimeter=";"), "delimeter"),
        (lambda pipe: pipe.readlines(decode=True, encoding="utf-99"), "utf-99"),
        (lambda pipe: pipe.concat("text"), "must be a pipe"),
        (lambda pipe: pipe.flatmap().random_split({"a": 1}, 0), "total_length"),
        (lambda pipe: pipe.end_caching(), "on_disk_cache"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(numbers(3))


def test_map_pipes_with_keys_that_are_not_integers():
    from feedline.torch import DataLoader

    calls = []
    table = wrap([("a", (1, 2)), ("b", (3, 4)), ("c", (5, 6))]).to_map_datapipe()
    first, second = table.map(lambda pair: calls.append(pair) or pair).in_memory_cache().unzip(2)
    assert (first["b"], second["b"], len(calls), len(first)) == (3, 4, 1, 3)
    assert list(first.zip(second).to_iter_datapipe(["c", "a"])) == [(5, 6), (1, 2)]
    assert list((first + second).batch(4)) == [[1, 3, 5, 2], [4, 6]]
    assert sorted(first.shuffle()) == [1, 3, 5]
    assert next(iter(DataLoader(first, batch_size=3, num_workers=1))).tolist() == [1, 3, 5]
    with pytest.raises(IndexError, match="'z'"):
        first["z"]


def test_crossing_between_pipes_and_datasets():
    from feedline.testing import check

    dataset = stream(40).map(lambda n: {"y": n, "x": [n, n]}).to_dataset(["x", "y"]).batch(8)
    check(dataset, workers=())
    x, y = next(iter(dataset))
    assert (x.shape, y.tolist()) == ((8, 2), list(range(8)))
    assert dp.map.SequenceWrapper([(1, "a"), (2, "b")]).to_dataset(["n", "s"])[1] == (2, "b")
    back = numbers(40).to_dataset("n").shuffle().to_datapipe().map(lambda row: int(row[0]))
    assert (len(back), sorted(back)) == (40, list(range(40)))
    assert list(back) != list(loader(back, False)) == list(range(40))
