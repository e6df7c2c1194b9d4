"""Names of objects in which a character could be taken for something else."""

import pytest

import feedline as fl
from feedline.io.paths import shown
from tests.support.record_files import content, numbers_of, open_files
from tests.support.servers import put


@pytest.mark.parametrize("name", ["a[1].txt", "a?.txt", "a::b.txt", "run[1]/a.txt", "std::vector/a.txt"])
def test_a_key_or_folder_is_taken_by_its_very_name(bucket, name):
    put(bucket, "a1.txt", b"1\n")
    put(bucket, "run1", b"1\n")
    put(bucket, name, b"2\n")
    for path in {name, name.partition("/")[0]}:
        assert numbers_of(open_files("txt", f"{bucket.top}/{path}", storage_options=bucket.options)) == [2]


@pytest.mark.parametrize("missing", [None, 403])
def test_otherwise_brackets_are_a_glob(bucket, missing):
    for number in range(3):
        put(bucket, f"set/{number}.txt", b"%d\n" % number)
    bucket.refuse = lambda name: missing if "[" in name else None
    assert numbers_of(open_files("txt", f"{bucket.top}/set/[02].txt", storage_options=bucket.options)) == [0, 2]


def test_a_folder_s_marker_is_no_file(bucket):
    put(bucket, "set/", b"")
    put(bucket, "set/a.parquet", content("parquet", [1]))
    assert numbers_of(open_files("parquet", f"{bucket.top}/set/**", storage_options=bucket.options)) == [1]


def test_a_hash_sign_is_part_of_a_name_below_a_folder(store):
    put(store, "a", b"other")
    put(store, "a#1.jpg", b"meant")
    line = b'{"source": "a#1.jpg", "usage": "train", "annotation": [{"name": "cat"}]}'
    listed = fl.ManifestDataset(put(store, "data.manifest", line), storage_options=store.options)
    read = fl.transforms.ReadFile(store.top, storage_options=store.options)
    assert bytes(listed[0][0]) == bytes(read("a#1.jpg")) == b"meant"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://SECRET@host/a@b?sig=SECRET", "https://host/a@b"),
        ("zip://a?.txt::https://me:SECRET@host/a.zip?sig=SECRET", "zip://a?.txt::https://host/a.zip"),
        ("ftp://me:SECRET@host/a", "ftp://host/a"),
        ("abfs://container@account/a?.txt", "abfs://container@account/a?.txt"),
        ("/data/http:/a?b", "/data/http:/a?b"),
    ],
)
def test_what_messages_show_of_a_url(url, expected):
    assert shown(url) == expected
