import itertools
import json

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same, check


def documents(count=60, longest=40, seed=0):
    sizes = np.random.default_rng(seed).integers(0, longest, count)
    ends = np.cumsum(sizes)
    return [np.arange(end - size, end, dtype=np.int32) + 10 for size, end in zip(sizes, ends, strict=True)]


def indexed(rows, shuffle=False):
    return fl.NumpySlicesDataset({"input_ids": rows, "number": np.arange(len(rows))}, shuffle=shuffle)


def streamed(rows):
    return fl.GeneratorDataset(lambda: ((row, at) for at, row in enumerate(rows)), ["input_ids", "number"])


def packed_by_hand(rows, length, eos, split, pad):
    packs = [[]]
    for row in rows:
        tokens = row.tolist() + ([] if eos is None else [eos])
        if not split and packs[-1] and sum(map(len, packs[-1])) + len(tokens) > length:
            packs.append([])
        while tokens:
            if sum(map(len, packs[-1])) == length:
                packs.append([])
            room = length - sum(map(len, packs[-1]))
            packs[-1].append(tokens[:room])
            tokens = tokens[room:]
    for pack in filter(None, packs):
        cells = [(token, n, at) for n, piece in enumerate(pack, 1) for at, token in enumerate(piece)]
        yield tuple(np.array(column) for column in zip(*cells, *[(pad, 0, 0)] * (length - len(cells)), strict=True))


class Jitter(fl.Transform):
    random = frees_gil = True

    def compute(self, value, rng):
        return value + rng.below(1000)


@pytest.mark.parametrize("source", [indexed, streamed])
@pytest.mark.parametrize(
    ("length", "eos", "split"), list(itertools.product([1, 16, 64, 5000], [None, 2], [True, False]))
)
def test_pack_agrees_with_a_plain_loop(source, length, eos, split):
    rows = documents()
    dataset = source(rows).pack(length, eos=eos, split=split, pad_value=-1)
    assert_same(list(dataset.loader(seed=0)), list(packed_by_hand(rows, length, eos, split, -1)))


@pytest.mark.parametrize(("eos", "split"), [(None, True), (2, True), (None, False)])
def test_pack_resumes_after_every_row_from_a_small_state(eos, split):
    dataset = indexed(documents(30), shuffle=True).pack(16, eos=eos, split=split).map(Jitter(), "input_ids")
    loader = dataset.loader(seed=1)
    rows, states = zip(*((row, json.dumps(loader.state_dict())) for row in loader), strict=True)
    assert max(map(len, states)) < min(map(len, states)) + 20
    for done, state in enumerate(states, 1):
        resumed = dataset.loader(seed=1, workers=0)
        resumed.load_state_dict(json.loads(state))
        assert_same(tuple(resumed), rows[done:])


@pytest.mark.parametrize("source", [indexed, streamed])
def test_packed_batches_keep_the_one_rule(source):
    check(source(documents()).shuffle(8).pack(16, eos=2).map(Jitter(), "input_ids").shard(2, 1).batch(3))


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("source", [indexed, streamed])
@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_pack_resumes_exactly_around_bad_rows(source, on_error):
    rows = [row + 0.5 if number % 7 == 3 else row for number, row in enumerate(documents())]
    check(source(rows).pack(16, eos=2), on_error=on_error, workers=())


def test_pack_drops_only_an_unfilled_last_row():
    assert len(list(indexed([np.arange(5), np.arange(3)]).pack(4, drop_remainder=True))) == 2
    assert len(list(indexed([np.arange(5), np.arange(4)]).pack(4, drop_remainder=True))) == 2
    assert list(indexed([np.arange(0), np.arange(0)]).pack(4)) == []


def test_pack_names_a_row_that_is_not_tokens():
    with pytest.raises(fl.DataError, match="pack failed.*got text.*Tokenize"):
        list(indexed(["some", "words"]).pack(4))
    with pytest.raises(ValueError, match="column names the column 'ids'"):
        indexed(documents()).pack(4, "ids")


def test_sized_batches_hold_every_row_once_and_count_padding():
    rows = documents(300)
    batches = list(indexed(rows, shuffle=True).batch_by_size(120, "input_ids", window=100).loader(seed=0))
    assert sorted(np.concatenate([numbers for _, numbers in batches])) == list(range(300))
    for tokens, numbers in batches:
        assert tokens.size <= 120
        for row, number in zip(tokens, numbers, strict=True):
            assert row[row > 0].tolist() == rows[number].tolist()
    assert sum(tokens.size for tokens, _ in batches) < 1.15 * sum(map(len, rows))
    assert sum(tokens.size + tokens.shape[1] <= 120 for tokens, _ in batches) <= 3
    widths = [tokens.shape[1] for tokens, _ in batches[:12]]
    assert widths not in (sorted(widths), sorted(widths, reverse=True))


def test_a_fixed_padded_shape_counts_toward_the_size():
    batches = indexed(documents()).batch_by_size(128, "input_ids", pad_info={"input_ids": ([64], -1)})
    assert {tokens.shape for tokens, _ in batches} == {(2, 64)}


@pytest.mark.parametrize("source", [indexed, streamed])
@pytest.mark.parametrize("length", ["input_ids", "number", lambda tokens, number: len(tokens) / 2])
def test_sized_batches_keep_the_one_rule(source, length):
    dataset = source(documents()).shuffle(8).map(Jitter(), "input_ids").batch_by_size(120, length, window=25)
    check(dataset, executor="threads", workers=(2,))
    check(dataset.shard(2, 1, mask_column="real"), executor="threads", workers=(2,))


def clips(decode, count=40):
    durations = np.random.default_rng(0).uniform(1, 5, count)
    dataset = fl.NumpySlicesDataset({"audio": np.arange(count), "duration": durations}, shuffle=False)
    return dataset.map(decode, "audio").rename("audio", "wave").batch_by_size(12, "duration", window=16)


def test_a_rank_decodes_only_the_batches_that_it_is_dealt():
    decoded = []

    def decode(number):
        decoded.append(number)
        return np.full(number % 3 + 1, number)

    whole = list(clips(decode))
    for rank in range(3):
        decoded.clear()
        own = list(clips(decode).shard(3, rank, mask_column="real"))
        assert_same([(wave, duration) for wave, duration, real in own if real], whole[rank::3])
        assert len(own) == -(-len(whole) // 3)
        assert sorted(decoded) == sorted(np.concatenate([wave[:, 0] for wave, _, _ in own]))


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
def test_a_bad_member_costs_only_itself():
    def decode(number):
        if number == 7:
            raise ValueError("damaged")
        return number

    whole = [wave.tolist() for wave, _ in clips(lambda number: number)]
    with pytest.raises(fl.DataError, match="7.*damaged"):
        list(clips(decode))
    skipping = clips(decode).loader(on_error="skip")
    assert [wave.tolist() for wave, _ in skipping] == [[n for n in batch if n != 7] for batch in whole]
    assert len(skipping.errors) == 1
    replaced = [wave.tolist() for wave, _ in clips(decode).loader(on_error="replace")]
    assert list(map(len, replaced)) == list(map(len, whole))
    assert list(map(set, replaced)) == [set(batch) - {7} for batch in whole]
    for on_error in ("skip", "replace"):
        check(clips(decode), on_error=on_error, executor="threads")


def test_a_row_that_fits_no_batch_is_an_error():
    with pytest.raises(fl.DataError, match="batch_by_size failed.*length, 9, is above max_size, 8"):
        list(indexed([np.arange(3), np.arange(9)]).batch_by_size(8, "input_ids"))
    with pytest.raises(TypeError, match="length must be a column name or a function"):
        indexed(documents()).batch_by_size(8, 3)
