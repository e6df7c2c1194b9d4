"""The sources that are laid out in folders, and MindRecord, behind URLs."""

import numpy as np
import pytest

import feedline as fl
from feedline.testing import assert_same
from tests.support import image_sets
from tests.support.cases import rows_of
from tests.support.images import write_image_folder
from tests.support.servers import http_server, s3_bucket


def write_records(root):
    fl.NumpySlicesDataset({"n": np.arange(9), "x": np.eye(9)}).save(root / "records", 2)
    (root / "records1.db").unlink()


def write_audio(root):
    import soundfile

    (root / "yes").mkdir()
    soundfile.write(root / "yes" / "1.flac", np.linspace(-1, 1, 50), 8000)


LISTED = {
    "images": (write_image_folder, fl.ImageFolderDataset),
    "audio": (write_audio, fl.AudioFolderDataset),
    "mnist": (image_sets.write_mnist, fl.MnistDataset),
    "cifar": (lambda root: image_sets.write_cifar(root / "cifar-10-batches-bin"), fl.Cifar10Dataset),
    "voc": (image_sets.write_voc, lambda root, **more: fl.VOCDataset(root, "Detection", **more)),
}
NAMED = {
    "celeba": (image_sets.write_celeba, fl.CelebADataset),
    "masks": (image_sets.write_voc, lambda root, **more: fl.VOCDataset(root, decode=True, **more)),
    "coco": (image_sets.write_coco, lambda root, **more: fl.CocoDataset(root, f"{root}/objects.json", **more)),
    "manifest": (image_sets.write_manifest, lambda root, **more: fl.ManifestDataset(f"{root}/data.manifest", **more)),
    "mindrecord": (write_records, lambda root, **more: fl.MindDataset(f"{root}/records0", **more)),
}


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def bucket():
    with s3_bucket() as bucket:
        yield bucket


@pytest.mark.parametrize("name", [*LISTED, *NAMED])
def test_s3_gives_the_rows_of_the_disk(tmp_path, bucket, name):
    write, read = (LISTED | NAMED)[name]
    write(tmp_path)
    for file, data in contents(tmp_path).items():
        bucket.put(f"{name}/{file}", data)
    assert_same(rows_of(read(f"{bucket.url}/{name}", storage_options=bucket.options)), rows_of(read(tmp_path)))


@pytest.mark.parametrize("name", NAMED)
def test_http_gives_the_rows_of_the_disk_after_a_passing_fault(tmp_path, name):
    write, read = NAMED[name]
    write(tmp_path)
    with http_server() as server:
        server.files |= contents(tmp_path)
        dataset = read(server.url)
        server.statuses.append(503)
        assert_same(rows_of(dataset), rows_of(read(tmp_path)))
        assert not server.statuses


def test_voc_classes_are_not_numbered_from_one_split_where_a_folder_cannot_be_listed(tmp_path):
    image_sets.write_voc(tmp_path)
    with http_server() as server:
        server.files |= contents(tmp_path)
        with pytest.raises(ValueError, match="name them in class_indexing"):
            fl.VOCDataset(server.url, "Detection")
        assert fl.VOCDataset(server.url, "Detection", class_indexing={"cat": 4})[0][2].tolist() == [[4]]


def test_an_image_arrives_over_a_link_that_never_carries_it_whole(tmp_path):
    image = np.random.default_rng(0).bytes(30_000)
    line = b'{"source": "a.jpg", "usage": "train", "annotation": [{"name": "cat"}]}'
    with http_server() as server:
        server.files |= {"a.jpg": image, "data.manifest": line}
        dataset = fl.ManifestDataset(f"{server.url}/data.manifest")
        server.requests.clear()
        assert dataset[0][0].tobytes() == image and len(server.requests) == 1
        server.drop_after = 20_000
        assert dataset[0][0].tobytes() == image
        assert server.requests[-1][1] > 0
