"""A pipe's routine that calls a user's function on a pool of threads, and keeps the order."""

import concurrent.futures
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from feedline.plan.pipes import FailedElement, Run
from feedline.usercode.copying import owned


def _result(function: Callable[[Any], Any], element: Any) -> Any:
    return owned([function(element)], 0, [element])


def on_threads(function: Callable[[Any], Any], at_once: int, pool_arguments: dict[str, Any], run: Run) -> Iterator[Any]:
    pool, elements = concurrent.futures.ThreadPoolExecutor(**pool_arguments), run.open()
    try:
        while True:
            tasks, failure = [], None
            try:
                for element in itertools.islice(elements, at_once):
                    tasks.append((pool.submit(_result, function, element), run.origin))
            except Exception as error:
                failure = error
            # No thread may still be drawing from the global generators when the trainer gets its own back.
            concurrent.futures.wait([task for task, _ in tasks])
            for task, run.origin in tasks:
                problem = task.exception()
                yield FailedElement(problem) if isinstance(problem, Exception) else task.result()
            if failure is not None:
                raise failure
            if not tasks:
                return
            run.settle()
    finally:
        pool.shutdown(cancel_futures=True)
