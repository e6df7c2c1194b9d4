import pytest

from feedline.io import faults
from tests.support.servers import http_server, s3_server


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(faults, "PAUSES", (0,) * len(faults.PAUSES))


@pytest.fixture
def server():
    with http_server() as running:
        yield running


@pytest.fixture(scope="session")
def _bucket():
    """An S3 client takes a while to make, so all tests share one endpoint."""
    with s3_server() as running:
        yield running


@pytest.fixture
def bucket(_bucket):
    for kept in (_bucket.files, _bucket.requests, _bucket.log, _bucket.statuses, _bucket.error_headers):
        kept.clear()
    _bucket.delay = _bucket.sent = _bucket.most_at_once = 0
    _bucket.refuse, _bucket.drop_after = lambda name: None, None
    return _bucket


@pytest.fixture(params=["server", "bucket"])
def store(request):
    return request.getfixturevalue(request.param)
