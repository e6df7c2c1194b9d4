"""`feedline info`."""

import platform
from importlib import metadata

import feedline
from feedline.cli.terminal import AsJson, out, print_json
from feedline.core import config, native

_LIBRARIES = ("numpy", "pillow", "torch", "pyarrow", "tokenizers", "soundfile", "av", "ray")


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def info(as_json: AsJson = False) -> None:
    """Say whether the native kernels are active, and what else is installed.

    \b
    Example:
      feedline info --json
    """
    report = {
        "version": feedline.__version__,
        "python": platform.python_version(),
        "native": native.ACTIVE,
        "simd": native.kernels.simd() if native.ACTIVE else None,
        "jpeg": native.kernels.jpeg_version if native.ACTIVE else None,
        "jpeg_index": native.kernels.jpeg_index_usage() if native.ACTIVE else None,
        "cores": config.available_cores(),
        "cache": str(config.cache_directory()),
    }
    libraries = {name: _version(name) for name in _LIBRARIES}
    if as_json:
        print_json({**report, "libraries": libraries})
        return
    out.print(f"feedline {report['version']} on Python {report['python']}, with {report['cores']} cores to use")
    if native.ACTIVE:
        out.print(f"kernels: native ({report['simd']}, libjpeg-turbo {report['jpeg']})")
        index = native.kernels.jpeg_index_usage()
        out.print(
            f"JPEG index: {index['files']:,} files in {index['bytes'] / 1e6:,.0f} of {index['budget'] / 1e6:,.0f} MB"
        )
    else:
        out.print(f"kernels: Pillow and NumPy fallback, since {native.REASON}\nto get the fast ones: {native.remedy()}")
    out.print(f"cache: {report['cache']}")
    out.print("libraries: " + ", ".join(f"{name} {version or '(none)'}" for name, version in libraries.items()))
