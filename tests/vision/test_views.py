import numpy as np
import pytest

import feedline as fl
from feedline import transforms, vision
from feedline.core import native
from feedline.core.rng import Rng, combine
from feedline.testing import assert_same, check
from tests.support.images import encoded, textured, write_image_folder


def view(size):
    return [
        vision.RandomResizedCrop(size),
        vision.RandomHorizontalFlip(),
        transforms.RandomApply([vision.RandomColorAdjust(0.4, 0.4, 0.2, 0.1)], 0.8),
        vision.RandomGaussianBlur(5, prob=0.5),
        vision.RandomRotation(20, vision.Inter.BICUBIC),
        vision.RandomAutoContrast(2),  # The kernel leaves the rows that draw it undone.
        vision.ToTensor(),
        vision.RandomErasing(),
    ]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return fl.ImageFolderDataset(write_image_folder(tmp_path_factory.mktemp("photos")))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_each_view_is_its_operators_one_after_another(format):
    pipelines = [view(24), view(24), view(12), []]
    files = [encoded(textured(40 + seed, 60, seed=seed), format) for seed in range(6)]
    columns = vision.Views(pipelines).compute_chunk(files, np.arange(6, dtype=np.uint64))
    for row, file in enumerate(files):
        for number, pipeline in enumerate(pipelines):
            image = vision.Decode()(file)
            for place, operator in enumerate(pipeline):
                (image,) = operator.run((image,), Rng.of(combine(number, place), Rng(row).bits()))
            assert_same(columns[number][row], image)
    assert not np.array_equal(columns[0], columns[1])


@pytest.mark.skipif(not native.ACTIVE, reason="needs the native kernels")
def test_pipelines_that_begin_with_a_decoder_share_it(photos):
    apart = photos.map(vision.Views([[vision.Decode(), *view(16)], [vision.Decode(), *view(8)]]), "image", ["a", "b"])
    before = photos.map([vision.Decode(), vision.Views([view(16), view(8)])], "image", ["a", "b"])
    assert "the kernel reads the files" in apart.explain()
    assert "Views fuses the operators inside it" in apart.explain()
    assert "not fused" not in apart.explain() + photos.map([vision.Decode(), *view(8)[:-1]]).explain()
    assert_same(list(apart.loader(seed=0)), list(before.loader(seed=0)))
    assert apart.batch(6).output_shapes() == [[6, 3, 16, 16], [6, 3, 8, 8], [6]]
    check(apart.batch(4), workers=(2,))
    with pytest.raises(ValueError, match="different decoders"):
        vision.Views([vision.Decode(), vision.Decode(to_pil=True)])


def test_a_function_that_writes_to_its_image_spoils_no_other_view(photos):
    def blacken(image):
        image[...] = 0
        return image

    views = photos.map(vision.Views([[vision.CenterCrop(20), blacken], blacken, []]), "image", ["a", "b", "c"])
    for (small, black, whole, _), (file, _) in zip(views.loader(seed=0), photos.loader(seed=0), strict=True):
        assert not small.any() and not black.any()
        assert_same(whole, vision.Decode()(file))


def test_a_damaged_file_fails_only_its_own_row():
    files = [encoded(textured(30, 30)), b"not an image", encoded(textured(31, 30))]
    views = fl.NumpySlicesDataset({"image": files}).map(vision.Views([view(8)] * 2), "image", ["a", "b"])
    with pytest.warns(fl.FeedlineWarning, match="skipped"):
        assert len(list(views.loader(on_error="skip"))) == 2
