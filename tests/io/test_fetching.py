"""Remote bytes are fetched ahead, side by side and once, and are those of the disk."""

import pytest

import feedline as fl
from feedline.formats import copied_files
from feedline.io import fetching
from tests.support.record_files import content, numbers_of, open_files, parquet_of
from tests.support.remote_sets import WORK, contents, dataset, publish
from tests.support.servers import put


@pytest.mark.parametrize("work", WORK)
def test_any_workers_give_the_bytes_of_the_disk(store, tmp_path, work, monkeypatch):
    monkeypatch.setattr(copied_files, "MOST_BYTES", 0)
    publish(store, tmp_path)
    expected = contents(dataset(work, tmp_path).loader(seed=3))
    for settings in ({"workers": 0}, {"workers": 3, "memory": "1kB"}, {"workers": 2, "executor": "processes"}):
        with dataset(work, store.top, store.options).loader(seed=3, **settings) as loader:
            assert contents(loader) == expected
            assert loader.stats().remote.downloaded_bytes >= sum(map(len, expected))


@pytest.mark.parametrize("workers", [0, 1])
def test_requests_do_not_wait_for_workers(server, workers):
    publish(server)
    server.delay = 0.3
    assert len(list(dataset("files", server.top).loader(workers=workers))) == 60 == len(server.requests)
    assert server.most_at_once > 8


def test_a_folder_of_images_is_fetched_ahead(bucket):
    for number in range(40):
        put(bucket, f"set/class{number % 2}/{number}.jpg", b"%d" % number)
    rows = fl.ImageFolderDataset(f"{bucket.top}/set", storage_options=bucket.options)
    bucket.delay = 0.3
    assert sorted(map(int, contents(rows.loader(workers=1)))) == list(range(40)) and bucket.most_at_once > 8


@pytest.mark.parametrize("work", ["streamed", "shuffled"])
def test_shards_are_downloaded_once_in_large_requests(server, work):
    total = publish(server, size=150_000)
    assert len(contents(dataset(work, server.top).loader())) == 60
    # The first block is also read for the columns, when the dataset is made.
    assert total <= server.sent <= total + 2**21 and len(server.requests) < 20


def test_what_is_fetched_ahead_stays_within_the_memory(server):
    put(server, "a.txt", content("txt", range(300), padding=100_000))
    loader = open_files("txt", f"{server.url}/a.txt").loader(memory=16 * 2**20, workers=0)
    assert 2 * fetching.BLOCK < max(loader._fetcher.held for _ in loader) <= 8 * 2**20
    assert loader._fetcher.held == 0


def test_rows_that_a_cache_has_are_not_fetched(server, monkeypatch):
    monkeypatch.setattr(copied_files, "MOST_BYTES", 0)
    publish(server)
    loader = fl.WebDataset(f"{server.url}/0.tar", ["bin"]).cache().shuffle().loader()
    first = contents(loader)
    server.requests.clear()
    assert sorted(contents(loader)) == sorted(first) and not server.requests


def test_only_the_chosen_parquet_columns_are_fetched(server):
    wide = [bytes([n]) * 5000 for n in range(200)]
    url = put(server, "a.parquet", parquet_of({"n": range(200), "wide": wide}, row_group_size=50, compression="none"))
    loader = fl.ParquetDataset(url, ["n"]).loader()
    assert [int(n) for (n,) in loader] == list(range(200))
    assert loader.stats().remote.requests == 4 and loader.stats().remote.downloaded_bytes < 5000


def test_many_shards_are_not_looked_at_one_by_one(store, tmp_path):
    for part in range(200):
        put(store, f"{part:03}.txt", data := content("txt", [part]))
        (tmp_path / f"{part:03}.txt").write_bytes(data)
    loader = open_files("txt", f"{store.top}/{{000..199}}.txt", storage_options=store.options).loader(seed=0, workers=0)
    local = open_files("txt", f"{tmp_path}/{{000..199}}.txt").loader(seed=0)
    assert next(iter(loader)) == next(iter(local)) and len(store.requests) < 20
    assert loader.state_dict() == local.state_dict()
    with pytest.raises(ValueError, match=r"no file at .*/200\.txt"):
        open_files("txt", [f"{store.top}/{part:03}.txt" for part in range(160, 201)], storage_options=store.options)


def test_shards_that_were_not_looked_at_cost_one_request_each(server):
    for part in range(50):
        put(server, f"{part:02}.txt", content("txt", [part]))
    rows = open_files("txt", f"{server.url}/{{00..49}}.txt")
    server.requests.clear()
    assert numbers_of(rows) == list(range(50)) and len(server.requests) == 50
    assert sorted(numbers_of(rows.shuffle())) == list(range(50))


def test_read_file_takes_urls_and_paths(tmp_path, bucket):
    import fsspec

    (tmp_path / "a").write_bytes(b"disk")
    fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/a", b"memory")
    paths = fl.NumpySlicesDataset({"path": [f"memory://{tmp_path.name}/a", f"{tmp_path}/a"]}, shuffle=False)
    assert contents(paths.map(fl.transforms.ReadFile())) == [b"memory", b"disk"]
    put(bucket, "set/a +b.bin", b"s3")
    assert bytes(fl.transforms.ReadFile("s3://data/set", storage_options=bucket.options)("a +b.bin")) == b"s3"


def test_s3_downloads_with_obstore_unless_an_option_needs_s3fs(bucket):
    url = put(bucket, "a", b"abc")
    for options, client in (({}, "object_store"), ({"requester_pays": True}, "aiobotocore")):
        assert bytes(fl.transforms.ReadFile(storage_options=bucket.options | options)(url)) == b"abc"
        headers = bucket.log[-1][2]
        assert client in headers["User-Agent"] and "Credential=testing/" in headers["Authorization"]
    assert headers["x-amz-request-payer"] == "requester"
