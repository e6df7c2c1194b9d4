"""`Dataset.cache`, and the `cache=` argument."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from feedline.api.base import DatasetBase, inline_rows
from feedline.core import checks
from feedline.core.describe import Described
from feedline.core.errors import DataError, warn
from feedline.core.left_out import missing_member
from feedline.plan.caching import Cached, CacheOptions, Placement, random_steps
from feedline.plan.node import Node, walk
from feedline.plan.rowwise import Map
from feedline.runtime import cache_key

if TYPE_CHECKING:
    from feedline.api.dataset import Dataset


class DatasetCache(Described, builtin=True):
    """MindSpore's `cache=` argument. It means `cache()` at that place, and needs no server.

    Args:
        session_id: accepted and ignored, since there is no cache server.
        size: the most to keep, in MiB. 0 chooses the default of `Dataset.cache`.
        spilling: accepted and ignored. Pass `directory` to keep the rows on disk.
        hostname: accepted and ignored, since there is no cache server.
        port: accepted and ignored, since there is no cache server.
        num_connections: accepted and ignored, since there is no cache server.
        prefetch_size: accepted and ignored, since there is no cache server.
        directory: a local folder that keeps the rows for later runs. By default they stay in memory.
        key: a version text that stands for your own code. Change it whenever the rows would change.
    """

    def __init__(
        self,
        session_id: int = 0,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
        *,
        directory: str | os.PathLike[str] | None = None,
        key: str | None = None,
    ) -> None:
        self.session_id = checks.integer("session_id", session_id, 0)
        self.size = checks.integer("size", size, 0)
        self.spilling = checks.boolean("spilling", spilling)
        self._options = _options(directory, self.size * 2**20 or None, key)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return missing_member(self, "DatasetCache", name)


def _options(directory: Any, memory: Any, key: Any) -> CacheOptions:
    if directory is not None:
        if not isinstance(directory, str | os.PathLike):
            raise TypeError(f"directory must be a path, not {directory!r}")
        if "://" in os.fsdecode(directory) or not os.fsdecode(directory):
            raise ValueError(f"directory must be a folder of this host, not {directory!r}")
        directory = os.path.abspath(os.path.expanduser(os.fsdecode(directory)))
        if os.path.exists(directory) and not os.path.isdir(directory):
            raise ValueError(f"directory {directory} is not a folder")
    budget = None if memory is None else checks.byte_count("memory", memory)
    return CacheOptions(directory, budget, None if key is None else checks.instance("key", key, str))


def _own_code(plan: Node) -> Iterator[str]:
    for node in walk(plan):
        if isinstance(node, Map):
            yield from (step.label for step in node.transforms if step.user_code or not step.builtin)
        elif node.user_code:
            yield node.describe()


def _refuse_paths(plan: Node) -> None:
    """A decoder takes bytes or paths, and only a row tells which. The files behind paths can change unseen."""
    for node in walk(plan):
        if not (isinstance(node, Map) and node.reads and (decoder := node.transforms[0]).takes_paths):
            continue
        if node.input.specs()[node.reads[0]].dtype != "uint8":
            with contextlib.suppress(DataError):
                row = next(inline_rows(node.input), None)
                if row and isinstance(row[node.input.columns.index(node.reads[0])], str | os.PathLike):
                    raise ValueError(
                        f"cache() cannot tell when the rows change: {decoder.label} opens files that are not known "
                        'beforehand. Pass a key, such as key="v1", and change it whenever they do'
                    )


def _with_cache(plan: Node, options: CacheOptions) -> Node:
    place = Placement(options)
    result = place(plan)
    kept = [node.input for node in walk(result) if isinstance(node, Cached) and node.options is options]
    if options.directory is not None and options.key is None:
        for part in kept:
            cache_key(part, options, read_data=False)
            _refuse_paths(part)
        if own := dict.fromkeys(name for part in kept for name in _own_code(part)):
            warn(
                f"cache() cannot see all that {', '.join(own)} depends on, such as a file that it reads, so a later "
                'run may get stale rows. Pass a key, such as key="v1", and change it whenever the rows change'
            )
    if frozen := dict.fromkeys(name for part in kept for name in random_steps(part)):
        warn(f"cache() keeps one draw of {', '.join(frozen)} for all epochs. Call it before the random operators")
    if place.left_out:
        steps = ", ".join(dict.fromkeys(node.describe() for node in place.left_out))
        warn(
            f"cache() does not keep the results of {steps}, whose input differs from epoch to epoch or from rank to "
            "rank. To keep them, shuffle and shard after cache()"
        )
    return result


def cached(plan: Node, cache: Any) -> Node:
    if cache is None:
        return plan
    if not isinstance(cache, DatasetCache):
        raise TypeError(f"cache must be a feedline.DatasetCache, not {cache!r}; see also Dataset.cache()")
    given = cache._options
    return _with_cache(plan, CacheOptions(given.directory, given.memory, given.key))


class CachingMethods(DatasetBase):
    def cache(
        self,
        directory: str | os.PathLike[str] | None = None,
        *,
        memory: int | str | None = None,
        key: str | None = None,
    ) -> "Dataset":
        """Keeps each row once it has been computed. Earlier shuffles and shards still act in every epoch.

        Args:
            directory: a local folder that keeps the rows in memory-mapped files, which later runs use again. By default
                they stay in shared memory for as long as the dataset is in use.
            memory: the most bytes to keep, such as "20GB". Other rows are computed in each epoch. By default half of
                the available memory, or with a directory, what the disk has room for.
            key: a version text, such as "v1", that stands for your own code and all that it reads. Change it whenever
                the rows would change. With a directory, a cache over your own code warns without one.

        Example:
            >>> import feedline as fl
            >>> decoded = fl.ImageFolderDataset("photos/train").map([fl.vision.Decode(), fl.vision.Resize(64)], "image")
            >>> train = decoded.cache(memory="1GB").map(fl.vision.RandomCrop(48), "image")  # Random steps go after it.
            >>> next(iter(train))[0].shape
            (48, 48, 3)
        """
        return self._derive(_with_cache(self._plan, _options(directory, memory, key)))
