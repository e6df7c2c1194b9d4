"""Makes the executor of each name."""

import importlib

from feedline.runtime.settings import Settings
from feedline.runtime.workers.base import Executor
from feedline.runtime.workers.buffers import BufferPool
from feedline.runtime.workers.threads import ThreadPool


def make_executor(placement: str, settings: Settings, buffers: BufferPool) -> Executor:
    if placement == "threads":
        return ThreadPool(buffers)
    if placement == "ray":
        executor: Executor = importlib.import_module("feedline.runtime.workers.ray").RayPool(settings)
        return executor
    # Imported here, since it brings in multiprocessing and cloudpickle.
    from feedline.runtime.workers.processes import ProcessPool

    return ProcessPool(settings)
