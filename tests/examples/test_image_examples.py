import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.support.images import write_image_folder

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(script, *arguments):
    done = subprocess.run(
        [sys.executable, "-W", "error", EXAMPLES / script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_multi_crop_gives_ten_new_views_in_each_epoch(tmp_path):
    output = output_of("multi_crop.py", write_image_folder(tmp_path, classes=2, each=8))
    first, second = re.findall(r"large \(32, 3, 224, 224\), small \(128, 3, 96, 96\), mean (.*)", output)
    assert first != second


def test_instance_segmentation_keeps_each_mask_inside_its_box(shared_data):
    folder = shared_data / "formats" / "coco" / "instances"
    paths = folder / "images", folder / "instances.json"
    assert len(re.findall(r"(\d+) boxes, masks \(\1, 512, 512\)", output_of("instance_segmentation.py", *paths))) == 4
    batches = runpy.run_path(EXAMPLES / "instance_segmentation.py")["training_batches"](*paths).repeat(3)
    filled = 0
    for batch in batches.loader(seed=0, as_dict=True):
        for (x, y, width, height), mask in zip(np.vstack(batch["bbox"]), np.vstack(batch["masks"]), strict=True):
            rows, columns = np.nonzero(mask)
            assert np.all((x - 3 <= columns) & (columns <= x + width + 2) & (y - 3 <= rows) & (rows <= y + height + 2))
            filled += len(rows) > 0
    assert filled > 20
