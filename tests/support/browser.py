"""Opens a page in headless Chromium, and reports what it really shows."""

import html
import json
import re
import shutil
import subprocess

import pytest

_PROBE = """<iframe src="page.html" width="1400" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...new Set([...page.querySelectorAll("*")].map(element => element.localName))],
    images: [...page.images].map(image => image.naturalWidth),
    bars: [...page.querySelectorAll("rect")].filter(bar => bar.getBoundingClientRect().width > 1).length,
  });
};
</script>"""


def rendered(page, folder):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("needs Chromium")
    (folder / "page.html").write_text(page, encoding="utf-8")
    (folder / "probe.html").write_text(_PROBE)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", f"--user-data-dir={folder / 'profile'}"]
    command = [chromium, *flags, *offline, "--dump-dom", (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S)[1]))
