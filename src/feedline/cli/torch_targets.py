"""A torch dataset or DataLoader as the target of a command. torch is imported only once the target is known as one."""

import contextlib
import itertools
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from feedline.core import config
from feedline.core.describe import qualified_name
from feedline.core.errors import DataError, require
from feedline.core.system import POSIX
from feedline.reports import inside_samples
from feedline.reports.preview import Preview
from feedline.usercode.hooks import length_of
from feedline.usercode.naming import row_beneath

_BATCH = 32
_SMALLEST_SHARE = 0.02
_LABELS = ("label", "labels", "target", "cls", "item 1")


def _data() -> Any:
    return sys.modules.get("torch.utils.data")


def _is_loader(value: Any) -> bool:
    return _data() is not None and isinstance(value, _data().DataLoader)


def _is_stream(dataset: Any) -> bool:
    return _data() is not None and isinstance(dataset, _data().IterableDataset)


def unwrapped(value: Any) -> Any:
    """The loader inside a wrapper such as timm's PrefetchLoader."""
    inner = getattr(value, "__dict__", {}).get("loader")
    return inner if _is_loader(inner) else value


def is_target(value: Any) -> bool:
    """torch takes any object with a length and items for a dataset, but a script's plain data is not meant here."""
    kind = type(value)
    if (
        _is_loader(unwrapped(value))
        or _is_stream(value)
        or (_data() is not None and isinstance(value, _data().Dataset))
    ):
        return True
    plain = isinstance(value, str | bytes | Mapping | tuple | list | range) or hasattr(kind, "__array__")
    return hasattr(kind, "__getitem__") and hasattr(kind, "__len__") and not plain and not callable(value)


def dataset_of(target: Any) -> Any:
    return target.dataset if _is_loader(target) else target


def _front_end() -> Any:
    return require("feedline.torch.installing", "torch", "a torch dataset")


def _keys(target: Any) -> Iterator[Any]:
    """Keys from all over a map-style dataset, or those of the loader's sampler where they may be no indices."""
    sampler = getattr(target, "batch_sampler", None) if _is_loader(target) else None
    if sampler is not None and type(sampler) is not _data().BatchSampler:
        return itertools.chain.from_iterable(sampler)
    if _is_loader(target) and not isinstance(target.sampler, _data().RandomSampler | _data().SequentialSampler):
        return itertools.chain(target.sampler)
    size = len(dataset_of(target))
    return iter(random.Random(0).sample(range(size), min(size, 10_000)))


def _name(dataset: Any, key: Any) -> str:
    return f"index {row_beneath(dataset, key)[1]!r:.40}"


def preview(target: Any, count: int) -> Preview:
    dataset = dataset_of(target)
    if _is_stream(dataset):
        samples, names = iter(dataset), [f"item {number}" for number in range(count)]
    else:
        keys = list(itertools.islice(_keys(target), count))
        samples, names = map(dataset.__getitem__, keys), [_name(dataset, key) for key in keys]
    title = qualified_name(type(row_beneath(dataset, 0)[0]))
    return Preview._of(*inside_samples.snapshots_of(samples, names, title))


def to_profile(target: Any, workers: int | None) -> Any:
    """Our loader for the target. A bare dataset is read in batches of 32, with a worker for each core."""
    if _is_loader(target):
        loader = _front_end().converted(target)
        loader.num_workers = vars(loader)["num_workers"] if workers is None else workers
        return loader
    workers = config.available_cores() if workers is None else workers
    shuffle = not _is_stream(target)
    collate = None
    try:
        # Samples of different shapes need a collate_fn, which a bare dataset does not come with.
        next(iter(_front_end().DataLoader(target, _BATCH, shuffle)), None)
    except DataError:
        collate = list
    return _front_end().DataLoader(target, _BATCH, shuffle, num_workers=workers, collate_fn=collate)


def inside_a_sample(loader: Any, seconds: float) -> list[tuple[str, float]]:
    """The costliest steps and lines of the dataset's own code, if it has any that runs."""
    dataset, lowered = loader.dataset, loader._driver.latest(loader).design.lowered
    if loader._has_plan or (lowered is not None and lowered.whole) or not seconds or not POSIX:
        return []
    # A bad sample has been reported by the run itself, or the loader passes over it.
    with contextlib.suppress(Exception):
        samples = iter(dataset) if _is_stream(dataset) else map(dataset.__getitem__, _keys(loader))
        return [entry for entry in inside_samples.time_shares(samples, seconds) if entry[1] >= _SMALLEST_SHARE]
    return []


@dataclass(frozen=True)
class _Shaped:
    shape: tuple[int, ...]


def _outline(value: Any) -> Any:
    """As little of a value as tells its size."""
    if hasattr(value, "getbands"):
        value.load()
        return _Shaped((value.height, value.width, len(value.getbands())))
    if hasattr(value, "shape"):
        return _Shaped(tuple(value.shape)) if len(value.shape) else value.item()
    if isinstance(value, list | bytes):
        return _Shaped((len(value),))
    return value if isinstance(value, str | int) else None


def _outlined(sample: Any) -> dict[str, Any]:
    row = {name: _outline(value) for name, value in inside_samples.fields_of(sample).items()}
    label = next((row[name] for name in _LABELS if name in row), None)
    return row | {"label": label} if isinstance(label, int) else row


class Checked:
    """Every sample of the target's dataset, as a row of sizes and labels. It is read as written, in full."""

    def __init__(self, target: Any, workers: int | None) -> None:
        dataset = dataset_of(target)
        self.length = length_of(dataset)
        own = {"worker_init_fn": target.worker_init_fn} if _is_loader(target) else {}
        if self.length is None and _is_loader(target) and not _is_stream(dataset):
            own["sampler"] = list(_keys(target))
        self._loader = _front_end().DataLoader(
            dataset,
            batch_size=None,
            num_workers=config.available_cores() if workers is None else workers,
            collate_fn=_outlined,
            on_error="skip",
            max_errors=None,
            optimize=False,
            seed=0,
            **own,
        )

    @property
    def errors(self) -> list[DataError]:
        return list(self._loader.errors)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self._loader:
            yield from self._loader
