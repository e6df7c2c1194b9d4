"""Each way to install gives a package that runs the demo from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from feedline.core import native

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def install_and_demo(requirement, folder, **variables):
    site = folder / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site]
    run(*pip, requirement, cwd=folder, **variables)
    # With -S no .pth file runs, so an editable install of the checkout cannot stand in for the one under test.
    path = os.pathsep.join([str(site), *(entry for entry in sys.path if entry.endswith("site-packages"))])
    command = [sys.executable, "-S", "-m", "feedline"]
    demo = run(*command, "demo", cwd=folder, PYTHONPATH=path)
    assert "resumed exactly" in demo.stdout
    assert (folder / "feedline-demo.png").exists()
    return json.loads(run(*command, "info", "--json", cwd=folder, PYTHONPATH=path).stdout), demo.stderr


@pytest.mark.skipif(not native.ACTIVE, reason="needs a compiler and libjpeg-turbo's headers")
def test_a_wheel_built_from_the_sdist(tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    info, warnings = install_and_demo(next(tmp_path.glob("*.whl")), tmp_path)
    assert info["native"]
    assert "not active" not in warnings


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a git checkout")
def test_from_git_without_a_compiler_falls_back_and_warns_once(tmp_path):
    info, warnings = install_and_demo(f"git+{ROOT.as_uri()}", tmp_path, CXX="/no/compiler")
    assert not info["native"]
    assert warnings.count("native kernels are not active") == 1
    assert "pip install" in warnings
