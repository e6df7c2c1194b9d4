"""What every operator promises, whatever it computes."""

import copy
import importlib
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.core.columns import as_value, stacked
from feedline.core.rng import Rng
from feedline.core.spec import Spec
from feedline.core.transform import Transform
from feedline.testing import assert_same, check

MODULES = ("transforms", "vision", "video", "text", "audio", "feature")
CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("table_*.py"))
    for case in importlib.import_module(f"tests.operators.{path.stem}").CASES
]


@pytest.fixture(scope="module")
def operator_of(tmp_path_factory):
    made = {}

    def operator(case):
        if isinstance(case.operator, Transform):
            return case.operator
        if id(case) not in made:
            made[id(case)] = case.operator(tmp_path_factory.mktemp("operator"))
        return made[id(case)]

    return operator


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


class Rows(fl.Source):
    def __init__(self, rows, names):
        self.rows, self.columns = rows, tuple(names)

    @property
    def builtin(self):
        return True  # So that it runs on threads, in chunks, as a built-in source does.

    def __len__(self):
        return len(self.rows)

    def read(self, indices):
        return [stacked([self.rows[index][at] for index in indices]) for at in range(len(self.columns))]

    def __repr__(self):
        return "Rows()"


def pipeline(operator, case, rows):
    names = list(getattr(operator, "input_columns", None) or (f"in{at}" for at in range(len(rows[0]))))
    width = len(operator.run(case.rows[0], Rng(0)))
    outputs = names if width == len(names) else [f"out{at}" for at in range(width)]
    return fl.from_source(Rows(rows, names)).map(operator, names, outputs)


@pytest.mark.parametrize("module", MODULES)
def test_each_exported_operator_has_a_case(module, operator_of):
    package = importlib.import_module(f"feedline.{module}")
    exported = (getattr(package, name) for name in package.__all__)
    operators = {item for item in exported if isinstance(item, type) and issubclass(item, Transform)}
    assert operators
    assert not sorted(kind.__name__ for kind in operators - {type(operator_of(case)) for case in CASES})


@each(CASES)
def test_it_keeps_the_one_rule(case, operator_of):
    check(pipeline(operator_of(case), case, list(case.rows)), workers=(2,), executor="threads")


def chunk_form_results(operator, rows):
    """For each row, or None if the chunk form does not take these rows."""
    columns = Rows(rows, range(len(rows[0]))).read(range(len(rows)))
    keys = {"keys": np.arange(len(rows), dtype=np.uint64)} if operator.random else {}
    whole = operator.compute_chunk(*columns, **keys)
    if whole is NotImplemented:
        return None
    return list(zip(*(whole if isinstance(whole, tuple) else [whole]), strict=True))


@pytest.mark.parametrize("module", MODULES)
def test_each_chunk_form_is_reached_and_equals_its_row_form(module, operator_of):
    declared, compared = set(), set()
    for case in CASES:
        operator, rows = operator_of(case), list(case.rows) * 2
        if type(operator).__module__.split(".")[1] != module or type(operator).compute_chunk is Transform.compute_chunk:
            continue
        declared.add(operator.label)
        for at, together in enumerate(chunk_form_results(operator, rows) or ()):
            alone = operator.run(rows[at], Rng(at))
            assert_same([*map(as_value, together)], [*map(as_value, alone)], f"{case.id}, row {at}")
            compared.add(operator.label)
    assert compared == declared, "each needs a case with rows that its chunk form takes"


@each(CASES)
def test_it_leaves_its_input_alone_and_survives_pickling(case, operator_of):
    operator = operator_of(case)
    twin = pickle.loads(pickle.dumps(operator))
    assert repr(twin) == repr(operator)
    for key, row in enumerate(case.rows):
        given = copy.deepcopy(row)
        assert_same(twin.run(given, Rng(key)), operator.run(given, Rng(key)))
        operator(*given)
        assert_same(given, row)


@each(CASES)
def test_its_declared_shape_and_type_are_the_actual_ones(case, operator_of):
    operator = operator_of(case)
    for key, row in enumerate(case.rows):
        results = operator.run(row, Rng(key))
        for given in ([Spec.of(value) for value in row], [Spec()] * len(row)):
            declared = operator.output_spec(*given) or (Spec(),) * len(results)
            for spec, result in zip(declared if isinstance(declared, tuple) else [declared], results, strict=True):
                if any(given_spec.shape is not None for given_spec in given):
                    assert all(getattr(spec, field) is not None for field in case.knows.split()), spec
                if spec.shape is not None:
                    assert len(spec.shape) == np.ndim(result)
                    assert all(
                        side in (None, actual) for side, actual in zip(spec.shape, np.shape(result), strict=True)
                    )
                if spec.dtype is not None:
                    actual = np.asarray(result).dtype
                    assert actual == spec.dtype or actual.kind == spec.dtype.kind == "U"


@each([case for case in CASES if case.wrong is not None])
def test_wrong_input_names_the_operator_what_it_got_and_the_fix(case, operator_of):
    operator = operator_of(case)
    with pytest.raises(fl.DataError) as caught:
        list(pipeline(operator, case, [case.wrong]).loader(workers=0))
    message = str(caught.value)
    assert any(part.label in message for part in operator.expand()), message
    assert isinstance(caught.value.__cause__, TypeError | ValueError), message
    assert case.says
    for pattern in case.says:
        assert re.search(pattern, message), message
