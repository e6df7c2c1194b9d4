"""A checkpoint holds the place of the training loop, not that of a wrapper that is ahead of it."""

import itertools

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.trainer.connectors.data_connector import _DataConnector
from timm.data.loader import PrefetchLoader

import feedline as fl
from feedline.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore", "error::feedline.FeedlineWarning")


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(torch.randperm(8).tolist())


class Recording(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(())), []

    def training_step(self, batch):
        self.seen.append(batch.tolist())
        return self.weight * 1

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.parametrize(("limit", "each"), [(None, 4), (3, 3)])
def test_lightning_resumes_a_loader_without_length_at_every_step(tmp_path, limit, each):
    def fit(checkpoint=None):
        model = Recording()
        savers = [
            ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1),
            ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1),
        ]
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        saving = {"enable_checkpointing": False} if checkpoint else {"callbacks": savers}
        trainer = lightning.Trainer(max_epochs=3, limit_train_batches=limit, **saving, **quiet)
        trainer.fit(model, DataLoader(Stream(), 2, seed=0), ckpt_path=checkpoint)
        return model.seen

    whole = fit()
    assert len(whole) == 3 * each
    for step in range(1, 2 * each + 1):
        assert fit(tmp_path / f"step={step}.ckpt") == whole[step:], step
    for epoch in range(2):
        assert fit(tmp_path / f"epoch={epoch}.ckpt") == whole[(epoch + 1) * each :], epoch


def test_timms_prefetcher_resumes_at_every_step():
    def make():
        rows = [(torch.full((3, 2, 2), row, dtype=torch.uint8), row) for row in range(8)]
        return PrefetchLoader(DataLoader(rows, 2, shuffle=True, seed=0), device=torch.device("cpu"))

    def rest(wrapper):
        return [labels.tolist() for _ in range(wrapper.loader.epoch, 2) for _, labels in wrapper]

    wrapper, whole, states = make(), [], []
    for epoch in range(2):
        for _, labels in wrapper:
            whole.append(labels.tolist())
            states.append((len(whole), wrapper.loader.state_dict()))
            assert states[-1][1]["epoch"] == wrapper.loader.epoch == epoch
        states.append((len(whole), wrapper.loader.state_dict()))
        assert wrapper.loader.epoch == epoch + 1
    for step, state in states:
        resumed = make()
        resumed.loader.load_state_dict(state)
        assert rest(resumed) == whole[step:]


@pytest.mark.parametrize(
    "make",
    [
        lambda: DataLoader(list(range(10)), 2, shuffle=True, seed=0, num_workers=1),
        lambda: DataLoader(Stream(), 1, seed=0),
        lambda: fl.NumpySlicesDataset(np.arange(40)).batch(2).loader(seed=0),
    ],
)
def test_any_prefetcher_can_say_how_far_the_loop_is(make):
    whole, loader = list(map(str, make())), make()
    batches = iter(loader)
    list(itertools.islice(batches, 3))
    for consumed in range(len(whole) + 1):
        resumed = make()
        resumed.load_state_dict(loader.state_dict(consumed=consumed))
        assert list(map(str, resumed)) == whole[consumed:]
        next(batches, None)
    with pytest.raises(ValueError, match=f"has given {len(whole)} batches"):
        loader.state_dict(consumed=99)


def lightning_prepared(loader, rank):
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", logger=False)
    trainer.strategy.cluster_environment.set_global_rank(rank)
    return _DataConnector(trainer)._prepare_dataloader(loader, shuffle=True, mode="train")


@pytest.mark.parametrize("way", ["plan", "stream", "distributed", "sampler"])
def test_lightning_shards_once(way, monkeypatch):
    seen = []
    for rank in range(2):
        rows = fl.NumpySlicesDataset(np.arange(20))
        loader = {
            "plan": lambda: DataLoader(rows.shard(2, rank), 5),  # noqa: B023
            "stream": lambda: DataLoader(fl.GeneratorDataset(lambda: iter(range(20)), ["x"]).shard(2, rank), 5),  # noqa: B023
            "distributed": lambda: DataLoader(rows, 5, shuffle=True, distributed=True),  # noqa: B023
            "sampler": lambda: DataLoader(rows, 5, seed=0),  # noqa: B023
        }[way]()
        loader = lightning_prepared(loader, rank)
        with monkeypatch.context() as patch:
            patch.setenv("WORLD_SIZE", "2")
            patch.setenv("RANK", str(rank))
            assert isinstance(loader, DataLoader)
            seen += [row for (batch,) in loader for row in batch.tolist()]
    assert sorted(seen) == list(range(20))


def test_a_distributed_sampler_over_a_sharded_plan_loses_no_rows():
    rows = fl.NumpySlicesDataset(np.arange(20)).shard(2, 1)
    loader = DataLoader(rows, 5, sampler=torch.utils.data.DistributedSampler(rows, 2, 1))
    with pytest.warns(fl.FeedlineWarning, match="sharded among 2 ranks already"):
        assert sum(len(batch) for (batch,) in loader) == 10
