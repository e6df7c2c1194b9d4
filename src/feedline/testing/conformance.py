"""The conformance check."""

import itertools
import json
import warnings
from collections.abc import Sequence
from typing import Any

from feedline.api.dataset import Dataset
from feedline.core.errors import FeedlineWarning
from feedline.testing.comparison import assert_same

_MOST_RESUMES = 12


def check(
    dataset: Dataset, *, seed: int = 0, limit: int = 200, workers: Sequence[int] = (1, 3), **loader_arguments: Any
) -> None:
    """Raises AssertionError unless the dataset yields the same for any settings, and resumes exactly.

    It compares the first `limit` rows of two epochs with a run that has no workers and no optimizer. Then it resumes
    through JSON at up to twelve places, spread from the first row to the last.

    Args:
        dataset: the pipeline to try, with your own sources and operators in it.
        seed: the seed of every loader that it makes.
        limit: the most rows, or batches, to compare in each epoch.
        workers: the worker counts to try, besides 0.
        **loader_arguments: further arguments for `Dataset.loader`, such as `on_error="skip"`.

    Example:
        >>> import feedline as fl
        >>> from feedline.testing import check
        >>> check(fl.NumpySlicesDataset({"x": range(20)}).batch(4), workers=[2])
    """

    def loader(**settings: Any) -> Any:
        return dataset.loader(seed=seed, **{**loader_arguments, **settings})

    with loader(workers=0, optimize=False) as reference:
        epochs = [list(itertools.islice(reference, limit)) for _ in range(2)]
    rows = epochs[0]
    length = reference._plan.length()  # None for a cached mix of streams too, whose epochs differ in length.
    if length is not None and loader_arguments.get("on_error") != "skip" and min(length, limit) != len(rows):
        raise AssertionError(f"len() is {length}, but an epoch has {len(rows)} rows")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FeedlineWarning)
        for count in (0, *workers):
            with loader(workers=count) as other:
                for epoch, expected in enumerate(epochs):
                    assert_same(list(itertools.islice(other, limit)), expected, f"epoch {epoch} with {count} workers")

        stops = {round(step * len(rows) / (_MOST_RESUMES - 1)) for step in range(_MOST_RESUMES)}
        with loader() as saving:
            states = {0: json.dumps(saving.state_dict())}
            for done, _ in enumerate(itertools.islice(saving, limit), 1):
                if done in stops:
                    states[done] = json.dumps(saving.state_dict())
        for done, state in states.items():
            with loader(workers=0) as resumed:
                resumed.load_state_dict(json.loads(state))
                assert_same(list(itertools.islice(resumed, limit - done)), rows[done:], f"resumed after {done} rows")
