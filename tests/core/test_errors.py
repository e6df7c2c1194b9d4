import dataclasses
import json
import pickle
import traceback
from xml.etree.ElementTree import ParseError

import numpy as np
import pytest

import feedline as fl


class Own(Exception):
    def __new__(cls, code, *, hint=None):
        return super().__new__(cls)

    def __init__(self, code, *, hint=None):
        super().__init__(code)
        self.code, self.hint = code, hint

    def __str__(self):
        return f"code {self.code}"


@dataclasses.dataclass
class Record(ValueError):
    row: int


class Sealed(Exception):
    def __init_subclass__(cls):
        raise TypeError("sealed")


def raised(error, at=3, dataset=None, **settings):
    def fail(x):
        if x == at:
            raise error
        return x

    with pytest.raises(fl.DataError) as caught:
        list((dataset or fl.NumpySlicesDataset(np.arange(8), shuffle=False)).map(fail).loader(**settings))
    return caught.value


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("error", "attributes"),
    [
        (FileNotFoundError(2, "gone", "a.jpg"), {"errno": 2, "filename": "a.jpg"}),
        (KeyError("k"), {}),
        (RuntimeError("r"), {}),
        (Exception("e"), {}),
        (UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"), {"start": 0, "reason": "bad"}),
        (json.JSONDecodeError("bad", "{", 1), {"pos": 1}),
        (Own(7, hint="h"), {"code": 7}),
        (Record(4), {"row": 4}),
    ],
)
def test_a_data_error_is_also_the_original_exception(error, attributes, workers):
    caught = raised(error, workers=workers)
    for each in (caught, pickle.loads(pickle.dumps(caught))):
        assert all(isinstance(each, kind) for kind in (fl.DataError, RuntimeError, type(error)))
        assert {name: getattr(each, name) for name in attributes} == attributes
        assert "failed on index 3" in str(each)
        assert each.sample == "index 3"


@pytest.mark.parametrize("error", [StopIteration(), Sealed(), ExceptionGroup("both", [ValueError()])])
def test_what_cannot_be_combined_is_a_plain_data_error(error):
    assert type(raised(error)) is fl.DataError


def test_skipping_is_advised_only_where_it_would_help():
    assert 'on_error="skip"' in str(raised(ValueError("bad"), at=0))
    assert 'on_error="skip"' in str(raised(TypeError("None in this row")))
    assert "on_error" not in str(raised(TypeError("wrong arguments"), at=0))
    assert "on_error" not in str(raised(NameError("typo")))
    sharded = fl.NumpySlicesDataset(np.arange(8), shuffle=False).shard(2, 1)
    assert 'on_error="replace"' in str(raised(ValueError("bad"), dataset=sharded))


@pytest.mark.parametrize("workers", [0, 2])
def test_skipping_is_not_advised_where_every_sample_fails(workers):
    numbers = fl.NumpySlicesDataset(np.arange(1, 40), shuffle=False)
    with pytest.raises(fl.DataError, match="look for the cause in the pipeline") as caught:
        list(numbers.map(fl.transforms.OneHot(1)).batch(8).loader(workers=workers))
    assert "on_error" not in str(caught.value)
    assert "If only some are bad, pass on_error" in str(raised(ValueError("bad"), at=0))


def test_feedline_check_is_advised_only_for_files(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x": 1}\n{"x": 3}\n')
    assert "feedline check" in str(raised(ValueError("bad"), dataset=fl.JsonLinesDataset(tmp_path / "a.jsonl")))
    assert "feedline check" not in str(raised(ValueError("bad")))


@pytest.mark.parametrize("error", [SyntaxError("broken PNG file"), ParseError("no element found")])
def test_a_parsers_syntax_error_is_a_bad_sample_like_any_other(error):
    shown = "".join(traceback.format_exception_only(raised(error)))
    assert "failed on index 3" in shown
    assert 'on_error="skip"' in shown
