"""With virtual shards, the batches of the whole job do not depend on the number of ranks, and nor does its state."""

import gzip
import io
import itertools
import json
import tarfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.testing import assert_same, check
from tests.support.plans import Jitter, Parts, generated, numbers

SHARDS, BATCH = 6, 12
SIZES = (150, 0, 31, 260)


def document(number):
    return number * 20 + np.arange(1 + number * 7 % 19)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Files of very different sizes, with the numbers from 0 on."""
    folder = tmp_path_factory.mktemp("shards")
    for file, ids in enumerate(np.split(np.arange(sum(SIZES)), np.cumsum(SIZES)[:-1])):
        text = "".join(json.dumps({"x": x, "pad": "é" * (x % 9)}, ensure_ascii=False) + "\r\n" for x in ids.tolist())
        (folder / f"{file}.jsonl").write_text(text, "utf-8-sig" if len(ids) else "utf-8", newline="")
        (folder / f"{file}.packed.gz").write_bytes(gzip.compress(text.encode()))
        (folder / f"{file}.csv").write_text("x,note\n" + "".join(f'{x},"a\nb"\n' for x in ids))
        pq.write_table(pa.table({"x": ids}), folder / f"{file}.parquet", row_group_size=100)
        with tarfile.open(folder / f"{file}.tar", "w") as archive:
            for x in ids:
                member = tarfile.TarInfo(f"{x}.x")
                member.size = len(str(x))
                archive.addfile(member, io.BytesIO(str(x).encode()))
    return folder


SOURCES = {
    "byte ranges": lambda at, shuffle: fl.JsonLinesDataset(
        at / "*.jsonl", ["x"], shuffle=shuffle and fl.Shuffle.PARTIAL
    ),
    "indexed lines": lambda at, shuffle: fl.JsonLinesDataset(at / "*.jsonl", ["x"]).shuffle(),
    "compressed": lambda at, shuffle: fl.JsonLinesDataset(at / "*.gz", ["x"], shuffle=shuffle),
    "csv": lambda at, shuffle: fl.CSVDataset(at / "*.csv", shuffle=False).project("x").map(int),
    "parquet": lambda at, shuffle: fl.ParquetDataset(at / "*.parquet", shuffle=shuffle),
    "tar": lambda at, shuffle: fl.WebDataset(at / "*.tar", ["x"], shuffle=shuffle and fl.Shuffle.PARTIAL).map(int),
    "generator": lambda at, shuffle: generated(sum(SIZES)).project("x"),
}


def step(loaders):
    """One batch of the job, in which row r comes from rank r mod N."""
    batches = [next(loader)[0] for loader in loaders]
    return np.stack(batches, axis=1).reshape(-1, *batches[0].shape[1:])


def job(build, ranks, steps, state=None, **settings):
    loaders = [build(ranks, rank).batch(BATCH // ranks).loader(workers=0, **settings) for rank in range(ranks)]
    for loader in loaders * (state is not None):
        loader.load_state_dict(json.loads(json.dumps(state)))
    running = list(map(iter, loaders))
    batches = [step(running) for _ in range(steps)]
    return batches, fl.merge_states([loader.state_dict() for loader in reversed(loaders)])


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_shards_have_each_record_once_and_as_much_as_each_other(folder, source, shuffle):
    rows = SOURCES[source](folder, shuffle)
    shards = [
        [x for (x,) in rows.shard(SHARDS, rank, remainder="uneven", virtual_shards=SHARDS).loader(workers=0)]
        for rank in range(SHARDS)
    ]
    assert sorted(itertools.chain(*shards)) == list(range(sum(SIZES)))
    assert max(map(len, shards)) < 1.6 * min(map(len, shards))


@pytest.mark.parametrize("source", SOURCES)
def test_batches_do_not_depend_on_the_ranks_and_a_merged_state_goes_on_with_any(folder, source):
    def build(ranks, rank):
        rows = SOURCES[source](folder, True).repeat().shard(ranks, rank, virtual_shards=SHARDS)
        return rows.shuffle(9).filter(lambda x: x % 5 > 0).map(document).pack(32, "x")

    expected, found, state = job(build, 1, 16)[0], [], None
    for ranks, steps in ((2, 3), (3, 1), (6, 0), (6, 9), (1, 3)):
        batches, state = job(build, ranks, steps, state)
        found += batches
    assert_same(found, expected)


def test_row_r_comes_from_shard_r_mod_v():
    batches, _ = job(lambda ranks, rank: numbers(100).shard(ranks, rank, virtual_shards=SHARDS), 2, 3)
    assert np.concatenate(batches).tolist() == list(range(3 * BATCH))


def test_a_merged_state_holds_where_the_ranks_replay_batches():
    def build(ranks, rank):
        return generated(400).shard(ranks, rank, virtual_shards=SHARDS).map(Jitter()).batch(BATCH // ranks).map(abs)

    def loaders(ranks):
        return [build(ranks, rank).loader(on_error="replace") for rank in range(ranks)]

    whole, first, second = loaders(1), loaders(2), loaders(3)
    running = [list(map(iter, each)) for each in (whole, first)]
    assert_same([step(running[1]) for _ in range(3)], [step(running[0]) for _ in range(3)])
    state = fl.merge_states([loader.state_dict() for loader in first])
    for loader in second:
        loader.load_state_dict(state)
    assert_same(step(list(map(iter, second))), step(running[0]))


@pytest.mark.parametrize("by", [None, "x"])
def test_new_weights_on_other_ranks_lose_and_repeat_no_token(folder, by):
    def build(weights, ranks, rank):
        datasets = {
            "web": SOURCES["compressed"](folder, True).map(document),
            "code": SOURCES["parquet"](folder, True).map(lambda x: 10**6 + document(x)),
            "more": numbers(441).project("x").map(lambda x: 2 * 10**6 + document(x)),
        }
        mixed = fl.mix({name: datasets[name] for name in weights}, weights, stop="never", by=by)
        return mixed.shard(ranks, rank, virtual_shards=SHARDS).pack(16, "x")

    found, state = [], None
    for ranks, weights, steps in (
        (2, {"web": 3, "code": 1}, 5),
        (3, {"web": 1, "code": 3}, 5),
        (1, {"code": 0, "more": 1}, 5),
    ):
        batches, state = job(lambda n, k, weights=weights: build(weights, n, k), ranks, steps, state)
        found.append(np.concatenate(batches).ravel())
    shares = [np.mean(tokens // 10**6 == 1) for tokens in found]
    assert shares[0] < 0.4 and shares[1] > 0.6 and shares[2] < 0.1
    tokens = np.concatenate(found)
    assert len(set(tokens.tolist())) == len(tokens)
    counts = Counter((tokens[tokens // 10**6 == 1] % 10**6 // 20).tolist())
    assert all(count == len(document(number)) for number, count in counts.items())


def test_a_schedule_counts_the_rows_of_the_whole_job():
    def build(ranks, rank):
        mixed = fl.mix([numbers(100), numbers(100).map(lambda x: -1 - x)], [1, 0], schedule=[(2 * BATCH, [0, 1])])
        return mixed.shard(ranks, rank, remainder="uneven", virtual_shards=SHARDS)

    assert [(batch < 0).mean() for batch in job(build, 3, 4)[0]] == [0, 0, 1, 1]


def test_a_finite_job_gives_each_row_once_although_some_ranks_have_ended(folder):
    def loaders(ranks):
        rows = SOURCES["compressed"](folder, False).filter(lambda x: x < 200 or x % 4 == 0)
        return [
            rows.shard(ranks, rank, remainder="uneven", virtual_shards=SHARDS).batch(5).loader()
            for rank in range(ranks)
        ]

    first, second = loaders(6), loaders(2)
    found = [x for loader in first for (batch,) in itertools.islice(loader, 8) for x in batch]
    states = [loader.state_dict() for loader in first]
    assert {state["epoch"] for state in states} == {0, 1}
    for loader in second:
        loader.load_state_dict(fl.merge_states(states))
        found += [x for (batch,) in loader for x in batch]
    assert sorted(found) == [x for x in range(sum(SIZES)) if x < 200 or x % 4 == 0]


@pytest.mark.parametrize(
    "rows", [lambda: numbers(50, shuffle=True), lambda: fl.from_source(Parts([20, 0, 9]), shuffle=True)]
)
def test_the_one_rule(rows):
    check(rows().shard(2, 1, remainder="uneven", virtual_shards=SHARDS).map(Jitter()).shuffle(4).batch(4))


def test_padding_is_masked_and_the_length_is_known():
    parts = [numbers(50).shard(3, rank, mask_column="real", virtual_shards=SHARDS) for rank in range(3)]
    assert [len(part) for part in parts] == [18] * 3
    assert sorted(x for part in parts for x, _, real in part if real) == list(range(50))


def test_a_rank_maps_only_its_own_rows(folder):
    seen = []
    rows = SOURCES["compressed"](folder, False).map(lambda x: seen.append(x) or x)
    assert [x for (x,) in rows.shard(6, 2, remainder="uneven", virtual_shards=SHARDS)] == seen


@pytest.mark.parametrize("source", ["byte ranges", "compressed", "parquet"])
def test_a_record_in_a_piece_keeps_its_name(folder, source):
    rows = SOURCES[source](folder, False)
    whole, part = rows.loader(), rows.shard(6, 4, remainder="uneven", virtual_shards=SHARDS).loader()
    (x,) = next(itertools.islice(part, 7, None))
    assert part.origins(7) == whole.origins(int(x))


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("virtual", [None, 4])
@pytest.mark.parametrize("second", ["", "\n", "{bad\n"])
def test_a_rank_without_a_good_row_stays_in_step(tmp_path, virtual, second):
    for number, text in enumerate(['{"x": 0}\n', second, '{"x": 2}\n', '{"x": 3}\n']):
        (tmp_path / f"{number}.jsonl").write_text(text)
    for rank in range(4):
        dataset = fl.JsonLinesDataset(tmp_path).repeat().shard(4, rank, virtual_shards=virtual).batch(2)
        loader, other = (dataset.loader(on_error="replace") for _ in range(2))
        expected = list(itertools.islice(other, 4))
        assert len(list(itertools.islice(loader, 2))) == 2
        other.load_state_dict(loader.state_dict())
        assert_same(list(itertools.islice(other, 2)), expected[2:])
        assert len(expected) == 4


def test_what_cannot_hold_is_warned_of(folder):
    with pytest.warns(fl.FeedlineWarning, match="drawn more often.*virtual_shards"):
        SOURCES["compressed"](folder, False).repeat().shard(3, 0)
    with pytest.warns(fl.FeedlineWarning, match="reads far more than it keeps"):
        SOURCES["compressed"](folder, False).shard(1, 0, virtual_shards=64)
    with pytest.warns(fl.FeedlineWarning, match="end at different times"):
        SOURCES["compressed"](folder, False).shard(2, 0, virtual_shards=SHARDS).loader()


def test_the_shards_never_share_a_cache_of_their_own_rows(folder):
    def sharded(dataset):
        return dataset.shard(2, 1, remainder="uneven", virtual_shards=SHARDS).batch(BATCH)

    # A cache goes beneath whatever is random, and would there be filled by every shard with other rows.
    for dataset in (SOURCES["compressed"](folder, True), fl.mix([numbers(30), numbers(40)])):
        with pytest.raises(ValueError, match=r"cache\(\) before shard"):
            sharded(dataset).cache()
    for dataset in (SOURCES["compressed"](folder, False), numbers(99).shuffle()):
        plain, cached = sharded(dataset).loader(seed=0), sharded(dataset).cache().loader(seed=0)
        for _ in range(2):
            assert [x.tolist() for x, *_ in cached] == [x.tolist() for x, *_ in plain]


def test_mistakes_are_refused_with_the_remedy():
    def state(ranks, rank, steps=2):
        loader = numbers(99).shard(ranks, rank, virtual_shards=SHARDS).loader()
        list(itertools.islice(loader, steps))
        return loader.state_dict()

    with pytest.raises(ValueError, match="multiple of the 4 ranks"):
        numbers(9).shard(4, 0, virtual_shards=SHARDS)
    with pytest.raises(ValueError, match=r"cache\(\) before shard"):
        generated(9).shard(2, 0, virtual_shards=SHARDS).cache()
    with pytest.raises(ValueError, match="merge_states"):
        numbers(99).shard(3, 0, virtual_shards=SHARDS).loader().load_state_dict(state(2, 0))
    with pytest.raises(ValueError, match="one state from each of 2 ranks"):
        fl.merge_states([state(2, 0), state(2, 0)])
    for stale in (0, 1):
        with pytest.raises(ValueError, match="different steps"):
            fl.merge_states([state(2, 0), state(2, 1, steps=stale)])
    with pytest.raises(ValueError, match="another pipeline"):
        numbers(99).shard(2, 0, virtual_shards=2).loader().load_state_dict(state(2, 0))


def test_states_of_plain_shards_merge_where_any_one_would_do():
    loaders = [numbers(40).shard(2, rank).batch(2).loader() for rank in range(2)]
    for loader in loaders:
        next(iter(loader))
    assert fl.merge_states([loader.state_dict() for loader in loaders]) == loaders[0].state_dict()
    filtered = [numbers(40).shard(2, rank, remainder="uneven").filter(lambda x, y: x).loader() for rank in range(2)]
    with pytest.raises(ValueError, match="virtual_shards"):
        fl.merge_states([loader.state_dict() for loader in filtered])
