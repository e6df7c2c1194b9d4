"""Paths, URLs and patterns, as users give them and as messages show them."""

import itertools
import os
import re
from collections.abc import Sequence
from typing import Any, AnyStr

MOST_FILES = 10_000_000
_URL = re.compile(r"(?:\w+::)*(?!file:)[A-Za-z][\w+.-]+://")
# An archive's member is named by a tidied path, which has one slash after the protocol.
_HTTP_SECRETS = re.compile(r"(^|::)(https?:/+)(?:[^/?]*@)?([^?]*).*", re.DOTALL)
_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def with_slashes(path: AnyStr) -> AnyStr:
    """A local path as POSIX spells it, so that orders and fingerprints are the same on Windows."""
    if os.sep == "/":
        return path
    return path.replace("\\", "/") if isinstance(path, str) else path.replace(b"\\", b"/")


def without_file_scheme(path: str) -> str:
    """`file:///C:/data` has a slash before its drive."""
    if not path.startswith("file://"):
        return path
    path = path.removeprefix("file://")
    return path[1:] if os.path.splitdrive(path[1:])[0] else path


def is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def links(url: str) -> list[str]:
    """The parts of a chain such as `zip://a.txt::s3://bucket/a.zip`. In an object's name, "::" is only text."""
    return [url] if url.startswith(("http://", "https://", "s3://", "s3a://", "gs://", "gcs://")) else url.split("::")


def shown(url: str) -> str:
    """Without a password or token, and without an HTTP query, which often holds a signature."""
    url = _HTTP_SECRETS.sub(r"\1\2\3", url) if "?" in url or "@" in url else url
    return re.sub(r"://[^/@:]*:[^/]*@", "://", url) if is_url(url) else url


def without_secrets(text: str) -> str:
    """A message with each URL in it as `shown` gives it. urllib3's messages hold only the path and the query."""
    text = re.sub(r"(with url: /[^\s?]*)\?\S+", r"\1", text)
    return re.sub(r"""\b[A-Za-z][\w+.-]+://[^\s'"]+""", lambda url: shown(url[0]), text)


def origin(url: str) -> str:
    """The protocol, with the host or the bucket."""
    return "/".join(shown(url).split("/", 3)[:3])


def split_query(url: str) -> tuple[str, str]:
    """An HTTP URL's query, with its question mark, is no part of its name. Other paths have none."""
    name, mark, query = url.partition("?") if is_http(url) else (url, "", "")
    return name, mark + query


def joined(folder: str, name: str) -> str:
    """A folder's query, which may be the signature for all below it, stays at the end."""
    path, query = split_query(folder)
    return f"{path.rstrip('/')}/{name.replace('#', '%23') if is_http(folder) else name}{query}"


def path_text(name: str, value: Any, expected: str = "a path") -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be {expected}, not {value!r}")
    path = os.fsdecode(value)
    return path if is_url(path) else os.path.expanduser(without_file_scheme(path))


def checked_path(name: str, value: Any) -> str:
    """A URL, or an absolute path, so that a later `chdir` cannot lose it."""
    return path if is_url(path := path_text(name, value)) else os.path.abspath(path)


def local_path(name: str, value: Any) -> str:
    if is_url(path := checked_path(name, value)):
        raise ValueError(f"{name} must be on a local or mounted disk, not at {shown(path)}")
    return path


def folder_path(name: str, value: Any) -> str:
    """An object store has no folders, so a wrong URL shows when its files are looked for."""
    if not is_url(path := checked_path(name, value)) and not os.path.isdir(path):
        raise ValueError(f"{name} {path} {'is not a folder' if os.path.exists(path) else 'does not exist'}")
    return path


def existing_file(name: str, path: Any) -> str:
    """A local file, by the name that was given."""
    if not os.path.isfile(text := path_text(name, path)):
        raise ValueError(f"{name} must be a file, and there is none at {text}")
    return text


def expand_braces(pattern: str) -> list[str]:
    """`a-{08..10}.tar` and `{train,test}.csv` as a shell reads them."""
    choices: list[Sequence[str]] = []
    done, total = 0, 1
    for match in _BRACES.finditer(pattern):
        first, last, words = match.groups()
        total *= words.count(",") + 1 if words else abs(int(last) - int(first)) + 1
        if total > MOST_FILES:
            raise ValueError(f"{shown(pattern)} names more than the limit of {MOST_FILES:,} files")
        if words:
            items = words.split(",")
        else:
            low, high = sorted((int(first), int(last)))
            items = [str(number).zfill(len(first) if first[0] == "0" else 0) for number in range(low, high + 1)]
        choices += [[pattern[done : match.start()]], items]
        done = match.end()
    return ["".join(pieces) + pattern[done:] for pieces in itertools.product(*choices)]
