"""Runs the `python` blocks of each page, and follows the links of the pages that are not part of the site."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from feedline.cli.demo_data import draw_demo_set
from tests.support.signals import sound
from tests.support.videos import with_sound, write_folder

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run(page, folder):
    (folder / "page.py").write_text(code_of(page))
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return draw_demo_set(tmp_path_factory.mktemp("photos"), 48)


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page) and page != TUTORIAL], ids=name_of)
def test_examples_run(page, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "photos" / "train")
    if "video" in code_of(page):
        write_folder(tmp_path / "videos" / "train", 4)
        (tmp_path / "talk.mp4").write_bytes(with_sound(sound(48000, channels=(2,)), 16000))
    run(page, tmp_path)


def test_the_tutorial_runs_in_an_empty_folder_and_prints_what_it_shows(tmp_path):
    shown = re.findall(r"^```text\n(.*?)^```", TUTORIAL.read_text(), re.S | re.M)
    printed = run(TUTORIAL, tmp_path).replace(f"{tmp_path}/", "")
    assert printed.split() == "".join(shown).split()


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.S | re.M)
    links = [link.partition("#")[0] for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]
    assert [link for link in links if not (page.parent / link).exists()] == []
