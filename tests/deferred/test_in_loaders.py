"""Deferred images in every front end and place: the batches of optimize=False, and no trace in the trainer."""

import io
import random
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, JpegImagePlugin

import feedline as fl
from feedline.core import native
from feedline.datapipes.iter import IterableWrapper
from feedline.torch import DataLoader
from tests.deferred.pictures import is_deferred, photograph

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the kernels")
COUNT = 12


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("photographs") / "class").mkdir()
    for number in range(COUNT):
        (folder / f"{number:02}.jpg").write_bytes(photograph(number))
    return sorted(map(str, folder.iterdir()))


def load(path):
    return Image.open(str(path)).convert("RGB")


def augment(image):
    left, top = random.randrange(60), int(torch.randint(40, ()))
    return np.array(image.crop((left, top, left + 70, top + 60)).resize((16, 16)))


class Photographs(torch.utils.data.Dataset):
    def __init__(self, paths, transform=augment):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(load(self.paths[index]))


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, paths, transform=augment):
        self.paths, self.transform = paths, transform

    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        for path in self.paths[info.id :: info.num_workers] if info else self.paths:
            image = load(path)
            yield self.transform(image)


def batches(loader):
    return [np.asarray(batch[0] if isinstance(batch, tuple | list) else batch).tobytes() for batch in loader]


def assert_deferred_and_equal(make):
    plain, deferred = make(optimize=False), make()
    expected = batches(plain)
    assert batches(deferred) == expected and len(expected) == COUNT // 3
    assert deferred.state_dict() == plain.state_dict()
    assert f"{COUNT} JPEG files deferred" in deferred.explain() and f"resize ({COUNT})" in deferred.explain()
    assert "Deferred images" not in plain.explain()


@pytest.mark.parametrize("kind", [Photographs, Stream])
@pytest.mark.parametrize(("workers", "start"), [(0, None), (2, "fork"), (1, "spawn")])
def test_torch_datasets(paths, kind, workers, start):
    def make(optimize=True):
        # The same batches come from forked workers, which start sooner.
        context = "fork" if start and not optimize else start
        return DataLoader(
            kind(paths), 3, num_workers=workers, multiprocessing_context=context, seed=1, optimize=optimize
        )

    assert_deferred_and_equal(make)


@pytest.mark.parametrize("workers", [0, 2])
def test_functions_in_our_own_api(paths, workers):
    dataset = fl.NumpySlicesDataset({"image": paths}).map(load, "image").map(augment, "image").batch(3)
    assert_deferred_and_equal(lambda **options: dataset.loader(seed=1, workers=workers, **options))


def test_a_generator_in_our_own_api(paths):
    dataset = fl.GeneratorDataset(lambda: ((augment(load(path)),) for path in paths), ["image"]).batch(3)
    assert_deferred_and_equal(lambda **options: dataset.loader(seed=1, **options))


@pytest.mark.parametrize("workers", [0, 2])
def test_pipes(paths, workers):
    pipe = IterableWrapper(paths).map(load).map(augment)
    assert_deferred_and_equal(lambda **options: DataLoader(pipe, 3, num_workers=workers, seed=1, **options))


def test_the_part_of_a_stock_pipeline_that_is_not_lowered(paths):
    # Here, so that spawned workers of other tests do not import it.
    from torchvision.datasets import ImageFolder
    from torchvision.transforms import CenterCrop, Compose

    def squeeze(image):
        squeezed = image.resize((9, 7))
        assert is_deferred(squeezed)
        return np.array(squeezed)

    folder = Path(paths[0]).parent
    dataset = ImageFolder(folder.parent, Compose([CenterCrop(50), squeeze]))
    loader = DataLoader(dataset, COUNT)
    expected = np.stack([CenterCrop(50)(load(path)).resize((9, 7)) for path in paths])
    assert batches(loader) == [expected.tobytes()]
    assert "lowered ImageFolder with CenterCrop" in loader.explain()


def test_webdataset(paths, tmp_path):
    webdataset = pytest.importorskip("webdataset")
    with tarfile.open(shard := tmp_path / "0.tar", "w") as archive:
        for path in paths:
            archive.add(path, Path(path).name)
    stream = webdataset.WebDataset([str(shard)], shardshuffle=False).decode("pil").to_tuple("jpg").map_tuple(augment)
    assert_deferred_and_equal(lambda **options: DataLoader(stream, 3, seed=1, **options))


def test_hugging_face(paths):
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict({"image": paths}).cast_column("image", datasets.Image())
    table.set_transform(lambda rows: {"image": [augment(image.convert("RGB")) for image in rows["image"]]})
    assert_deferred_and_equal(
        lambda **options: DataLoader(
            table, 3, collate_fn=lambda rows: [[row["image"] for row in rows]], seed=1, **options
        )
    )


@pytest.mark.parametrize("kind", [Photographs, Stream])
@pytest.mark.parametrize("workers", [0, 1])
def test_the_trainer_gets_pillows_own_images_and_functions(paths, kind, workers):
    resize, kept, count = Image.Image.resize, [], 0

    def keep(image):
        kept.append(image)
        return image.resize((20, 10))

    for batch in DataLoader(kind(paths, keep), 3, num_workers=workers, collate_fn=list):
        assert Image.Image.resize is resize and "load" not in vars(JpegImagePlugin.JpegImageFile)
        assert not any(map(is_deferred, [*batch, *kept, load(paths[0])]))
        for image in batch:
            assert image == load(paths[count]).resize((20, 10))
            count += 1
    assert count == COUNT


@pytest.mark.parametrize("workers", [0, 1])
def test_a_damaged_file_raises_inside_the_users_try_and_nothing_runs_twice(workers):
    whole = photograph()
    files = [
        whole,
        whole[:-900],
        whole[:-2],
        whole[:2000] + b"\xff\xc4\0\0" + whole[2000:],
        whole[:2000] + whole[2500:],
    ]

    class Careful:
        calls = 0

        def __len__(self):
            return len(files)

        def __getitem__(self, index):
            self.calls += 1
            try:
                image = Image.open(io.BytesIO(files[index])).convert("RGB")
            except OSError as error:
                return self.calls, str(error)
            return self.calls, image.crop((0, 0, 30, 30)).tobytes()

    direct = Careful()
    expected = [direct[index] for index in range(len(files))]
    assert "truncated" in expected[1][1]
    assert list(DataLoader(Careful(), len(files), num_workers=workers, collate_fn=list)) == [expected]


@pytest.mark.parametrize("kind", [Photographs, Stream])
@pytest.mark.parametrize("workers", [0, 1])
def test_an_error_names_the_file_that_its_sample_opened(paths, kind, workers, tmp_path):
    Image.new("RGB", (5, 5)).save(odd := tmp_path / "tiny.png")
    with pytest.raises(fl.DataError, match=r"after opening .*tiny\.png"):
        list(DataLoader(kind([paths[0], odd], lambda image: image.getpixel((9, 9))), 2, num_workers=workers))
    with pytest.raises(Exception, match="missing") as caught:
        list(DataLoader(kind([paths[0], tmp_path / "missing.jpg"]), 2, num_workers=workers))
    assert "after opening" not in str(caught.value)


def test_images_are_still_deferred_after_a_long_run_of_quick_samples(paths):
    def rows():
        yield from range(100)
        yield from (is_deferred(load(path)) for path in paths)

    class Late(torch.utils.data.IterableDataset):
        __iter__ = staticmethod(rows)

    assert all(list(DataLoader(Late(), batch_size=None))[-3:])
