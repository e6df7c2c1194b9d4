"""MNIST and CIFAR."""

import gzip
import os
import pickle
import struct

import numpy as np
import pytest

import feedline as fl
from feedline import vision
from feedline.testing import assert_same, check
from tests.support.image_sets import cifar_images, put, write_cifar, write_mnist
from tests.support.mutation import check_mutations


def whole(dataset):
    return next(iter(dataset.batch(1000)))


def zipped(folder, keep=False):
    for path in list(folder.iterdir()):
        put(path.with_name(path.name + ".gz"), gzip.compress(path.read_bytes(), mtime=0))
        if not keep:
            path.unlink()


@pytest.mark.parametrize("layout", ["plain", "gzip", "both"])
@pytest.mark.parametrize(("source", "inside"), [(fl.MnistDataset, ""), (fl.FashionMnistDataset, "FashionMNIST/raw")])
def test_mnist_is_read_as_it_is_downloaded(tmp_path, source, inside, layout):
    images, labels = write_mnist(tmp_path / "数 据" / inside)
    if layout != "plain":
        zipped(tmp_path / "数 据" / inside, keep=layout == "both")
    dataset = source(tmp_path / "数 据", shuffle=False)
    assert_same(whole(dataset), (images, labels.astype(np.uint32)))
    assert dataset.num_classes() == 10


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], r"byte 4,719: the file ends here, but its header announces 6 x 28 x 28"),
        (lambda data: data + b"x", r"byte 4,720: the file goes on"),
        (lambda data: data[:4] + b"\xff" * 12 + data[16:], r"byte 4,720: the file ends here"),
        (lambda data: b"<html>Not Found</html>", r"byte 0: it starts with b'<html>"),
        (lambda data: gzip.compress(data)[:900], r"byte 900: its gzip data is damaged"),
        (lambda data: data[:4] + struct.pack(">I", 5) + data[8:-784], r"has 5 images, but .*labels-idx1-ubyte has 6"),
    ],
)
def test_damaged_mnist_is_refused_with_its_offset(tmp_path, damage, cause):
    write_mnist(tmp_path)
    path = tmp_path / "train-images-idx3-ubyte"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(fl.DataError, match=f"train-images-idx3-ubyte,? {cause}"):
        fl.MnistDataset(tmp_path)


def test_missing_files_are_named(tmp_path):
    write_mnist(tmp_path)
    with pytest.raises(ValueError, match="no file for usage 'test', such as t10k-images-idx3-ubyte"):
        fl.MnistDataset(tmp_path, "test")
    (tmp_path / "train-labels-idx1-ubyte").unlink()
    with pytest.raises(ValueError, match="train-images-idx3-ubyte has no file of labels"):
        fl.MnistDataset(tmp_path)
    put(tmp_path / "cifar-10-python.tar.gz", b"")
    with pytest.raises(ValueError, match="unpack cifar-10-python.tar.gz first"):
        fl.Cifar10Dataset(tmp_path)
    with pytest.raises(ValueError, match="usage must be one of"):
        fl.Cifar10Dataset(tmp_path, "val")


def python_2_pickle(planes, labels):
    """The opcodes of the published files, which Python 3 cannot write."""

    def text(value):
        return b"T" + struct.pack("<I", len(value)) + value

    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
    array += b"M" + struct.pack("<H", len(planes)) + b"M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
    array += b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89" + text(planes.tobytes()) + b"tb"
    numbers = b"](" + b"".join(b"K" + bytes([label]) for label in labels) + b"e"
    return b"\x80\x02}q\x01(" + text(b"data") + array + text(b"labels") + numbers + b"u."


@pytest.mark.parametrize("protocol", ["python 2", 2, 4, 5])
def test_the_python_edition_gives_the_rows_and_checkpoints_of_the_binary_one(tmp_path, protocol):
    images, planes = write_cifar(tmp_path / "binary"), cifar_images(6)[1]
    if protocol == "python 2":
        content = python_2_pickle(planes, range(6))
    else:
        content = pickle.dumps({b"data": planes, "labels": list(np.arange(6)), "filenames": ["a"] * 6}, protocol)
    put(tmp_path / "python" / "cifar-10-batches-py" / "data_batch_1", content)
    put(tmp_path / "python" / "cifar-10-batches-py" / "batches.meta", b"")
    binary, python = (fl.Cifar10Dataset(tmp_path / name, shuffle=False) for name in ("binary", "python"))
    for dataset in (binary, python):
        assert_same(whole(dataset), (images, np.arange(6, dtype=np.uint32)))
    python.loader().load_state_dict(binary.loader().state_dict())


def test_cifar_100_in_the_python_edition(tmp_path):
    images, planes = cifar_images(3)
    for name, rows in {"train": slice(1, 3), "test": slice(1)}.items():
        content = {"data": planes[rows], "fine_labels": [99, 5, 6][rows], "coarse_labels": np.array([19, 1, 2])[rows]}
        put(tmp_path / "cifar-100-python" / name, pickle.dumps(content))
    dataset = fl.Cifar100Dataset(tmp_path, shuffle=False)
    assert_same(whole(dataset), (images, np.array([19, 1, 2], np.uint32), np.array([99, 5, 6], np.uint32)))
    assert dataset.get_col_names() == ["image", "coarse_label", "fine_label"]
    assert len(fl.Cifar100Dataset(tmp_path, "train")) == 2


def test_a_pickle_runs_nothing(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    refused = {
        pickle.dumps({"data": MakesAFolder()}): r"it would call \w+\.mkdir",
        pickle.dumps({"data": np.array([None])}): "an array of type 'O8'",
        b"\x80\x04}r\xff\xff\xff\x7f.": "memo index",
        b"\x80\x04\x8e" + struct.pack("<Q", 2**40): "expected 1099511627776 bytes",
    }
    for content, cause in refused.items():
        put(tmp_path / "data_batch_1", content)
        with pytest.raises(fl.DataError, match=rf"data_batch_1, byte \d+: the pickle is refused: .*{cause}"):
            fl.Cifar10Dataset(tmp_path)
    assert not (tmp_path / "made").exists()


def test_a_cut_record_and_an_impossible_label_are_refused(tmp_path):
    write_cifar(tmp_path)
    data = (path := tmp_path / "data_batch_1.bin").read_bytes()
    path.write_bytes(data[:7000])
    with pytest.raises(fl.DataError, match="data_batch_1.bin, byte 6,146: the file ends 854 bytes into a record"):
        fl.Cifar10Dataset(tmp_path)
    path.write_bytes(data[:3073] + b"\x0a" + data[3074:])
    with pytest.raises(fl.DataError, match="data_batch_1.bin, byte 3,073: its label is 10, but there are 10 classes"):
        fl.Cifar10Dataset(tmp_path)


def test_mutated_files_are_read_or_refused(tmp_path):
    write_mnist(tmp_path / "plain")
    write_mnist(tmp_path / "gzip")
    zipped(tmp_path / "gzip")
    check_mutations(
        tmp_path / "plain/train-images-idx3-ubyte", lambda: fl.MnistDataset(tmp_path / "plain"), 40, range(16)
    )
    check_mutations(tmp_path / "gzip/train-labels-idx1-ubyte.gz", lambda: fl.MnistDataset(tmp_path / "gzip"), 40)
    write_cifar(tmp_path / "bin", 1)
    check_mutations(tmp_path / "bin/data_batch_1.bin", lambda: fl.Cifar10Dataset(tmp_path / "bin"), 30, range(4))
    planes = np.zeros((1, 3072), np.uint8)
    for content in (python_2_pickle(planes, [1]), *(pickle.dumps({"data": planes, "labels": [1]}, p) for p in (2, 5))):
        places = [at for at in range(len(content)) if any(content[at : at + 4])]
        check_mutations(put(tmp_path / "data_batch_1", content), lambda: fl.Cifar10Dataset(tmp_path), 200, places)


def test_cifar_augmentations_fuse_and_follow_the_one_rule(tmp_path):
    write_cifar(tmp_path, 20)
    steps = [vision.RandomCrop(32, 4), vision.RandomHorizontalFlip(), vision.Normalize([1, 2, 3], [4, 5, 6])]
    check(fl.Cifar10Dataset(tmp_path, num_shards=2, shard_id=1).map(steps, "image").batch(4))
