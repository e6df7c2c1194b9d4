"""Damaged input gives rows or an error that names the file, never a crash. With checksums, no row is wrong."""

import gzip
import random

import pytest

import feedline as fl
from feedline.core import native
from feedline.formats.records.tfrecord_framing import frame
from feedline.testing import assert_same
from tests.support.record_files import FORMATS, content, example, open_files

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")


def mutants(data, seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        at, noise = rng.randrange(len(data)), bytes([rng.choice([rng.randrange(256), *b'"\n,{\0\xff'])])
        changed = [data[:at] + noise + data[at + 1 :], data[:at] + noise + data[at:], data[:at] + data[at + 3 :]]
        yield rng.choice([*changed, changed[0], data[:at]])


def outcome(path, data, open_path):
    """The rows, or None if the file is refused."""
    path.write_bytes(data)
    try:
        return list(open_path(path).loader(workers=0))
    except (fl.DataError, ValueError) as error:
        assert path.name in str(error)
        return None


@pytest.mark.parametrize("kind", [*FORMATS, "clue", "gzip"])
def test_mutated_files(tmp_path, kind):
    def open_path(path):
        if kind == "clue":
            return fl.CLUEDataset(path, "IFLYTEK", "test", shuffle=False)
        return open_files("txt" if kind == "gzip" else kind, path)

    special = {"clue": b'{"id": 1, "sentence": "one"}\n' * 3, "gzip": gzip.compress(content("txt", range(5)), mtime=0)}
    data = special.get(kind) or content(kind, range(5))[:11264]
    clean = outcome(tmp_path / "mutant", data, open_path)
    results = [outcome(tmp_path / "mutant", mutant, open_path) for mutant in mutants(data, kind, 120)]
    assert clean and None in results
    if kind in ("tfrecord", "gzip"):
        for rows in filter(None, results):
            # A gzip file that is cut within its signature is a line of text.
            assert_same(rows, clean[: len(rows)] if rows != [("\x1f",)] else rows, "rows")


@pytest.mark.skipif(not native.ACTIVE, reason="compares with the native kernel")
def test_mutated_examples_with_sound_checksums_are_read_as_protobuf_reads_them(tmp_path, monkeypatch):
    sound = example(n=[1, -2, 300], f=[0.5, 2.0], b=[b"ab", b""], other=[7, 8])
    accepted = 0
    for mutant in mutants(sound, 0, 250):
        results = []
        for active in (True, False):
            monkeypatch.setattr(native, "ACTIVE", active)
            data = frame(sound) + frame(mutant)
            results.append(
                outcome(tmp_path / "a", data, lambda p: fl.TFRecordDataset(p, None, [*"nfb"], shuffle=False))
            )
        assert_same(results[0], results[1], mutant.hex())
        accepted += results[0] is not None
    assert 20 < accepted < 230
