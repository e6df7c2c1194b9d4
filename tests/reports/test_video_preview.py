import base64
import io
import re

import numpy as np
from PIL import Image

import feedline as fl
from feedline import video, vision
from feedline.reports.cells import show
from tests.support.videos import numbers, write_folder


def test_each_step_shows_a_strip_of_frames_from_the_first_to_the_last(tmp_path):
    steps = [video.Decode(0, 10), vision.Normalize([120] * 3, [60] * 3), vision.HWC2CHW()]
    page = fl.VideoFolderDataset(write_folder(tmp_path, 1)).map(steps).batch(1).preview(1).html()
    strips = [np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))) for data in re.findall('base64,(.*?)"', page)]
    shown = [numbers(np.stack([strip[top : top + 72] for top in range(0, len(strip), 74)])) for strip in strips]
    assert shown == [[0, 6, 13, 19], *[[0, 3, 6, 9]] * 3]


def test_your_own_operator_can_say_that_it_gives_sound():
    class Filterbank(fl.Transform):
        sound = True

    row = {"x": np.random.default_rng(0).random((3, 40, 50), np.float32)}
    assert show("x", row, [Filterbank()]).picture.size == (144, 96)
    assert show("x", row, []).picture.size != (144, 96)
