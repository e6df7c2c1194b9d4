"""Which libraries a contender ran on."""

import importlib.metadata
import sys

LIBRARIES = (
    *("feedline", "torch", "torchvision", "torchdata", "tensorflow", "mindspore", "nvidia.dali", "grain", "ray"),
    *("turboloader", "timm", "albumentations", "datasets", "webdataset", "streaming", "litdata", "transformers"),
    *("tokenizers", "pyarrow", "librosa", "torchcodec", "decord", "av", "cv2", "PIL", "numpy"),
)


def _version(name: str) -> str:
    try:
        return str(getattr(sys.modules[name], "__version__", None) or importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def imported_versions() -> dict[str, str]:
    return {name: _version(name) for name in LIBRARIES if name in sys.modules}
