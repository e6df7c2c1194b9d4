"""The standard tutorial, and the faults of the original that it used to meet."""

import functools
import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import feedline.datapipes as dp
from feedline import DataError
from feedline.torch import DataLoader
from tests.support.pipes import wrap, write_tables

ROWS = 600


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notes.txt").write_text("not a table")
    return write_tables(tmp_path, 3, ROWS // 3)


def tutorial(folder, files=lambda pipe: pipe):
    pipe = dp.iter.FileLister(str(folder)).filter(filter_fn=lambda name: name.endswith(".csv"))
    pipe = dp.iter.FileOpener(files(pipe), mode="rt").parse_csv(delimiter=",", skip_lines=1)
    return pipe.map(lambda row: {"label": np.array(row[0], np.int32), "data": np.array(row[1:], np.float64)})


def labels(batches):
    return [label for batch in batches for label in batch["label"].tolist()]


@pytest.mark.parametrize("kind", [DataLoader, torch.utils.data.DataLoader])
def test_the_tutorial_gives_shuffled_tensors(folder, kind):
    loader = kind(dataset=tutorial(folder), batch_size=50, shuffle=True)
    batches = list(loader)
    assert [(batch["label"].shape, batch["data"].shape) for batch in batches] == [((50,), (50, 20))] * 12
    assert all(torch.equal(batch["data"][:, 16], batch["label"].double() + 0.5) for batch in batches)
    assert sorted(labels(batches)) == list(range(ROWS))
    assert {label // 200 for label in labels(batches[:1])} == {0, 1, 2}
    assert labels(loader) != labels(batches)


@pytest.mark.parametrize("files", [lambda pipe: pipe, lambda pipe: pipe.shuffle().sharding_filter()])
def test_any_worker_count_gives_the_same_batches_and_each_row_once(folder, files):
    runs = [labels(DataLoader(tutorial(folder, files), 50, True, num_workers=count, seed=1)) for count in (0, 1, 3)]
    assert runs[0] == runs[1] == runs[2]
    assert sorted(runs[0]) == list(range(ROWS))


class SelfSharding(dp.iter.IterDataPipe):
    def __init__(self, source):
        self.source = source

    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        for number, element in enumerate(self.source):
            if info is None or number % info.num_workers == info.id:
                yield element


@pytest.mark.parametrize(
    "make",
    [
        tutorial,
        functools.partial(tutorial, files=lambda pipe: pipe.shuffle().sharding_filter()),
        lambda folder: tutorial(folder).shuffle().sharding_filter(),
        lambda folder: SelfSharding(tutorial(folder).shuffle()),
    ],
)
def test_torchs_own_workers_give_each_row_once(folder, make):
    assert sorted(labels(torch.utils.data.DataLoader(make(folder), 50, num_workers=2))) == list(range(ROWS))


def test_a_pipe_inside_a_users_dataset_is_left_for_that_to_divide():
    class Outer(torch.utils.data.IterableDataset):
        def __iter__(self):
            info = torch.utils.data.get_worker_info()
            return (number for number in wrap(range(20)) if number % info.num_workers == info.id)

    assert sorted(torch.utils.data.DataLoader(Outer(), batch_size=None, num_workers=2)) == list(range(20))


@pytest.mark.parametrize("kind", [DataLoader, torch.utils.data.DataLoader])
def test_only_a_loader_that_is_told_to_turns_a_shuffle_off(kind):
    def order(**told):
        return list(kind(wrap(range(100)).shuffle().map(abs), batch_size=None, **told))

    assert order() != sorted(order()) == list(range(100))
    assert order(shuffle=False) == list(range(100))


def test_ranks_share_out_one_shuffle(folder, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "3")
    seen, looped = [], []
    for rank in range(3):
        monkeypatch.setenv("RANK", str(rank))
        torch.manual_seed(rank)
        seen.append(labels(DataLoader(tutorial(folder).shuffle().sharding_filter(), 50)))
        looped += wrap(range(50)).shuffle().sharding_filter()
    assert [len(part) for part in seen] == [200] * 3
    assert sorted(label for part in seen for label in part) == list(range(ROWS))
    assert sorted(looped) == list(range(50))


def test_a_loader_resumes_with_another_worker_count(folder):
    first = DataLoader(tutorial(folder), 50, shuffle=True, num_workers=2)
    batches = iter(first)
    for _ in range(5):
        next(batches)
    state = json.loads(json.dumps(first.state_dict()))
    second = DataLoader(tutorial(folder), 50, shuffle=True)
    second.load_state_dict(state)
    rest = labels(second)
    assert len(rest) == ROWS - 250
    assert rest == labels(batches)


def test_a_checkpoint_is_refused_after_the_files_change(folder):
    state = DataLoader(tutorial(folder), 50).state_dict()
    (folder / "part1.csv").write_text("label\n")
    with pytest.raises(ValueError, match="other data"):
        DataLoader(tutorial(folder), 50).load_state_dict(state)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_error_names_the_file_and_the_line(folder, workers):
    lines = (folder / "part1.csv").read_text().splitlines()
    lines[41] = lines[41].replace(",", ",oops", 1)
    (folder / "part1.csv").write_text("\n".join(lines))
    with pytest.raises(DataError, match=r"map\(.*lambda.* failed on line 42 of .*part1\.csv .*oops"):
        list(DataLoader(tutorial(folder), 50, shuffle=True, num_workers=workers))
    with pytest.warns(UserWarning, match="line 42"):
        kept = labels(DataLoader(tutorial(folder), 50, num_workers=workers, on_error="skip"))
    assert kept == [label for label in range(ROWS) if label != 240]


@pytest.mark.parametrize("workers", [{}, {"num_workers": 1, "persistent_workers": True}])
def test_each_epoch_lists_the_folder_anew(folder, workers):
    loader = DataLoader(dp.iter.FileLister(folder, "*.csv").map(lambda name: name[-9:]), batch_size=None, **workers)
    assert list(loader) == ["part0.csv", "part1.csv", "part2.csv"]
    (folder / "part0.csv").rename(folder / "part7.csv")
    (folder / "part5.csv").touch()
    assert list(loader) == ["part1.csv", "part2.csv", "part5.csv", "part7.csv"]


def test_two_iterators_over_one_pipe_are_independent(folder):
    pipe = SelfSharding(tutorial(folder)).map(lambda row: int(row["label"]))
    first, second = iter(pipe), iter(pipe)
    assert [next(first) for _ in range(250)] == list(range(250))
    assert list(zip(first, second, strict=False)) == list(zip(range(250, ROWS), range(ROWS), strict=False))


def test_pipes_work_without_torch(folder):
    script = f"""
import sys
sys.modules["torch"] = None
import feedline.datapipes as dp
rows = dp.iter.FileLister({str(folder)!r}, "*.csv").open_files().parse_csv(skip_lines=1).shuffle()
batch = next(iter(rows.map(lambda row: {{"label": int(row[0]), "pair": (1.5, "a")}}).batch(7).collate()))
print(type(batch["label"]).__name__, batch["label"].shape, batch["pair"][0].dtype, batch["pair"][1][0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "ndarray (7,) float64 a", done.stderr
