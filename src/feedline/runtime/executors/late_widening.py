"""Cuts a work in two, so that images cross a network as uint8, at a quarter of the size of float32.

The loader's process has to copy what arrives in any case, and applying the kernel's table is that copy.
"""

from dataclasses import replace

from feedline.plan.leaves import Read
from feedline.plan.node import walk
from feedline.runtime.access import Access
from feedline.runtime.steps.image_kernel import ImageKernel
from feedline.runtime.work import Cost, Env, Job, Outcome, Work
from feedline.vision.kernel import pixel_table


def split(work: Work) -> tuple[Work, Work | None]:
    """The part for the workers, and any part for the loader's threads. Together they give the bytes of `work`."""
    heavy = [number for number, step in enumerate(work.steps) if not step.light]
    if not heavy or not isinstance(kernel := work.steps[heavy[-1]], ImageKernel):
        return work, None
    fused, at = kernel.fused, heavy[-1]
    tables = (pixel_table([op.transform for op in fused.table], channels) for channels in (3, 1))
    if not any(table is not None and table.dtype.itemsize > 1 for table in tables):
        return work, None
    nodes = walk(work.access.node) if isinstance(work.access, Access) else ()
    reader = next((node.source.label for node in nodes if isinstance(node, Read) and node.deferred), "")
    geometry = replace(fused, table=())
    there = [ImageKernel(geometry, kernel.keep, None, True, reader)] if geometry.ops else []
    here = ImageKernel(replace(fused, decode=None, geometry=()), kernel.keep, kernel.width, True)
    return replace(work, steps=(*work.steps[:at], *there)), Work(None, (here, *work.steps[at + 1 :]), "threads", False)


def finish(whole: Work, last_steps: Work, env: Env, first: Outcome) -> Outcome:
    """Runs the second part, and gives the cost of both by the steps of the `whole` work."""
    second = last_steps(Job(env, first.chunk))
    steps = [*first.cost.steps, *[0.0] * (len(whole.steps) + 1 - len(first.cost.steps))]
    for back in range(1, len(last_steps.steps) + 1):
        steps[-back] += second.cost.steps[-back]
    cpu_seconds = first.cost.cpu_seconds + second.cost.cpu_seconds
    return Outcome(second.chunk, Cost(tuple(steps), cpu_seconds, first.cost.stints + second.cost.stints))
