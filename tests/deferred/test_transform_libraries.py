"""torchvision's and timm's transforms give the same tensors and leave the same generators, deferred or not."""

import io
import random
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

from feedline.core import native
from feedline.deferred import Deferring
from feedline.deferred.tally import Event
from tests.deferred.pictures import both_ways, described, made_files, outcome, photograph

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the kernels")
FILES = list(made_files().values())
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
BILINEAR, BICUBIC = v1.InterpolationMode.BILINEAR, v1.InterpolationMode.BICUBIC


def seen(value):
    if isinstance(value, torch.Tensor):
        data = value.detach().contiguous().view(-1).view(torch.uint8).numpy().tobytes()
        return type(value), value.dtype, value.shape, value.stride(), value.requires_grad, data
    if isinstance(value, dict):
        value = list(value.items())
    return [seen(item) for item in value] if isinstance(value, list | tuple) else described(value)


def run(transform, file, seed, mode="RGB"):
    random.seed(seed), np.random.seed(seed), torch.default_generator.manual_seed(seed)
    result = outcome(lambda: seen(transform(Image.open(io.BytesIO(file)).convert(mode))))
    return result, random.random(), np.random.rand(), torch.rand(1).item()


def augmentations(T):
    return [
        T.RandomResizedCrop(32),
        T.RandomResizedCrop((24, 40), interpolation=BICUBIC),
        T.Resize(48),
        T.CenterCrop(60),
        T.RandomCrop(30, padding=4, pad_if_needed=True),
        T.RandomHorizontalFlip(),
        T.RandomVerticalFlip(),
        T.ColorJitter(0.4, 0.4, 0.4, 0.5),
        T.RandomGrayscale(0.5),
        T.RandomRotation(30, BILINEAR, expand=True),
        T.RandomAffine(20, (0.2, 0.2), (0.8, 1.2), 10, BICUBIC, fill=100),
        T.RandomPerspective(),
        T.GaussianBlur(3),
        T.RandAugment(),
        T.TrivialAugmentWide(interpolation=BILINEAR),
        T.AutoAugment(),
    ]


def endings(T):
    common = [
        [],
        [T.ToTensor()],
        [T.PILToTensor()],
        [T.ToTensor(), T.Normalize(MEAN, STD), T.RandomErasing()],
        [T.ToTensor(), T.Normalize([0.5], [0.5], inplace=True)],
        [T.ToTensor(), T.Normalize(MEAN, [1, 0, 1])],
        [T.PILToTensor(), T.Normalize(MEAN, STD)],
        [T.PILToTensor(), T.ConvertImageDtype(torch.float16), T.Normalize(torch.tensor(MEAN), torch.tensor(STD))],
        [v1.functional.to_tensor, T.Normalize(MEAN, STD)],
        [lambda image: v1.functional.to_tensor(image)],
    ]
    second = [
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)],
        [v2.ToImage(), v2.ToDtype(torch.bfloat16, scale=True), v2.Normalize(MEAN, STD), v2.ToPureTensor()],
        [v2.ToImage(), v2.ToDtype(torch.float64)],
        [v2.ToImage(), v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True)],
        [v2.ToImage()],
    ]
    return common + second * (T is v2)


@pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])
def test_random_recipes(T):
    with warnings.catch_warnings(action="ignore"):
        firsts, lasts = augmentations(T), endings(T)
    ran = set()
    for seed in range(150):
        rng = random.Random(seed)
        transform = T.Compose(rng.sample(firsts, rng.randint(1, 3)) + lasts[seed % len(lasts)])
        arguments = transform, rng.choice(FILES), seed, rng.choice(["RGB"] * 5 + ["L"])
        ran.update(name for event, name in both_ways(lambda: run(*arguments)) if event is Event.RAN)  # noqa: B023
    assert ran >= {"adjust_hue", "to_tensor", "ToTensor + Normalize", "transform", "blend"}
    assert T is v1 or "ToImage + ToDtype + Normalize + ToPureTensor" in ran


@pytest.mark.parametrize(
    "options",
    [
        {"is_training": True, "auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "re_prob": 0.5},
        {"is_training": True, "auto_augment": "rand-m15-n4", "interpolation": "random", "use_prefetcher": True},
        {"is_training": True, "auto_augment": "augmix-m5-w4"},
        {"is_training": True, "auto_augment": "3a", "color_jitter": 0.3, "force_color_jitter": True},
        {"is_training": False, "crop_pct": 0.9},
    ],
)
def test_timm(options):
    transform = pytest.importorskip("timm.data.transforms_factory")
    make = transform.transforms_imagenet_train if options["is_training"] else transform.transforms_imagenet_eval
    recipe = make(40, **{name: value for name, value in options.items() if name != "is_training"})
    tally = both_ways(lambda: [run(recipe, file, seed) for seed, file in enumerate(FILES * 2)])
    assert sum(count for (_, name), count in tally.items() if name.startswith("Maybe")) >= len(FILES)


def test_an_image_with_its_boxes():
    transform = v2.Compose([v2.RandomResizedCrop(30), v2.RandomHorizontalFlip(), v2.ToImage(), v2.ToDtype(torch.half)])

    def with_boxes(image):
        boxes = tv_tensors.BoundingBoxes([[1, 2, 90, 80]], format="XYXY", canvas_size=image.size[::-1])
        return transform(image, {"boxes": boxes}), transform({"image": image, "boxes": boxes})

    assert both_ways(lambda: run(with_boxes, photograph(), 0))[Event.RAN, "resize"] == 2


def test_changes_to_a_transform_and_its_hooks_are_seen():
    normalize = v1.Normalize(torch.tensor(MEAN), list(STD))
    transform, file = v1.Compose([v1.ToTensor(), normalize]), photograph()
    changes = [
        lambda: normalize.mean.add_(1),
        normalize.std.reverse,
        lambda: torch.set_default_dtype(torch.float64),
        lambda: normalize.register_forward_hook(lambda module, given, result: result.flip(1)),
    ]
    results = [run(transform, file, 0)]
    try:
        for change in changes:
            with Deferring():
                run(transform, file, 0)
            change()
            results.append(run(transform, file, 0))
            assert results[-1] != results[-2]
            both_ways(lambda: run(transform, file, 0))
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("share", [-0.37, 0.05])
def test_hue_on_a_spread_of_all_colours(share):
    colours = np.arange(0, 2**24, 13, dtype="<u4")[: 1024 * 1260].view(np.uint8).reshape(1024, 1260, 4)
    image = Image.fromarray(colours[..., :3])

    def shift():
        Image.open(io.BytesIO(FILES[0])).load()
        return hash(v1.functional.adjust_hue(image, share).tobytes())

    assert both_ways(shift)[Event.RAN, "adjust_hue"] == 1


def test_the_return_type_of_tv_tensors_is_followed_when_it_changes():
    transform = v2.Compose([v2.ToImage(), v1.ConvertImageDtype(torch.float32), v1.Normalize(MEAN, STD)])

    def types():
        first = transform(Image.open(io.BytesIO(photograph())))
        with tv_tensors.set_return_type("TVTensor"):
            return type(first), type(transform(Image.open(io.BytesIO(photograph()))))

    assert types() == (torch.Tensor, tv_tensors.Image)
    assert both_ways(types)[Event.RAN, "ToImage + ConvertImageDtype + Normalize"] == 2
