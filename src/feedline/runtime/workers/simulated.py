"""Stands in for a `WorkerGroup` on Windows, for a dataset whose batches depend on which worker it is in."""

import copy
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from feedline.runtime.settings import Settings
from feedline.runtime.workers import pickling
from feedline.usercode.seeding import set_aside
from feedline.usercode.torch_loader import WorkerGlobals

Function = Callable[[Any], Any]


class SimulatedGroup:
    """Each worker has its own copy of the functions, and runs a task at once, on the caller's thread."""

    def __init__(self, functions: Sequence[Function], size: int, settings: Settings) -> None:
        self.functions, self.size = tuple(functions), size
        self._initializer = settings.initializer
        self._workers: dict[int, tuple[Sequence[Function], WorkerGlobals]] = {}

    def _start(self, worker: int) -> tuple[Sequence[Function], WorkerGlobals]:
        try:
            functions, initializer = copy.deepcopy((self.functions, self._initializer))
        except TypeError as error:
            raise TypeError(
                f"the dataset cannot be copied for each worker: {error}. Create that object on first use instead of "
                "in __init__, or pass num_workers=0"
            ) from error
        own, restore_generators = WorkerGlobals(), set_aside()
        try:
            with own:
                if initializer is not None:
                    initializer(worker, self.size)
        finally:
            restore_generators()
        return functions, own

    def submit(self, function: Function, argument: Any, worker: int) -> Future[Any]:
        if worker not in self._workers:
            self._workers[worker] = self._start(worker)
        functions, own = self._workers[worker]
        with own:
            result = functions[self.functions.index(function)](argument)
        future: Future[Any] = Future()
        # The dataset may fill the same buffer again while this result waits.
        future.set_result(pickle.loads(pickling.dumps(result)))
        return future

    def abandon(self) -> None:
        """No task is ever waiting."""

    def recovers(self) -> bool:
        return True

    def stop(self) -> None:
        self._workers.clear()
