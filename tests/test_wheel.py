"""What holds for a wheel from scripts/build-wheel. scripts/test-wheels runs this where one is installed."""

import os
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import PIL
import pytest

from feedline.core import native

pytestmark = pytest.mark.skipif(
    "FEEDLINE_TEST_WHEEL" not in os.environ, reason="needs a wheel; run scripts/test-wheels"
)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="concerns Linux's libraries")

FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def run(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def library():
    from elftools.elf.elffile import ELFFile

    with open(native.kernels.__file__, "rb") as file:
        yield ELFFile(file)


def test_the_kernels_are_the_installed_ones_and_have_libjpeg_turbo_3():
    assert Path(native.kernels.__file__).is_relative_to(sys.prefix)
    assert native.kernels.jpeg_version.startswith("3.")


def test_it_uses_the_stable_abi_where_nanobind_can():
    stable = sys.version_info >= (3, 12) and not FREE_THREADED
    assert ("Tag: cp312-abi3-" in metadata.distribution("feedline").read_text("WHEEL")) == stable
    assert native.kernels.__file__.endswith(".abi3.so") == stable


@pytest.mark.skipif(not FREE_THREADED, reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    run(
        "import sys, feedline.cli, feedline.datapipes, feedline.vision, feedline._native\n"
        "assert not sys._is_gil_enabled()"
    )


def test_it_ships_the_licences_of_what_is_linked_in():
    texts = {file.name: file.read_text() for file in metadata.files("feedline") if file.name.startswith("LICENSE")}
    assert texts.keys() == {"LICENSE", "LICENSE-libjpeg-turbo", "LICENSE-nanobind"}
    assert "The Modified (3-clause) BSD License" in texts["LICENSE-libjpeg-turbo"]
    assert "LEGAL ISSUES" in texts["LICENSE-libjpeg-turbo"]
    assert "Redistribution and use" in texts["LICENSE-nanobind"]
    assert "Permission is hereby granted" in texts["LICENSE-nanobind"]


@on_linux
def test_it_needs_only_what_any_linux_has(library):
    assert "manylinux_2_17_" in metadata.distribution("feedline").read_text("WHEEL")
    tags = list(library.get_section_by_name(".dynamic").iter_tags())
    needed = {tag.needed.partition(".")[0] for tag in tags if tag.entry.d_tag == "DT_NEEDED"}
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libgcc_s", "libm", "libpthread"}
    assert not {tag.entry.d_tag for tag in tags} & {"DT_RPATH", "DT_RUNPATH"}


@on_linux
def test_it_exports_only_its_entry_point(library):
    symbols = library.get_section_by_name(".dynsym").iter_symbols()
    defined = [each for each in symbols if each["st_shndx"] != "SHN_UNDEF" and each["st_info"]["bind"] != "STB_LOCAL"]
    assert [each.name for each in defined] == ["PyInit__native"]


@on_linux
def test_another_libjpeg_in_the_process_leaves_native_decoding_on():
    # Pillow's has another ABI than ours, so that it refuses every call that reaches it.
    (other,) = (Path(PIL.__file__).parents[1]).glob("[Pp]illow.libs/libjpeg-*.so.62*")
    code = """
import ctypes, sys
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
from tests.native.test_jpeg_decoder import assert_regions_match, encoded, textured
for progressive in (False, True):
    assert_regions_match(encoded(textured(40, 56), progressive=progressive), factors=[1])
"""
    run(code, other)
