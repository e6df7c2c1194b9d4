"""How often a batch takes the GIL. Each time, a worker may wait 5 ms for a busy training loop to let go of it."""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from feedline.core import native
from tests.support.gil_count import RECIPES
from tests.support.images import write_image_folder

SUPPORT = Path(__file__).parents[1] / "support"
COUNTABLE = platform.libc_ver()[0] == "glibc" and shutil.which("cc") and not sysconfig.get_config_var("Py_GIL_DISABLED")
# These also do some NumPy arithmetic on the whole batch, or are two recipes.
MOST = {"erasing with noise": 14, "MixUp": 15, "CutMix": 15, "two views": 10}

pytestmark = pytest.mark.skipif(not (native.ACTIVE and COUNTABLE), reason="needs the kernels, glibc, cc and a GIL")


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gil")
    subprocess.run(["cc", "-shared", "-fPIC", SUPPORT / "gil_count.c", "-o", folder / "count.so", "-ldl"], check=True)
    command = [sys.executable, SUPPORT / "gil_count.py", write_image_folder(folder / "photos"), "0", "64"]
    environment = os.environ | {"LD_PRELOAD": str(folder / "count.so")}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def test_the_counter_counts(counts):
    assert counts["100 sleeps"] == 100


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_batch_of_64_takes_it_a_few_times(counts, recipe):
    (count,) = counts[recipe]
    assert 1 <= count <= MOST.get(recipe, 6)
