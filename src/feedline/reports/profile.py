"""A loader's statistics as an HTML report, and as a trace for Perfetto."""

from typing import Any

from feedline.reports.page import page, text
from feedline.runtime.stats.statistics import Statistics

_COLOURS = ("#d6453d", "#3867d6", "#1f9d6b", "#e09a1b", "#8854d0", "#0f9bb0")
_LABELS, _WIDTH, _ROW = 170, 900, 22


def _workers(stats: Statistics) -> list[str]:
    return list(dict.fromkeys(event.worker for _, event in stats.timeline))


def trace(stats: Statistics) -> dict[str, Any]:
    """Chrome's trace event format, which ui.perfetto.dev opens."""
    workers, zero = _workers(stats), min((event.start for _, event in stats.timeline), default=0.0)
    names = [
        {"ph": "M", "name": "thread_name", "pid": 0, "tid": at, "args": {"name": name}}
        for at, name in enumerate(workers)
    ]
    slices = [
        {
            "ph": "X",
            "name": name,
            "pid": 0,
            "tid": workers.index(event.worker),
            "ts": (event.start - zero) * 1e6,
            "dur": event.seconds * 1e6,
            "args": {"rows": event.rows},
        }
        for name, event in stats.timeline
    ]
    return {"traceEvents": [*names, *slices], "displayTimeUnit": "ms"}


def _timeline(stats: Statistics) -> str:
    if not stats.timeline:
        return ""
    workers, kinds = _workers(stats), list(dict.fromkeys(name for name, _ in stats.timeline))
    colours = {name: _COLOURS[at % len(_COLOURS)] for at, name in enumerate(kinds)}
    zero = min(event.start for _, event in stats.timeline)
    span = max(event.start + event.seconds for _, event in stats.timeline) - zero or 1.0
    bottom = len(workers) * _ROW
    shapes = [f'<text x="0" y="{at * _ROW + 15}">{text(name)}</text>' for at, name in enumerate(workers)]
    for name, event in stats.timeline:
        left, width = _LABELS + (event.start - zero) / span * _WIDTH, event.seconds / span * _WIDTH
        shapes.append(
            f'<rect x="{left:.2f}" y="{workers.index(event.worker) * _ROW + 2}" width="{max(0.05, width * 0.97):.2f}" '
            f'height="{_ROW - 4}" fill="{colours[name]}">'
            f"<title>{event.rows:,} rows, {event.seconds * 1e3:.1f} ms</title></rect>"
        )
    shapes += [
        f'<text x="{_LABELS + _WIDTH * tick / 5}" y="{bottom + 15}" text-anchor="middle">{span * tick / 5:.2f} s</text>'
        for tick in range(6)
    ]
    legend = "".join(
        f'<div><span style="color:{colour}">&#9632;</span> {text(name)}</div>' for name, colour in colours.items()
    )
    size = f'viewBox="0 0 {_LABELS + _WIDTH + 30} {bottom + 24}" style="max-width:{_LABELS + _WIDTH + 30}px"'
    return f'<h2>Timeline</h2><svg {size} font-size="12">{"".join(shapes)}</svg>{legend}'


def report(title: str, stats: Statistics, explanation: str) -> str:
    head, *rows = stats.table()
    table = "".join(
        f"<tr>{''.join(f'<{tag}>{text(cell)}</{tag}>' for cell in row)}</tr>"
        for tag, row in (("th", head), *(("td", row) for row in rows))
    )
    verdict = "".join(f"<p>{text(line)}</p>" for line in stats.verdict())
    return page(
        title,
        f'<div class="verdict">{verdict}</div><h2>Stages</h2><table class="figures">{table}</table>'
        f"{_timeline(stats)}<h2>Execution tree</h2><pre>{text(explanation)}</pre>",
    )
