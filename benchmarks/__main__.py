"""Runs feedline and its peers in turn, for several rounds, and reports median ratios: `python -m benchmarks`."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.case import Case
from benchmarks.peers import python_of
from benchmarks.publish import publish
from benchmarks.versions import imported_versions

ROOT = Path(__file__).resolve().parents[1]
SUITES = sorted(path.stem for path in (ROOT / "benchmarks" / "suites").glob("*.py"))
FAR_BEHIND = 0.6
"""A contender with less than this share of the best other's speed in the first round is not run again."""
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "AWS_EC2_METADATA_DISABLED": "true", "RAY_USAGE_STATS_ENABLED": "0"}


def cases_of(suite: str) -> dict[str, Case]:
    return {case.name: case for case in importlib.import_module(f"benchmarks.suites.{suite}").CASES}


def measure(suite: str, case: Case, name: str, folder: Path) -> tuple[float, dict[str, str]]:
    """The figure, and the versions of the libraries that gave it."""
    command = [python_of(case.contenders[name].peer), "-m", "benchmarks", "--one", suite, case.name, name, str(folder)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, capture_output=True, text=True)
    figures = [json.loads(line[8:]) for line in done.stdout.splitlines() if line.startswith("figure: ")]
    if not figures:
        raise SystemExit(f"{case.name}: {name} failed\n{done.stderr[-3000:]}")
    figure, versions = figures[0]
    return figure, versions


def compare(suite: str, case: Case, data: Path, rounds: int) -> dict[str, object]:
    names = list(case.contenders)
    figures: dict[str, list[float]] = {name: [] for name in names}
    versions: dict[str, dict[str, str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        case.prepare(data, Path(folder))
        for number in range(rounds):
            for name in reversed(names) if number % 2 else names:
                figure, versions[name] = measure(suite, case, name, Path(folder))
                figures[name].append(figure)
            if number == 0:
                merit = {name: figures[name][0] ** (-1 if case.lower_is_better else 1) for name in names[1:]}
                names[1:] = [name for name in merit if merit[name] >= FAR_BEHIND * max(merit.values())]
    medians = {name: statistics.median(values) for name, values in figures.items()}
    best = (min if case.lower_is_better else max)(names[1:], key=medians.__getitem__)
    pairs = zip(figures[names[0]], figures[best], strict=True)
    ratios = sorted(theirs / ours if case.lower_is_better else ours / theirs for ours, theirs in pairs)
    ratio = statistics.median(ratios)
    verdict = "" if case.bar is None else f", bar {case.bar:g}x {'met' if ratio >= case.bar else 'MISSED'}"
    level = ratios[0] <= 1 <= ratios[-1]
    outcome = f"level with {best}, within the noise" if level else f"{ratio:.2f}x {best}"
    print(f"{case.name}: {outcome} (rounds {ratios[0]:.2f} to {ratios[-1]:.2f}){verdict}")
    for name, median in medians.items():
        libraries = ", ".join(f"{library} {version}" for library, version in versions[name].items())
        print(f"  {name:<28}{median:>14,.{0 if median >= 100 else 3}f} {case.unit}  ({libraries})", flush=True)
    return {
        "unit": case.unit,
        "medians": {name: float(f"{median:.4g}") for name, median in medians.items()},
        "ratio": round(ratio, 3),
        "range": [round(ratios[0], 3), round(ratios[-1], 3)],
        "against": best,
        "versions": versions,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="suites or cases; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data", type=Path, default=os.environ.get("FEEDLINE_TEST_DATA", ROOT.parent / "shared/data"))
    parser.add_argument("--json", type=Path, help="also write the results here")
    parser.add_argument("--publish", action="store_true", help="also update results.json, the README and the manual")
    parser.add_argument("--one", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        suite, case, name, folder = arguments.one
        figure = float(cases_of(suite)[case].contenders[name].run(Path(folder)))
        print("\nfigure:", json.dumps([figure, imported_versions()]), flush=True)
        return
    results = {}
    for suite in SUITES:
        for case in cases_of(suite).values():
            if not arguments.names or {suite, case.name} & set(arguments.names):
                results[case.name] = compare(suite, case, arguments.data, arguments.rounds)
                if arguments.json:
                    arguments.json.write_text(json.dumps(results, indent=2) + "\n")
                if arguments.publish:
                    publish(results)
    if not results:
        sys.exit(f"no suite or case is named {' or '.join(arguments.names)}")


if __name__ == "__main__":
    main()
