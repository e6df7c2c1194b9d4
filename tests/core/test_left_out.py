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
    for names, advice in (left_out._MODULES | left_out._MEMBERS)[owner].items():
        for name in names.split():
            with pytest.raises(AttributeError, match=re.escape(advice)):
                getattr(found, name)


def test_an_import_gives_the_advice_too():
    with pytest.raises(ImportError, match="which MnistDataset reads"):
        from feedline import KMnistDataset  # noqa: F401
    with pytest.raises(ImportError, match="cannot import name 'Nothing'"):
        from feedline import Nothing  # noqa: F401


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
