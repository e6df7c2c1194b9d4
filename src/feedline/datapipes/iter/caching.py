"""Pipes that keep what was computed, in memory or on disk."""

import functools
import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.core.errors import PipelineMistake
from feedline.core.rng import combine
from feedline.datapipes.arguments import PIPE
from feedline.datapipes.base import IterableWrapper, IterDataPipe, Planned, as_pipe, functional_datapipe
from feedline.datapipes.iter.files import check_hash, hash_arguments, hash_of, write_file
from feedline.datapipes.planning import Build, run_inline, upstream
from feedline.datapipes.steps import expanded
from feedline.datapipes.streams import name_and_stream
from feedline.plan.node import Node
from feedline.plan.pipes import Memory, Remember

LIST_ENDING = ".feedline-list"
LIST_VERSION = 1


@functional_datapipe("in_memory_cache")
@shared_args(PIPE)
class InMemoryCacheHolder(Planned[Any]):
    """Keeps the elements of the first whole pass in memory, and gives the same ones, in the same order, ever after.

    As a method, it is `pipe.in_memory_cache`.

    Args:
        source_dp: shared; see help().
        size: the most to keep, in MiB. By default there is no limit.
    """

    def __init__(self, source_dp: IterDataPipe[Any], size: float | None = None) -> None:
        self.source_dp = as_pipe("source_dp", source_dp)
        self._limit = None if size is None else int(checks.number("size", size, 0) * 2**20)
        self._memory = Memory()

    def _node(self, build: Build) -> Node:
        before = build.shufflers
        node = Remember(build.plan(self.source_dp), self._memory, self._limit)
        build.shufflers = before  # Their order is frozen here, so a loader that is told to shuffle must add its own.
        return node


@functional_datapipe("on_disk_cache")
@shared_args(PIPE)
class OnDiskCacheHolder(Planned[Any]):
    """Begins a run of steps that are skipped for an element whose file exists already. `end_caching` ends the run.

    As a method, it is `pipe.on_disk_cache`.

    Args:
        source_datapipe: shared; see help().
        filepath_fn: a function from an element to the path of its cached file. By default the element is the path.
        hash_dict: `{path: hex digest}`. A cached file with another digest is made again, and a new one with another is
            an error.
        hash_type: shared; see help().
        extra_check_fn: a function from a cached file's path to whether it is sound. If not, the file is made again.
    """

    def __init__(
        self,
        source_datapipe: IterDataPipe[Any],
        filepath_fn: Callable[[Any], Any] | None = None,
        hash_dict: Mapping[str, str] | None = None,
        hash_type: str = "sha256",
        extra_check_fn: Callable[[str], bool] | None = None,
    ) -> None:
        self.source_datapipe = as_pipe("source_datapipe", source_datapipe)
        self.filepath_fn = filepath_fn and checks.function("filepath_fn", filepath_fn)
        hashes, self.hash_type = hash_arguments({} if hash_dict is None else hash_dict, hash_type)
        self.hash_dict = None if hash_dict is None else hashes
        self.extra_check_fn = extra_check_fn and checks.function("extra_check_fn", extra_check_fn)

    def _node(self, build: Build) -> Node:
        raise ValueError("on_disk_cache() needs an end_caching() after the steps that it caches")

    def _passes(self, path: str) -> bool:
        if not os.path.exists(path):
            return False
        if self.hash_dict is not None:
            with open(path, "rb") as file:
                if hash_of(self.hash_type, file) != self.hash_dict.get(path, "").lower():
                    return False
        return self.extra_check_fn is None or bool(self.extra_check_fn(path))

    def _check_draft(self, path: str, draft: str) -> None:
        if self.hash_dict is not None:
            with open(draft, "rb") as file:
                check_hash(self.hash_dict, self.hash_type, path, file)


def _listed(path: str) -> list[str] | None:
    """The files that an element gave, if they were not just its own. A damaged list only means doing the work again."""
    try:
        with open(path + LIST_ENDING, encoding="utf-8") as file:
            stored = json.load(file)
        names = stored["files"] if stored["version"] == LIST_VERSION else None
        return None if names is None else [os.path.normpath(os.path.join(os.path.dirname(path), n)) for n in names]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


@functional_datapipe("end_caching")
@shared_args(PIPE)
class EndOnDiskCacheHolder(Planned[str]):
    """Ends the steps of `on_disk_cache`. It writes each `(name, stream or content)`, and gives the paths, cached or
    new.

    Files appear whole or not at all, so processes may share a cache and never wait for each other.

    As a method, it is `pipe.end_caching`.

    Args:
        datapipe: shared; see help().
        mode: "wb" to write bytes, or "w" or "wt" to write text.
        filepath_fn: a function from a name to the path to write. By default the name is the path.
        same_filepath_fn: True uses the `filepath_fn` of `on_disk_cache` instead.
        skip_read: accepted and ignored, since streams and content are told apart by themselves.
        timeout: accepted and ignored, since no process waits for another.
    """

    def __init__(
        self,
        datapipe: IterDataPipe[Any],
        mode: str = "wb",
        filepath_fn: Callable[[Any], Any] | None = None,
        *,
        same_filepath_fn: bool = False,
        skip_read: bool = False,
        timeout: float = 300,
    ) -> None:
        self.datapipe, self.mode = as_pipe("datapipe", datapipe), checks.choice("mode", mode, ("w", "wt", "wb"))
        if filepath_fn is not None and same_filepath_fn:
            raise ValueError("give either filepath_fn or same_filepath_fn, not both")
        pipes = upstream(self.datapipe)
        ended = [pipe._holder for pipe in pipes if isinstance(pipe, EndOnDiskCacheHolder)]
        holders = [pipe for pipe in pipes if isinstance(pipe, OnDiskCacheHolder) and pipe not in ended]
        if not holders:
            raise ValueError("end_caching() needs an on_disk_cache() before it that is not ended yet")
        self._holder: OnDiskCacheHolder = holders[0]
        chosen = self._holder.filepath_fn if same_filepath_fn else filepath_fn
        self.filepath_fn = chosen and checks.function("filepath_fn", chosen)

    def _node(self, build: Build) -> Node:
        return expanded(build.plan(self._holder.source_datapipe), "on_disk_cache", self._paths)

    def _paths(self, element: Any) -> list[str]:
        holder = self._holder
        own = holder.filepath_fn(element) if holder.filepath_fn else element
        if not isinstance(own, str | os.PathLike):
            raise PipelineMistake(f"filepath_fn must return one path, not {own!r:.80}")
        own = os.fspath(own)
        known = _listed(own)
        if all(map(holder._passes, [own] if known is None else known)):
            return [own] if known is None else known
        paths = list(self._written(element, own))
        if paths != [own]:
            names = [os.path.relpath(path, os.path.dirname(own) or ".") for path in paths]
            write_file(own + LIST_ENDING, "w", json.dumps({"version": LIST_VERSION, "files": names}))
            return _listed(own) or []
        return paths

    def _written(self, element: Any, own: str) -> Iterator[str]:
        build = Build(bound={id(self._holder): Build().plan(IterableWrapper([element], deepcopy=False))})
        for result in run_inline(build.plan(self.datapipe), combine(0, os.path.basename(own)), 0):
            name, data = name_and_stream(result)
            path = os.fspath(self.filepath_fn(name) if self.filepath_fn else name)
            write_file(path, self.mode, data, functools.partial(self._holder._check_draft, path))
            yield path
