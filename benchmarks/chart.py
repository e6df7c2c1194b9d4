"""Draws the README's chart."""

from typing import Any

WIDTH, LABELS, BARS, ROW = 640, 110, 450, 26


def chart(results: dict[str, dict[str, Any]]) -> str:
    ranked = sorted(results["jpeg-train"]["medians"].items(), key=lambda pair: -pair[1])
    height = 44 + ROW * len(ranked)
    shapes = [
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        '<text x="12" y="22" font-weight="bold">JPEG to training batch, images per second</text>',
    ]
    for place, (name, figure) in enumerate(ranked):
        top, length = 36 + ROW * place, BARS * figure / ranked[0][1]
        colour = "#3867d6" if name == "feedline" else "#aab3c2"
        shapes += [
            f'<text x="{LABELS - 8}" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{length:.0f}" height="19" fill="{colour}"/>',
            f'<text x="{LABELS + length + 6:.0f}" y="{top + 14}">{figure:,.0f}</text>',
        ]
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
    return "\n".join([f'<svg {frame} font-family="sans-serif" font-size="13" fill="#1c2330">', *shapes, "</svg>\n"])
