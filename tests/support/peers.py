"""Comparisons with MindSpore and TensorFlow that also run where those are not installed.

A comparison is an expression. With `--peers` the peer evaluates it, the test sees the whole result, and a small form
of it is written to tests/stored/peers. Otherwise the test sees that small form, of the peer's result and of ours.
As a script, this file runs in the peer's environment.
"""

import contextlib
import copy
import hashlib
import json
import pickle
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).resolve().parents[1] / "stored" / "peers"
AGAIN = "record it with: scripts/test --peers -m recorded"


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in sorted(value.items())}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "getbands"):
        array = np.asarray(value)
        return _plain(array.tolist()) if array.dtype.kind in "US" else [array.dtype.name, array.tolist()]
    if isinstance(value, float) and value.is_integer():
        return int(value)  # They are equal, but their texts are not.
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest() if len(value) > 2**16 else value.hex()
    return value


def whole(value, small):
    """For a result that is small anyway."""
    return _plain(value)


def exactly(value, small):
    """For results that must be equal. A long one is kept as its start and a hash."""
    text = json.dumps(plain := _plain(value), ensure_ascii=False)
    return f"{text[:80]}... {hashlib.sha256(text.encode()).hexdigest()[:16]}" if small and len(text) > 200 else plain


def nearly(value, small):
    """For arrays that may differ a little: the type, shape and numbers of each.

    The small form has the peak, scattered values and the means of runs. None differs by more than the values do.
    """
    parts = []
    for array in map(np.asarray, value if isinstance(value, tuple) else [value]):
        numbers = array.ravel().astype(float)
        if small and len(numbers) > (count := 96 if array.dtype == np.uint8 else 32) * 2:
            places = (np.arange(count) * 0.6180339887 % 1 * len(numbers)).astype(int)
            numbers = [np.abs(numbers).max(), *numbers[places], *map(np.mean, np.array_split(numbers, count // 2))]
        parts.append([array.dtype.name, list(array.shape), [float(f"{n:.7g}") for n in numbers] if small else numbers])
    return parts


def spread(value, small):
    """For random numbers: their mean and standard deviation."""
    return [float(f"{measure(np.array(value, float)):.5g}") for measure in (np.mean, np.std)]


def differences(ours, theirs):
    """For each array that `nearly` gave: how far the numbers are apart, and the peer's peak."""
    assert [part[:2] for part in ours] == [part[:2] for part in theirs]
    return [(np.abs(np.subtract(a[2], b[2])), np.abs(b[2]).max()) for a, b in zip(ours, theirs, strict=True)]


def content_hash(folder):
    """Of the files in a folder. An index counts by its rows, since its bytes depend on SQLite's version."""
    found = hashlib.sha256()
    for path in sorted(Path(folder).iterdir()):
        if path.suffix == ".db":
            with contextlib.closing(sqlite3.connect(path)) as index:
                found.update("".join(index.iterdump()).encode())
        else:
            with path.open("rb") as file:
                found.update(hashlib.file_digest(file, "sha256").digest())
    return found.hexdigest()[:16]


def evaluator(setup, values):
    """Some of MindSpore's operators write into their input, so each expression gets its own."""
    exec(setup, names := {"np": np, "content_hash": content_hash, **values})
    return lambda expression: eval(expression, names | copy.deepcopy(values))


class Answers:
    """What a peer gives for some expressions.

    python: the peer's interpreter, or None to read the recording.
    name: of the recording. None records nothing, for inputs that are not ours to keep.
    setup: code that runs first. It and the expressions see `values`.
    forms: for each expression, the function above in which its result is compared.
    """

    def __init__(self, python, name, setup, forms, values):
        self.forms, self.small = forms, python is None
        path = RECORDED / f"{name}.json"
        if python is None:
            self._theirs = json.loads(path.read_text("utf-8"))
            return
        with tempfile.TemporaryDirectory() as folder:
            (job := Path(folder, "job")).write_bytes(pickle.dumps((setup, list(forms), values)))
            done = subprocess.run([python, "-I", __file__, job], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-1500:]
            results = pickle.loads(job.read_bytes())
        self._theirs = {text: form(results[text], False) for text, form in forms.items()}
        if name is not None:
            entries = ({text: form(results[text], True)} for text, form in forms.items())
            lines = (json.dumps(entry, ensure_ascii=False, separators=(",", ":"))[1:-1] for entry in entries)
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")

    def pair(self, expression, ours):
        """Our result and the peer's, in one form."""
        return self.forms[expression](ours, self.small), self[expression]

    def __getitem__(self, expression):
        assert expression in self._theirs, f"the peer has not been asked this; {AGAIN}"
        return self._theirs[expression]


def on_both(python, name, setup, forms, values):
    """A function from each expression to our result and MindSpore's. In `setup`, {ds} is the package of each."""
    answers = Answers(python, name, setup.format(ds="mindspore.dataset", root="mindspore"), forms, values)
    ours = evaluator(setup.format(ds="feedline", root="feedline"), values)
    return lambda expression: answers.pair(expression, ours(expression))


def assert_peer_reads(python, name, setup, folder, expected):
    """A recording speaks only for the files that the peer read, so those in `folder` must still be the same."""
    forms = dict.fromkeys([*expected, "content_hash(folder)"], exactly)
    answers = Answers(python, name, setup, forms, {"folder": str(folder)})
    assert content_hash(folder) == answers["content_hash(folder)"], f"the files have changed; {AGAIN}"
    for expression, rows in expected.items():
        ours, theirs = answers.pair(expression, rows)
        assert ours == theirs, expression


if __name__ == "__main__":
    job = Path(sys.argv[1])
    setup, expressions, values = pickle.loads(job.read_bytes())
    evaluate, results = evaluator(setup, values), {}
    for expression in expressions:
        print(expression, file=sys.stderr, flush=True)
        results[expression] = evaluate(expression)
    job.write_bytes(pickle.dumps(results))
