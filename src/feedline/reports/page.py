"""The frame of a self-contained HTML page. It runs no script and loads nothing."""

import html

STYLE = """
.feedline { font: 14px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; padding: 8px 20px; }
.feedline table { border-collapse: collapse; }
.feedline :is(th, td) { border-bottom: 1px solid #dde2ea; padding: 6px 10px; text-align: left; vertical-align: top; }
.feedline .figures td { white-space: pre-wrap; font-variant-numeric: tabular-nums; }
.feedline .figures :is(td, th):nth-child(n + 3) { text-align: right; }
.feedline .samples th { min-width: 130px; max-width: 190px; overflow-wrap: anywhere; }
.feedline .samples td { min-width: 120px; max-width: 240px; overflow-wrap: anywhere; }
.feedline small { color: #5b6577; font-weight: normal; display: block; }
.feedline img { display: block; image-rendering: pixelated; }
.feedline pre { background: #f4f6f9; padding: 12px; white-space: pre-wrap; }
.feedline .token { background: #e6edfb; border-radius: 3px; padding: 0 3px; margin: 1px; display: inline-block; }
.feedline .verdict { border-left: 4px solid #3867d6; padding: 1px 14px; background: #f4f6f9; }
"""


def text(value: object) -> str:
    """Anything as HTML text. Bytes of a file name that are not UTF-8 become question marks."""
    return html.escape(str(value).encode(errors="replace").decode())


def fragment(body: str) -> str:
    return f'<style>{STYLE}</style><div class="feedline">{body}</div>'


def page(title: str, body: str) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{text(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}"></head>'
        f"<body>{fragment(f'<h1>{text(title)}</h1>{body}')}</body></html>"
    )
