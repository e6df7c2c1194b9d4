"""Evaluates the same expressions with MindSpore's operators and with feedline's."""

import copy
import pickle
import subprocess
import sys


def _evaluate(expressions, names, values):
    """Some of MindSpore's operators write into their input, so each gets its own."""
    results = {}
    for expression in expressions:
        print(expression, flush=True)
        try:
            results[expression] = eval(expression, names | copy.deepcopy(values))
        except Exception as error:
            results[expression] = RuntimeError(f"{type(error).__name__}: {error}")
    return results


def _public(module):
    return {name: getattr(module, name) for name in dir(module) if name[0].isupper()}


def on_both(python, folder, module, expressions, values):
    """A function from each expression to our result and MindSpore's. They see `values`, the module's names and `ds`."""
    import numpy as np

    import feedline

    job = folder / "job.pickle"
    job.write_bytes(pickle.dumps((module, expressions, values)))
    subprocess.run([python, "-I", __file__, job], check=True, timeout=120)
    theirs = pickle.loads(job.read_bytes())

    def results(expression):
        if isinstance(theirs[expression], Exception):
            raise theirs[expression]
        names = {**_public(getattr(feedline, module)), **values, "ds": feedline, "types": np}
        return eval(expression, names), theirs[expression]

    return results


if __name__ == "__main__":
    import importlib
    import pathlib

    import mindspore

    path = pathlib.Path(sys.argv[1])
    module, expressions, values = pickle.loads(path.read_bytes())
    names = _public(importlib.import_module(f"mindspore.dataset.{module}"))
    names |= {"ds": mindspore.dataset, "types": mindspore}
    path.write_bytes(pickle.dumps(_evaluate(expressions, names, values)))
