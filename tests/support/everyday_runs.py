"""Some pipelines of each front end, and a digest of what each yields. Another system must give the same digests."""

import functools
import gc
import hashlib
import http.server
import json
import random
import threading

import numpy as np
import torch
from PIL import Image

import feedline as fl
from feedline import datapipes, vision
from feedline.torch import DataLoader


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 20

    def __getitem__(self, index):
        return index, random.random(), np.random.rand(2), torch.rand(2)


class Split(torch.utils.data.IterableDataset):
    """It takes its share from `take_share`, and fills one buffer again and again."""

    def __iter__(self):
        buffer = np.zeros(2)
        for index in range(self.first, 23, torch.utils.data.get_worker_info().num_workers):
            buffer[:] = index, random.random()
            yield buffer


class Unsplit(torch.utils.data.IterableDataset):
    def __iter__(self):
        return ((index, random.random()) for index in range(11))


def take_share(worker):
    torch.utils.data.get_worker_info().dataset.first = worker


def jitter(number):
    return number + np.random.rand()


class _Quiet(http.server.SimpleHTTPRequestHandler):
    requests = 0

    def do_GET(self):
        _Quiet.requests += 1
        super().do_GET()

    def log_message(self, *arguments):
        pass


def _write_files(folder):
    rng = np.random.default_rng(0)
    # A backslash sorts after a digit, and a slash before it.
    for number, place in enumerate(["cat", "cat/old", "cat/old1", "dog"] * 2):
        (parent := folder / "photos" / place).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (40, 50, 3), np.uint8)).save(parent / f"{number}.bmp")
    for number, place in enumerate(["notes/a", "notes/a1"]):
        (folder / place).mkdir(parents=True)
        lines = (json.dumps({"n": 30 * number + n, "text": f"né {n} →"}, ensure_ascii=False) for n in range(30))
        (folder / place / "rows.jsonl").write_bytes("\r\n".join(lines).encode())
    # Line ends and Ctrl-Z, which a descriptor in text mode would change.
    np.frombuffer(b"\r\n\x1a\x00\n\x00\x00\x1a" * 40, np.uint16).tofile(folder / "tokens.bin")


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else np.asarray(value).tolist()


def _two_epochs(make):
    """And the rest of the first again, from a checkpoint, which must be the same too."""
    loader = make()
    batches = iter(loader)
    first, state = [next(batches)], loader.state_dict()
    first += list(batches)
    resumed = make()
    resumed.load_state_dict(state)
    assert _plain(list(resumed)) == _plain(first[1:]) != []
    return [_plain(first), _plain(list(loader)), repr(state)]


def _remote(folder):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        rows = fl.JsonLinesDataset(f"http://127.0.0.1:{server.server_port}/notes/a/rows.jsonl", shuffle=False)
        found = _plain(list(rows.loader(file_cache=folder / "kept")))
        before = _Quiet.requests
        assert _plain(list(rows.loader(file_cache=folder / "kept"))) == found and _Quiet.requests == before > 0
        return found
    finally:
        server.shutdown()
        server.server_close()


def digests(folder):
    _write_files(folder)
    steps = [vision.Decode(), vision.RandomResizedCrop(16), vision.RandomHorizontalFlip()]
    photos = fl.ImageFolderDataset(folder / "photos").map(steps, "image").batch(3)
    notes = fl.JsonLinesDataset(str(folder / "notes") + "/*/*.jsonl", shuffle=False)
    numbers = fl.NumpySlicesDataset({"n": np.arange(40)}, shuffle=False)
    for name in ("saved.mindrecord", "saved.parquet"):
        notes.save(str(folder / name), file_type=name.partition(".")[2])
    pipe = datapipes.iter.FileLister(str(folder / "notes"), recursive=True).open_files()
    datasets = {
        "photos": photos,
        "stream": notes.batch(7),
        "indexed": notes.shuffle().batch(7),
        "user code": numbers.map(jitter, num_parallel_workers=2).batch(6),
        "tokens": fl.TokenDataset(folder / "tokens.bin", 9, dtype="uint16").batch(4),
        "mindrecord": fl.MindDataset(folder / "saved.mindrecord").batch(7),
        "parquet": fl.ParquetDataset(folder / "saved.parquet").batch(7),
        "memory cache": notes.cache().batch(7),
        "disk cache": numbers.map(np.square).cache(folder / "cache", key="squares").batch(7),
    }
    runs = {name: functools.partial(dataset.loader, seed=1) for name, dataset in datasets.items()} | {
        "built-in code in processes": lambda: photos.loader(seed=1, workers=2, executor="processes"),
        "map-style": lambda: DataLoader(Noisy(), 4, True, num_workers=2, seed=1),
        "split": lambda: DataLoader(Split(), None, num_workers=3, worker_init_fn=take_share, seed=1),
        "unsplit": lambda: DataLoader(Unsplit(), 2, num_workers=2, persistent_workers=True, seed=1),
        "pipes": lambda: DataLoader(pipe.readlines(return_path=False).shuffle(), 8, num_workers=2, seed=1),
    }
    found = {name: _two_epochs(make) for name, make in runs.items()} | {"file cache": _remote(folder)}
    assert torch.utils.data.get_worker_info() is None
    del datasets, runs
    gc.collect()
    return {name: hashlib.sha256(repr(batches).encode()).hexdigest() for name, batches in found.items()}
