"""Installs from source. scripts/test-wheels covers the sdist and the wheels that are built from it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import PIL
import pytest

from feedline.core import native

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
needs_linux_and_a_compiler = pytest.mark.skipif(
    not (native.ACTIVE and sys.platform == "linux"), reason="needs Linux, a compiler and libjpeg-turbo's headers"
)


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def install(requirement, folder, *options, **variables):
    site = folder / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site]
    run(*pip, *options, requirement, cwd=folder, **variables)
    return site


def install_and_demo(requirement, folder, **variables):
    site = install(requirement, folder, **variables)
    # With -S no .pth file runs, so an editable install of the checkout cannot stand in for the one under test.
    path = os.pathsep.join([str(site), *(entry for entry in sys.path if entry.endswith("site-packages"))])
    command = [sys.executable, "-S", "-m", "feedline"]
    demo = run(*command, "demo", cwd=folder, PYTHONPATH=path)
    assert "resumed exactly" in demo.stdout
    assert (folder / "feedline-demo.png").exists()
    return json.loads(run(*command, "info", "--json", cwd=folder, PYTHONPATH=path).stdout), demo.stderr


ONE_CALL_TO_LIBJPEG = """
#include <nanobind/nanobind.h>
#include <cstdio>
#include <jpeglib.h>
NB_MODULE(_native, module) {
  jpeg_error_mgr errors;
  module.attr("first_message") = jpeg_std_error(&errors)->jpeg_message_table[0];
}
"""


@needs_linux_and_a_compiler
def test_a_build_against_a_shared_jpeg_root_loads(tmp_path):
    """Our build files around a tiny module, since the kernels take a minute and link in the same way."""
    source = tmp_path / "source"
    for folder in ("native", "src/feedline", "jpeg/lib"):
        (source / folder).mkdir(parents=True)
    for name in ("CMakeLists.txt", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    (source / "native" / "module.cpp").write_text(ONE_CALL_TO_LIBJPEG)
    # Pillow's copy has a name that the system's folders lack.
    (pillows,) = Path(PIL.__file__).parents[1].glob("[Pp]illow.libs/libjpeg-*")
    library = Path(shutil.copy(pillows, source / "jpeg/lib"))
    library.with_name("libjpeg.so").symlink_to(library)

    site = install(source, tmp_path, "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0", JPEG_ROOT=str(source / "jpeg"))
    code = "import _native; print(_native.first_message, open('/proc/self/maps').read())"
    said = run(sys.executable, "-c", code, cwd=site / "feedline").stdout
    assert said.startswith("Bogus message code") and str(library) in said


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a git checkout")
def test_from_git_without_a_compiler_falls_back_and_warns_once(tmp_path):
    info, warnings = install_and_demo(f"git+{ROOT.as_uri()}", tmp_path, CXX="/no/compiler")
    assert not info["native"]
    assert warnings.count("native kernels are not active") == 1
    assert "pip install" in warnings and "/path/to/" in warnings


REFUSING_LIBJPEG = """
#include <stdio.h>
#include <jpeglib.h>
void jpeg_CreateDecompress(j_decompress_ptr info, int version, size_t size) {
  info->mem = NULL;
  info->err->error_exit((j_common_ptr)info);
}
"""


@needs_linux_and_a_compiler
def test_a_source_build_says_when_another_libjpeg_takes_its_calls(tmp_path):
    (tmp_path / "other.c").write_text(REFUSING_LIBJPEG)
    run("cc", "-shared", "-fPIC", "other.c", "-o", "other.so", cwd=tmp_path)
    load, decode = "import ctypes; ctypes.CDLL('./other.so', ctypes.RTLD_GLOBAL)", "fl.core.native.warn_if_missing()"
    for steps, warns in [((load, "import feedline as fl"), True), (("import feedline as fl", load), False)]:
        said = run(sys.executable, "-c", "; ".join([*steps, decode]), cwd=tmp_path).stderr
        assert ("another libjpeg" in said) == warns
