"""`install()` reaches loaders whose import cannot be changed, and leaves the rest of torch as it was."""

import pickle

import pytest
import torch
from torch.utils.data import DataLoader as ImportedEarlier
from torch.utils.data import dataloader

import feedline as fl
from feedline.torch import DataLoader, install


class Rows(torch.utils.data.Dataset):
    offset = 0

    def __len__(self):
        return 8

    def __getitem__(self, index):
        if index == 3:
            raise OSError("bad file")
        return index + self.offset


class Forever:
    def __init__(self, sampler):
        self.sampler = sampler

    def __iter__(self):
        while True:
            yield from self.sampler


class Endless(dataloader.DataLoader):
    """It keeps one iterator over all epochs, and makes a new one when the dataset has changed."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        object.__setattr__(self, "batch_sampler", Forever(self.batch_sampler))
        self.iterator = super().__iter__()

    def __iter__(self):
        for _ in range(len(self.batch_sampler.sampler)):
            yield next(self.iterator)

    def reset(self):
        self.iterator = self._get_iterator()


class Plain(ImportedEarlier):
    def __iter__(self):
        return ImportedEarlier.__iter__(self)


def test_only_loaders_made_in_the_block_are_ours():
    before = ImportedEarlier([1])
    with install():
        with install():
            pass
        inside = ImportedEarlier(Rows(), 4, on_error="skip")
        assert isinstance(before, torch.utils.data.DataLoader) and next(iter(before)).tolist() == [1]
    assert type(inside) is DataLoader and type(ImportedEarlier([1])) is ImportedEarlier
    with pytest.warns(fl.FeedlineWarning, match="skipped"):
        assert torch.cat(list(inside)).tolist() == [0, 1, 2, 4, 5, 6, 7]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_subclass_that_restarts_itself_runs_on_our_engine(workers):
    rows = torch.utils.data.Subset(Rows(), [0, 1, 2, 4])
    with install():
        loader = Endless(rows, batch_size=2, num_workers=workers)
    assert isinstance(loader, Endless) and isinstance(loader, DataLoader)
    assert [torch.cat(list(loader)).tolist() for _ in range(2)] == [[0, 1, 2, 4]] * 2
    rows.dataset.offset = 10
    loader.reset()
    assert torch.cat(list(loader)).tolist() == [10, 11, 12, 14]
    assert loader.stats().delivered > 0
    assert not isinstance(Endless(rows), DataLoader)


def test_a_subclass_that_calls_torchs_iter_can_be_pickled_and_used_again():
    with install():
        loader = Plain(list(range(6)), 3, shuffle=True, num_workers=1, persistent_workers=True, seed=1)
    copy, reference = pickle.loads(pickle.dumps(loader)), DataLoader(list(range(6)), 3, shuffle=True, seed=1)
    assert type(copy) is type(loader)
    for _ in range(2):
        assert torch.cat(list(copy)).tolist() == torch.cat(list(reference)).tolist()


def test_a_subclass_with_its_own_meaning_of_our_attribute_stays_torchs():
    class Own(ImportedEarlier):
        def __init__(self, rows):
            super().__init__(rows)
            self.distributed = True

    with install(), pytest.warns(fl.FeedlineWarning, match="Own stays on torch's engine.*'distributed'"):
        assert not isinstance(Own([1]), DataLoader)


@pytest.mark.filterwarnings("ignore")
def test_lightning_rebuilds_and_saves_a_loader_that_its_hook_made(tmp_path):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))

        def train_dataloader(self):
            return Plain(list(range(6)), 2, shuffle=True, seed=5)

        def predict_dataloader(self):
            return ImportedEarlier(list(range(6)), batch_size=3)

        def training_step(self, batch):
            return self.weight * 1

        def forward(self, batch):
            return batch

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(max_steps=2, logger=False, enable_checkpointing=False, enable_progress_bar=False)
    with install():
        trainer.fit(Module())
        trainer.save_checkpoint(tmp_path / "last.ckpt")
        assert torch.cat(trainer.predict(Module())).tolist() == list(range(6))
    (state,) = torch.load(tmp_path / "last.ckpt")["loops"]["fit_loop"]["state_dict"]["combined_loader"]
    assert (state["seed"], state["step"]) == (5, 2) and isinstance(trainer.predict_dataloaders, DataLoader)
    assert type(ImportedEarlier([1])) is ImportedEarlier


def test_timms_loader_for_many_epochs_reshuffles():
    from timm.data.loader import MultiEpochsDataLoader

    with install():
        loader = MultiEpochsDataLoader(list(range(12)), 4, shuffle=True, num_workers=1, seed=0)
    first, second = (torch.cat(list(loader)).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(12)) and first != second
