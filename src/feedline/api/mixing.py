"""Drawing rows from several datasets."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from feedline.api.base import plan_of
from feedline.api.calls import recorded
from feedline.api.dataset import Dataset
from feedline.core import checks
from feedline.plan.mixing import Mix
from feedline.plan.node import INFINITE, check_columns
from feedline.plan.rowwise import Select

Weights = Sequence[float] | Mapping[str, float]


def _weights(argument: str, weights: Any, names: Sequence[str], named: bool) -> tuple[float, ...]:
    """One for each name."""
    if isinstance(weights, Mapping):
        if not named:
            raise TypeError(f"{argument} can be a dict only if datasets is one")
        if odd := set(weights) ^ set(names):
            raise ValueError(
                f"{argument} must have a weight for each of {list(names)}, and differs in {sorted(map(str, odd))}"
            )
        weights = [weights[name] for name in names]
    shares = tuple(checks.number(argument, weight, 0) for weight in checks.sequence(argument, weights, [len(names)]))
    if not 0 < sum(shares) < math.inf:
        raise ValueError(f"{argument} must be finite, and at least one above 0, not {list(shares)}")
    return shares


def _schedule(weights: Any, schedule: Any, names: Sequence[str], named: bool) -> dict[int, tuple[float, ...]]:
    """The weights by the amount from which they hold."""
    entries = [checks.sequence("each of schedule", entry, [2]) for entry in checks.sequence("schedule", schedule)]
    amounts = [checks.number("the amounts in schedule", amount, 0, 2**53) for amount, _ in entries]
    if any(first >= second for first, second in itertools.pairwise(amounts)):
        raise ValueError(f"the amounts in schedule must rise, not {amounts}")
    first = _weights("weights", [1.0] * len(names) if weights is None else weights, names, named)
    later = (_weights("the weights in schedule", given, names, named) for _, given in entries)
    return {0: first} | dict(zip(map(math.ceil, amounts), later, strict=True))


@recorded
def mix(
    datasets: Sequence[Dataset] | Mapping[str, Dataset],
    weights: Weights | None = None,
    *,
    stop: str = "first",
    by: str | None = None,
    schedule: Sequence[tuple[float, Weights]] | None = None,
) -> Dataset:
    """Interleaves datasets with the same columns, in exact proportion. Each keeps its own order.

    Without `by`, the proportion holds in each round of 256 rows, and the turns within a round are drawn at random.

    Args:
        datasets: a list, or a dict by name. With names, a resume may change the weights, and add or remove inputs. Each
            input then goes on where it was.
        weights: each dataset's share, on any scale, as a list or by name. By default they are equal.
        stop: "first" ends when a dataset has no row for its turn. With "all", such a dataset starts again, shuffled and
            augmented anew, until each has given all its rows. With "never", that goes on without end.
        by: a column of sequences or of counts, such as "input_ids". The weights then count its tokens, not rows.
        schedule: pairs of an amount and the weights that hold from there on. It counts the rows of all ranks in this
            epoch, or with `by` their tokens.

    Example:
        >>> import feedline as fl
        >>> web = fl.NumpySlicesDataset({"kind": ["web"] * 1000})
        >>> books = fl.NumpySlicesDataset({"kind": ["book"] * 1000})
        >>> mixed = fl.mix({"web": web, "books": books}, {"web": 3, "books": 1})
        >>> [str(kind) for (kind,) in mixed.take(256)].count("book")
        64
    """
    named = isinstance(datasets, Mapping)
    given = (
        dict(datasets)
        if isinstance(datasets, Mapping)
        else {str(n): each for n, each in enumerate(checks.sequence("datasets", datasets))}
    )
    if not given:
        raise ValueError("mix needs at least one dataset")
    plans = {
        checks.instance("each name in datasets", name, str): plan_of("each of datasets", each)
        for name, each in given.items()
    }
    entries = _schedule(weights, () if schedule is None else schedule, list(plans), named)
    checks.choice("stop", stop, ("first", "all", "never"))
    labels = {name: f"datasets[{name!r}]" if named else f"datasets[{name}]" for name in plans}
    first, parts = next(iter(plans)), {}
    columns = plans[first].columns
    for place, (name, plan) in enumerate(plans.items()):
        if set(plan.columns) != set(columns):
            raise ValueError(
                f"mix needs the same columns, but {labels[first]} has {list(columns)} and {labels[name]} has "
                f"{list(plan.columns)}; use project or rename"
            )
        used = any(shares[place] for shares in entries.values())
        if used and stop != "first" and plan.length() == 0:
            raise ValueError(f"mix cannot keep to its weights, since {labels[name]} has no rows")
        if used and stop == "all" and plan.length() == INFINITE:
            raise ValueError(f'stop="all" would never come, since {labels[name]} is endless; pass stop="never"')
        if used or named:
            parts[name] = place, plan if plan.columns == columns else Select(plan, columns, columns)
    if by is not None:
        check_columns(plans[first], [checks.instance("by", by, str)], "by")
    # The order of a dict must not decide the order of the rows.
    names = tuple(sorted(parts) if named else parts)
    (_, start), *later = (
        (amount, tuple(shares[parts[name][0]] for name in names)) for amount, shares in entries.items()
    )
    inputs = tuple(parts[name][1] for name in names)
    return Dataset(Mix(inputs, start, stop, names=names, names_inputs=named, by=by, schedule=tuple(later)))
