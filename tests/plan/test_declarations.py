"""What a class must declare, since nothing is guessed from its name or its module."""

import importlib
import inspect
import pkgutil

import feedline as fl
from feedline.core.describe import Described
from feedline.plan.node import Node
from feedline.plan.orders import Order
from feedline.runtime.table import TABLE


def our_subclasses(base):
    names = (module.name for module in pkgutil.walk_packages(fl.__path__, "feedline."))
    modules = [importlib.import_module(name) for name in names if not name.endswith(("__main__", "_native"))]
    found = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    return {kind for kind in found if issubclass(kind, base) and kind.__module__.startswith("feedline.")}


def final(kinds):
    return {kind for kind in kinds if not kinds.intersection(kind.__subclasses__())}


def test_each_of_our_operators_and_sources_is_built_in():
    assert not sorted(kind.__qualname__ for kind in final(our_subclasses(Described)) if not kind.__new__(kind).builtin)


def test_a_users_subclass_is_not_built_in_wherever_it_lives():
    kind = type("Mine", (fl.vision.Resize,), {"__module__": "feedline.vision.mine"})
    assert fl.vision.Resize(4).builtin
    assert not kind(4).builtin


def test_each_node_has_a_row_in_the_table():
    assert not sorted(kind.__name__ for kind in final(our_subclasses(Node)) if kind not in TABLE)


def test_each_node_and_order_has_a_tag_of_its_own():
    assert not sorted(kind.__name__ for kind in final(our_subclasses(Node | Order)) if "tag" not in vars(kind))
