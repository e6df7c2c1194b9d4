"""Cuts a function in two, so that images cross a network as uint8, at a quarter of the size of float32.

The loader's process has to copy what arrives in any case, and applying the kernel's table is that copy.
"""

from dataclasses import replace

from feedline.plan.rowwise import Fused
from feedline.runtime.stage.steps.kernel import RunKernel
from feedline.runtime.stage.task import Cost, Env, TaskFunction, TaskInput, TaskResult


def split(function: TaskFunction) -> tuple[TaskFunction, TaskFunction | None]:
    """The part for the workers, and any part for the loader's threads. Together they give the bytes of `function`."""
    heavy = [number for number, step in enumerate(function.steps) if not step.light]
    if not heavy or not isinstance(step := function.steps[heavy[-1]], RunKernel):
        return function, None
    if (parts := step.fused.kernel.split()) is None:
        return function, None
    (first, last), ops, at = parts, step.fused.ops, heavy[-1]
    cut = len(ops) - len(last.transforms)
    there = [] if first is None else [RunKernel(Fused(ops[:cut], first), step.keep, None, True, step.reader)]
    here = RunKernel(Fused(ops[cut:], last), step.keep, step.width, True)
    rest = TaskFunction(None, (here, *function.steps[at + 1 :]), "threads", False)
    return replace(function, steps=(*function.steps[:at], *there)), rest


def finish(whole: TaskFunction, last_steps: TaskFunction, env: Env, first: TaskResult) -> TaskResult:
    """Runs the second part, and gives the cost of both by the steps of the `whole` work."""
    second = last_steps(TaskInput(env, first.chunk))
    steps = [*first.cost.steps, *[0.0] * (len(whole.steps) + 1 - len(first.cost.steps))]
    for back in range(1, len(last_steps.steps) + 1):
        steps[-back] += second.cost.steps[-back]
    cpu_seconds = first.cost.cpu_seconds + second.cost.cpu_seconds
    return TaskResult(second.chunk, Cost(tuple(steps), cpu_seconds, first.cost.thread_times + second.cost.thread_times))
