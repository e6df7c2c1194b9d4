"""Files that are read from front to back: CSV, TFRecord and tar."""

import functools
import io
import itertools
import random
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks import image_loaders
from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.suites.images import photographs

FLOATS = 20
CSV_BATCH, EXAMPLE_BATCH = 50, 256
SHARDS = 8


def speed(batches: Iterable[Any], most_rows: int, batch: int) -> float:
    """Each library gets as many rows as it reads in a few seconds."""
    return rate(itertools.islice(batches, most_rows // batch), lambda columns: len(columns[0]), warm_up=20)


def write_csv(data: Path, folder: Path) -> None:
    rng = random.Random(0)
    rows = [",".join([str(rng.randrange(10)), *(f"{rng.gauss():.6f}" for _ in range(FLOATS))]) for _ in range(20_000)]
    with open(folder / "table.csv", "w") as file:
        print("label", *(f"f{number}" for number in range(FLOATS)), sep=",", file=file)
        for _ in range(75):
            print(*rows, sep="\n", file=file)


def csv_feedline(folder: Path) -> float:
    import feedline as fl

    rows = fl.CSVDataset(folder / "table.csv", column_defaults=[0] + [0.0] * FLOATS, shuffle=False)
    return speed(rows.batch(CSV_BATCH).loader(), 1_500_000, CSV_BATCH)


def csv_pyarrow(block_size: int, folder: Path) -> float:
    """Its streaming reader, with each block cut into NumPy batches by hand. A block's last batch may be short."""
    import pyarrow as pa
    from pyarrow import csv

    def batches() -> Iterable[Any]:
        types = {"label": pa.int32()} | {f"f{number}": pa.float32() for number in range(FLOATS)}
        reading, converting = csv.ReadOptions(block_size=block_size), csv.ConvertOptions(column_types=types)
        for block in csv.open_csv(folder / "table.csv", reading, convert_options=converting):
            columns = [column.to_numpy() for column in block.columns]
            for start in range(0, len(block), CSV_BATCH):
                yield [column[start : start + CSV_BATCH] for column in columns]

    return speed(batches(), 1_500_000, CSV_BATCH)


def csv_tensorflow(at_once: int, folder: Path) -> float:
    import tensorflow as tf

    lines = tf.data.TextLineDataset(str(folder / "table.csv"), buffer_size=2**22).skip(1).batch(at_once)
    rows = lines.map(lambda text: tf.io.decode_csv(text, [0] + [0.0] * FLOATS), num_parallel_calls=tf.data.AUTOTUNE)
    rows = rows if at_once == CSV_BATCH else rows.rebatch(CSV_BATCH)
    return speed(rows.prefetch(tf.data.AUTOTUNE).as_numpy_iterator(), 200_000, CSV_BATCH)


def csv_mindspore(folder: Path) -> float:
    import mindspore.dataset as ds

    defaults = [0] + [0.0] * FLOATS
    rows = ds.CSVDataset(str(folder / "table.csv"), ",", defaults, shuffle=False, num_parallel_workers=CORES)
    return speed(rows.batch(CSV_BATCH).create_tuple_iterator(num_epochs=1, output_numpy=True), 50_000, CSV_BATCH)


def record(**lists: tuple[str, list[Any]]) -> bytes:
    from feedline.formats.records.example_message import example_class
    from feedline.formats.records.tfrecord_framing import frame

    example = example_class()()
    for name, (kind, values) in lists.items():
        getattr(example.features.feature[name], f"{kind}_list").value.extend(values)
    return frame(example.SerializeToString())


def write_examples(data: Path, folder: Path) -> None:
    rng = random.Random(0)
    records = b"".join(
        record(
            label=("int64", [rng.randrange(10)]),
            ids=("int64", [rng.randrange(50_000) for _ in range(8)]),
            values=("float", [rng.gauss() for _ in range(FLOATS)]),
        )
        for _ in range(20_000)
    )
    for shard in range(SHARDS):
        (folder / f"{shard}.tfrecord").write_bytes(records * 15)


def examples_feedline(folder: Path) -> float:
    import feedline as fl

    return speed(fl.TFRecordDataset(folder, shuffle=False).batch(EXAMPLE_BATCH).loader(), 2_400_000, EXAMPLE_BATCH)


def examples_tensorflow(folder: Path) -> float:
    import tensorflow as tf

    shapes = {"ids": (8, tf.int64), "label": (1, tf.int64), "values": (FLOATS, tf.float32)}
    features = {name: tf.io.FixedLenFeature([size], kind) for name, (size, kind) in shapes.items()}
    records = tf.data.TFRecordDataset(sorted(map(str, folder.iterdir())), buffer_size=2**22).batch(EXAMPLE_BATCH)
    rows = records.map(lambda batch: tuple(tf.io.parse_example(batch, features).values()), tf.data.AUTOTUNE)
    return speed(rows.prefetch(tf.data.AUTOTUNE).as_numpy_iterator(), 600_000, EXAMPLE_BATCH)


def write_jpegs(kind: str, data: Path, folder: Path) -> None:
    photographs(data, folder / "folder", 20)
    paths = sorted((folder / "folder").glob("*/*"))
    classes = sorted({path.parent for path in paths})
    for shard in range(SHARDS):
        samples = [(path.read_bytes(), classes.index(path.parent)) for path in paths[shard::SHARDS]]
        if kind == "tfrecord":
            records = (record(image=("bytes", [image]), label=("int64", [label])) for image, label in samples)
            (folder / f"{shard}.tfrecord").write_bytes(b"".join(records))
            continue
        with tarfile.open(folder / f"{shard}.tar", "w") as archive:
            for number, (image, label) in enumerate(samples):
                for extension, content in (("jpg", image), ("cls", b"%d" % label)):
                    member = tarfile.TarInfo(f"{shard}-{number}.{extension}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def jpegs(kind: str, folder: Path) -> float:
    """Fully shuffled, like the folder. The index is built before the first batch, and so is not timed."""
    import feedline as fl
    from feedline import vision

    source = {"tfrecord": fl.TFRecordDataset, "tar": fl.WebDataset}[kind](folder / f"*.{kind}", shuffle=True)
    steps = [vision.Decode(), vision.RandomResizedCrop(224), vision.RandomHorizontalFlip()]
    steps += [vision.Normalize(image_loaders.MEAN, image_loaders.STD), vision.HWC2CHW()]
    loader = source.map(steps).batch(image_loaders.BATCH).loader(seed=0)
    return rate((columns[0] for columns in loader), len, warm_up=2)


def jpeg_folder(folder: Path) -> float:
    return rate(image_loaders.feedline(folder / "folder", True), len, warm_up=2)


def jpeg_case(kind: str) -> Case:
    contenders = {"feedline": Contender(functools.partial(jpegs, kind)), "feedline, a folder": Contender(jpeg_folder)}
    return Case(f"{kind}-jpeg", "img/s", functools.partial(write_jpegs, kind), contenders, bar=0.9)


CSV = {
    "feedline": Contender(csv_feedline),
    "pyarrow": Contender(functools.partial(csv_pyarrow, 2**20)),
    "pyarrow, 4 MB blocks": Contender(functools.partial(csv_pyarrow, 2**22)),
    "tf.data": Contender(functools.partial(csv_tensorflow, CSV_BATCH), "tensorflow"),
    "tf.data, parsing in bulk": Contender(functools.partial(csv_tensorflow, 40 * CSV_BATCH), "tensorflow"),
    "MindSpore": Contender(csv_mindspore, "mindspore"),
}
EXAMPLES = {"feedline": Contender(examples_feedline), "tf.data": Contender(examples_tensorflow, "tensorflow")}
CASES = [
    Case("csv", "rows/s", write_csv, CSV, bar=0.8),
    Case("tfrecord-numbers", "rows/s", write_examples, EXAMPLES, bar=1),
    jpeg_case("tfrecord"),
    jpeg_case("tar"),
]
