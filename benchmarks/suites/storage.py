"""Photographs and the training recipe, from a loopback store that answers each request after 30 ms.

A figure covers one whole epoch, from the making of the dataset to the last batch, so it includes listing and indexing.
Imports and the client's set-up come before that, for every library. The server runs on the same cores.
"""

import functools
import io
import os
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks import image_loaders
from benchmarks.case import CORES, Case, Contender
from benchmarks.loopback_store import counts, serving
from benchmarks.photographs import photographs

COPIES, SHARDS, MANY_SHARDS = 20, 12, 1000
KEYS = {"AWS_ACCESS_KEY_ID": "benchmark", "AWS_SECRET_ACCESS_KEY": "benchmark", "AWS_DEFAULT_REGION": "us-east-1"}
PATTERN = f"tar/{{0000..{SHARDS - 1:04}}}.tar"
MOST_PEER_SECONDS = 20


def write_tar(path: Path, images: list[Path]) -> None:
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for number, image in enumerate(images):
            for extension, content in (("jpg", image.read_bytes()), ("cls", b"%d" % (number % 10))):
                member = tarfile.TarInfo(f"{path.stem}-{number}.{extension}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def images_in(folder: Path) -> list[Path]:
    return sorted((folder / "data" / "files").glob("*/*"))


def write_data(data: Path, folder: Path) -> None:
    photographs(data, folder / "data" / "files", COPIES)
    for shard in range(SHARDS):
        write_tar(folder / "data" / f"tar/{shard:04}.tar", images_in(folder)[shard::SHARDS])
    (folder / "data" / "hello").write_bytes(b"hello")


def write_many(data: Path, folder: Path) -> None:
    photographs(data, folder / "data" / "files", 1)
    write_tar(first := folder / "data" / "tar/0000.tar", images_in(folder))
    for shard in range(1, MANY_SHARDS):
        os.link(first, first.with_stem(f"{shard:04}"))


def top_of(store: str, folder: Path, url: str) -> str:
    os.environ.update(KEYS, AWS_ENDPOINT_URL=url, FEEDLINE_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    return {"disk": f"{folder}/data", "http": f"{url}/data", "s3": "s3://data"}[store]


def epoch(make: Callable[[], Iterable[Any]], most_seconds: float = float("inf")) -> float:
    start, rows = time.perf_counter(), 0
    for batch in make():
        rows, seconds = rows + len(batch[0]), time.perf_counter() - start
        if seconds > most_seconds:
            break
    return rows / seconds


def dataset(work: str, top: str, names: list[str]) -> Any:
    import feedline as fl
    from feedline import vision

    if work == "files":
        rows = fl.NumpySlicesDataset({"jpg": [f"{top}/{name}" for name in names]}, shuffle=True)
        rows = rows.map(fl.transforms.ReadFile())
    elif work == "streamed":
        rows = fl.WebDataset(f"{top}/{PATTERN}", ["jpg", "cls"], shuffle=fl.Shuffle.PARTIAL)
    else:
        rows = fl.WebDataset(f"{top}/{PATTERN}", ["jpg", "cls"]).shuffle()
    steps = [vision.Decode(), vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    steps += [vision.Normalize(image_loaders.MEAN, image_loaders.STD), vision.HWC2CHW()]
    return rows.map(steps, "jpg").batch(image_loaders.BATCH)


def names_in(folder: Path) -> list[str]:
    return [str(path.relative_to(folder / "data")) for path in images_in(folder)]


def ours(work: str, store: str, folder: Path) -> float:
    import feedline as fl

    with serving(folder) as url:
        top, names = top_of(store, folder, url), names_in(folder)
        fl.transforms.ReadFile()(f"{top}/hello")
        return epoch(lambda: dataset(work, top, names).loader(seed=0))


def second_epoch(work: str, store: str, folder: Path) -> float:
    with serving(folder) as url, tempfile.TemporaryDirectory(dir=folder) as cache:
        rows = dataset(work, top_of(store, folder, url), names_in(folder))
        with rows.loader(seed=0, file_cache=None if store == "disk" else cache) as loader:
            epoch(lambda: loader)
            before = counts(url)
            speed = epoch(lambda: loader)
            if counts(url) != before:
                raise RuntimeError(f"the second epoch asked the store: {before}, then {counts(url)}")
            return speed


def requests_to_first_batch(store: str, folder: Path) -> float:
    import feedline as fl

    with serving(folder) as url:
        pattern = f"{top_of(store, folder, url)}/tar/{{0000..{MANY_SHARDS - 1:04}}}.tar"
        batches = iter(fl.WebDataset(pattern, ["jpg", "cls"], shuffle=True).batch(image_loaders.BATCH).loader(seed=0))
        next(batches)
        return counts(url)["requests"]


@functools.cache
def _recipe() -> Any:
    import torch
    from torchvision.transforms import v2

    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32)]
    return v2.Compose([*steps, v2.Normalize(image_loaders.MEAN, image_loaders.STD, inplace=True)])


def by_torchvision(jpeg: bytes) -> tuple[Any]:
    import torch
    from torchvision.io import decode_image

    return (_recipe()(decode_image(torch.frombuffer(bytearray(jpeg), dtype=torch.uint8), mode="RGB")),)


def with_webdataset(folder: Path) -> float:
    """It has no full shuffle, so this is its shuffle of shards with a buffer, over HTTP."""
    import torch
    import webdataset

    _recipe()
    with serving(folder) as url:

        def batches() -> Iterable[Any]:
            rows = webdataset.WebDataset(f"{url}/data/{PATTERN}", shardshuffle=SHARDS).shuffle(600)
            rows = rows.map(lambda sample: by_torchvision(sample["jpg"]))
            return torch.utils.data.DataLoader(rows, image_loaders.BATCH, num_workers=CORES)

        return epoch(batches, MOST_PEER_SECONDS)


def with_litdata(folder: Path) -> float:
    """The same photographs in its own chunks of 64 MB, from S3, shuffled by chunk and within chunks."""
    os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"
    import litdata
    from litdata.streaming import Cache, downloader

    # The loopback store has no TLS, and LitData has no argument for that.
    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True

    _recipe()
    if not (chunks := folder / "data" / "litdata").exists():
        chunks.mkdir()
        cache = Cache(str(chunks), chunk_bytes="64MB")
        for number, image in enumerate(images_in(folder)):
            cache[number] = image.read_bytes()
        cache.done()
        cache.merge()
    with serving(folder) as url, tempfile.TemporaryDirectory(dir=folder) as kept:
        top_of("s3", folder, url)

        def batches() -> Iterable[Any]:
            rows = litdata.StreamingDataset("s3://data/litdata", cache_dir=kept, shuffle=True, transform=by_torchvision)
            return litdata.StreamingDataLoader(rows, batch_size=image_loaders.BATCH, num_workers=CORES)

        return epoch(batches, MOST_PEER_SECONDS)


def against_the_disk(name: str, run: Callable[..., float], work: str, store: str, bar: float) -> Case:
    contenders = {f"feedline, {where}": Contender(functools.partial(run, work, where)) for where in (store, "disk")}
    return Case(name, "img/s", write_data, contenders, bar)


def against_peers(work: str) -> Case:
    contenders = {"feedline, s3": Contender(functools.partial(ours, work, "s3"))}
    contenders |= {"webdataset": Contender(with_webdataset), "LitData": Contender(with_litdata, "litdata")}
    return Case(f"remote-{work}-peers", "img/s", write_data, contenders, bar=1)


def first_batch(store: str) -> Case:
    contenders = {f"feedline, {store}": Contender(functools.partial(requests_to_first_batch, store))}
    contenders["the limit"] = Contender(lambda folder: 200)
    return Case(f"{store}-first-batch", "requests", write_many, contenders, bar=1, lower_is_better=True)


BARS = {"streamed": 0.85, "shuffled": 0.6, "files": 0.6}
STORES = ("s3", "http")
CASES = [
    *(against_the_disk(f"{store}-{work}", ours, work, store, bar) for work, bar in BARS.items() for store in STORES),
    *(against_the_disk(f"file-cache-{work}", second_epoch, work, "s3", 0.95) for work in BARS),
    *map(against_peers, ("shuffled", "files")),
    *map(first_batch, STORES),
]
