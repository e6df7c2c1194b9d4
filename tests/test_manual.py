"""Runs the `python` blocks of each page, and follows its links."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from feedline.cli.demo_data import draw_demo_set
from tests.support.signals import sound
from tests.support.videos import with_sound, write_folder

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    draw_demo_set(tmp_path / "photos" / "train", 48)
    if "video" in code_of(page):
        write_folder(tmp_path / "videos" / "train", 4)
        (tmp_path / "talk.mp4").write_bytes(with_sound(sound(48000, channels=(2,)), 16000))
    (tmp_path / "page.py").write_text(code_of(page))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.S | re.M)
    links = [link.partition("#")[0] for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]
    assert [link for link in links if not (page.parent / link).exists()] == []
