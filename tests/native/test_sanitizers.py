import shutil
import subprocess
from pathlib import Path

import pytest

from feedline.core import native
from tests.support.images import encoded, textured

NATIVE = Path(__file__).parents[2] / "native"
ROUNDS = 20_000


@pytest.mark.slow
@pytest.mark.skipif(not (native.ACTIVE and shutil.which("g++")), reason="needs g++ and libjpeg-turbo's headers")
def test_damaged_jpegs_and_odd_sizes_under_address_and_undefined_behaviour_sanitizers(tmp_path):
    files = []
    for height, width in [(1, 1), (1, 70), (70, 1), (16, 16), (17, 33), (90, 121)]:
        for number, options in enumerate([{"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {}]):
            pixels = textured(height, width)
            files.append(tmp_path / f"{height}x{width}-{number}.jpg")
            files[-1].write_bytes(encoded(pixels[..., 0] if number == 3 else pixels, **options))
    flags = ["-std=c++17", "-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    sources = [Path(__file__).with_name("fuzz.cpp"), *NATIVE.glob("*.cpp")]
    subprocess.run(["g++", *flags, f"-I{NATIVE}", *sources, "-ljpeg", "-o", tmp_path / "fuzz"], check=True)
    run = subprocess.run([tmp_path / "fuzz", str(ROUNDS), *files], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    done, refused = map(int, run.stdout.split())
    assert done > ROUNDS / 2
    assert refused > ROUNDS / 20
