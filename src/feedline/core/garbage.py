"""Tells whether the garbage collector is at work, since a pass that it closes must not join threads.

It may run while `threading` holds a lock of its own, which a join would then wait for without end.
"""

import gc
import threading

_collector: list[int | None] = [None]


def _note(phase: str, info: object) -> None:
    _collector[0] = threading.get_ident() if phase == "start" else None


gc.callbacks.append(_note)


def is_collecting() -> bool:
    return _collector[0] == threading.get_ident()
