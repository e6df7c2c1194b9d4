"""Streams hold no descriptor while they wait, and can go to other processes."""

import gc
import gzip
import io
import pickle
import resource

import pytest

import feedline.datapipes as dp
from feedline.datapipes import streams
from tests.support.pipes import loader, open_under, wrap

FILES = 5000


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number in range(FILES):
        (folder / f"{number:04}.txt").write_text(f"{number}\nrest\n")
    return folder


@pytest.fixture
def few_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


class Hoarding(dp.iter.IterDataPipe):
    def __init__(self, source):
        self.source = source

    def __iter__(self):
        kept = []
        for _, stream in self.source:
            kept.append(stream)
            yield next(stream)


def peek(pair):
    return pair[1].read(1) != "" and pair[1].seek(0) == 0


@pytest.mark.parametrize(
    ("make", "workers"),
    [
        (lambda files: files.shuffle().readlines(return_path=False).filter(str.isdigit), 0),
        (lambda files: files.filter(peek).shuffle().map(lambda pair: pair[1].readline()), 0),
        (lambda files: files.filter(peek).shuffle().map(lambda pair: pair[1].readline()), 2),
        (lambda files: Hoarding(files.shuffle()), 0),
    ],
)
def test_5000_files_under_a_limit_of_256_descriptors(many, few_descriptors, make, workers):
    lines = loader(make(dp.iter.FileLister(many).open_files()), workers=workers)
    assert sorted(map(int, lines)) == list(range(FILES))
    assert not open_under(many)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("mode", ["rb", "rt"])
def test_files_that_a_function_opens_do_not_wait_open(many, few_descriptors, mode):
    files = dp.iter.FileLister(many).header(600).map(lambda path: (path, open(path, mode)))  # noqa: SIM115
    lines = files.filter(bool).shuffle().map(lambda pair: pair[1].readline())
    assert sorted(map(int, lines)) == list(range(600))


@pytest.mark.parametrize(
    "make",
    [
        lambda lines: lines,
        lambda lines: lines.shuffle(buffer_size=5).enumerate().batch(2),
        lambda lines: dp.iter.Zipper(*lines.fork(2)).in_memory_cache(),
        lambda lines: Hoarding(lines.map(lambda pair: (pair[0], iter(pair[1])))).map(str),
    ],
)
def test_break_closes_the_file_that_is_being_read(tmp_path, make):
    (tmp_path / "long.txt").write_text("line\n" * 200_000)
    for _ in make(dp.iter.FileLister(tmp_path).open_files().readlines()):
        assert len(open_under(tmp_path)) == 1
        break
    assert not open_under(tmp_path)


@pytest.mark.parametrize("kind", ["text", "gzip", "given", "large"])
def test_a_stream_that_was_read_in_part_is_pickled_with_its_place(tmp_path, kind, monkeypatch):
    text = "".join(f"é {number}\n" for number in range(99))
    (tmp_path / "a.txt").write_text(text, "utf-8")
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
    if kind == "text":
        ((_, stream),) = wrap([tmp_path / "a.txt"]).open_files(encoding="utf-8")
    elif kind == "gzip":
        ((_, stream),) = wrap([tmp_path / "a.gz"]).open_files("b").decompress()
    else:
        monkeypatch.setattr(streams, "IN_MEMORY_BYTES", 50 if kind == "large" else 2**20)
        stream = dp.utils.StreamWrapper(io.StringIO(text))
    next(stream)
    twin = pickle.loads(pickle.dumps(stream))
    rest = text.partition("\n")[2]
    assert twin.read() == stream.read() == (rest.encode() if kind == "gzip" else rest)
    stream.close()
    with pytest.raises(ValueError, match="closed"):
        stream.read()


def test_a_stream_serves_the_libraries_that_take_files(tmp_path):
    import numpy as np

    np.save(tmp_path / "a.npy", np.arange(5))
    (tmp_path / "b.txt").write_text("x\ny\n")
    (_, array), (_, text) = dp.iter.FileLister(tmp_path).open_files("b")
    assert np.load(array).tolist() == [0, 1, 2, 3, 4]
    assert list(io.TextIOWrapper(text)) == ["x\n", "y\n"]


def test_a_file_that_is_replaced_between_reads_is_an_error(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(name.encode() * 300_000)
    ((_, stream),) = wrap([tmp_path / "a"]).open_files("b")
    stream.read(1)
    (tmp_path / "b").replace(tmp_path / "a")
    with pytest.raises(OSError, match="was replaced"):
        stream.read()


def test_cached_streams_are_parsed_in_every_epoch(tmp_path):
    (tmp_path / "a").write_text("x\n")
    pipe = dp.iter.FileLister(tmp_path).open_files().in_memory_cache().repeat(2).readlines(return_path=False)
    assert list(pipe) == list(pipe) == ["x", "x"]


def test_a_dropped_wrapper_closes_its_file_but_a_pipe_leaves_a_bare_one_to_its_owner(tmp_path):
    (tmp_path / "a").write_text("x\ny\n")
    with open(tmp_path / "a", "rb", buffering=0) as file:
        assert [stream.read(2) for _, stream in wrap(["a"]).map(lambda name: (name, file))] == [b"x\n"]
        assert not file.closed
        ((_, stream),) = wrap(["a"]).map(lambda name: (name, dp.utils.StreamWrapper(file)))
        assert stream.read() == b"y\n"
        del stream
        gc.collect()
        assert file.closed


def test_a_list_of_open_text_files_is_read_from_the_first(tmp_path):
    (tmp_path / "a").write_text("x\n")
    with open(tmp_path / "a") as first, open(tmp_path / "a") as second:
        assert list(wrap([("a", first), ("b", second)]).readlines()) == [("a", "x"), ("b", "x")]
