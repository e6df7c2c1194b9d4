import itertools
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import feedline as fl
from bindings import build_schema
from feedline import vision
from feedline.api.plan_files.catalogue import catalogue
from feedline.core.rng import Rng
from feedline.testing import assert_same
from tests.operators.test_every_operator import CASES
from tests.support import cases
from tests.support.plans import Jitter, generated, numbers

pytestmark = pytest.mark.filterwarnings("ignore::feedline.FeedlineWarning")

VALIDATOR = jsonschema.Draft202012Validator(json.loads(build_schema.PATH.read_text()))


def round_trip(dataset):
    text = dataset.to_json()
    VALIDATOR.validate(json.loads(text))
    loaded = fl.from_json(text)
    assert loaded.to_json() == text
    ours, theirs = dataset.loader(seed=1), loaded.loader(seed=1)
    assert_same(list(itertools.islice(theirs, 20)), list(itertools.islice(ours, 20)))
    assert theirs.state_dict() == ours.state_dict()
    return text


def plan(*steps):
    source = {"op": "NumpySlicesDataset", "args": {"data": [1, 2]}}
    return json.dumps({"feedline_plan": 1, "steps": [source, *steps]})


def test_the_schema_is_up_to_date():
    assert build_schema.PATH.read_text() == build_schema.build(), "run bindings/build_schema.py"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_every_operator(case, tmp_path):
    operator = case.operator if isinstance(case.operator, fl.Transform) else case.operator(tmp_path)
    names = list(operator.input_columns or (f"in{at}" for at in range(len(case.rows[0]))))
    width = len(operator.run(case.rows[0], Rng(0)))
    values = [[np.asarray(value) if isinstance(value, Image.Image) else value for value in row] for row in case.rows]
    rows = fl.PaddedDataset([dict(zip(names, row, strict=True)) for row in values])
    dataset = rows.map(operator, names, names if width == len(names) else [f"out{at}" for at in range(width)])
    if operator.user_code:
        with pytest.raises(ValueError, match="holds no Python code"):
            dataset.to_json()
    else:
        round_trip(dataset)


@pytest.mark.parametrize("name", sorted(name for name in catalogue().sources if cases.load_cases(name)))
def test_every_source_of_the_sample_files(name):
    round_trip(cases.open_case(next(case for case in cases.load_cases(name).values() if "quirk" not in case)))


def test_the_other_sources(tmp_path):
    for kind, source in (("parquet", fl.ParquetDataset), ("tar", fl.WebDataset)):
        numbers(5).save(tmp_path / f"a.{kind}", file_type=kind)
        round_trip(source(tmp_path / f"a.{kind}", shuffle=True))
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n{"a": 2}\n')
    assert "hush" not in round_trip(fl.JsonLinesDataset([tmp_path / "a.jsonl"], storage_options={"secret": "hush"}))
    round_trip(fl.from_arrow(pa.table({"a": ["x", "y"], "b": [[1], [2, 3]]})))
    round_trip(fl.NumpySlicesDataset(([float("nan"), -float("inf")], [b"\xff", b""], np.array([1, 2], ">u2"))))
    sampler = fl.DistributedSampler(2, 1)
    sampler.add_child(fl.WeightedRandomSampler([1, 2, 3], 9))
    round_trip(fl.NumpySlicesDataset({"$odd": range(3)}, sampler=sampler))


def test_every_step():
    fl.config.set_seed(5)
    ids = fl.NumpySlicesDataset({"ids": [list(range(1 + n % 6)) for n in range(40)]})
    other = numbers(30).rename(["x", "y"], ["u", "v"]).cache(memory="1MB")
    datasets = [
        (numbers(30).shuffle().split([0.5, 0.5])[1] + numbers(3)).zip(other).repeat(2).skip(1).take(25).shard(2, 1),
        fl.mix([numbers(9), numbers(9).map(fl.transforms.TypeCast(np.int64))], [1, 2]).project("x").sample_with(1),
        ids.padded_batch(3, pad_info={"ids": ([None], -1)}).unbatch().batch(2, ragged="ids"),
        ids.bucket_batch_by_length("ids", [3], [2, 4]),
        ids.apply(lambda dataset: dataset.batch_by_size(12, "ids")),
        ids.pack(8, "ids"),
        numbers(9).use_sampler(fl.SequentialSampler(2)).add_sampler(fl.RandomSampler()),
        ids.map(fl.transforms.Duplicate(), "ids", ["ids", "labels"])
        .zip(numbers(40))
        .pack(8, "ids", aligned={"labels": -100}, strategy="best_fit", window=9, keep=["x"])
        .batch(2)
        .map(fl.text.PaddingFree()),
    ]
    fl.config.set_seed(6)
    texts = "".join(map(round_trip, datasets))
    assert [name for name in catalogue().steps if f'"op": "{name}"' not in texts] == []


def test_a_later_change_to_a_list_of_operators_is_not_in_the_plan():
    operators = [fl.transforms.TypeCast("int8")]
    dataset = numbers(3).map(operators)
    operators.append(fl.transforms.OneHot(3))
    round_trip(dataset)


def test_columns_keep_their_order_through_a_tool_that_sorts_keys():
    text = fl.NumpySlicesDataset({"x": [1], "t": [2]}).to_json()
    assert fl.from_json(json.dumps(json.loads(text), sort_keys=True)).get_col_names() == ["x", "t"]


def test_the_stored_sample_of_version_1_still_gives_its_batches():
    dataset = fl.from_json(Path(__file__).with_name("plan-1.json").read_text())
    assert [[image.tolist(), label.tolist()] for image, label in dataset.loader(seed=0)] == [
        [[[[[50, 51]]], [[[16, 17]]], [[[65, 66]]]], [0, 1, 1]],
        [[[[[84, 85]]], [[[0, 0]]]], [2, 9]],
    ]


@pytest.mark.parametrize(
    ("dataset", "name"),
    [
        (numbers(3).map([vision.Decode(), round_trip]), "round_trip"),
        (numbers(3).map(Jitter()), "Jitter"),
        (numbers(3).filter(round_trip), r"filter\(round_trip\)"),
        (numbers(3) + generated(3), "GeneratorDataset"),
        (numbers(3).batch(2, collate_fn=round_trip), "round_trip"),
    ],
)
def test_python_code_is_refused_by_name(dataset, name):
    with pytest.raises(ValueError, match=f"cannot hold {name}"):
        dataset.to_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plan.json", "not JSON"),
        ('{"steps": []}', "not a plan"),
        ('{"feedline_plan": 2}', "needs a newer feedline"),
        ("[" * 100_000, "nested"),
        (plan({"op": "bach"}), "step 1 .*did you mean 'batch'"),
        (plan({"op": "batch", "args": {"size": 1}}), "no argument of batch named 'size'"),
        (plan({"op": "batch", "args": {"batch_size": 0}}), r"step 1 \(batch\): batch_size must be at least 1"),
        (plan({"op": "save", "args": {"file_name": "x"}}), "no step named 'save'"),
        (plan({"op": "split", "args": {"sizes": [1, 1]}}), "part must be"),
        (plan({"op": "take", "args": {"count": {"$array": "AA==", "dtype": "object", "shape": []}}}), "data type"),
        (
            plan(
                {
                    "op": "concat",
                    "args": {
                        "datasets": {"$dataset": [{"op": "CSVDataset", "args": {"dataset_files": "reference://x"}}]}
                    },
                }
            ),
            "may name local",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_plan_is_refused_with_its_place(text, message):
    with pytest.raises(ValueError, match=message):
        fl.from_json(text)


@pytest.mark.parametrize(
    "value", [{"$object": "planted.Operator"}, {"$enum": "planted.Kind.A"}, {"$planted": "planted"}]
)
def test_loading_imports_nothing_that_the_file_names(value, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Operator: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match="there is no"):
        fl.from_json(plan({"op": "map", "args": {"operations": value}}))
    assert "planted" not in sys.modules


def stream_of(dataset, *arguments):
    command = [sys.executable, "-m", "feedline", "run", "-", "--arrow", "--seed", "0", *arguments]
    done = subprocess.run(command, input=dataset.to_json().encode(), capture_output=True)
    return pa.ipc.open_stream(done.stdout).read_all().to_pylist(), done


def test_the_arrow_stream_has_shapes_states_and_a_final_marker():
    columns = {"ids": [[1], [2, 3], [4]], "word": ["a", "猫", "c"], "flag": np.eye(3, dtype=bool)}
    dataset = fl.NumpySlicesDataset(columns, shuffle=False).batch(2, ragged="ids")
    rows, _ = stream_of(dataset, "--epochs", "2")
    assert [row["__end__"] for row in rows] == [False] * 4 + [True]
    assert rows[0]["ids"] == [{"data": [1], "shape": [1]}, {"data": [2, 3], "shape": [2]}]
    assert rows[0]["word"] == {"data": ["a", "猫"], "shape": [2]}
    assert rows[1]["flag"] == {"data": [False, False, True], "shape": [1, 3]}
    assert stream_of(dataset, "--epochs", "2", "--state", rows[0]["__state__"])[0] == rows[1:]


def test_a_failure_reaches_the_streams_consumer():
    rows, done = stream_of(numbers(9).map(fl.transforms.OneHot(4)).batch(2))
    assert (len(rows), done.returncode) == (3, 2)
    assert "OneHot failed on index 4" in rows[-1]["__error__"]
    assert rows[-1]["__state__"] == rows[-2]["__state__"]
