"""Opens a COCO annotation file that comes without its task and its folder of images."""

import json
import re
from pathlib import Path
from typing import Any

import feedline as fl

_TASKS = {b'"segments_info"': "Panoptic", b'"bbox"': "Detection", b'"caption"': "Captioning"}


def is_coco(head: bytes) -> bool:
    return b'"feedline_plan"' not in head and bool(re.search(rb'"(images|annotations)"\s*:\s*\[\s*\{', head))


def open_coco(path: str, shuffle: Any) -> fl.Dataset:
    file = Path(path).absolute()
    content = file.read_bytes()
    named = re.search(rb'"file_name"\s*:\s*("(?:[^"\\]|\\.)*\.jpe?g")', content, re.IGNORECASE) or re.search(
        rb'"file_name"\s*:\s*("(?:[^"\\]|\\.)*")', content
    )
    if named is None:
        raise ValueError(f"{path} names no image")
    name = json.loads(named[1])
    near = (folder for top in file.parents[:2] for folder in (top, *sorted(top.glob("*/")), *top.glob("images/*/")))
    images = next((folder for folder in near if (folder / name).is_file()), None)
    if images is None:
        raise ValueError(f"{path} names the image {name!r}, which is in no folder beside it or beside its folder")
    task = next((task for key, task in _TASKS.items() if key in content), "Detection")
    return fl.CocoDataset(str(images), path, task, shuffle=shuffle)
