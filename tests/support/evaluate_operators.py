"""Evaluates expressions with feedline's or MindSpore's operators. As a script, it runs in MindSpore's environment."""

import pickle
import sys

import numpy as np


def evaluate(expressions, inputs, vision, transforms):
    results = {}
    for expression in expressions:
        # Some of MindSpore's operators change their input.
        names = {"np": np, **vars(transforms), **vars(vision), **{name: x.copy() for name, x in inputs.items()}}
        try:
            result = eval(expression, names)
            results[expression] = [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]
        except Exception as error:
            results[expression] = repr(error)
    return results


if __name__ == "__main__":
    from mindspore import dataset

    # With a seed, MindSpore would repeat one draw in every call.
    with open(sys.argv[1], "rb") as file:
        expressions, packed = pickle.load(file)
    # The two environments may have versions of NumPy that cannot read each other's pickles.
    inputs = {name: np.frombuffer(data, kind).reshape(shape).copy() for name, (data, kind, shape) in packed.items()}
    results = evaluate(expressions, inputs, dataset.vision, dataset.transforms)
    for expression, parts in results.items():
        if not isinstance(parts, str):
            results[expression] = [(part.tobytes(), part.dtype.str, part.shape) for part in parts]
    with open(sys.argv[1], "wb") as file:
        pickle.dump(results, file)
