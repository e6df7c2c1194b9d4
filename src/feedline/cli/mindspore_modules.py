"""`feedline launch --mindspore`: puts feedline behind the module names of `mindspore.dataset`.

MindSpore is imported whole first, and keeps the modules that it has got. Stand-ins then take their places in
`sys.modules`. They give MindSpore's own code the original names, since it imports some of them late.
"""

import importlib
import sys
from types import FrameType, ModuleType
from typing import Any

from feedline import config

_ROOT = "mindspore.dataset"
_SAME_NAME = (
    "audio audio.transforms audio.utils config debug text text.transforms text.utils transforms transforms.transforms "
    "transforms.c_transforms transforms.py_transforms vision vision.transforms vision.utils vision.c_transforms "
    "vision.py_transforms"
)
_FLATTENED = (
    "samplers engine engine.cache_client engine.datasets engine.datasets_audio engine.datasets_standard_format "
    "engine.datasets_text engine.datasets_user_defined engine.datasets_vision engine.samplers "
    "engine.serializer_deserializer"
)
_OURS = {
    _ROOT: "feedline",
    f"{_ROOT}.core.config": "feedline.config",
    f"{_ROOT}.transforms.vision": "feedline.vision",
    f"{_ROOT}.transforms.vision.c_transforms": "feedline.vision.c_transforms",
    f"{_ROOT}.transforms.vision.py_transforms": "feedline.vision.py_transforms",
    **{f"{_ROOT}.{name}": f"feedline.{name}" for name in _SAME_NAME.split()},
    **{f"{_ROOT}.{name}": "feedline" for name in _FLATTENED.split()},
}
_ALSO_FOR_MINDSPORE = ("Dataset", "config")
"""So that `mindspore.set_seed` seeds our pipelines, and `Model.build` and `export` know them for datasets."""


def _asked_from_inside() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("mindspore.")


def _stand_in(name: str, original: ModuleType | None) -> ModuleType:
    def __getattr__(attribute: str) -> Any:
        shared = name == _ROOT and attribute in _ALSO_FOR_MINDSPORE
        if not shared and _asked_from_inside() and hasattr(original, attribute):
            return getattr(original, attribute)
        if (submodule := sys.modules.get(f"{name}.{attribute}")) is not None:
            return submodule
        if attribute.startswith("__") and attribute != "__all__":
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        ours = importlib.import_module(_OURS[name])
        if attribute == "__all__":
            return getattr(ours, attribute, [each for each in vars(ours) if not each.startswith("_")])
        return getattr(ours, attribute)

    module = ModuleType(name, f"Stands for {_OURS[name]}.")
    vars(module).update(__getattr__=__getattr__, __dir__=lambda: dir(importlib.import_module(_OURS[name])))
    if original is not None:  # With these, the submodules that have no stand-in can still be imported.
        vars(module).update({key: value for key, value in vars(original).items() if key in ("__path__", "__spec__")})
    return module


def install() -> None:
    """Call it once `mindspore` is imported."""
    if "__getattr__" in vars(sys.modules[_ROOT]):
        return
    importlib.import_module(f"{_ROOT}.audio")  # The one family that MindSpore has not imported by now.
    sys.modules.update({name: _stand_in(name, sys.modules.get(name)) for name in _OURS})
    vars(sys.modules["mindspore"])["dataset"] = sys.modules[_ROOT]
    vars(sys.modules[f"{_ROOT}.core"])["config"] = sys.modules[f"{_ROOT}.core.config"]
    config.set_iterator_output("mindspore")
