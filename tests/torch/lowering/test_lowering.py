"""Lowered plans against torchvision itself."""

import copy
import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageFile, ImageOps
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset, random_split
from torchvision import datasets, models
from torchvision import transforms as v1
from torchvision.transforms import InterpolationMode, v2

from feedline import DataError
from feedline.api.dataset import Dataset
from feedline.api.loader import Loader
from feedline.core import native
from feedline.plan.batching import Group
from feedline.testing import check
from feedline.torch.lowering import lower
from tests.support.images import encoded, textured, write_image_folder
from tests.support.torchvision_sets import cifar, mnist

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_image_folder(tmp_path_factory.mktemp("photos"), classes=2, each=4)


def batches(lowered, size=5, **settings):
    return Loader(lowered.collate(Group(lowered.plan, size)), seed=0, **settings)


def assert_identical(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, list | tuple):
        for one, other in zip(ours, theirs, strict=True):
            assert_identical(one, other)
    elif isinstance(ours, torch.Tensor):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    else:
        assert np.array_equal(ours, theirs)
        assert getattr(ours, "mode", None) == getattr(theirs, "mode", None)


def assert_like_torch(dataset, whole=True, collates=True):
    lowered = lower(dataset)
    assert lowered.plan is not None and lowered.whole == whole, lowered.notes
    assert_identical(list(Loader(lowered.elements())), [dataset[index] for index in range(len(dataset))])
    if collates:
        assert_identical(list(batches(lowered)), list(DataLoader(dataset, 5)))
    return lowered


def tensor_steps(T):
    return [T.ToTensor()] if T is v1 else [T.ToImage(), T.ToDtype(torch.float32, scale=True)]


DETERMINISTIC = {
    "evaluation": lambda T: [T.Resize(36), T.CenterCrop(31), *tensor_steps(T), T.Normalize([0.4], [0.2])],
    "bicubic": lambda T: [T.Resize((20, 45), InterpolationMode.BICUBIC), *tensor_steps(T)],
    "lanczos": lambda T: [T.Resize((20, 20), InterpolationMode.LANCZOS), *tensor_steps(T)],
    "nearest": lambda T: [T.Resize((50, 21), InterpolationMode.NEAREST), T.PILToTensor()],
    "pillow constant": lambda T: [T.Resize((20, 20), Image.BOX), T.PILToTensor()],
    "crop beyond the image": lambda T: [T.CenterCrop((101, 35)), *tensor_steps(T)],
    "pad with a fill": lambda T: [T.Pad((1, 2, 3, 4), fill=77), T.Resize((30, 30)), *tensor_steps(T)],
    "pad by reflection": lambda T: [T.Pad((5, 2), padding_mode="reflect"), T.Resize((30, 30)), *tensor_steps(T)],
    "certain flip": lambda T: [T.Resize((9, 9)), *tensor_steps(T), T.Normalize([1], [2]), T.RandomHorizontalFlip(1)],
    "crop of the padded size": lambda T: [T.Resize((9, 9)), T.RandomCrop((15, 13), (1, 2, 3, 4)), T.PILToTensor()],
    "half": lambda T: [T.CenterCrop(8), T.PILToTensor(), T.ConvertImageDtype(torch.half), T.Normalize([0.5], [0.3])],
    "grey": lambda T: [T.Grayscale(), T.Resize((20, 20)), *tensor_steps(T), T.Normalize([0.5], [0.3])],
    "grey thrice": lambda T: [T.Resize((20, 20)), T.Grayscale(3), *tensor_steps(T), T.Normalize(MEAN, STD)],
    "fixed turn": lambda T: [T.RandomRotation((33, 33), expand=True, fill=9), T.CenterCrop(40), T.PILToTensor()],
    "fixed warp": lambda T: [T.CenterCrop(27), T.RandomAffine((20, 20), None, (0.75, 0.75), (8, 8)), T.PILToTensor()],
    "fixed colours": lambda T: [
        T.CenterCrop(27),
        T.ColorJitter(hue=(0.25, 0.25)),
        T.RandomEqualize(1),
        T.PILToTensor(),
    ],
    "nested": lambda T: [T.Compose([T.Resize(30)]), torch.nn.Sequential(T.CenterCrop(20)), *tensor_steps(T)],
}


@pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])
@pytest.mark.parametrize("recipe", DETERMINISTIC)
def test_a_deterministic_recipe_gives_torchvisions_bytes(root, recipe, T):
    transform = T.Compose(DETERMINISTIC[recipe](T))
    for dataset in (datasets.ImageFolder(root, transform), cifar(transform), mnist(transform)):
        assert_like_torch(dataset)


@pytest.mark.parametrize("weights", [models.ResNet50_Weights.IMAGENET1K_V2, models.EfficientNet_B0_Weights.DEFAULT])
def test_presets_are_lowered_whole(root, weights):
    assert_like_torch(datasets.ImageFolder(root, weights.transforms()))


def test_real_photographs_give_torchvisions_bytes(shared_data):
    folder = datasets.ImageFolder(shared_data / "imagenet", models.ResNet18_Weights.DEFAULT.transforms())
    assert_like_torch(Subset(folder, range(0, len(folder), 10)))


def test_resizing_a_tensor_of_levels_gives_pillows_pixels(root):
    steps = [v2.ToImage(), v2.Resize((24, 24)), v2.ToDtype(torch.float32, scale=True), v2.ToPureTensor()]
    on_tensors = lower(datasets.ImageFolder(root, v2.Compose(steps)))
    on_pil = datasets.ImageFolder(root, v2.Compose([steps[1], steps[0], *steps[2:]]))
    assert on_tensors.whole and "Pillow's pixels in place of" in on_tensors.notes[1]
    assert_identical(list(batches(on_tensors)), list(DataLoader(on_pil, 5)))


def test_pil_images_stay_pil_images_and_default_collation_refuses_them(root):
    for dataset in (datasets.ImageFolder(root, v1.Resize(20)), mnist(v2.Resize(20))):
        lowered = assert_like_torch(dataset, collates=False)
        with pytest.raises(DataError, match="default_collate: batch must contain tensors"):
            list(batches(lowered))


def test_subsets_splits_and_concatenations_keep_their_order(root):
    transform = v1.Compose([v1.Resize((16, 16)), v1.ToTensor()])
    other = v1.Compose([v1.CenterCrop(16), v1.ToTensor(), v1.Normalize(MEAN, STD)])
    folder = datasets.ImageFolder(root, transform)
    joined = ConcatDataset([folder, Subset(cifar(other), [3, 3, -1]), cifar(transform, kind=datasets.CIFAR100)])
    for dataset in (
        Subset(folder, torch.tensor([7, 0, 2])),
        Subset(Subset(folder, np.array([5, 4, 1, 0])), [-1, 1]),
        ConcatDataset([folder, folder]),
        joined,
        *random_split(joined, [0.7, 0.3], torch.Generator().manual_seed(1)),
    ):
        assert_like_torch(dataset)


def test_parts_that_end_differently_are_still_joined(root):
    whole = cifar(v2.Compose(tensor_steps(v2)))
    partial = cifar(v1.Compose([v1.ToTensor(), lambda image: 1 - image]), seed=50)
    assert_like_torch(Subset(ConcatDataset([whole, partial]), [20, 1, 13, 5, 6, 23]), whole=False)


def test_a_repeated_index_is_augmented_anew():
    dataset = Subset(cifar(v1.Compose([v1.RandomResizedCrop(16), v1.ToTensor()])), [4] * 6)
    ((images, _),) = batches(lower(dataset), 6)
    assert len({image.numpy().tobytes() for image in images}) == 6


@pytest.mark.parametrize(
    "targets",
    [
        np.arange(12, dtype=np.int32),
        list(np.arange(12)),
        torch.arange(12),
        [0.5 * number for number in range(12)],
        np.eye(12, dtype=np.float32),
        torch.eye(12),
    ],
    ids=["int32", "numpy scalars", "tensor", "floats", "soft", "soft tensor"],
)
def test_replaced_targets_keep_their_type(targets):
    dataset = cifar(v1.ToTensor())
    dataset.targets = targets
    assert_like_torch(dataset)


class Brighter(v1.CenterCrop):
    def forward(self, image):
        return super().forward(image).point(lambda level: level // 2 + 100)


def hooked():
    crop = v1.CenterCrop(16)
    crop.register_forward_hook(lambda module, inputs, output: ImageOps.invert(output))
    return crop


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ([Brighter(16), v1.ToTensor()], "stopped at Brighter, since it is a subclass of CenterCrop"),
        ([hooked(), v1.ToTensor()], "stopped at CenterCrop, since it has hooks"),
        ([ImageOps.mirror, v1.ToTensor()], "stopped at mirror, since it is not from torchvision"),
        ([v1.ToTensor(), v1.Resize(9)], "stopped at Resize, since it works on scaled values"),
        ([v1.ToTensor(), v1.Normalize(MEAN, STD), v1.Pad(2)], "stopped at Pad, since it works on scaled values"),
        ([v2.ToImage(), v2.Resize(9, antialias=False)], "antialias=False is not Pillow's"),
        ([v1.Resize(9, InterpolationMode.HAMMING), v1.ToTensor()], "no hamming filter"),
        ([v1.Pad(-2), v1.ToTensor()], "stopped at Pad, since our operator refuses its arguments"),
        ([v2.ToImage(), v2.ToDtype(torch.bfloat16, scale=True)], "stopped at ToDtype"),
        ([v1.RandomApply([ImageOps.flip], 1), v1.ToTensor()], "it holds flip, and it is not from torchvision"),
        ([v1.RandomApply([v1.Grayscale()], 1), v1.ToTensor()], "it may change the number of channels"),
        ([v2.RandomChoice([v1.Pad(1), v1.Pad(2)], [1, 0]), v1.ToTensor()], "unequal weights"),
        ([v1.RandomRotation((9, 9), center=(2, 3)), v1.ToTensor()], "a center of its own"),
        ([v1.ToTensor(), v1.RandomErasing(0), v1.RandomCrop(20)], "it follows an erasing"),
        ([v1.ToTensor(), v1.RandomErasing(0, value="random"), v1.Normalize(MEAN, STD)], "an erasing with noise"),
        ([v1.FiveCrop(8), v1.Lambda(lambda crops: [v1.ToTensor()(crop) for crop in crops])], "stopped at FiveCrop"),
    ],
)
def test_the_known_prefix_is_lowered_and_the_rest_runs_as_written(root, rest, reason):
    dataset = datasets.ImageFolder(root, v1.Compose([v1.Resize((20, 20)), *rest]))
    notes = "\n".join(assert_like_torch(dataset, whole=False).notes)
    assert "lowered ImageFolder with Resize" in notes and reason in notes


def test_a_target_transform_runs_as_written():
    dataset = mnist(v1.ToTensor(), target_transform=lambda label: {"digit": label, "name": str(label)})
    lowered = lower(dataset)
    (images, labels), (expected_images, expected_labels) = (
        next(iter(batches(lowered))),
        next(iter(DataLoader(dataset, 5))),
    )
    assert not lowered.whole and torch.equal(images, expected_images)
    assert labels["name"] == expected_labels["name"] and torch.equal(labels["digit"], expected_labels["digit"])


def test_what_is_not_stock_is_never_guessed_at(root):
    class WithPaths(datasets.ImageFolder):
        pass

    named = cifar(v1.ToTensor())
    named.targets = list("abcdefghijkl")
    scaled = cifar(v1.ToTensor())
    scaled.data = scaled.data / 255
    cases = {
        "subclass of ImageFolder": WithPaths(root, v1.ToTensor()),
        "opens its files with open": datasets.ImageFolder(root, v1.ToTensor(), loader=Image.open),
        "stopped at exif_transpose": datasets.ImageFolder(root, v1.Compose([ImageOps.exif_transpose, v1.ToTensor()])),
        "has no transform": datasets.ImageFolder(root),
        "TensorDataset runs as written": ConcatDataset([cifar(v1.ToTensor()), TensorDataset(torch.zeros(3))]),
        "only ImageFolder, CIFAR and MNIST": datasets.FakeData(transform=v1.ToTensor()),
        "indices of the Subset": Subset(cifar(v1.ToTensor()), [0, 12]),
        "is empty": Subset(cifar(v1.ToTensor()), []),
        "targets of CIFAR10": named,
        "8-bit images": scaled,
    }
    for reason, dataset in cases.items():
        lowered = lower(dataset)
        assert lowered.plan is None and not lowered.whole and reason in lowered.notes[0]


def test_files_of_every_kind_decode_as_under_torchvision(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    pixels = textured(40, 50)
    image = Image.fromarray(pixels)
    image.convert("L").save(tmp_path / "a" / "grey.jpg")
    image.convert("CMYK").save(tmp_path / "a" / "cmyk.jpg")
    image.save(tmp_path / "a" / "progressive é.jpg", progressive=True)
    image.save(tmp_path / "a" / "really a png.jpg", "PNG")
    image.convert("P").save(tmp_path / "a" / "palette.png")
    Image.fromarray(textured(40, 50, 4)).save(tmp_path / "a" / "alpha.png")
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 3).save(tmp_path / "a" / "deep.png")
    (tmp_path / "a" / "cut short.jpg").write_bytes(encoded(pixels)[:-400])
    dataset = datasets.ImageFolder(tmp_path, v1.Compose([v1.CenterCrop(38), v1.ToTensor()]))
    with pytest.raises(DataError, match="cut short.jpg.*the file ends after"):
        list(batches(lower(dataset)))
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_like_torch(dataset)


def test_images_of_unequal_size_are_named(root):
    with pytest.raises(DataError, match=r"\(3, 40, 90\) in .*0.jpg, but \(3, 47, 85\) in .*1.jpg"):
        list(batches(lower(datasets.ImageFolder(root, v1.ToTensor()))))


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_a_batch_is_the_memory_that_the_kernel_wrote(root, monkeypatch):
    from feedline.core import workspace

    allocated = []
    monkeypatch.setattr(workspace, "allocate", lambda *spec: allocated.append(np.empty(*spec)) or allocated[-1])
    folder = datasets.ImageFolder(root, v1.Compose([v1.RandomResizedCrop(16), v1.ToTensor(), v1.Normalize(MEAN, STD)]))
    for dataset in (folder, ConcatDataset([folder, folder])):
        allocated.clear()
        ((images, _),) = batches(lower(dataset), len(dataset), workers=0)
        (written,) = [array for array in allocated if array.dtype == np.float32]
        assert images.data_ptr() == written.ctypes.data


def test_a_lowered_plan_obeys_the_one_rule(root):
    transform = v1.Compose([v1.RandomResizedCrop(16), v1.RandomHorizontalFlip(), v1.ToTensor()])
    dataset = random_split(ConcatDataset([datasets.ImageFolder(root, transform), cifar(transform)]), [15, 5])[0]
    check(Dataset(pickle.loads(pickle.dumps(lower(dataset).plan))).shuffle().batch(4))


def test_a_state_follows_a_moved_folder_but_not_another_recipe(root, tmp_path):
    def loader(folder, std):
        steps = [v1.RandomResizedCrop(16), v1.ToTensor(), v1.Normalize(MEAN, std)]
        return batches(lower(datasets.ImageFolder(folder, v1.Compose(steps))))

    state = loader(root, STD).state_dict()
    loader(shutil.copytree(root, tmp_path / "moved"), STD).load_state_dict(state)
    with pytest.raises(ValueError, match="Normalize"):
        loader(root, MEAN).load_state_dict(state)


EDITS = {
    "transform": lambda subset, stock: setattr(stock, "transform", copy.deepcopy(stock.transform)),
    "a size": lambda subset, stock: setattr(stock.transform.transforms[0], "size", (8, 8)),
    "one more step": lambda subset, stock: stock.transform.transforms.insert(0, v1.Pad(1)),
    "target_transform": lambda subset, stock: setattr(stock, "target_transform", float),
    "indices": lambda subset, stock: subset.indices.reverse(),
    "a label": lambda subset, stock: (
        stock.samples.__setitem__(0, (stock.samples[0][0], 1))
        if hasattr(stock, "samples")
        else stock.targets.__setitem__(0, 7)
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edits_to_the_dataset_are_noticed(root, edit):
    for make in (lambda transform: datasets.ImageFolder(root, transform), cifar, mnist):
        stock = make(v1.Compose([v1.RandomResizedCrop(16), v1.ToTensor()]))
        subset = Subset(stock, [0, 1, 2])
        lowered = lower(subset)
        list(batches(lowered))
        assert not lowered.changed()
        EDITS[edit](subset, stock)
        assert lowered.changed()
