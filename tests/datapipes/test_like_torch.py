"""The same results as the pipes that torch still has."""

import collections
import io
import types

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data.datapipes import iter as torch_iter
from torch.utils.data.datapipes import map as torch_map

import feedline.datapipes as dp
from feedline.testing import assert_same

THEIRS = types.SimpleNamespace(iter=torch_iter, map=torch_map)
Point = collections.namedtuple("Point", "x y")
pytestmark = pytest.mark.filterwarnings("ignore")


def numbers(m, count=23, start=0):
    return m.iter.IterableWrapper(range(start, start + count))


def rows(m):
    return m.iter.IterableWrapper([(n, n * 2, str(n)) for n in range(9)])


def dicts(m):
    return m.iter.IterableWrapper([{"a": n, "b": n / 2, "c": np.full(2, n)} for n in range(9)])


def sequence(m, count=11):
    return m.map.SequenceWrapper([n * n for n in range(count)])


CASES = {
    "generator": lambda m: m.iter.IterableWrapper(n for n in range(5)),
    "dict": lambda m: m.iter.IterableWrapper({"x": 1, "y": 2}),
    "map": lambda m: numbers(m).map(lambda n: (n, [n])),
    "map class": lambda m: m.iter.Mapper(numbers(m), fn=str),
    "map column": lambda m: rows(m).map(float, input_col=1),
    "map columns": lambda m: rows(m).map(lambda a, b: a * b, input_col=[2, 0]),
    "map append": lambda m: rows(m).map(len, input_col=2, output_col=-1),
    "map to column": lambda m: rows(m).map(list).map(abs, 0, [2]),
    "map keys": lambda m: dicts(m).map(max, input_col=("a", "b")),
    "map new key": lambda m: dicts(m).map(str, "a", "z"),
    "filter": lambda m: numbers(m).filter(lambda n: n % 3 == 0),
    "filter columns": lambda m: rows(m).filter(lambda a, b: a + b > 9, input_col=[0, 1]),
    "batch": lambda m: numbers(m).batch(5),
    "batch drop": lambda m: numbers(m).batch(5, drop_last=True, wrapper_class=tuple),
    "batch arrays": lambda m: numbers(m).map(lambda n: np.full(3, n)).batch(4),
    "batch twice": lambda m: numbers(m).batch(2).batch(3),
    "unbatch": lambda m: numbers(m).batch(2).batch(3).unbatch(),
    "unbatch two": lambda m: numbers(m).batch(2).batch(3).unbatch(2),
    "unbatch all": lambda m: m.iter.IterableWrapper([[1, [2, (3, 4)]], 5, []]).unbatch(-1),
    "collate": lambda m: dicts(m).batch(4).collate(),
    "collate tuples": lambda m: rows(m).map(lambda row: Point(row[0], row[2])).batch(4).collate(),
    "collate_fn": lambda m: numbers(m).batch(4).collate(collate_fn=sum),
    "groupby": lambda m: numbers(m).groupby(lambda n: n % 4),
    "groupby size": lambda m: numbers(m).groupby(lambda n: n % 4, group_size=4, keep_key=True),
    "groupby full": lambda m: numbers(m, 50).groupby(lambda n: n * n % 7, buffer_size=6),
    "groupby drop": lambda m: numbers(m, 50).groupby(
        lambda n: n * n % 11, buffer_size=6, group_size=3, guaranteed_group_size=2, drop_remaining=True
    ),
    "concat": lambda m: numbers(m).concat(rows(m), numbers(m, 0)),
    "zip": lambda m: numbers(m).zip(rows(m), numbers(m).filter(lambda n: n > 3)),
    "zip sized": lambda m: numbers(m).zip(rows(m)).batch(2),
    "zip one": lambda m: numbers(m).zip(),
    "mux": lambda m: numbers(m, 4).mux(numbers(m, 7, 10), numbers(m, 3, 20)),
    "fork": lambda m: m.iter.Zipper(*numbers(m).fork(3)),
    "demux": lambda m: m.iter.Concater(*numbers(m).demux(3, lambda n: n % 4 if n % 4 < 3 else None, drop_none=True)),
    "sharding_filter": lambda m: numbers(m).sharding_filter(),
    "shuffle off": lambda m: numbers(m).batch(3).shuffle(unbatch_level=1).set_shuffle(False),
    "sequence": sequence,
    "map map": lambda m: sequence(m).map(str),
    "map batch": lambda m: sequence(m).batch(4),
    "map batch drop": lambda m: sequence(m).batch(4, True),
    "map concat": lambda m: sequence(m).concat(sequence(m, 3)),
    "map zip": lambda m: sequence(m).zip(sequence(m, 3)),
    "map shuffle off": lambda m: sequence(m).shuffle().set_shuffle(False),
}


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    return tuple(map(plain, value)) if type(value) is tuple else value


def outcome(pipe):
    try:
        length = len(pipe)
    except TypeError:
        length = None
    return [plain(element) for element in pipe], length


@pytest.mark.parametrize("name", CASES)
def test_elements_and_lengths_agree(name):
    (ours, our_length), (theirs, their_length) = outcome(CASES[name](dp)), outcome(CASES[name](THEIRS))
    assert theirs
    assert_same(ours, theirs, name)
    assert list(map(type, ours)) == list(map(type, theirs))
    assert our_length == their_length or (their_length is None and our_length == len(ours))


def test_an_iterator_that_can_be_copied_starts_again():
    for m in (dp, THEIRS):
        pipe = m.iter.IterableWrapper(enumerate("ab"))
        assert list(pipe) == list(pipe) == [(0, "a"), (1, "b")]


def test_explicit_shards_agree():
    pipes = [numbers(m).sharding_filter() for m in (dp, THEIRS)]
    for pipe in pipes:
        pipe.apply_sharding(4, 2)
    assert outcome(pipes[0]) == outcome(pipes[1]) == ([2, 6, 10, 14, 18, 22], 6)


@pytest.fixture
def tree(tmp_path):
    for name in ("b.txt", "a.json", "z/1.txt", "z/deep/2.cls", "c/3.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"[1,\r\n2]" if name.endswith("json") else b"%d\n" % len(name))
    (tmp_path / "empty.bin").touch()
    picture = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)).save(picture, "png")
    (tmp_path / "c" / "p.png").write_bytes(picture.getvalue())
    return str(tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        lambda m, root: m.iter.FileLister(root),
        lambda m, root: m.iter.FileLister([root + "/z", root + "/b.txt"], ["*.txt", "*.cls"], recursive=True),
        lambda m, root: m.iter.IterableWrapper([root, root + "/c"]).list_files("*.txt", abspath=True),
        lambda m, root: m.iter.FileLister(root).open_files("t").read_from_stream(),
        lambda m, root: m.iter.StreamReader(m.iter.FileOpener(m.iter.FileLister(root), "b"), chunk=3),
        lambda m, root: m.iter.FileLister(root).open_files().map(list, 1),
        lambda m, root: m.iter.FileLister(root, "[!e]*", recursive=True).open_files("b").routed_decode(),
    ],
)
def test_file_pipes_agree(tree, make):
    theirs = list(make(THEIRS, tree))
    assert theirs
    assert_same(list(make(dp, tree)), theirs, "files")


def test_manual_seed_and_set_seed_repeat_a_shuffle():
    pipe = numbers(dp).shuffle()

    def after(seed):
        seed()
        return list(pipe), list(pipe)

    for seed in (lambda: torch.manual_seed(4), lambda: pipe.set_seed(4)):
        first, second = after(seed)
        assert first != second
        assert after(seed) == (first, second)
