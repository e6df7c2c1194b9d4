"""Training scripts as people write them, with their own Dataset, under torch's DataLoader and under ours.

Ours has a worker for each core. torch is measured with that many and with one more, and the better counts.
"""

import functools
import json
import os
import random
import tarfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate
from benchmarks.suites.images import photographs
from benchmarks.suites.lowered import loader_class

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SECONDS = 4.0
SHARDS = 12

Script = Callable[[Path], tuple[Any, dict[str, Any]]]
"""Gives the dataset, and the DataLoader's arguments."""


def paths_in(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*/*.jpg")))


def training_transform() -> Any:
    from torchvision import transforms as T

    return T.Compose([T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(MEAN, STD)])


class Photographs:
    def __init__(self, folder: Path, transform: Callable[[Any], Any]) -> None:
        self.paths, self.transform = paths_in(folder), transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        from PIL import Image

        return self.transform(Image.open(self.paths[index]).convert("RGB")), index % 10


def own_dataset(folder: Path) -> tuple[Any, dict[str, Any]]:
    return Photographs(folder, training_transform()), {"batch_size": 64, "shuffle": True}


def timm_recipe(folder: Path) -> tuple[Any, dict[str, Any]]:
    import timm.data

    transform = timm.data.create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    return timm.data.ImageDataset(str(folder), transform=transform), {"batch_size": 64, "shuffle": True}


class Views:
    """Two large and six small views, each with colour jitter, greying and blur."""

    def __init__(self) -> None:
        from PIL import ImageFilter, ImageOps
        from torchvision import transforms as T

        def blur(image: Any) -> Any:
            return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2.0)))

        def view(size: int, scale: tuple[float, float], blurred: float, solarized: float = 0) -> Any:
            steps = [T.RandomResizedCrop(size, scale, interpolation=T.InterpolationMode.BICUBIC)]
            steps += [T.RandomHorizontalFlip(), T.RandomApply([T.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8)]
            steps += [
                T.RandomGrayscale(0.2),
                T.RandomApply([blur], blurred),
                T.RandomApply([ImageOps.solarize], solarized),
            ]
            return T.Compose([*steps, T.ToTensor(), T.Normalize(MEAN, STD)])

        self.views = [view(224, (0.4, 1), 1), view(224, (0.4, 1), 0.1, 0.2), *[view(96, (0.05, 0.4), 0.5)] * 6]

    def __call__(self, image: Any) -> list[Any]:
        return [view(image) for view in self.views]


def multi_crop(folder: Path) -> tuple[Any, dict[str, Any]]:
    return Photographs(folder, Views()), {"batch_size": 16, "shuffle": True}


def arrow_table(data: Path, folder: Path) -> None:
    import datasets

    photographs(data, folder)
    images = [{"bytes": Path(path).read_bytes(), "path": None} for path in paths_in(folder)]
    table = datasets.Dataset.from_dict({"image": images, "label": [row % 10 for row in range(len(images))]})
    datasets.disable_progress_bars()
    table.cast_column("image", datasets.Image()).save_to_disk(folder / "table")


def hugging_face(folder: Path) -> tuple[Any, dict[str, Any]]:
    import datasets

    def prepare(rows: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return {"pixel_values": [transform(image.convert("RGB")) for image in rows["image"]], "label": rows["label"]}

    dataset, transform = datasets.load_from_disk(folder / "table"), training_transform()
    dataset.set_transform(prepare)
    return dataset, {"batch_size": 64, "shuffle": True}


def tar_shards(data: Path, folder: Path) -> None:
    import io

    photographs(data, folder)
    for shard in range(SHARDS):
        with tarfile.open(folder / f"{shard:02}.tar", "w") as archive:
            for number, path in enumerate(paths_in(folder)[shard::SHARDS]):
                for suffix, content in (("jpg", Path(path).read_bytes()), ("cls", b"%d" % (number % 10))):
                    member = tarfile.TarInfo(f"{shard}-{number}.{suffix}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def web_dataset(folder: Path) -> tuple[Any, dict[str, Any]]:
    import webdataset

    shards = webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=SHARDS)
    dataset = shards.shuffle(100).decode("pil").to_tuple("jpg", "cls").map_tuple(training_transform(), None)
    return dataset, {"batch_size": 64}


class Albumented:
    def __init__(self, folder: Path) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
        import albumentations as A
        import cv2
        from albumentations.pytorch import ToTensorV2

        cv2.setNumThreads(0)
        steps = [A.RandomResizedCrop((224, 224)), A.HorizontalFlip(), A.RandomBrightnessContrast()]
        self.paths, self.transform = paths_in(folder), A.Compose([*steps, A.Normalize(MEAN, STD), ToTensorV2()])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        import cv2

        pixels = cv2.cvtColor(cv2.imread(self.paths[index]), cv2.COLOR_BGR2RGB)
        return self.transform(image=pixels)["image"], index % 10


def albumentations(folder: Path) -> tuple[Any, dict[str, Any]]:
    return Albumented(folder), {"batch_size": 64, "shuffle": True}


def coco_annotations(data: Path, folder: Path) -> None:
    """Seven made-up triangles on each photograph, which is about COCO's mean count of objects."""
    from PIL import Image

    photographs(data, folder, copies=3)
    rng, images, objects = random.Random(0), [], []
    for number, path in enumerate(paths_in(folder)):
        with Image.open(path) as image:
            width, height = image.size
        images.append({"id": number, "file_name": os.path.relpath(path, folder), "width": width, "height": height})
        for _ in range(7):
            x, y, w, h = (rng.uniform(0.1, 0.5) * side for side in (width, height, width, height))
            shape = {"bbox": [x, y, w, h], "segmentation": [[x, y, x + w, y, x, y + h]], "area": w * h / 2}
            objects.append({"id": len(objects), "image_id": number, "category_id": 1, "iscrowd": 0, **shape})
    content = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "triangle"}]}
    (folder / "instances.json").write_text(json.dumps(content))


def as_columns(samples: list[Any]) -> Any:
    return tuple(zip(*samples, strict=True))


def coco(folder: Path) -> tuple[Any, dict[str, Any]]:
    import torch
    from torchvision import datasets
    from torchvision.transforms import v2

    steps = [v2.RandomHorizontalFlip(), v2.ToImage(), v2.SanitizeBoundingBoxes(), v2.ToDtype(torch.float32, scale=True)]
    dataset = datasets.CocoDetection(folder, str(folder / "instances.json"), transforms=v2.Compose(steps))
    dataset = datasets.wrap_dataset_for_transforms_v2(dataset, target_keys=("boxes", "labels", "masks"))
    return dataset, {"batch_size": 8, "shuffle": True, "collate_fn": as_columns}


def speed(script: Script, library: str, workers: int, folder: Path) -> float:
    """Images a second, once every worker has delivered twice."""
    dataset, arguments = script(folder)
    loader = loader_class(library)(dataset, num_workers=workers, persistent_workers=True, **arguments)

    def batches() -> Iterator[Any]:
        count, end = 0, float("inf")
        while True:
            for batch in loader:
                yield batch
                count += 1
                if count == 2 * workers:
                    end = time.perf_counter() + SECONDS
                # Workers finish their batches together, so only whole laps are timed.
                if count % workers == 0 and time.perf_counter() > end:
                    return

    return rate(batches(), lambda batch: len(batch["label"] if isinstance(batch, dict) else batch[1]), 2 * workers)


def case(name: str, prepare: Callable[[Path, Path], None], script: Script, bar: float) -> Case:
    contenders = {"feedline": Contender(functools.partial(speed, script, "feedline", CORES))}
    for workers in (CORES, CORES + 1):
        contenders[f"torch, {workers} workers"] = Contender(functools.partial(speed, script, "torch", workers))
    return Case(name, "img/s", prepare, contenders, bar)


CASES = [
    case("script-own-dataset", photographs, own_dataset, 2.5),
    case("script-timm", photographs, timm_recipe, 2),
    case("script-multi-crop", photographs, multi_crop, 1.8),
    case("script-hugging-face", arrow_table, hugging_face, 2),
    case("script-webdataset", tar_shards, web_dataset, 2),
    case("script-albumentations", photographs, albumentations, 1),
    case("script-coco", coco_annotations, coco, 1),
]
