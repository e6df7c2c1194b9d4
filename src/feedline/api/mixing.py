"""Drawing rows from several datasets."""

import math
from collections.abc import Sequence

from feedline.api.base import plan_of
from feedline.api.calls import recorded
from feedline.api.dataset import Dataset
from feedline.core import checks
from feedline.plan.mixing import Mix
from feedline.plan.node import INFINITE
from feedline.plan.rowwise import Select


@recorded
def mix(datasets: Sequence[Dataset], weights: Sequence[float] | None = None, *, stop: str = "first") -> Dataset:
    """Interleaves datasets with the same columns, at random but in exact proportion. Each keeps its own order.

    Args:
        weights: each dataset's share of the rows, on any scale. By default they are equal, and 0 leaves one out.
        stop: "first" ends when a dataset has no row for its turn. With "all", such a dataset starts again, shuffled
            and augmented anew, until each has given all its rows. With "never", that goes on without end.
    """
    plans = [plan_of("each of datasets", dataset) for dataset in checks.sequence("datasets", datasets)]
    if not plans:
        raise ValueError("mix needs at least one dataset")
    given = [1.0] * len(plans) if weights is None else checks.sequence("weights", weights, [len(plans)])
    shares = [checks.number("weights", weight, 0) for weight in given]
    if not 0 < sum(shares) < math.inf:
        raise ValueError(f"weights must be finite, and at least one above 0, not {shares}")
    checks.choice("stop", stop, ("first", "all", "never"))
    columns, parts = plans[0].columns, []
    for number, (plan, share) in enumerate(zip(plans, shares, strict=True)):
        if set(plan.columns) != set(columns):
            raise ValueError(
                f"mix needs the same columns, but datasets[0] has {list(columns)} and datasets[{number}] has "
                f"{list(plan.columns)}; use project or rename"
            )
        if not share:
            continue
        if stop != "first" and plan.length() == 0:
            raise ValueError(f"mix cannot keep to its weights, since datasets[{number}] has no rows")
        if stop == "all" and plan.length() == INFINITE:
            raise ValueError(f'stop="all" would never come, since datasets[{number}] is endless; pass stop="never"')
        parts.append(plan if plan.columns == columns else Select(plan, columns, columns))
    return Dataset(Mix(tuple(parts), tuple(share for share in shares if share), stop))
