"""A condition variable that Ctrl-C cannot leave locked."""

import operator
import threading
from typing import Any


class Condition(threading.Condition):
    """The standard one enters and leaves through Python functions, in which a KeyboardInterrupt can strand the lock.

    Here `with` gets the lock's own methods, which no signal interrupts.
    """

    __enter__: Any = property(operator.attrgetter("_lock.__enter__"))
    __exit__: Any = property(operator.attrgetter("_lock.__exit__"))
