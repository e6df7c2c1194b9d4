import json
import re

from benchmarks.__main__ import SUITES, cases_of
from benchmarks.publish import RESULTS, ROOT, filled, published


def test_the_pages_and_the_chart_show_the_results_file():
    for path, text in published(json.loads(RESULTS.read_text("utf-8"))).items():
        assert path.read_text("utf-8") == text, "run python -m benchmarks.publish"


def test_every_case_has_one_row_in_the_manual():
    named = re.findall(r"\(`([\w-]+)`\) \|", (ROOT / "docs/performance.md").read_text("utf-8"))
    assert sorted(named) == sorted(name for suite in SUITES for name in cases_of(suite))


def test_figures_are_rounded_and_replace_older_ones():
    result = {"unit": "s", "medians": {"ours": 0.5, "far": 9e9, "near": 12345}, "against": "near"}
    results = {"a-b": result | {"ratio": 38.4, "range": [0.904, 120.0]}}
    page = "| Work (`a-b`) | old | old | old |\n| New (`c`) |\nIt is 1.5× <!-- a-b --> as fast.\n"
    assert filled(page, results).splitlines() == [
        "| Work (`a-b`) | 0.500 s | near: 12,300 | 38 (0.90 to 120) |",
        "| New (`c`) | not measured | | |",
        "It is 38× <!-- a-b --> as fast.",
    ]
