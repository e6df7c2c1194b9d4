"""Files on the Hugging Face Hub, at `hf://` URLs."""

import threading
import time

from feedline.core.errors import require
from feedline.io import http
from feedline.io.paths import origin, shown
from feedline.io.stores import Answer, Options, Store, filesystem
from feedline.io.versions import version_in

_REDIRECT_SECONDS = 300.0


class HubStore(Store):
    """Hugging Face's client finds and lists the files. They are fetched over plain HTTP, many requests at a time."""

    def __init__(self, url: str, options: Options) -> None:
        self._hub = require("huggingface_hub.utils", "hub", f"Reading {shown(url)}")
        super().__init__(url, options)
        self._http = filesystem("https://", {"client_kwargs": {"trust_env": True}})[0]
        self._lock = threading.RLock()
        self._versions: dict[tuple[str, str], str] = {}
        self._redirects: dict[str, tuple[str, str, float]] = {}

    def describe(self, url: str) -> tuple[int, str]:
        with self._lock:
            return super().describe(url)

    def get(self, url: str, begin: int, end: int | None, again: bool) -> Answer:
        # The Hub limits its requests. The address that it sends us to does not, and holds one version for good.
        address, version, until = self._redirects.get(url, ("", "", 0.0))
        if not again and time.monotonic() < until and version == self._listed_version(url):
            answer = http.Response(address, self._http, begin, end)
            answer.version = version
            return answer
        system, path = self.locate(url)
        with self._lock:
            address = system.url(path)
        answer = http.Response(address, self._http, begin, end, headers=self._hub.build_hf_headers(token=system.token))
        answer.version = self._version(url, answer.first_details.get("X-Linked-ETag") or answer.version)
        if origin(answer.address) != origin(address) and end is not None:
            self._redirects[url] = (answer.address, answer.version, time.monotonic() + _REDIRECT_SECONDS)
        return answer

    def _listed_version(self, url: str) -> str:
        """That of the latest listing, which a new dataset renews."""
        system, path = self.locate(url)
        with self._lock:
            return version_in(system.info(path))

    def _version(self, url: str, tag: str) -> str:
        """Listings know a file by its Git blob, and answers by the hash of its content."""
        with self._lock:
            if (url, tag) not in self._versions:
                system, path = self.locate(url)
                details = system.info(path)
                hashes = (details.get("blob_id"), getattr(details.get("lfs"), "sha256", None))
                self._versions[url, tag] = version_in(details) if tag.strip('"') in hashes else self.describe(url)[1]
            return self._versions[url, tag]
