"""What the tests of the pipes share."""

import json
import os

import feedline.datapipes as dp
from feedline.api.loader import Loader
from feedline.testing import assert_same

wrap = dp.iter.IterableWrapper


def loader(pipe, shuffle=None, **settings):
    return Loader(pipe._feedline_plan(shuffle), **{"seed": 3, "workers": 0, **settings})


def check_pipe(make, *, workers=(), every=1, shuffle=None):
    """The second epoch, after checking that it is the same for any settings, and resumes at any place."""

    def second_epoch(**settings):
        made = loader(make(), shuffle, **settings)
        made.set_epoch(1)
        return made

    saving, expected, states = second_epoch(optimize=False), [], []
    for element in saving:
        expected.append(element)
        states.append(json.dumps(saving.state_dict()))
    assert expected
    for count in (None, *workers):
        with second_epoch(workers=count) as other:
            assert_same(list(other), expected, f"with {count} workers")
    for done in {*range(1, len(expected), every), len(expected)}:
        resumed = loader(make(), shuffle, seed=99)
        resumed.load_state_dict(json.loads(states[done - 1]))
        assert_same(list(resumed), expected[done:], f"resumed after {done}")
    return expected


def write_tables(folder, files, rows):
    """CSV files with a header, a label that counts through all the rows, and 20 numbers."""
    for file in range(files):
        lines = ["label," + ",".join(f"c{column}" for column in range(20))]
        for label in range(file * rows, (file + 1) * rows):
            lines.append(f"{label}," + ",".join(str(label + column / 32) for column in range(20)))
        (folder / f"part{file}.csv").write_text("\n".join(lines) + "\n")
    return folder


def open_under(folder):
    """The files in a folder that this process has open."""
    links = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
    return [link for link in links if link.startswith(str(folder))]
