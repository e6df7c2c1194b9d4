"""Each peer gets an environment of its own, since they cannot all agree on their dependencies."""

import subprocess
import sys
from pathlib import Path

RELEASE = "5ed48e4"
ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {
    "mindspore": ["mindspore"],
    "dali": ["nvidia-dali-cuda120", "numpy"],
    "tensorflow": ["tensorflow-cpu"],
    "grain": ["grain", "opencv-python-headless"],
    "turboloader": ["turboloader", "numpy"],
    "decord": ["--no-deps", "decord2"],
    "torchcodec": ["--no-deps", "torchcodec"],  # It needs FFmpeg's shared libraries on the system.
    "zephon": ["--no-deps", "zephon", "backports.zstd", "optree", "tenacity", "wrapt"],
    "litdata": ["--no-deps", "litdata", "obstore"],
    "grain-text": ["grain"],
    "release": [f"git+{ROOT.as_uri()}@{RELEASE}", "pyarrow"],
}
BESIDE_TORCH = ("decord", "torchcodec", "zephon", "litdata", "grain-text")
"""These also see this interpreter's packages, so that torch is not installed again."""
HOME = Path.home() / ".cache" / "feedline" / "peers"


def python_of(peer: str | None) -> str:
    """The peer's interpreter, installed on first use. None stands for this one, which has torch."""
    if peer is None:
        return sys.executable
    python, installed = HOME / peer / "bin" / "python", HOME / peer / "installed"
    if not installed.exists():
        print(f"Installing {' '.join(PACKAGES[peer])} into {HOME / peer}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", HOME / peer], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES[peer]], check=True)
        if peer in BESIDE_TORCH:
            folders = [folder for folder in sys.path if folder.endswith("site-packages")]
            next((HOME / peer).glob("lib/*/site-packages")).joinpath("beside.pth").write_text("\n".join(folders))
        installed.touch()
    return str(python)
