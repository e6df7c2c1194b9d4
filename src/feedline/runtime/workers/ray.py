"""Runs each task as a Ray task. Ray places it, moves its result, and runs it again if its worker or node is lost.

Running a task again is safe since its function is pure. A function goes into Ray's object store once,
and each worker keeps it unpickled, so a task itself carries only positions and keys.
"""

import contextlib
import functools
import pickle
import secrets
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from feedline.core import config, workspace
from feedline.core.errors import require
from feedline.core.launchers import job_size
from feedline.runtime.settings import Settings
from feedline.runtime.stage.task import Env, TaskFunction, TaskInput, TaskResult
from feedline.runtime.workers import inheritance, late_widening
from feedline.runtime.workers.base import WorkerLost
from feedline.runtime.workers.buffers import BufferPool
from feedline.runtime.workers.messages import pack
from feedline.runtime.workers.shared_memory import Bytes

_RETRIES = 5
_MOST_RECEIVERS = 8
_WORKS_KEPT = 8
_WORKER_IDLE_BYTES = 128 * 2**20


def _ray() -> Any:
    """Ray, connected: as the script left it, else to `RAY_ADDRESS` or this host's cluster, else to a new local one."""
    ray = require("ray", "ray", 'executor="ray"')
    if not ray.is_initialized():
        ray.init(include_dashboard=False)
    return ray


def cluster_cores() -> int:
    """This rank's share of the cluster's cores, as it is now."""
    return max(1, int(_ray().cluster_resources().get("CPU", 0)) // job_size())


@dataclass(frozen=True)
class _Shipped:
    """`name` tells a worker whether it has unpickled the work that `reference` leads to."""

    name: str
    reference: Any
    last_steps: TaskFunction | None


class RayPool:
    def __init__(self, settings: Settings) -> None:
        self._buffers = BufferPool(settings.budget())
        self._shipped: dict[TaskFunction, _Shipped] = {}
        self._pending: set[Future[TaskResult]] = set()
        self._receiver: ThreadPoolExecutor | None = None
        self._session: tuple[str, str] | None = None
        self._connect()

    def _connect(self) -> None:
        ray = _ray()
        context = ray.get_runtime_context()
        if (session := (context.get_node_id(), context.get_job_id())) != self._session:
            self._session = session
            self._shipped.clear()
            self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(feedline_task)

    def submit(self, function: TaskFunction, task: TaskInput, workers: int) -> Future[TaskResult]:
        if function not in self._shipped:
            remote, last_steps = late_widening.split(function)
            self._shipped[function] = _Shipped(secrets.token_hex(8), _ray().put(_pickled(remote)), last_steps)
        if self._receiver is None:
            self._receiver = ThreadPoolExecutor(min(_MOST_RECEIVERS, config.available_cores()), "feedline-ray")
        shipped = self._shipped[function]
        reference = self._task.remote(_version(), shipped.name, shipped.reference, pack(task))
        future: Future[TaskResult] = Future()
        self._pending.add(future)
        future.add_done_callback(functools.partial(self._settled, [reference]))
        receive = functools.partial(self._receive, future, function, shipped.last_steps, task.env)
        reference.future().add_done_callback(functools.partial(_hand_over, self._receiver, receive))
        return future

    def _settled(self, references: list[Any], future: Future[TaskResult]) -> None:
        # A future keeps its callbacks, and a kept reference would keep the result in the object store.
        reference, ray = references.pop(), sys.modules["ray"]
        self._pending.discard(future)
        if future.cancelled() and ray.is_initialized():
            with contextlib.suppress(ValueError):  # It is from a cluster that the script has left.
                ray.cancel(reference)

    def _receive(
        self,
        future: Future[TaskResult],
        function: TaskFunction,
        last_steps: TaskFunction | None,
        env: Env,
        reply: Future[list[Bytes]],
    ) -> None:
        if future.cancelled():
            return
        workspace.current.allocator = self._buffers.allocate
        with contextlib.suppress(InvalidStateError):  # It was cancelled meanwhile.
            try:
                result = self._result(reply)
                if last_steps is not None:
                    result = late_widening.finish(function, last_steps, env, result)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)

    def _result(self, reply: Future[list[Bytes]]) -> TaskResult:
        if (failure := reply.exception()) is not None:
            raise _explained(failure)
        result: TaskResult | BaseException = _unpacked(reply.result(), self._buffers)
        if isinstance(result, BaseException):
            raise result
        # Another host's clock means nothing here, so the timeline shows the task as ending on arrival.
        thread_times = tuple(
            spent._replace(start=time.perf_counter() - spent.seconds) for spent in result.cost.thread_times
        )
        return TaskResult(result.chunk, result.cost._replace(thread_times=thread_times))

    def begin_pass(self, epoch: int) -> None:
        self._connect()
        self._shipped = {function: shipped for function, shipped in self._shipped.items() if not function.user_code}

    def end_pass(self, finished: bool) -> None:
        for future in list(self._pending):
            future.cancel()

    def close(self) -> None:
        """The cluster stays, since the script may use it too. One that Ray started for us ends with the process."""
        self.end_pass(finished=False)
        if self._receiver is not None:
            self._receiver.shutdown(wait=False, cancel_futures=True)
        self._receiver = None
        self._shipped.clear()
        self._buffers.clear()


def _hand_over(receiver: ThreadPoolExecutor, receive: Callable[[Any], None], reply: Future[list[Bytes]]) -> None:
    # This is Ray's own thread, which must not wait for a copy.
    with contextlib.suppress(RuntimeError):  # The pool is closed.
        receiver.submit(receive, reply)


def _version() -> str:
    return str(sys.modules["feedline"].__version__)


def _pickled(function: TaskFunction) -> list[Bytes]:
    """The arrays of a work, which the workers of a node then share, and its pickle."""
    buffers: list[pickle.PickleBuffer] = []
    try:
        body = cloudpickle.dumps(function, 5, buffers.append)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
        raise TypeError(
            f"the pipeline cannot be sent to Ray's workers: {error}. "
            "Create that object on first use instead of in __init__"
        ) from error
    return [np.frombuffer(part, np.uint8) for part in (*(buffer.raw() for buffer in buffers), body)]


def _unpacked(parts: list[Bytes], memory: BufferPool | None) -> Any:
    """With `memory`, the arrays are copied out of the object store, which is read-only and has limited room."""
    *buffers, body = parts
    if memory is not None:
        for number, buffer in enumerate(buffers):
            buffers[number] = memory.allocate(buffer.shape, buffer.dtype)
            buffers[number][:] = buffer
    return pickle.loads(body.data, buffers=[buffer.data for buffer in buffers])


def _explained(failure: BaseException) -> BaseException:
    errors = sys.modules["ray"].exceptions
    lost = (errors.WorkerCrashedError, errors.NodeDiedError, errors.ObjectLostError, errors.OutOfMemoryError)
    if isinstance(failure, lost):
        cause = str(failure).strip().partition("\n")[0]
        return WorkerLost(f"Ray lost a task, also after up to {_RETRIES} more tries: {cause}")
    error = RuntimeError(f"Ray could not run a task. Each node needs this Python and feedline {_version()}.\n{failure}")
    error.__cause__ = failure
    return error


_functions: dict[str, TaskFunction] = {}
_memory = BufferPool(_WORKER_IDLE_BYTES)


def _function(version: str, name: str, parts: list[Bytes]) -> TaskFunction:
    if name not in _functions:
        if version != _version():
            raise RuntimeError(f"a Ray worker has feedline {_version()}, and the loader {version}; install the same")
        try:
            function: TaskFunction = _unpacked(parts, None)
        except ImportError as error:
            error.add_note(
                'A Ray worker needs it for the pipeline. Send it with ray.init(runtime_env={"py_modules": ...})'
            )
            raise
        # User code may write to its own arrays.
        _functions[name] = _unpacked(parts, _memory) if function.user_code and len(parts) > 1 else function
        inheritance.use_one_thread()
        if len(_functions) > _WORKS_KEPT:
            del _functions[next(iter(_functions))]
    return _functions[name]


def feedline_task(version: str, name: str, function: list[Bytes], task: list[Bytes]) -> list[Bytes]:
    """Runs on a worker, and gives a packed outcome or exception. Ray's tools show its name."""
    workspace.current.allocator = _memory.allocate
    try:
        return pack(_function(version, name, function)(_unpacked(task, _memory)))
    except Exception as error:
        return pack(error)
    finally:
        workspace.current.allocator = None
