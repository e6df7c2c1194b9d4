"""Writes the figures of results.json into the README, the manual and the chart: `python -m benchmarks.publish`.

A page names a case in a table's first cell, as (`jpeg-train`), or in a comment after a ratio: `<!-- jpeg-train -->`.
"""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.chart import chart

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results.json"
PAGES = (ROOT / "README.md", ROOT / "docs" / "performance.md")
CHART = ROOT / "docs" / "speed.svg"

Results = dict[str, dict[str, Any]]


def rounded(figure: float, digits: int = 3) -> str:
    value = float(f"{figure:.{digits}g}")
    return f"{value:,.0f}" if value >= 10 ** (digits - 1) else f"{value:#.{digits}g}"


def cells(result: dict[str, Any]) -> str:
    ours, *_ = result["medians"].values()
    low, high = (rounded(ratio, 2) for ratio in result["range"])
    theirs = f"{result['against']}: {rounded(result['medians'][result['against']])}"
    return f"{rounded(ours)} {result['unit']} | {theirs} | {rounded(result['ratio'], 2)} ({low} to {high})"


def libraries(results: Results) -> str:
    found = {pair for result in results.values() for each in result["versions"].values() for pair in each.items()}
    return ", ".join(f"{name} {version}" for name, version in sorted(found, key=lambda pair: str(pair).lower()))


def filled(page: str, results: Results) -> str:
    def row(match: re.Match[str]) -> str:
        return f"{match[1]} {cells(results[match[2]]) if match[2] in results else 'not measured | |'} |"

    def ratio(match: re.Match[str]) -> str:
        return f"{rounded(results[match[1]]['ratio'], 2) if match[1] in results else '?'}× <!-- {match[1]} -->"

    page = re.sub(r"^(\|[^|\n]*\(`([\w-]+)`\) \|).*$", row, page, flags=re.M)
    page = re.sub(r"[\d.,?]+× <!-- ([\w-]+) -->", ratio, page)
    return re.sub(r"(?<=<!-- libraries -->\n).*", lambda _: f"{libraries(results)}.", page)


def published(results: Results) -> dict[Path, str]:
    return {CHART: chart(results), **{page: filled(page.read_text("utf-8"), results) for page in PAGES}}


def publish(new: Results) -> None:
    results = dict(sorted((json.loads(RESULTS.read_text("utf-8")) | new).items()))
    RESULTS.write_text(json.dumps(results, indent=1) + "\n", "utf-8")
    for path, text in published(results).items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    publish({})
