import itertools
import json
import shutil

import jax
import numpy as np
import pytest
import torch

import feedline as fl
from feedline import vision
from feedline.testing import assert_same
from tests.support.images import write_image_folder
from tests.support.plans import Jitter, generated, numbers


def xs(rows):
    return np.concatenate([np.atleast_1d(row[0]) for row in rows] or [[]]).tolist()


@pytest.fixture
def dataset():
    return numbers(40, shuffle=True).map(Jitter()).batch(4)


def restored(dataset, state, **arguments):
    loader = dataset.loader()
    loader.load_state_dict(json.loads(json.dumps(state)), **arguments)
    return loader


def test_each_pass_is_a_new_epoch_and_set_epoch_wins(dataset):
    loader = dataset.loader(seed=0)
    epochs = [xs(loader) for _ in range(3)]
    assert len({tuple(epoch) for epoch in epochs}) == 3
    assert loader.epoch == 3
    loader.set_epoch(1)
    assert [xs(loader), xs(loader)] == epochs[1:]


def test_seed_and_epoch_are_not_added(dataset):
    later = dataset.loader(seed=0)
    later.set_epoch(1)
    assert xs(later) != xs(dataset.loader(seed=1))


def test_repeats_are_augmented_differently():
    for dataset in (numbers(1).repeat(9), generated(1).repeat(9), numbers(1) + numbers(1) + numbers(1)):
        drawn = xs(dataset.map(Jitter()).loader(seed=0))
        assert len(set(drawn)) == len(drawn)


def test_a_dataset_counts_its_own_epochs(dataset):
    fl.config.set_seed(4)
    loader, iterator = dataset.loader(), dataset.create_tuple_iterator(num_epochs=2)
    dataset.output_shapes(), dataset.get_dataset_size()
    by_name = [[row["x"]] for row in dataset.create_dict_iterator()]
    assert [xs(by_name), xs(dataset), xs(iterator), xs(iterator)] == [xs(loader) for _ in range(4)]
    with pytest.raises(RuntimeError, match="num_epochs=2"):
        next(iterator)


def test_a_drawn_seed_is_recorded_and_ranks_agree_without_one(dataset):
    loader = dataset.loader()
    assert loader.seed != dataset.loader().seed
    assert xs(restored(dataset, loader.state_dict())) == xs(loader)
    assert sorted(x for rank in range(2) for x in xs(numbers(40, True).shard(2, rank).loader())) == list(range(40))


def test_peek_starts_no_epoch(dataset):
    loader = dataset.loader()
    assert_same(loader.peek(), next(iter(loader)))


def test_a_look_at_a_sharded_pass_warns(dataset):
    with pytest.warns(fl.FeedlineWarning, match="peek"):
        next(iter(dataset.shard(2, 0).loader()))


def test_a_state_on_the_last_batch_continues_that_pass_and_one_after_it_the_next(dataset):
    loader = dataset.loader(seed=0)
    inside = [loader.state_dict() for _ in loader][-1]
    after, following = loader.state_dict(), xs(loader)
    resumed = restored(dataset, inside)
    assert [xs(resumed), xs(resumed)] == [[], following]
    assert xs(restored(dataset, after)) == following


def test_a_position_survives_set_epoch_of_its_own_epoch_and_an_unused_iterator(dataset):
    loader = dataset.loader(seed=0)
    list(itertools.islice(loader, 3))
    same, other = restored(dataset, loader.state_dict()), restored(dataset, loader.state_dict())
    same.set_epoch(0)
    iter(same)
    other.set_epoch(1)
    assert xs(same) == xs(dataset.loader(seed=0))[12:]
    assert xs(other) == xs(loader)


@pytest.mark.parametrize("source", [numbers, generated])
def test_the_batch_size_may_change_at_a_resume(source):
    rows = source(40).map([Jitter(), lambda x: x])
    loader = rows.batch(4).loader(seed=0)
    list(itertools.islice(loader, 3))
    batches = list(restored(rows.batch(7), loader.state_dict()))
    assert [len(x) for x, _ in batches] == [7] * 4
    assert xs(batches) == xs(rows.loader(seed=0))[12:]


def test_a_moved_folder_is_the_same_data_and_a_changed_one_is_not(tmp_path):
    state = fl.ImageFolderDataset(write_image_folder(tmp_path / "a")).loader().state_dict()
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert len(list(restored(fl.ImageFolderDataset(tmp_path / "b"), state))) == 18
    (tmp_path / "b/class0/0.jpg").write_bytes(b"other")
    with pytest.raises(ValueError, match="saved: ImageFolder"):
        restored(fl.ImageFolderDataset(tmp_path / "b"), state)


def test_another_plan_is_refused_with_what_differs(dataset):
    loader = dataset.loader(seed=0)
    list(itertools.islice(loader, 3))
    changed = numbers(40, shuffle=True).map(abs).batch(4)
    with pytest.raises(ValueError, match=r"(?s)saved: Map\(x: Jitter\(\)\).*now:   Map\(x: abs\)"):
        restored(changed, loader.state_dict())
    assert len(list(restored(changed, loader.state_dict(), strict=False))) == 7
    with pytest.warns(fl.FeedlineWarning, match="starts again"):
        assert len(list(restored(generated(5), loader.state_dict(), strict=False))) == 5


@pytest.mark.parametrize(("change", "message"), [({"version": 99}, "newer feedline"), ({"epoch": "1"}, "'epoch'")])
def test_a_foreign_state_is_refused(dataset, change, message):
    with pytest.raises(ValueError, match=message):
        restored(dataset, dataset.loader().state_dict() | change)


def test_torch_output_widens_labels_unless_they_were_cast(tmp_path):
    images = fl.ImageFolderDataset(write_image_folder(tmp_path)).map([vision.Decode(), vision.Resize((8, 8))])
    batch = images.rename("label", "y").batch(3).loader(output="torch", as_dict=True).peek()
    assert (batch["image"].dtype, batch["y"].dtype) == (torch.uint8, torch.int64)
    cast = images.map(fl.transforms.TypeCast("int16"), "label").batch(3)
    assert cast.loader(output="torch").peek()[1].dtype == torch.int16


def test_values_from_user_code_become_arrays_and_text_stays_text():
    dataset = fl.GeneratorDataset(lambda: ((n, [n, 0.5], f"é{n}") for n in range(2)), ["a", "b", "c"]).batch(2)
    assert_same(dataset.loader().peek(), (np.arange(2), np.array([[0, 0.5], [1, 0.5]]), np.array(["é0", "é1"])))
    assert dataset.loader(output="torch").peek()[2] == ["é0", "é1"]
    assert isinstance(dataset.loader(output="jax").peek()[1], jax.Array)


@pytest.mark.parametrize(
    "arguments",
    [{"workers": -1}, {"executor": "gpu"}, {"output": "list"}, {"on_error": "ignore"}, {"seed": 1.5}, {"timeout": 0}],
)
def test_a_bad_setting_is_named_at_once(dataset, arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        dataset.loader(**arguments)


def test_progress_shows_a_bar_and_changes_nothing(dataset, capsys):
    assert xs(dataset.loader(seed=0, progress=True)) == xs(dataset.loader(seed=0))
    assert "10/10" in capsys.readouterr().err
