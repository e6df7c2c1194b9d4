"""One client for each process, store and set of options."""

import threading

from feedline.core.system import at_fork
from feedline.io.hub import HubStore
from feedline.io.paths import is_http, links
from feedline.io.s3 import S3Store
from feedline.io.stores import HttpStore, Options, Store

_KINDS = {"http": HttpStore, "https": HttpStore, "s3": S3Store, "s3a": S3Store, "hf": HubStore}

_stores: dict[tuple[str, str], Store] = {}
_inherited: list[object] = []
_lock = threading.Lock()


def store_of(url: str, options: Options) -> Store:
    if len(links(url)) > 1:
        return Store(url, options)
    key = ("http" if is_http(url) else "/".join(url.split("/", 3)[:3]), repr(options or None))
    if key not in _stores:
        with _lock:
            if key not in _stores:
                _stores[key] = _KINDS.get(url.partition("://")[0], Store)(url, options)
    return _stores[key]


def _after_fork() -> None:
    global _lock, _stores
    # If the parent's clients were collected here, they would close the parent's connections.
    _inherited.append(_stores)
    _lock, _stores = threading.Lock(), {}


at_fork(after_in_child=_after_fork)
