import shutil
import subprocess
from pathlib import Path

import pytest

from feedline.core import native
from tests.support.images import encoded, textured
from tests.support.jpegs import write_seeds

NATIVE = Path(__file__).parents[2] / "native"
ROUNDS = 20_000

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (native.ACTIVE and shutil.which("g++")), reason="needs g++ and libjpeg-turbo's headers"),
]


@pytest.fixture(scope="module")
def fuzz(tmp_path_factory):
    program = tmp_path_factory.mktemp("sanitized") / "fuzz"
    flags = ["-std=c++17", "-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    kernels = [path for path in NATIVE.rglob("*.cpp") if path.parent.name != "bindings"]
    sources = [*Path(__file__).parent.glob("*.cpp"), *kernels]
    subprocess.run(["g++", *flags, "-ffp-contract=off", f"-I{NATIVE}", *sources, "-ljpeg", "-o", program], check=True)

    def run(*files):
        done = subprocess.run([program, str(ROUNDS), *files], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return map(int, done.stdout.split())

    return run


def test_edits_blends_and_record_readers_on_odd_sizes_and_damaged_input(fuzz):
    edited, cut, read = fuzz()
    assert min(edited, cut) > ROUNDS / 2
    assert ROUNDS / 3 < read < ROUNDS * 2 / 3


def test_damaged_jpegs_and_odd_sizes_under_address_and_undefined_behaviour_sanitizers(fuzz, tmp_path):
    files = write_seeds(tmp_path)
    for height, width in [(1, 1), (1, 70), (70, 1), (16, 16), (17, 33), (90, 121), (150, 170)]:
        for number, options in enumerate([{"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {}]):
            pixels = textured(height, width)
            files.append(tmp_path / f"{height}x{width}-{number}.jpg")
            files[-1].write_bytes(encoded(pixels[..., 0] if number == 3 else pixels, **options))
    done, refused, compared = fuzz(*files)
    assert compared > ROUNDS / 20
    assert done > ROUNDS / 2
    assert refused > ROUNDS / 20
