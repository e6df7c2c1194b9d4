from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import vision
from feedline.reports.cells import show
from feedline.reports.snapshots import take_snapshots
from feedline.testing import assert_same
from tests.support.browser import rendered
from tests.support.images import textured, write_image_folder
from tests.support.plans import Jitter, generated

MARKUP = "<script>document.title='x'</script><b onclick=\"y\">猫&amp;</b>"


@pytest.fixture
def training(tmp_path):
    steps = [vision.Decode(), vision.RandomResizedCrop(32), vision.Normalize([120] * 3, [60] * 3), vision.HWC2CHW()]
    return fl.ImageFolderDataset(write_image_folder(tmp_path / "images")).map(steps).batch(4)


def test_the_last_step_is_what_the_loader_yields(training):
    dataset = training.map(vision.Rescale(2, 0))
    samples, snapshots = take_snapshots(dataset._plan, 6, seed=3)
    assert [snapshot.title for snapshot in snapshots][1:] == [
        "Decode",
        "RandomResizedCrop",
        "Normalize",
        "HWC2CHW",
        "Rescale",
    ]
    expected = [image for batch, _ in dataset.loader(seed=3) for image in batch][:6]
    assert_same([snapshots[-1].rows[sample]["image"] for sample in samples], expected)
    assert [bytes(snapshots[0].rows[sample]["image"]) for sample in samples] == [
        Path(path).read_bytes() for path in samples.values()
    ]


def test_samples_are_followed_through_a_shuffled_stream():
    samples, (source, jittered) = take_snapshots(generated(50).map(Jitter()).shuffle(20)._plan, 5, seed=0)
    assert len(source.rows) == 5
    assert all(jittered.rows[sample]["x"] % 1000 == source.rows[sample]["x"] for sample in samples)


def test_a_normalized_image_is_shown_in_its_own_colours():
    image, steps = textured(20, 20), [vision.ToTensor(), vision.Normalize([0.4, 0.5, 0.6], [0.2] * 3, is_hwc=False)]
    tensor = fl.transforms.Compose(steps)(image)
    assert show("x", {"x": tensor}, steps).picture == show("x", {"x": image}, []).picture


def test_boxes_and_masks_are_drawn_where_they_are():
    image, mask = np.zeros((144, 144, 3), np.uint8), np.zeros((144, 144), np.uint8)
    mask[100:, 100:] = 1
    drawn = np.asarray(
        show("image", {"image": image, "bbox": np.array([[10.0, 20, 30, 40]]), "mask": mask}, []).picture
    )
    assert [drawn[y, x].any() for y, x in [(20, 25), (60, 25), (40, 25), (120, 120), (90, 120)]] == [1, 1, 0, 1, 0]


def test_the_page_shows_pictures_and_keeps_text_as_text(tmp_path):
    wave = np.sin(np.arange(4000) / 9).astype(np.float32)
    columns = {
        MARKUP: [MARKUP],
        "tokens": [[MARKUP, "b"]],
        "wave": [wave],
        "spectrum": [wave.reshape(40, 100)],
        "n": [1.5],
    }
    seen = rendered(fl.NumpySlicesDataset(columns).preview().html(), tmp_path)
    assert seen["text"].count(MARKUP) == 3
    assert not {"script", "b"} & set(seen["tags"])
    assert seen["images"] == [144, 144]


def test_saving_and_notebooks(training, tmp_path):
    preview = training.preview(3)
    preview.save(tmp_path / "sheet.png")
    assert np.asarray(Image.open(tmp_path / "sheet.png")).std() > 30
    assert preview._repr_html_().count("<img") == 3 * 5
    with pytest.raises(ValueError, match=r"\.html or \.png"):
        preview.save(tmp_path / "sheet.pdf")


def test_normalization_is_undone_inside_joint_and_stretched_where_it_is_unknown():
    image, joint = textured(20, 20), vision.Joint([vision.Normalize([120] * 3, [60] * 3)])
    cell = show("image", {"image": joint(image)}, [joint])
    assert cell.picture == show("image", {"image": image}, []).picture
    assert cell.caption.endswith(" to 2.25")
    assert np.asarray(show("image", {"image": joint(image)}, []).picture).std() > 40


def test_steps_before_a_warm_cache_are_shown():
    dataset = fl.NumpySlicesDataset({"x": np.arange(9)}).filter(lambda x: x > 2).map(np.negative).cache()
    expected = [x for (x,) in dataset.loader(seed=0)]
    samples, (source, negated) = take_snapshots(dataset._plan, 6, seed=0)
    assert [negated.rows[sample]["x"] for sample in samples] == expected
    assert [-source.rows[sample]["x"] for sample in samples] == expected


def test_tensors_that_numpy_refuses_are_shown():
    torch = pytest.importorskip("torch")
    assert show("x", {"x": torch.ones(2, dtype=torch.bfloat16, requires_grad=True)}, []).text == "[1. 1.]"
