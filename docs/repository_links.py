"""A MkDocs hook that gives the site a page for each file or folder of the repository that the manual links to.

A link such as `../examples/shapes.py` then works both in a checkout and on the site.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()\.\./[^)#\s]+")


def target_of(link, file):
    """The path from the repository's root, or None for a link that stays in the manual or leads nowhere."""
    path = posixpath.normpath(posixpath.join("docs", posixpath.dirname(file.src_uri), link))
    return path if not path.startswith("docs/") and (ROOT / path).exists() else None


def rendered(path):
    """A page from the repository's root keeps its links into the manual, and shows its other local ones as text."""
    text = re.sub(r"\[([^]]*)\]\((?!docs/|#|https?:)[^)]*\)", r"\1", (ROOT / path).read_text(encoding="utf-8"))
    return text.replace("](docs/", "](../")


def listing(path):
    if path.endswith(".md") and "/" not in path:
        return rendered(path)
    if (ROOT / path).is_dir():
        names = sorted(each.name for each in (ROOT / path).iterdir() if each.name[0] not in "._")
        body = "This folder of the repository holds:\n\n" + "\n".join(f"- `{name}`" for name in names)
    else:
        text = (ROOT / path).read_text(encoding="utf-8")
        body = f"`````{Path(path).suffix[1:]}\n{text.rstrip()}\n`````"
    return f"---\nhide: [navigation, toc]\nsearch:\n  exclude: true\n---\n\n# {path}\n\n{body}\n"


def on_files(files, config):
    paths = {
        target_of(link, file) for file in files.documentation_pages() for link in LINK.findall(file.content_string)
    }
    for path in sorted(paths - {None}):
        files.append(File.generated(config, f"repository/{path}.md", content=listing(path)))


def on_page_markdown(markdown, page, **_):
    def redirected(match):
        path = target_of(match[0], page.file)
        return posixpath.relpath(f"repository/{path}.md", posixpath.dirname(page.file.src_uri)) if path else match[0]

    return markdown if page.file.src_uri.startswith("repository/") else LINK.sub(redirected, markdown)
