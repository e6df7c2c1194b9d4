"""Folders of JPEGs for the benchmarks. No two files have the same bytes, or an index would know them too early."""

import io
import struct
import tarfile
from pathlib import Path


def _numbered(jpeg: bytes, number: int) -> bytes:
    """The same picture, with a comment after its first segment."""
    at = 4 + struct.unpack_from(">H", jpeg, 4)[0]
    return jpeg[:at] + struct.pack(">BBHI", 0xFF, 0xFE, 6, number) + jpeg[at:]


def photographs(data: Path, folder: Path, copies: int = 6) -> None:
    """Each sample photograph several times over, so that an epoch is long enough to time."""
    for path in (data / "imagenet").glob("*/*"):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        jpeg = path.read_bytes()
        for copy in range(copies):
            (folder / path.parent.name / f"{copy}-{path.stem}.jpg").write_bytes(_numbered(jpeg, copy))


def camera_photographs(data: Path, folder: Path, pictures: int = 8, copies: int = 48) -> None:
    """4000 x 3000 pixels at quality 92, about 3 MB. Half have a restart marker after each row of blocks.

    Each is a wall of sample photographs at twice their size, with a sensor's noise.
    """
    import numpy as np
    from PIL import Image

    paths, rng = iter(sorted((data / "imagenet").glob("*/*"))), np.random.default_rng(0)
    (folder / "all").mkdir(parents=True)
    for picture in range(pictures):
        wall = Image.new("RGB", (4000, 3000))
        for tile in range(16):
            wall.paste(Image.open(next(paths)).convert("RGB").resize((1000, 750)), (tile % 4 * 1000, tile // 4 * 750))
        noisy = np.asarray(wall) + rng.standard_normal((3000, 4000, 1), np.float32) * 2.5
        file = io.BytesIO()
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(
            file, "JPEG", quality=92, restart_marker_rows=picture % 2
        )
        for copy in range(copies):
            (folder / "all" / f"{copy}-{picture}.jpg").write_bytes(_numbered(file.getvalue(), copy))


def add_tar(folder: Path) -> None:
    """The same files beside the folder, for peers that read only archives."""
    with tarfile.open(folder.with_suffix(".tar"), "w", format=tarfile.USTAR_FORMAT) as archive:
        for path in sorted(folder.glob("*/*")):
            archive.add(path, path.name)
