"""What users' datasets and pipes see of torch's DataLoader, and it of them. Nothing here imports torch."""

import importlib.machinery
import sys
from collections.abc import Iterator
from typing import Any

_DATA = "torch.utils.data"

info_fields_read: set[str] = set()
"""In one of our workers: what user code has asked of `get_worker_info()`."""


def _data() -> Any:
    """`torch.utils.data`, once it is fully imported."""
    module = sys.modules.get(_DATA)
    return module if hasattr(module, "IterDataPipe") and hasattr(module, "get_worker_info") else None


class _WhenImported:
    """An import hook, since a script may make its pipes before it imports torch."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == _DATA else None
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: Any) -> None:
                execute(module)
                module.IterDataPipe.register(self._kind)

            spec.loader.exec_module = execute_and_register
        return spec


def register(kind: type) -> None:
    """Makes torch's loader take `kind` for one of its own iterable pipes."""
    if (data := _data()) is None:
        sys.meta_path.insert(0, _WhenImported(kind))
    else:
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
    """User code that asked for its worker would divide the stream a second time, and lose elements."""
    module = _data()._utils.worker
    while True:
        info, module._worker_info = module._worker_info, None
        try:
            element = next(elements, module)
        finally:
            module._worker_info = info
        if element is module:
            return
        yield element


class WorkerGlobals:
    """What a worker process has of its own in torch's modules and in this one. It is in effect inside a `with`."""

    def __init__(self) -> None:
        self._other: tuple[Any, set[str], dict[Any, Any]] = (None, set(), dict(self._collators()))

    @staticmethod
    def _collators() -> Any:
        return _data()._utils.collate.default_collate_fn_map

    def _swap(self, *exception: object) -> None:
        module, table = _data()._utils.worker, self._collators()
        (info, fields, collators), self._other = self._other, (module._worker_info, set(info_fields_read), dict(table))
        module._worker_info = info
        info_fields_read.intersection_update(fields)
        info_fields_read.update(fields)
        table.update(collators)

    __enter__ = __exit__ = _swap


def work_alone() -> None:
    """Tells a dataset that asks from now on that this worker is the only one."""
    if (info := worker()) is not None:
        object.__setattr__(info, "num_workers", 1)


def splits_itself(dataset: Any) -> bool:
    data = _data()
    if info_fields_read or not isinstance(dataset, data.IterDataPipe):
        return bool(info_fields_read)
    pipes = data.graph_settings.get_all_graph_pipes(data.graph.traverse_dps(dataset))
    return any(hasattr(type(pipe), "apply_sharding") for pipe in pipes)


def prepare_pipe(dataset: Any, seed: int, shards: int, shard: int) -> None:
    """torch's own DataPipes are told their seed and their shard from outside."""
    data = _data()
    if isinstance(dataset, data.IterDataPipe):
        data.graph_settings.apply_random_seed(dataset, sys.modules["torch"].Generator().manual_seed(seed))
        data.graph_settings.apply_sharding(dataset, shards, shard)
