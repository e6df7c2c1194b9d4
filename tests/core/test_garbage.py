import gc
import threading

import feedline as fl


def test_a_pass_that_the_collector_closes_joins_no_thread(tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_text('{"x": 1}\n' * 5000)
    dataset = fl.JsonLinesDataset(tmp_path / "a.jsonl").map(fl.transforms.TypeCast("float32"))
    cycle = [iter(dataset.loader(workers=2))]
    cycle.append(cycle)
    next(cycle[0])
    joined = []
    monkeypatch.setattr(threading.Thread, "join", lambda thread, timeout=None: joined.append(thread))
    del cycle
    gc.collect()
    assert not joined
