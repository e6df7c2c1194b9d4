import zipfile

import pytest

import feedline.datapipes as dp


@pytest.mark.parametrize("names", [{"v", "u"}, {"u": 0, "v": 0}.keys()])
def test_rows2columnar_takes_any_collection_of_names(names):
    pipe = dp.iter.IterableWrapper([[{"u": 1, "v": 2, "w": 0}, {"u": 3, "v": 4, "w": 0}]]).rows2columnar(names)
    assert [list(batch.items()) for batch in pipe] == [[("u", [1, 3]), ("v", [2, 4])]]


def test_an_open_archive_takes_its_own_keywords(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("note.txt", "hello")
    pipe = dp.iter.FileOpener([str(tmp_path / "a.zip")], mode="b").decompress()
    assert [archive.read(name="note.txt") for _, archive in pipe] == [b"hello"]
