"""Archives, records, remote files and the cache on disk."""

import bz2
import functools
import gzip
import hashlib
import http.server
import io
import lzma
import os
import tarfile
import threading
import zipfile

import fsspec
import pytest
import torch

import feedline as fl
import feedline.datapipes as dp
from feedline.datapipes import streams
from feedline.datapipes.iter import archives
from feedline.formats.records.tfrecord_framing import frame
from tests.support.pipes import check_pipe, loader, open_under, wrap

MEMBERS = {f"d/{number // 2}.{'cls' if number % 2 else 'txt'}": b"%d" % number * (number + 1) for number in range(20)}


def write_archive(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.mkdir("d")
            for name, data in MEMBERS.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        archive.add(path.parent, "d", recursive=False)
        for name, data in MEMBERS.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def load(files, name):
    return files.load_from_zip() if str(name).endswith(".zip") else files.load_from_tar()


def contents(pairs):
    return {name.split(os.sep + "d" + os.sep)[1]: stream.read() for name, stream in pairs}


EXPECTED = {name[2:]: data for name, data in MEMBERS.items()}


@pytest.mark.parametrize("limit", [10, 2**20])
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_members_outlive_their_archive(tmp_path, monkeypatch, name, limit):
    for module in (streams, archives):
        monkeypatch.setattr(module, "IN_MEMORY_BYTES", limit)
    files = wrap([write_archive(tmp_path / name)]).open_files("b")
    for pipe in (load(files, name), load(files.decompress(), name)):
        members = list(pipe.shuffle())
        assert not open_under(tmp_path)
        assert contents(members) == EXPECTED
    with loader(load(files, name).map(lambda stream: stream.read(), 1), workers=1) as read:
        assert list(read) == [(str(tmp_path / name / member), data) for member, data in MEMBERS.items()]


def test_a_webdataset_pipeline_resumes(tmp_path):
    paths = [write_archive(tmp_path / name) for name in ("a.tar", "b.tar.gz")]
    samples = check_pipe(lambda: wrap(paths).open_files("b").load_from_tar().routed_decode().webdataset(), every=3)
    assert len(samples) == 20
    assert samples[1] == {"__key__": str(paths[0] / "d" / "1"), ".txt": "222", ".cls": 3333}


@pytest.mark.parametrize(
    ("damage", "good"),
    [
        (lambda data, at: data[:at], 3),
        (lambda data, at: data[: at + 100], 3),
        (lambda data, at: data[: at + 514], 3),
        (lambda data, at: data[:at] + b"junk" + data[at + 4 :], 3),
    ],
)
def test_a_damaged_tar_is_an_error_after_its_sound_members(tmp_path, damage, good):
    path = write_archive(tmp_path / "a.tar")
    with tarfile.open(path) as archive:
        at = archive.getmember("d/1.cls").offset_data - 512
    path.write_bytes(damage(path.read_bytes(), at))
    seen = []
    with pytest.raises(fl.DataError, match=r"member 4 of .*a\.tar"):
        seen.extend(wrap([path]).open_files("b").load_from_tar())
    assert len(seen) == good


def test_an_archive_opened_as_text_is_refused(tmp_path):
    with pytest.raises(fl.DataError, match='mode="b"'):
        list(wrap([write_archive(tmp_path / "a.tar")]).open_files().load_from_tar())


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_decompress(tmp_path, ending, module):
    path = tmp_path / f"b.{ending}"
    path.write_bytes(module.compress(b"x,y\n1,2\n"))
    files = wrap([path]).open_files("b")
    assert list(files.decompress().parse_csv()) == [["x", "y"], ["1", "2"]]
    if ending != "gz":
        assert list(getattr(files, f"load_from_{ending}")().read_from_stream()) == [
            (str(tmp_path / "b"), b"x,y\n1,2\n")
        ]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(fl.DataError, match=rf"b\.{ending}"):
        list(files.decompress().parse_csv())


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


def entry(name, value):
    return field(1, field(1, name) + field(2, value))


def test_tfrecord_examples_and_sequences(tmp_path):
    def integers(*values):
        return field(3, field(1, bytes(values)))

    context = entry(b"n", integers(1, 2, 3, 4)) + entry(b"s", field(1, field(1, b"hi")))
    context += entry(b"f", field(2, field(1, b"\0\0\xc0\x3f")))
    steps = entry(b"steps", field(1, integers(5)) + field(1, integers(6)))
    path = tmp_path / "a.tfrecord"
    path.write_bytes(frame(field(1, context)) + frame(field(1, context) + field(2, steps)))
    files = wrap([path]).open_files("b")
    first, second = files.load_from_tfrecord()
    assert (first["n"].tolist(), first["s"], first["f"].tolist()) == ([1, 2, 3, 4], [b"hi"], [1.5])
    assert (first["n"].dtype, first["f"].dtype) == (torch.int64, torch.float32)
    assert [step.tolist() for step in second["steps"]] == [[5], [6]]
    shaped = next(iter(files.load_from_tfrecord({"n": ((2, -1), torch.float64), "s": ((), None)})))
    assert (shaped["n"].shape, shaped["n"].dtype, shaped["s"], len(shaped)) == ((2, 2), torch.float64, b"hi", 2)
    with pytest.raises(fl.DataError, match=r"record 1 of .*a\.tfrecord.*'steps'"):
        list(files.load_from_tfrecord({"steps": None}))
    path.write_bytes(path.read_bytes().replace(b"steps", b"stops"))
    with pytest.raises(fl.DataError, match=r"record 2 of .*checksum"):
        list(files.load_from_tfrecord())


def test_check_hash_and_save_to_disk(tmp_path):
    saved = wrap([("a", b"one"), ("b", b"two")]).save_to_disk("wb", lambda name: str(tmp_path / "new" / name))
    hashes = {path: hashlib.md5(b"one").hexdigest() for path in saved}
    assert sorted(os.listdir(tmp_path / "new")) == ["a", "b"]
    checked = iter(saved.open_files("b").check_hash(hashes, "md5"))
    assert next(checked)[1].read() == b"one"
    with pytest.raises(fl.DataError, match=f"md5 of .*b is {hashlib.md5(b'two').hexdigest()}"):
        next(checked)


def test_fsspec_lister_opener_and_saver(tmp_path):
    root = f"memory://{tmp_path.name}"
    try:
        urls = list(wrap([("b.csv", "3,4\n"), ("a.csv", "1,2\n"), ("c", "")]).save_by_fsspec("w", f"{root}/".__add__))
        assert urls[0] == f"{root}/b.csv"
        listed = dp.iter.FSSpecFileLister(root, masks="*.csv")
        assert list(listed.open_files_by_fsspec().parse_csv()) == [["1", "2"], ["3", "4"]]
    finally:
        fsspec.filesystem("memory").rm(root, recursive=True)
    (tmp_path / "x.txt").write_text("local")
    for local in (str(tmp_path), f"file://{tmp_path}"):
        pairs = wrap([local]).list_files_by_fsspec().open_files_by_fsspec("rb").read_from_stream()
        assert list(pairs) == [(f"{local}/x.txt", b"local")]


def test_fsspec_pipes_read_inside_an_archive(tmp_path):
    listed = dp.iter.FSSpecFileLister(f"zip://d::{write_archive(tmp_path / 'a.zip')}", "1.*")
    assert [data for _, data in listed.open_files_by_fsspec().read_from_stream()] == ["3333", "222"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served, requests = tmp_path / "served", []
    served.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers.get("X-Token")))
            if self.path != "/short":
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Length", "99")
            self.end_headers()
            return self.wfile.write(b"a\n")

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=served)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}", served, requests
        running.shutdown()


def test_http_reader(server):
    url, served, requests = server
    for name in ("a.tar.gz", "a.zip"):
        write_archive(served / name)
        assert contents(load(dp.iter.HttpReader(wrap([f"{url}/{name}"]), headers={"X-Token": "t"}), name)) == EXPECTED
    assert requests == [("/a.tar.gz", "t"), ("/a.zip", "t")]
    with pytest.raises(fl.DataError, match="missing answered 404"):
        list(wrap([f"{url}/missing"]).read_from_http().readlines())
    with pytest.raises(ConnectionError, match="short broke off"):
        list(loader(wrap([f"{url}/short"]).read_from_http().readlines(), on_error="skip"))
    with pytest.warns(fl.FeedlineWarning, match="missing was skipped"):
        kept = list(wrap([f"{url}/missing", f"{url}/a.zip"]).read_from_http(skip_on_error=True).read_from_stream())
    assert kept == [(f"{url}/a.zip", (served / "a.zip").read_bytes())]


def test_on_disk_cache_downloads_and_unpacks_once(server, tmp_path):
    url, served, requests = server
    digest = hashlib.sha256(write_archive(served / "a.tar").read_bytes()).hexdigest()
    stored, unpacked = str(tmp_path / "cache" / "a.tar"), tmp_path / "cache" / "out"

    def make(expected):
        pipe = wrap([f"{url}/a.tar"]).on_disk_cache(lambda _: stored, {stored: expected})
        pipe = dp.iter.HttpReader(pipe).end_caching(same_filepath_fn=True)
        pipe = pipe.on_disk_cache(lambda _: str(unpacked)).open_files("b").load_from_tar()
        return pipe.end_caching(filepath_fn=lambda name: unpacked / os.path.basename(name))

    with pytest.raises(fl.DataError, match="sha256"):
        list(make("0" * 64))
    assert not os.listdir(tmp_path / "cache")
    paths = list(make(digest))
    assert paths == [str(unpacked / name) for name in EXPECTED]
    written = os.stat(paths[0]).st_ino
    assert list(make(digest)) == paths
    assert (len(requests), os.stat(paths[0]).st_ino) == (2, written)
    os.unlink(paths[3])
    with open(stored, "ab") as file:
        file.write(b"damage")
    assert [data for _, data in make(digest).open_files("b").read_from_stream()] == list(EXPECTED.values())
    assert len(requests) == 3


def test_a_stored_list_of_version_1_is_read(tmp_path):
    (tmp_path / "a.feedline-list").write_text('{"version": 1, "files": ["out/x"]}')
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "x").touch()
    pipe = wrap([str(tmp_path / "a")]).on_disk_cache().open_files("b").end_caching()
    assert list(pipe) == [str(tmp_path / "out" / "x")]
