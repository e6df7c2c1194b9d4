"""What to say when a call has an argument that torch, torchvision or Hugging Face would take there."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_TORCHS = "It is an argument of feedline.torch.DataLoader, which also takes a feedline dataset"

_ADVICE = {
    "batch_size": "Batch the dataset, as in dataset.batch(32).loader()",
    "drop_last": "Pass drop_remainder=True to batch()",
    "collate_fn": "Pass per_batch_map to batch(), or use padded_batch(). feedline.torch.DataLoader takes a collate_fn",
    "shuffle": "Pass shuffle to the source, or call shuffle() before batch()",
    "sampler": "Pass sampler to a source that has random access, such as ImageFolderDataset",
    "num_workers": "Pass workers to loader()",
    "seed": "Pass seed to loader(), where it decides every shuffle and random draw",
    "generator": "Pass seed to loader()",
    "pin_memory": 'loader(device="cuda") pins the batches, and copies them to the GPU',
    "prefetch_factor": 'The loader prefetches by itself, up to a limit such as loader(memory="512MB")',
    "persistent_workers": "Leave it out: workers start and stop by themselves",
    "transform": 'Map the operators over a column, as in dataset.map([vision.Decode(), vision.Resize(256)], "image")',
    "target_transform": 'Map the function over a column, as in dataset.map(function, "label")',
    "batch_sampler": _TORCHS,
    "in_order": _TORCHS,
    "multiprocessing_context": _TORCHS,
    "pin_memory_device": _TORCHS,
    "worker_init_fn": _TORCHS,
}


def refuse_habits(called: Callable[..., Any], function: Callable[..., Any], kwargs: Mapping[str, Any]) -> None:
    """`function` is what takes the arguments: `called` itself, or the constructor of that class."""
    if _ADVICE.keys().isdisjoint(kwargs):
        return
    taken = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
        return
    faults = [
        f"{called.__name__}() has no argument {name}. {_ADVICE[name]}."
        for name in kwargs
        if name in _ADVICE and name not in taken
    ]
    if faults:
        raise TypeError("\n".join(faults))


def refuses_habits(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        refuse_habits(function, function, kwargs)
        return function(*args, **kwargs)

    return checked
