"""Random chains of Pillow calls give the same bytes, attributes and exceptions, deferred or not."""

import copy
import functools
import io
import os
import pickle
import random
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFile, ImageFilter, ImageOps, ImageStat

from feedline.core import native
from feedline.deferred import Deferring
from feedline.deferred.rounding import PILLOW_FUSES
from feedline.deferred.tally import Event
from tests.deferred.pictures import attributes, damaged, described, encoded, made_files, outcome

pytestmark = pytest.mark.skipif(not native.ACTIVE, reason="needs the kernels")
EFFORT = int(os.environ.get("FEEDLINE_TEST_EFFORT", 1))
ODD = [None, -1, 0, 2.5, "2", True, float("nan"), 10**12, (), [1], np.int64(3), np.float32(1.5)]


def sometimes_odd(rng, value):
    if rng.random() > 0.04:
        return value
    if isinstance(value, tuple) and rng.random() < 0.7:
        at = rng.randrange(len(value))
        return rng.choice([list(value), value[:at], (*value[:at], rng.choice(ODD[:7] + ODD[8:]), *value[at + 1 :])])
    return rng.choice(ODD[:7] + ODD[8:])


def box(rng, image):
    reach = rng.choice([0, 0, 0, 12])
    xs, ys = (sorted(rng.uniform(-reach, side + reach) for _ in range(2)) for side in image.size)
    corners = (xs[0], ys[0], xs[1] + 0.6, ys[1] + 0.6)
    return sometimes_odd(rng, tuple(map(rng.choice([int, int, int, float, lambda at: int(at) + 0.5]), corners)))


def size(rng, image):
    return sometimes_odd(rng, tuple(rng.choice([min(side, 200), rng.randint(1, 90), 40]) for side in image.size))


def matrix(rng):
    amount = rng.choice([rng.uniform(-0.6, 0.6), round(rng.uniform(-1, 1), 1)])
    kinds = [(1, amount, 0, 0, 1, 0), (1, 0, 0, amount, 1, 0), (1, 0, 30 * amount, 0, 1, 0), (amount, 0, 9, 0, 1.3, -2)]
    kinds += [tuple(rng.uniform(-1, 1) * scale for scale in (2, 1, 30, 1, 2, 30)), (700, 1, -33000, 0, 1, 0)]
    return sometimes_odd(rng, rng.choice(kinds))


def fill(rng):
    return rng.choice([None, None, 0, 77, (9,), (128, 120, 7), (128, 120, 7), (300, 0, -4), "red", (1, 2, 3, 4)])


def table(rng, image):
    levels = [rng.randrange(256) for _ in range(256 * len(image.getbands()))]
    return rng.choice([levels, levels[1:], [level * 1.5 - 40 for level in levels], lambda level: level // 3 + 0.5])


def write_through_access(rng, image):
    access = image.load()
    before = image.crop((0, 0, 5, 5))
    access[0, 0] = access[image.width - 1, image.height - 1]
    return [before, image.crop((0, 0, 5, 5))]


def in_a_with_block(rng, image):
    with image:
        return image.copy() if rng.random() < 0.7 else None


def blend_with_mirror(rng, image):
    return Image.blend(image, ImageOps.mirror(image), sometimes_odd(rng, rng.choice([0, 1, rng.uniform(-2, 3)])))


def enhance(rng, image):
    enhancer = getattr(ImageEnhance, rng.choice(["Brightness", "Contrast", "Color", "Sharpness"]))(image)
    return (
        enhancer.enhance(rng.choice([0, 1, 400, *[rng.uniform(0, 2)] * 5]))
        if rng.random() < 0.9
        else enhancer.degenerate
    )


def blur(rng, image):
    radius = rng.choice([0, 2, 20, (0, 1.3), (rng.uniform(0, 16), 0), *[rng.uniform(0, 3)] * 4])
    return image.filter(ImageFilter.GaussianBlur(radius))


KNOWN = [
    lambda rng, image: image.crop(box(rng, image)),
    lambda rng, image: image.resize(size(rng, image), sometimes_odd(rng, rng.choice([None, 0, 1, 2, 3, 4, 5]))),
    lambda rng, image: image.transpose(sometimes_odd(rng, rng.randrange(7))),
] * 3 + [
    lambda rng, image: image.convert(rng.choice(["RGB", "RGB", "L", None])),
    lambda rng, image: image.load() is None,
    lambda rng, image: rng.choice([Image.Image.copy, copy.copy, ImageOps.exif_transpose])(image),
    lambda rng, image: image.transform(
        size(rng, image), 0, matrix(rng), rng.choice([0, 2, 3, 3, 1]), fillcolor=fill(rng)
    ),
    lambda rng, image: image.rotate(
        rng.choice([90, 45, rng.uniform(-40, 40)]), rng.choice([0, 2, 3]), rng.random() < 0.3
    ),
    lambda rng, image: image.point(table(rng, image)),
    lambda rng, image: rng.choice([ImageOps.autocontrast, ImageOps.equalize, ImageOps.invert, ImageOps.solarize])(
        image
    ),
    lambda rng, image: rng.choice([np.array, np.asarray, Image.Image.histogram])(image),
    blend_with_mirror,
    enhance,
    enhance,
    blur,
]
UNKNOWN = [
    lambda rng, image: image.convert(rng.choice(["RGBA", "HSV", "1", "F", "CMYK", "nonsense"])),
    lambda rng, image: image.resize(size(rng, image), box=box(rng, image), reducing_gap=rng.choice([None, 1.5])),
    lambda rng, image: image.resize((9, 9), colour="red"),
    lambda rng, image: image.crop(),
    lambda rng, image: image.thumbnail((30, 30)),
    lambda rng, image: image.draft(rng.choice([None, "L"]), (20, 20)),
    lambda rng, image: image.paste(image.crop((0, 0, 4, 4)), (3, 3)),
    lambda rng, image: image.putpixel((0, 0), 9),
    lambda rng, image: image.putalpha(100),
    lambda rng, image: image.putpalette(list(range(255))),
    lambda rng, image: image.info.update(transparency=(1, 2, 3) if image.mode == "RGB" else 5),
    lambda rng, image: ImageDraw.Draw(image).line((0, 0, 30, 20), 200),
    lambda rng, image: ImageOps.exif_transpose(image, in_place=True),
    lambda rng, image: ImageOps.expand(image, 3, 40),
    lambda rng, image: ImageChops.difference(image, ImageOps.flip(image)),
    lambda rng, image: image.filter(ImageFilter.SHARPEN),
    lambda rng, image: image.split(),
    lambda rng, image: (ImageStat.Stat(image).sum, image.getextrema(), image.getbbox(), image.getpixel((0, 0))),
    lambda rng, image: (dict(image.getexif()).get(0x0112), repr(image).split(" at ")[0]),
    lambda rng, image: (image == image.copy(), image.copy() == image.copy()),
    lambda rng, image: rng.choice([copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])(image),
    lambda rng, image: encoded(image, quality=rng.choice([80, "keep"])),
    lambda rng, image: rng.choice([image.close, image.verify, lambda: image.seek(0), lambda: image.seek(1)])(),
    write_through_access,
    in_a_with_block,
]


def run_chain(seed, source):
    """A log of what each call gave, and the images. Calls mostly take the newest image, and sometimes an older one."""
    rng, images = random.Random(seed), []
    log = [outcome(lambda: images.append(Image.open(source())))]
    for _ in range(rng.randint(1, 7) if images else 0):
        call = rng.choice(KNOWN if rng.random() < 0.85 else UNKNOWN)
        result, warned = outcome(functools.partial(call, rng, images[-1] if rng.random() < 0.8 else rng.choice(images)))
        if isinstance(result, Image.Image):
            images.append(result)
        log.append((attributes(result) if isinstance(result, Image.Image) else described(result), warned))
    # Some pixels are asked for inside the block, newest first, and the others after it.
    log += [outcome(functools.partial(described, image)) for image in images[::-1][: rng.randrange(3)]]
    return log, images


def compare(seed, source, name, tally):
    def finish(log, images):
        log += [outcome(functools.partial(described, image)) for image in images]
        for image in images:
            image.close()
        return log

    expected = finish(*run_chain(seed, source))
    with Deferring(tally=tally):
        begun = run_chain(seed, source)
    same = [one == other for one, other in zip(finish(*begun), expected, strict=True)]
    assert all(same), f"chain {seed} on {name}"


@pytest.fixture(params=[True, False], ids=["simd", "portable"])
def simd(request):
    native.kernels.allow_simd(request.param)
    yield request.param
    native.kernels.allow_simd(True)


def test_on_made_images(simd):
    tally, files = Counter(), list(made_files().items())
    for seed in range(900 * EFFORT):
        name, file = files[seed % len(files)]
        compare(2 * seed + simd, functools.partial(io.BytesIO, file), name, tally)
    ran = {name for (event, name), count in tally.items() if event is Event.RAN and count >= 15}
    assert ran >= {"convert", "crop", "resize", "transpose", "point", "histogram"}
    assert PILLOW_FUSES or ran >= {"transform", "filter", "blend"}
    assert tally[Event.DEFERRED, ""] > 600


def test_on_awkward_real_images(shared_data):
    tally = Counter()
    paths = sorted(path for path in (shared_data / "formats" / "images").rglob("*") if path.suffix in (".jpg", ".png"))
    for number, path in enumerate(paths):
        for repeat in range(EFFORT * (1 if path.stat().st_size > 50_000 else 8)):
            compare(1000 * number + repeat, functools.partial(str, path), path.name, tally)
    assert tally[Event.DEFERRED, ""] > 80


@pytest.mark.parametrize("tolerant", [False, True])
def test_on_damaged_images(tolerant, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", tolerant)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 200_000)
    tally, files = Counter(), [item for item in made_files().items() if item[0] != "png"]
    for seed in range(tolerant, 1400 * EFFORT, 2):
        rng = random.Random(seed)
        name, file = rng.choice(files)
        compare(seed, functools.partial(io.BytesIO, damaged(file, rng)), name, tally)
    assert tally[Event.DEFERRED, ""] > 100 and tally[Event.REFUSED, "damaged or unusual"] > 100


def test_on_damaged_copies_of_photographs_that_were_read_before(shared_data):
    """The decoder remembers where the blocks of a file are, which must not carry over to a file that is nearly it."""
    tally = Counter()
    for number, path in enumerate(sorted((shared_data / "imagenet").glob("*/*"))[: 20 * EFFORT]):
        rng, whole = random.Random(number), path.read_bytes()
        for file in [whole, *(damaged(whole, rng) for _ in range(5))]:
            corners = box(rng, Image.open(path))

            def crop(file=file, corners=corners):
                return outcome(lambda: hash(Image.open(io.BytesIO(file)).crop(corners).tobytes()))

            expected = crop()
            with Deferring(tally=tally):
                assert [crop(), crop()] == [expected] * 2, path.name
    assert tally[Event.DEFERRED, ""] > 80
