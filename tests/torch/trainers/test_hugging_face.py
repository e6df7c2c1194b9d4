"""`prepare` and `Trainer` keep our engine, and do what Accelerate's own loader does for the loop."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState

import feedline as fl
from feedline.torch import DataLoader, Trainer, install, prepare

pytestmark = pytest.mark.filterwarnings("ignore", "error::feedline.FeedlineWarning")


@pytest.fixture(autouse=True)
def _own_accelerator():
    yield
    AcceleratorState._reset_state(True)
    GradientState._reset_state()


def test_accelerators_own_prepare_says_what_it_drops():
    accelerator = Accelerator(cpu=True)
    with pytest.warns(fl.FeedlineWarning, match="without feedline's engine and its on_error. Use loader = feedline"):
        accelerator.prepare(DataLoader([1], on_error="skip"))
    kept = prepare(accelerator, torch.utils.data.DataLoader([1]))
    assert isinstance(kept, DataLoader) and accelerator.prepare(kept) is kept
    with install():
        rebuilt = accelerator.prepare(torch.utils.data.DataLoader(list(range(6)), 2, shuffle=True))
    assert isinstance(rebuilt.base_dataloader, DataLoader)
    first, second = (torch.cat(list(rebuilt)).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(6)) and first != second


def test_prepare_ends_accumulation_with_the_epoch_and_resumes_at_every_step(tmp_path):
    def run(checkpoint=None, skipping=0):
        accelerator, seen = Accelerator(cpu=True, gradient_accumulation_steps=2), []
        loader = prepare(accelerator, DataLoader(list(range(10)), 2, shuffle=True, seed=3))
        if checkpoint:
            accelerator.load_state(tmp_path / str(checkpoint))
        loader = accelerator.skip_first_batches(loader, skipping)
        for _ in range(loader.epoch, 2):
            for batch in loader:
                with accelerator.accumulate():
                    seen.append((batch.tolist(), accelerator.sync_gradients))
                if not (checkpoint or skipping):
                    accelerator.save_state(tmp_path / str(len(seen)))
        return seen

    whole = run()
    assert [synced for _, synced in whole] == [False, True, False, True, True] * 2
    for step in range(1, 11):
        assert run(step, skipping=step % 5) == whole[step:]
    assert run(skipping=2) == whole[2:]


TWO_RANKS = """
import sys, torch
from accelerate import Accelerator
import feedline as fl
from feedline.torch import DataLoader, prepare

accelerator = Accelerator(cpu=True)
torch.manual_seed(accelerator.process_index)
gathered = lambda loader: [row for batch in loader for row in accelerator.gather_for_metrics(batch).tolist()]
assert accelerator.num_processes == 2
assert gathered(prepare(accelerator, DataLoader(list(range(11)), 2))) == list(range(11))
assert sorted(gathered(prepare(accelerator, DataLoader(list(range(12)), 2, shuffle=True)))) == list(range(12))

rows = fl.GeneratorDataset(lambda: iter(range(40)), ["x"]).shard().filter(lambda x: x % 3).shuffle(4)
loader = prepare(accelerator, DataLoader(rows, 2))
batches = iter(loader)
next(batches)
accelerator.save_state(sys.argv[1])
rest = [x.tolist() for (x,) in batches]
accelerator.wait_for_everyone()
accelerator.load_state(sys.argv[1])
assert [x.tolist() for (x,) in loader] == rest and rest
assert isinstance(torch.utils.data.DataLoader([1]), DataLoader)
torch.distributed.destroy_process_group()
"""


@pytest.mark.slow
def test_two_ranks_under_torchrun_gather_each_row_once_and_keep_their_own_states(tmp_path, monkeypatch):
    (tmp_path / "ranks.py").write_text(TWO_RANKS)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--local-addr", "127.0.0.1"]
    meeting = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    command = [*torchrun, *meeting, "-m", "feedline", "launch", tmp_path / "ranks.py", tmp_path / "state"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Recording(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

    def forward(self, x, labels):
        self.seen.append(x.tolist())
        return {"loss": self.weight * 1, "logits": x}


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return {"x": index + np.random.rand(), "labels": index, "unused": "text"}


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return map(Noisy().__getitem__, range(8))


def columns():
    return fl.NumpySlicesDataset({"x": np.arange(10.0), "labels": np.arange(10)})


def trainer(folder, dataset, kind=Trainer, **more):
    arguments = transformers.TrainingArguments(
        str(folder),
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        max_steps=7,
        save_steps=1,
        report_to="none",
        disable_tqdm=True,
        use_cpu=True,
    )
    return kind(Recording(), arguments, train_dataset=dataset, **more)


@pytest.mark.parametrize(
    ("make", "batches"),
    [(Noisy, 5), (Stream, 4), (columns, 5), (lambda: columns().batch(2), 5)],
    ids=["indexed", "stream", "columns", "batches"],
)
def test_the_trainer_resumes_inside_and_between_epochs(tmp_path, make, batches):
    unbroken = trainer(tmp_path, make())
    unbroken.train()
    whole, steps = unbroken.model.seen, -(-batches // 2)
    assert sorted(int(x) for batch in whole[:batches] for x in batch) == list(range(2 * batches))
    assert whole[:batches] != whole[batches : 2 * batches]
    for step in (1, 3, 4):
        resumed = trainer(tmp_path / "resumed", make())
        resumed.train(str(tmp_path / f"checkpoint-{step}"))
        assert resumed.model.seen == whole[step // steps * batches + step % steps * 2 :], step


def test_the_trainer_predicts_in_order_and_takes_a_checkpoint_of_the_base_class(tmp_path):
    trainer(tmp_path, Noisy(), transformers.Trainer).train()
    ours = trainer(tmp_path / "resumed", Noisy(), loader_arguments={"on_error": "replace"})
    with pytest.warns(fl.FeedlineWarning, match="first 2 batches of the epoch are skipped"):
        ours.train(str(tmp_path / "checkpoint-1"))
    assert len(ours.model.seen) == 10 and ours.get_train_dataloader().on_error == "replace"
    assert ours.predict(Noisy()).label_ids.tolist() == list(range(10))


@pytest.mark.parametrize("make", [Noisy, Stream])
def test_the_base_class_trains_and_resumes_under_install(tmp_path, make):
    def rows(checkpoint=None):
        stock = trainer(tmp_path, make(), transformers.Trainer)
        stock.train(checkpoint)
        return [[int(x) for x in batch] for batch in stock.model.seen]

    expected = rows()
    with install():
        assert rows() == expected
        assert rows(str(tmp_path / "checkpoint-1"))[:6] == expected[2:8]
