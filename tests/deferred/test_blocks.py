"""What is deferred in a block, and that nothing of it shows afterwards or on other threads."""

import functools
import io
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL
import pytest
from PIL import Image, ImageEnhance, ImageFile, ImageOps, JpegImagePlugin

from feedline import FeedlineWarning
from feedline.core import native
from feedline.deferred import Deferring, loading, pillow_calls, self_check, summary
from feedline.deferred.tally import Event
from tests.deferred.pictures import (
    both_ways,
    described,
    encoded,
    is_deferred,
    made_files,
    outcome,
    photograph,
    textured,
)

pytestmark = [
    pytest.mark.skipif(not native.ACTIVE, reason="needs the kernels"),
    pytest.mark.skipif(PIL.__version__.startswith("10."), reason="images are deferred from Pillow 11 on"),
]
FILE = photograph()


def opened(file=FILE):
    return Image.open(io.BytesIO(file))


def pillow_functions():
    owners = [Image.Image, ImageFile.ImageFile, JpegImagePlugin.JpegImageFile, ImageEnhance.Contrast]
    return [Image.open, dict(Image.OPEN), Image.blend, *(dict(vars(owner)) for owner in owners)]


@pytest.fixture
def decodes(monkeypatch):
    """For each decode, whether it was of the whole file."""
    with Deferring():
        opened().load()
    calls, render = [], native.kernels.rgb_render

    def spy(source, length, size, moves):
        calls.extend([not moves] if length else [])
        return render(source, length, size, moves)

    monkeypatch.setattr(native.kernels, "rgb_render", spy)
    monkeypatch.setattr("feedline.deferred.current.several_views", False)
    return calls


def test_only_the_region_is_decoded_and_only_when_needed(decodes):
    turned = made_files()["orientation 6"]
    with Deferring():
        with opened(turned) as file:
            image = ImageOps.exif_transpose(file).convert("RGB").crop((5, 5, 60, 50)).resize((20, 20)).transpose(0)
        del file
        assert type(image) is Image.Image and is_deferred(image) and decodes == []
        np.array(image)
        del image
    assert decodes == [False]


def test_several_views_share_one_decode(decodes):
    def views():
        image = opened().convert("RGB")
        return [image.crop((left, 9, 90, 80)).resize((24, 24)).tobytes() for left in range(8)]

    both_ways(lambda: [views() for _ in range(3)])
    # Only the first image does not know that more views will follow.
    assert decodes == [False, True, True, True]


@pytest.mark.parametrize("kind", ["str", "bytes", "path", "file", "unbuffered"])
def test_files_are_read_and_closed_as_pillow_does(kind, tmp_path):
    path = tmp_path / "a.jpg"

    def load():
        path.write_bytes(FILE)
        with open(path, "rb", buffering=0 if kind == "unbuffered" else -1) as file:
            image = Image.open({"str": str(path), "bytes": bytes(path), "path": path}.get(kind, file))
            own = image.fp
            image.load()
            closed = own.closed
        path.write_bytes(b"gone")
        return closed, described(image)

    assert both_ways(load)[Event.DEFERRED, ""] == 1


def test_a_file_that_was_closed_too_early_fails_as_ever():
    def load():
        with io.BytesIO(FILE) as file:
            image = Image.open(file)
        return outcome(lambda: image.convert("RGB"))

    assert load()[0][0] is ValueError
    both_ways(load)


def test_writing_to_an_array_or_an_image_leaves_its_relatives_alone():
    def write():
        image = opened().crop((0, 0, 40, 40))
        twin, histogram = image.copy(), image.histogram()
        data = image.tobytes()
        assert data is not image.tobytes()
        image.putpixel((0, 0), (1, 2, 3))
        return described([image, twin, histogram, data])

    both_ways(write)


def test_long_chains_do_not_pile_up():
    def turn():
        image = opened(photograph(size=(20, 12)))
        for step in range(3000):
            image = image.transpose(step % 7)
        return described(image)

    both_ways(turn)


@pytest.mark.parametrize("fails", [False, True])
def test_nothing_is_left_after_a_block(fails):
    before, expected = pillow_functions(), described(opened().resize((30, 20)))
    with pytest.raises(KeyError) if fails else Deferring(on=False), Deferring() as block:
        kept = opened().resize((30, 20))
        assert is_deferred(kept) and pillow_functions() != before
        if fails:
            raise KeyError
    assert not is_deferred(kept) and described(kept) == expected
    assert pillow_functions() == before
    assert "needed Pillow's own pixels: being returned or kept (1)" in summary(block.tally)


def test_other_threads_get_pillows_own_images():
    expected = opened().crop((3, 3, 50, 50)).tobytes()
    with Deferring(), ThreadPoolExecutor(4) as pool:
        ours = opened().convert("RGB")
        theirs = pool.submit(lambda: opened().convert("RGB")).result()
        assert is_deferred(ours) and not is_deferred(theirs)
        for crop in pool.map(lambda _: ours.crop((3, 3, 50, 50)), range(8)):
            assert not is_deferred(crop) and crop.tobytes() == expected


def test_blocks_on_several_threads_overlap_freely():
    before, expected, start = pillow_functions(), opened().resize((30, 20)).tobytes(), threading.Barrier(4)

    def work(_):
        start.wait()
        images = []
        for _ in range(40):
            with Deferring():
                images.append(opened().resize((30, 20)))
                assert is_deferred(images[-1])
        return {image.tobytes() for image in images}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{expected}] * 4
    assert pillow_functions() == before


def test_it_turns_itself_off_where_pillow_differs(monkeypatch):
    monkeypatch.setattr(self_check, "_verdict", ((), None))
    monkeypatch.setitem(pillow_calls._FILTERS, Image.Resampling.BICUBIC, 2)
    with pytest.warns(FeedlineWarning, match="off, since Image.resize gives other results") as caught:
        for _ in range(2):
            tally = both_ways(lambda: described(opened().resize((30, 20))))
    assert len(caught) == 1 and summary(tally)[0].startswith("off, since Image.resize")
    monkeypatch.undo()
    assert both_ways(lambda: described(opened().resize((30, 20))))[Event.RAN, "resize"] == 1


@pytest.mark.parametrize(("owner", "name"), [(Image.Image, "resize"), (ImageFile.ImageFile, "load")])
def test_a_users_own_patch_is_never_skipped_or_tried_out(owner, name, monkeypatch):
    plain = getattr(owner, name)

    @functools.wraps(plain)
    def drawing(*arguments, **keywords):
        random.random()
        return plain(*arguments, **keywords)

    def sample():
        random.seed(1)
        return described(opened().resize((30, 20))), random.random()

    monkeypatch.setattr(owner, name, drawing)
    with pytest.warns(FeedlineWarning, match=rf"off, since other code has replaced \w+\.{name}"):
        both_ways(sample)
    monkeypatch.undo()
    assert both_ways(sample)[Event.RAN, "resize"] == 1


def test_an_image_that_took_over_anothers_attributes_outlives_the_block():
    class Tagged(Image.Image):
        def __init__(self, image):
            self.__dict__.update(vars(image))

    with Deferring():
        kept = Tagged(opened().resize((30, 20)))
    assert kept.tobytes() == opened().resize((30, 20)).tobytes()
    loading._SWAPPING.release()


def test_a_users_file_class_is_read_in_blocks_and_not_to_a_far_end():
    class Member(io.RawIOBase):
        def __init__(self, archive):
            self.archive, self.seek, self.tell = archive, archive.seek, archive.tell

        def read(self, size):
            return self.archive.read(size)

    archive = io.BytesIO(FILE + bytes(8_000_000))
    assert both_ways(lambda: described(Image.open(Member(archive)).convert("RGB")))[Event.DEFERRED, ""] == 1
    assert archive.tell() < 2_000_000


def test_a_warning_about_exif_data_is_not_repeated():
    file = encoded(textured(60, 40).convert("L"), exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0abc")

    def load():
        return outcome(lambda: opened(file).tobytes())

    assert len(load()[1]) == 1
    assert both_ways(load)[Event.DEFERRED, ""] == 1


@pytest.mark.parametrize("format", ["JPEG", "BMP"])
def test_thumbnails_do_not_keep_their_originals_alive(format):
    file = encoded(textured(900, 700), format, quality=100)
    expected = opened(file).convert("RGB").resize((32, 32)).tobytes()
    with Deferring():
        opened().load()
        tracemalloc.start()
        try:
            kept = [opened(bytearray(file)).convert("RGB").resize((32, 32)) for _ in range(10)]
            held = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
        assert held < 2 * len(file)
        assert all(is_deferred(image) and image.tobytes() == expected for image in kept)


def test_the_summary_names_what_forced_pixels_and_what_was_refused():
    progressive = made_files()["progressive"]
    with Deferring() as block:
        ImageOps.expand(opened(), 2)
        opened().crop((0, 0, 9, 9)).getpixel((0, 0))
        opened(progressive).resize((9, 9)).tobytes()
    assert summary(block.tally) == [
        "2 JPEG files deferred",
        "ran on feedline's kernels: crop (1), resize (1), to bytes or array (1)",
        "needed Pillow's own pixels: ImageOps.expand (1), Image.getpixel (1)",
        "decoded by Pillow: progressive (1)",
    ]
