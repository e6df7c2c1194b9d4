"""What holds for every streamed format: the one rule, shards, shuffles, mixing, pruning and flat memory."""

import gzip
import itertools
import json
import threading
import tracemalloc

import numpy as np
import pytest

import feedline as fl
from feedline.api.sources import streaming
from feedline.formats.records import framing
from feedline.formats.tables import parquet_files
from feedline.formats.text.text_files import TextFile
from feedline.plan.leaves import Scan
from feedline.testing import assert_same, check
from tests.support.record_files import FORMATS, content, number_of, numbers_of, open_files, write_parts


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 700)
    monkeypatch.setattr(parquet_files, "_MOST_BLOCK_ROWS", 7)
    monkeypatch.setattr(streaming, "_WINDOW_ROWS", (24, 24))


def packer(kind):
    return bytes if kind == "parquet" else gzip.compress


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("mode", ["in order", "shuffled", "packed and shuffled"])
def test_the_one_rule_and_resume(tmp_path, kind, mode):
    paths = write_parts(
        tmp_path,
        kind,
        [40, 1, 0, 23] if kind != "parquet" else [40, 1, 23],
        packer(kind) if "packed" in mode else bytes,
    )
    dataset = open_files(kind, paths, shuffle="shuffled" in mode)
    found = numbers_of(dataset)
    assert sorted(found) == list(range(64))
    assert (found == sorted(found)) == (mode == "in order")
    check(dataset, workers=(3,))


def test_a_stream_resumes_in_any_wave(tmp_path):
    dataset = open_files("jsonl", write_parts(tmp_path, "jsonl", [1, 4, 2] * 12, gzip.compress), shuffle=True)
    assert sorted(numbers_of(dataset)) == list(range(84))
    check(dataset.batch(3), workers=())


def test_the_order_of_a_shuffled_stream_and_its_state_are_pinned(tmp_path):
    paths = write_parts(tmp_path, "txt", [30, 30, 30])
    with open_files("txt", paths, shuffle=fl.Shuffle.PARTIAL).loader(seed=0) as loader:
        assert [number_of(row) for row in itertools.islice(loader, 10)] == [31, 65, 36, 61, 35, 2, 67, 0, 3, 64]
        assert len(json.dumps(loader.state_dict())) < 1000


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("packed", [False, True])
def test_shards_are_equal_and_cover_every_row(tmp_path, kind, packed):
    paths = write_parts(tmp_path, kind, [20, 11], packer(kind) if packed else bytes)
    shards = [numbers_of(open_files(kind, paths, shuffle=True, num_shards=3, shard_id=rank)) for rank in range(3)]
    assert [len(shard) for shard in shards] == [11] * 3
    assert set(itertools.chain(*shards)) == set(range(31))


def test_shuffle_modes(tmp_path):
    paths = write_parts(tmp_path, "txt", [100] * 6)
    by_file = numbers_of(open_files("txt", paths, shuffle=fl.Shuffle.FILES))
    starts = by_file[::100]
    assert by_file == [start + n for start in starts for n in range(100)] and starts != sorted(starts)
    inside = numbers_of(open_files("txt", paths, shuffle=fl.Shuffle.INFILE))
    assert inside != sorted(inside) and max(abs(n - place) for place, n in enumerate(inside)) < 48


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_class_sorted_shards_of_unequal_size_mix_from_the_first_tenth_to_the_last(tmp_path, monkeypatch, kind):
    monkeypatch.undo()
    monkeypatch.setattr(streaming, "_WINDOW_ROWS", (512, 512))
    sizes = [1000, 2000, 1500, 3000, 1000, 2500, 1000, 2000, 3000, 1000]
    paths = write_parts(tmp_path, kind, sizes, packer(kind))
    numbers = numbers_of(open_files(kind, paths, shuffle=True))
    assert sorted(numbers) == list(range(sum(sizes)))
    classes = np.searchsorted(np.cumsum(sizes), numbers, side="right")
    for tenth in np.split(classes, 10):
        assert np.abs(np.bincount(tenth, minlength=10) / len(tenth) - np.array(sizes) / sum(sizes)).max() < 0.04
        assert np.mean([len(set(batch)) for batch in tenth.reshape(-1, 50)]) > 9


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("indexed", [False, True])
def test_project_prunes_the_reader(tmp_path, kind, indexed):
    dataset = open_files(kind, write_parts(tmp_path, kind, [9, 9]))
    dataset = dataset.shuffle() if indexed else dataset
    narrow = (dataset + dataset).rename("note", "words").project(["words"])
    assert "reads only 1 of its 2 columns: note" in narrow.explain()
    check(narrow, workers=())
    assert "reads only" not in dataset.filter(lambda n: n > 3, "n").project(["note"]).explain()


def test_pruning_keeps_the_failures_of_other_columns(tmp_path):
    (tmp_path / "a.csv").write_text("n,note\n1,a\nx,b\n3,c\n")
    dataset = open_files("csv", tmp_path / "a.csv").project(["note"])
    for optimize in (False, True):
        with pytest.warns(fl.FeedlineWarning, match="line 3"):
            assert_same(list(dataset.loader(on_error="skip", optimize=optimize)), [("a",), ("c",)], "rows")


@pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")
@pytest.mark.parametrize("shuffle", [False, True, fl.Shuffle.PARTIAL])
@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_records_keep_the_one_rule(tmp_path, shuffle, on_error):
    for part in range(2):
        lines = content("jsonl", range(30 * part, 30 * part + 30)).splitlines()
        lines[0] = lines[17] = lines[18] = b'{"n": '
        (tmp_path / f"{part}.jsonl").write_bytes(b"\n".join(lines))
    dataset = open_files("jsonl", tmp_path, shuffle=shuffle)
    assert set(numbers_of(dataset, on_error=on_error)) == {n for n in range(60) if n % 30 not in (0, 17, 18)}
    check(dataset, workers=(), on_error=on_error)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_failing_map_names_the_line(tmp_path, shuffle):
    (tmp_path / "a.txt").write_text("1\n\n\n2\nthree\n")
    with pytest.raises(fl.DataError, match=r"line 5 of .*a\.txt"):
        list(fl.TextFileDataset(tmp_path / "a.txt", shuffle=shuffle).map(int))


def test_a_dropped_pass_leaves_no_thread(tmp_path):
    with open_files("txt", write_parts(tmp_path, "txt", [500] * 3, gzip.compress), shuffle=True).loader() as loader:
        rows = iter(loader)
        next(rows)
        assert any(thread.name.startswith("feedline-read") for thread in threading.enumerate())
    assert not any(thread.name.startswith("feedline-read") for thread in threading.enumerate())


@pytest.mark.parametrize(("kind", "shuffle"), [("txt", False), ("txt", True), ("tar", fl.Shuffle.PARTIAL)])
def test_memory_stays_flat_at_ten_times_the_size(tmp_path, monkeypatch, kind, shuffle):
    monkeypatch.setattr(framing, "BLOCK_BYTES", 2**16)

    def peak(rows):
        paths = write_parts(tmp_path / str(rows), kind, [rows] * 2, padding=20_000)
        tracemalloc.start()
        try:
            with open_files(kind, paths, shuffle=shuffle).loader(workers=2, memory="1MB") as loader:
                assert sum(1 for _ in loader) == 2 * rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) + 2_000_000 > peak(1000)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_plan_goes_through_json_and_to_other_processes(tmp_path, kind):
    dataset = open_files(kind, write_parts(tmp_path, kind, [9, 9])).shuffle()
    expected = numbers_of(dataset)
    assert numbers_of(fl.from_json(dataset.to_json())) == expected
    assert numbers_of(dataset, executor="processes", workers=1) == expected


def test_a_share_reads_only_its_own_parts(tmp_path):
    scan = Scan(TextFile(write_parts(tmp_path, "txt", [3] * 5)), shuffle_parts=True, round_rows=2, share=(2, 1))
    for other in (0, 2, 4):
        (tmp_path / f"{other:03}.txt").unlink()
    assert sorted(numbers_of(fl.Dataset(scan))) == [3, 4, 5, 9, 10, 11]
