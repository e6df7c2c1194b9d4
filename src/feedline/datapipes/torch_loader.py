"""What torch's own DataLoader needs of a pipe. Nothing here imports torch.

That loader copies the pipe into each worker. All copies run with one seed, and each keeps its share of the elements.
"""

import sys
from collections.abc import Iterator
from typing import Any

_registered: set[type] = set()


def _data() -> Any:
    """`torch.utils.data`, once it is fully imported."""
    module = sys.modules.get("torch.utils.data")
    return module if hasattr(module, "IterDataPipe") and hasattr(module, "get_worker_info") else None


def register(kind: type) -> None:
    if kind not in _registered and (data := _data()) is not None:
        _registered.add(kind)
        data.IterDataPipe.register(kind)


def reduced_for_graph(pipe: Any) -> Any:
    """torch finds the pipes of a graph by pickling it with a hook. It is shown one pipe, with nothing inside."""
    hook = getattr(getattr(_data(), "IterDataPipe", None), "reduce_ex_hook", None)
    if hook is None:
        return None
    try:
        return hook(pipe)
    except NotImplementedError:
        return tuple, ()


def worker() -> Any:
    """torch's description of the worker process that this is, if it is one."""
    return None if (data := _data()) is None else data.get_worker_info()


def worker_of(pipe: Any) -> Any:
    """The same, but only if `pipe` is the loader's dataset. One inside a user's dataset is that dataset's to divide."""
    info = worker()
    return (
        info
        if info is not None and getattr(info.dataset, "__dict__", {}).get("_datapipe", info.dataset) is pipe
        else None
    )


def unaware_of_workers(elements: Iterator[Any]) -> Iterator[Any]:
    """A user's pipe that asked for its worker would divide the stream a second time, and lose elements."""
    module: Any = sys.modules["torch.utils.data._utils.worker"]
    while True:
        info, module._worker_info = module._worker_info, None
        try:
            element = next(elements, module)
        finally:
            module._worker_info = info
        if element is module:
            return
        yield element
