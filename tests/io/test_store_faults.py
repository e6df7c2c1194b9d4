"""A fault of the store is tried again, counted and then raised. It is never a bad sample, and shows no secret."""

import itertools
import json
import subprocess
import sys
import threading
import traceback

import pytest

import feedline as fl
from feedline.formats import copied_files
from feedline.io import faults
from feedline.io.fetching import Fetcher
from feedline.io.files import find_file
from tests.support.record_files import content, numbers_of, open_files
from tests.support.remote_sets import WORK, contents, dataset, publish
from tests.support.servers import RESET, put

pytestmark = pytest.mark.usefixtures("no_pauses")
PAUSES = faults.PAUSES


@pytest.fixture(autouse=True)
def _every_row_from_the_store(monkeypatch):
    monkeypatch.setattr(copied_files, "MOST_BYTES", 0)


@pytest.mark.parametrize("work", WORK)
def test_passing_faults_change_no_byte_and_are_counted(store, tmp_path, work):
    publish(store, tmp_path)
    loader = dataset(work, store.top, store.options).loader(seed=1, on_error="skip")
    store.statuses += [500, RESET, 503, 429, 502]
    assert contents(loader) == contents(dataset(work, tmp_path).loader(seed=1))
    stats = loader.stats()
    # aiohttp itself asks again after a reset.
    assert stats.remote.retries in (4, 5) and stats.remote.requests > 5 and not loader.errors
    assert f"{stats.remote.retries} retries" in str(stats) and stats.as_dict()["remote"]["downloaded_bytes"] > 60_000


@pytest.mark.parametrize(
    ("work", "status"), [*zip(WORK, (500, 503, 500), strict=True), ("files", 403), ("streamed", 400)]
)
def test_a_lasting_fault_is_raised_and_not_skipped(store, work, status):
    publish(store)
    rows = dataset(work, store.top, store.options)
    loader = rows.loader(on_error="skip")
    assert work == "streamed" or len(loader) == 60
    store.refuse = lambda name: status if name.endswith(("2.tar", "/7.bin")) else None
    with pytest.raises(ConnectionError, match="was refused" if status == 403 else "failed") as caught:
        list(loader)
    assert not loader.errors and "damaged" not in str(caught.value)


def test_a_missing_file_is_a_bad_sample(store):
    publish(store)
    del store.files[f"{store.prefix}one/7.bin"]
    loader = dataset("files", store.top, store.options).loader(on_error="skip")
    with pytest.warns(fl.FeedlineWarning, match="7.bin"):
        assert len(list(loader)) == 59


def test_a_token_that_is_refused_once(store):
    file = find_file(put(store, "a", b"abc"), store.options)
    store.statuses += [403, 403]
    assert file.read() == b"abc"


def test_an_outage_of_a_minute_is_outlasted_with_jitter(server, monkeypatch):
    pauses = []
    monkeypatch.setattr(faults, "PAUSES", PAUSES)
    monkeypatch.setattr(faults, "_wait", lambda seconds, wanted: pauses.append(seconds))
    file = find_file(put(server, "a", b"abc"))
    server.refuse = lambda name: 503 if sum(pauses) < 65 else None
    assert file.read() == b"abc"
    assert len(set(pauses)) == len(pauses) > 10


def test_a_read_outlives_another_reader_s_claim(server):
    file, fetcher = find_file(put(server, "a", b"abc")), Fetcher()
    server.statuses, server.delay = [503], 0.2
    claim = fetcher.claim([(file, 0, 3)])
    threading.Timer(0.05, claim.close).start()
    assert fetcher.read(file, 0, 3) == b"abc"


def test_an_outage_does_not_hold_up_the_exit(server):
    put(server, "0", b"1\n")
    put(server, "1", b"2\n")
    server.refuse = lambda name: 503 if name == "1" and server.requests.count(("1", 0)) > 1 else None
    job = f"import feedline; rows = iter(feedline.TextFileDataset('{server.url}/{{0..1}}', shuffle=False)); next(rows)"
    subprocess.run([sys.executable, "-c", job], check=True, timeout=60)
    assert 2 <= server.requests.count(("1", 0)) < 8


def test_retry_after_is_obeyed(server):
    file = find_file(put(server, "a", b"abc"))
    server.statuses, server.error_headers = [429], {"Retry-After": "1"}
    assert file.read() == b"abc"
    assert server.log[-1][0] - server.log[-2][0] >= 1


def test_throttling_does_not_shorten_the_ranges(server):
    file = find_file(put(server, "a", data := bytes(3 * 2**20)))
    turns = itertools.cycle([429, 503, None])
    server.refuse = lambda name: next(turns)
    assert file.read() == data and len(server.requests) == 1 + 2 * 3


def test_a_listing_that_fails_loses_no_file(bucket):
    for part in range(2):
        put(bucket, f"set/{part}/a.txt", content("txt", [part]))
    turns = itertools.count()
    bucket.refuse = lambda name: 503 if next(turns) == 2 else None
    assert numbers_of(open_files("txt", f"{bucket.top}/set/*/*.txt", storage_options=bucket.options)) == [0, 1]


SIGNATURE = "?sig=TOP%2fSECRET%3D%7E&scope=a::b"


@pytest.mark.parametrize("whole", [False, True])
def test_a_signed_url_is_sent_as_written_and_shown_nowhere(server, caplog, whole):
    caplog.set_level("DEBUG", "feedline")
    put(server, "set/a b.txt", b"1\n")
    if whole:
        read = fl.transforms.ReadFile(f"{server.url}/set{SIGNATURE}", storage_options={"headers": {"Key": "SECRET"}})
        rows = fl.NumpySlicesDataset({"path": ["a b.txt"]}).map(read)
    else:
        rows = open_files("txt", f"{server.url}/set/a b.txt{SIGNATURE}")
    loader = rows.loader()
    assert len(list(loader)) == 1 and {path for _, path, _ in server.log} == {f"/set/a%20b.txt{SIGNATURE}"}
    server.refuse = lambda name: RESET
    with pytest.raises(ConnectionError) as caught:
        list(rows.loader())
    texts = [json.dumps(loader.state_dict()), loader.explain(), repr(rows), caplog.text]
    assert "SECRET" not in "".join([*texts, *traceback.format_exception(caught.value)])


def test_an_index_belongs_to_the_whole_url(server):
    server.files = {"a?split=train": b"1\n22\n", "a?split=test": b"33\n4\n"}
    server.tags = False
    train, test = (open_files("txt", f"{server.url}/a?split={split}").shuffle() for split in ("train", "test"))
    assert (sorted(numbers_of(train)), sorted(numbers_of(test))) == ([1, 22], [4, 33])


@pytest.mark.parametrize("tags", [True, False])
def test_an_index_belongs_to_one_content(server, tags):
    server.tags = tags
    for data, numbers in ((b"1\n22\n", [1, 22]), (b"33\n4\n", [4, 33]), (b"33\n4\n", [4, 33])):
        assert sorted(numbers_of(open_files("txt", put(server, "a", data)).shuffle())) == numbers
