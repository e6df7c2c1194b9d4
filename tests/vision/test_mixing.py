import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

import feedline as fl
from feedline import vision
from feedline.core import native
from feedline.core.rng import Rng
from feedline.testing import check
from feedline.vision import ImageBatchFormat
from tests.support.draws import assert_follows, assert_share, outcomes
from tests.support.images import textured

HOT = np.eye(5, dtype=np.int32)
TEXTURED = np.stack([textured(20, 28, seed=seed) for seed in range(5)])
# Image i is 1 in channel i alone, so the mean of a mixed image is the label that it should have.
CODED = np.broadcast_to(np.eye(4, dtype=np.float32)[:, None, None], (4, 20, 28, 4)).copy()


@pytest.mark.parametrize(
    ("mixer", "channels_first"),
    [
        *((vision.MixUp(4, 0.5), False), (vision.MixUpBatch(), True)),
        *((vision.CutMixBatch(ImageBatchFormat.NHWC, prob=0.6), False), (vision.MixBatch(4), False)),
        *((vision.CutMixBatch(ImageBatchFormat.NCHW), True), (vision.MixBatch(4), True)),
    ],
)
def test_labels_are_mixed_exactly_as_the_pixels(mixer, channels_first):
    results = outcomes(mixer, CODED.transpose(0, 3, 1, 2) if channels_first else CODED, np.eye(4), count=30)
    for images, labels in results:
        np.testing.assert_allclose(images.mean(axis=(2, 3) if channels_first else (1, 2)), labels, atol=2e-5)
    assert len({labels.tobytes() for _, labels in results}) > 15


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_blending_keeps_the_type_and_is_the_same_without_the_kernel(dtype, monkeypatch):
    batch, mixer = TEXTURED.astype(dtype), vision.MixUp(5, 1.0)
    images, labels = mixer.compute(batch, HOT, rng=Rng(3))
    assert images.dtype == dtype
    np.testing.assert_allclose(images, np.tensordot(labels, TEXTURED, 1), atol=0.501 if dtype == np.uint8 else 0.07)
    monkeypatch.setattr(native, "ACTIVE", False)
    np.testing.assert_array_equal(mixer.compute(batch, HOT, rng=Rng(3))[0], images)


def test_weights_are_beta_distributed():
    assert_follows([labels[0, 0] for _, labels in outcomes(vision.MixUp(5, 0.6), TEXTURED, HOT)], stats.beta(0.6, 0.6))
    kept = [labels.diagonal().min() for _, labels in outcomes(vision.MixUpBatch(2.0), TEXTURED, HOT)]
    assert_follows(kept, stats.beta(2, 2))


def test_mix_batch_has_torchvisions_distribution():
    torch.manual_seed(0)
    reference = v2.RandomChoice([v2.MixUp(alpha=0.8, num_classes=2), v2.CutMix(num_classes=2)], p=[0.3, 0.7])
    batch = torch.zeros(2, 1, 100, 120)
    expected = [reference(batch, torch.arange(2))[1][0, 0] for _ in range(1000)]
    recipes, labels = zip(
        *(vision.MixBatch(2, switch_prob=0.7).draw(batch.shape, [0, 1], Rng(key)) for key in range(1000)), strict=True
    )
    assert_follows([label[0, 0] for label in labels], expected)
    assert_share((recipe.boxes.any() for recipe in recipes), 0.7)


def test_mix_batch_smooths_labels_in_a_pipeline_for_torch():
    dataset = fl.NumpySlicesDataset((TEXTURED, np.arange(5, dtype=np.uint32)), ["image", "label"]).batch(2)
    dataset = dataset.map(vision.MixBatch(10, label_smoothing=0.1), ["image", "label"])
    check(dataset, workers=(2,))
    labels = torch.cat([labels for _, labels in dataset.loader(output="torch")])
    torch.testing.assert_close(labels.sum(1), torch.ones(5))
    torch.testing.assert_close(labels[:, 5:], torch.full((5, 5), 0.01))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="is_single=False"):
        vision.MixUp(4, 0.2, is_single=False)
    with pytest.raises(ValueError, match="add OneHot"):
        vision.MixUpBatch()(TEXTURED, np.arange(5))
    with pytest.raises(ValueError, match="check image_batch_format"):
        vision.CutMixBatch(ImageBatchFormat.NCHW)(TEXTURED, HOT)
    with pytest.raises(ValueError, match="label 3 is not from 0 to 2"):
        vision.MixBatch(3)(TEXTURED, np.arange(5))
