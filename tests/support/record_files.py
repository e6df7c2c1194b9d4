"""Small files of each streamed format, written without feedline's writers, in which row n holds the number n."""

import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import feedline as fl
from feedline.formats.records.example_message import example_class
from feedline.formats.records.tfrecord_framing import frame

FORMATS = ("txt", "csv", "jsonl", "parquet", "tfrecord", "tar")


def example(**features):
    """Each feature is a list of ints, floats or bytes."""
    message = example_class()()
    for name, values in features.items():
        feature = message.features.feature[name]
        if values:
            kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
            getattr(feature, kind).value.extend(values)
    return message.SerializeToString(deterministic=True)


def tar_of(members, format=tarfile.PAX_FORMAT):
    target = io.BytesIO()
    with tarfile.open(fileobj=target, mode="w", format=format) as archive:
        for name, data in members:
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return target.getvalue()


def parquet_of(columns, **options):
    target = io.BytesIO()
    pq.write_table(pa.table(columns), target, **options)
    return target.getvalue()


def content(kind, numbers, padding=0):
    notes = {n: f"note {n}" + "." * padding for n in numbers}
    if kind == "txt":
        return "".join(f"{n} {note}\n" for n, note in notes.items()).encode()
    if kind == "csv":
        return "".join(["n,note\n", *(f'{n},"{note},\n""so"""\n' for n, note in notes.items())]).encode()
    if kind == "jsonl":
        return "".join(json.dumps({"n": n, "note": note}) + "\n" for n, note in notes.items()).encode()
    if kind == "parquet":
        columns = {"n": list(notes), "note": list(notes.values())}
        return parquet_of(columns, row_group_size=max(1, len(notes) // 2), write_page_checksum=True)
    if kind == "tfrecord":
        return b"".join(frame(example(n=[n], note=[note.encode()])) for n, note in notes.items())
    return tar_of(item for n, note in notes.items() for item in ((f"{n}.n", b"%d" % n), (f"{n}.note", note.encode())))


def write_parts(folder, kind, sizes, pack=bytes, padding=0):
    """Files of these numbers of rows, which count on from file to file. Returns their glob."""
    folder.mkdir(exist_ok=True, parents=True)
    for part, end in enumerate(np.cumsum(sizes).tolist()):
        (folder / f"{part:03}.{kind}").write_bytes(pack(content(kind, range(end - sizes[part], end), padding)))
    return str(folder / f"*.{kind}")


def open_files(kind, paths, shuffle=False, **arguments):
    if kind == "csv":
        return fl.CSVDataset(paths, column_types={"n": "int64"}, shuffle=shuffle, **arguments)
    readers = {"txt": fl.TextFileDataset, "jsonl": fl.JsonLinesDataset, "parquet": fl.ParquetDataset}
    readers |= {"tfrecord": fl.TFRecordDataset, "tar": fl.WebDataset}
    return readers[kind](paths, shuffle=shuffle, **arguments)


def number_of(row):
    return int(row[0].split()[0] if isinstance(row[0], str | bytes) else row[0].item())


def numbers_of(dataset, **settings):
    with dataset.loader(**{"seed": 0} | settings) as loader:
        return [number_of(row) for row in loader]
