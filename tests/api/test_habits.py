import inspect

import pytest
import torch

import feedline as fl

DATA = fl.NumpySlicesDataset({"x": range(4)})
OF_TORCH = set(inspect.signature(torch.utils.data.DataLoader.__init__).parameters) - {"self", "dataset", "timeout"}


@pytest.mark.parametrize("name", sorted(OF_TORCH))
def test_each_argument_of_torchs_loader_gets_advice(name):
    with pytest.raises(TypeError, match=rf"^loader\(\) has no argument {name}\. \w"):
        DATA.loader(**{name: None})


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: DATA.loader(batch_size=2, seed=0, num_workers=2), r"batch\(32\).*\n.*Pass workers"),
        (lambda: DATA.batch(2, drop_last=True), "drop_remainder=True"),
        (lambda: DATA.shuffle(seed=0), "Pass seed to loader"),
        (lambda: fl.ImageFolderDataset("photos", transform=print), r"^ImageFolderDataset\(\).*dataset\.map"),
        (lambda: fl.mix([DATA, DATA], num_workers=2), "Pass workers"),
        (lambda: fl.Loader(DATA), r"dataset\.loader\(\)"),
        (lambda: DATA.loader(sede=0), "unexpected keyword argument 'sede'"),
    ],
)
def test_so_do_sources_and_steps(call, advice):
    with pytest.raises(TypeError, match=advice):
        call()


def test_a_subclass_may_take_those_names():
    class Own(fl.NumpySlicesDataset):
        def __init__(self, transform, **options):
            super().__init__([transform(options["batch_size"])])

    assert [int(x) for (x,) in Own(transform=abs, batch_size=-3)] == [3]
