import importlib
import re

import pytest

import feedline as fl
from feedline.core import left_out

OWNERS = {
    "Dataset": fl.NumpySlicesDataset([1]),
    "Sampler": fl.RandomSampler(),
    "Schema": fl.Schema(),
    "DatasetCache": fl.DatasetCache(),
}


@pytest.mark.parametrize("owner", [*left_out._MODULES, *left_out._MEMBERS])
def test_each_name_is_absent_and_says_what_to_do(owner):
    found = OWNERS[owner] if owner in OWNERS else importlib.import_module(f"feedline.{owner}".rstrip("."))
    table = (left_out._MODULES | left_out._MEMBERS)[owner] | left_out._FROM_TORCH.get(owner, {})
    for names, advice in table.items():
        for name in names.split():
            with pytest.raises(AttributeError, match=re.escape(advice)):
                getattr(found, name)


def test_an_import_gives_the_advice_too():
    with pytest.raises(ImportError, match="which MnistDataset reads"):
        from feedline import KMnistDataset  # noqa: F401
    with pytest.raises(ImportError, match="cannot import name 'Nothing'"):
        from feedline import Nothing  # noqa: F401


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("import feedline.engine as de", "are in feedline itself"),
        ("from feedline.engine.datasets import Dataset", "are in feedline itself"),
        ("from feedline import samplers", "are in feedline itself"),
        ("from feedline.callback import DSCallback", "set_epoch"),
        ("import feedline.transforms.vision.c_transforms", "are in feedline.vision"),
        ("import feedline.vision.py_transforms_util", "Call an operator"),
        ("import feedline.nothing", "No module named 'feedline.nothing'"),
        ("import json.engine", "No module named 'json.engine'"),
    ],
)
def test_so_does_the_import_of_a_module(line, advice):
    with pytest.raises(ImportError, match=advice):
        exec(line, {})


def test_map_takes_callbacks_only_if_there_are_none():
    data, cast = fl.NumpySlicesDataset([1]), fl.transforms.TypeCast("int8")
    assert data.map(cast, callbacks=[]).to_json() == data.map(cast).to_json()
    with pytest.raises(ValueError, match="set_epoch"):
        data.map(cast, callbacks=object())


@pytest.mark.parametrize("name", ["dataset_size", "source_len"])
def test_setting_the_size_warns_that_it_changes_nothing(name, recwarn):
    data = fl.NumpySlicesDataset([1, 2, 3])
    setattr(data, name, None)
    assert not recwarn
    with pytest.warns(fl.FeedlineWarning, match="take\\(count\\)") as caught:
        setattr(data, name, 2)
    assert (caught[0].filename, getattr(data, name), len(data)) == (__file__, 2, 3)


def test_other_errors_of_an_attribute_stay_as_they_are():
    class Own(fl.Sampler):
        @property
        def size(self):
            return self.typo

    with pytest.raises(AttributeError, match="no attribute 'typo'"):
        _ = Own().size


def test_an_operator_has_no_device_unless_it_is_given_one():
    operator = fl.vision.Decode()
    with pytest.raises(AttributeError, match="run on the CPU"):
        operator.device("Ascend")
    operator.device = "mine"
    assert operator.device == "mine"
