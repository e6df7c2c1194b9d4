"""Records a release into a new folder. With that release installed, run `python -m tests.release.record FOLDER`."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from feedline.core import config
from tests.release import cache_names, files, operators, runs, surface


def write(path, entries):
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def with_defaults(function, name):
    config._defaults = config._Defaults()
    return function(name)


def record_files(target):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        files.lay_out(Path(scratch))
        plans = {
            name: {"text": make().to_json(), "rows": files.first_epoch(make)} for name, make in files.PLANS.items()
        }
        write(target / "plans.json", plans)
        os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/own"
        write(target / "indexes.json", {name: files.first_epoch(make) for name, make in files.INDEXES.items()})
        shutil.copytree("own/indexes", target / "indexes", ignore=shutil.ignore_patterns("*.lock"))
        write(target / "caches.json", {name: files.first_epoch(make) for name, make in files.CACHES.items()})
        shutil.copytree("rows", target / "caches")


def record_cache_names(target):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        cache_names.lay_out(Path(scratch))
        for kind, names in cache_names.record(list(surface.names())).items():
            write(target / f"cache-names-of-{kind}.json", names)


def main(target):
    target.mkdir()
    write(target / "names.json", surface.names())
    write(target / "pipe-methods.json", surface.pipe_methods())
    write(target / "commands.json", surface.commands())
    write(target / "operators.json", {name: operators.results(case) for name, case in operators.operators().items()})
    write(target / "runs.json", {name: with_defaults(runs.run, name) for name in runs.RUNS})
    write(
        target / "kernels.json",
        {name: runs.kernels(name) for name in runs.RUNS if "images," in name or "lower" in name},
    )
    record_files(target)
    record_cache_names(target)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as own:
        os.environ["FEEDLINE_CACHE_DIR"] = own
        main(Path(sys.argv[1]).absolute())
