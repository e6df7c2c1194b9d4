import re
import subprocess
import sys
from pathlib import Path

from PIL import Image

SCRIPT = Path(__file__).parents[2] / "examples" / "detection_mosaic.py"


def test_it_gives_new_batches_with_boxes_in_each_epoch(shared_data, tmp_path):
    folder = shared_data / "formats" / "coco" / "instances"
    command = [sys.executable, SCRIPT, folder / "images", folder / "instances.json", "--preview", tmp_path / "a.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    first, second = re.findall(r"epoch \d: \(4, 3, 416, 416\), boxes \[(.*)\]", done.stdout)
    assert first != second
    assert sum(map(int, first.split(","))) > 20
    with Image.open(tmp_path / "a.png") as preview:
        assert preview.size == (4 * 416, 416)
