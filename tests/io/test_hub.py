import pytest

import feedline as fl
from tests.support.record_files import content, numbers_of, open_files
from tests.support.servers import hub_server, put


@pytest.fixture
def hub(monkeypatch, no_pauses):
    monkeypatch.setattr(pytest.importorskip("huggingface_hub.constants"), "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with hub_server() as running:
        yield running


@pytest.mark.parametrize("kind", ["parquet", "tar"])
def test_files_on_the_hub_also_after_a_change(hub, tmp_path, kind):
    def rows():
        return open_files(kind, f"{hub.top}/*.{kind}", storage_options=hub.options)

    put(hub, f"0.{kind}", content(kind, range(10, 20)))
    put(hub, f"1.{kind}", content(kind, range(20, 30)))
    first = rows()
    hub.storage.statuses += [503, 403]
    assert numbers_of(first) == sorted(numbers_of(rows().shuffle(), file_cache=tmp_path)) == list(range(10, 30))
    put(hub, f"1.{kind}", content(kind, range(30, 40)))
    assert sorted(numbers_of(rows().shuffle(), file_cache=tmp_path)) == [*range(10, 20), *range(30, 40)]
    with pytest.raises(fl.DataError, match=f"1.{kind} has changed"):
        numbers_of(first)
    assert {headers["Authorization"] for _, path, headers in hub.log if "/resolve/" in path} == {"Bearer hf_testing"}
    assert {(path[-16:], headers["Authorization"]) for _, path, headers in hub.storage.log} == {
        ("?Signature=a%2Fb", None)
    }
