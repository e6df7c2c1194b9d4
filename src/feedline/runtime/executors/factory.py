"""Makes the executor of each name."""

import importlib

from feedline.runtime.buffers import BufferPool
from feedline.runtime.executors.base import Executor
from feedline.runtime.executors.threads import ThreadPool
from feedline.runtime.settings import Settings


def make_executor(placement: str, settings: Settings, buffers: BufferPool) -> Executor:
    if placement == "threads":
        return ThreadPool(buffers)
    if placement == "ray":
        executor: Executor = importlib.import_module("feedline.runtime.executors.ray").RayPool(settings)
        return executor
    # Imported here, since it brings in multiprocessing and cloudpickle.
    from feedline.runtime.executors.processes import ProcessPool

    return ProcessPool(settings)
