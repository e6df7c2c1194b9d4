import io
import json

import numpy as np
import pytest

from examples import language_model
from feedline.testing import assert_same
from tests.support.servers import s3_bucket

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
tokenizers = pytest.importorskip("tokenizers")
pytest.importorskip("moto")

FILES, DOCUMENTS, STEPS = 4, 15, 40
WEB, CODE = 1, 1 + FILES * DOCUMENTS


def document(number):
    """It repeats its own number, so every token tells where it came from."""
    return " ".join([str(number)] * (2 + number % 7))


@pytest.fixture(scope="module")
def bucket():
    with s3_bucket() as bucket:
        for file in range(FILES):
            numbers = range(file * DOCUMENTS, (file + 1) * DOCUMENTS)
            lines = "".join(json.dumps({"url": "-", "text": document(WEB + n)}) + "\n" for n in numbers)
            bucket.put(f"web/{file}.jsonl", lines.encode())
            pq.write_table(pa.table({"content": [document(CODE + n) for n in numbers]}), table := io.BytesIO())
            bucket.put(f"code/{file}.parquet", table.getvalue())
        yield bucket


@pytest.fixture
def run(bucket, tmp_path, monkeypatch):
    words = {str(number): number for number in range(CODE + FILES * DOCUMENTS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    build = language_model.batches

    def build_and_forget_the_headers(options):
        dataset = build(options)
        bucket.reads.clear()
        return dataset

    monkeypatch.setattr(language_model, "batches", build_and_forget_the_headers)

    def run(rank, steps, name, ranks=2):
        seen = []
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("WORLD_SIZE", str(ranks))
        monkeypatch.setattr(language_model, "train_step", lambda step, batch: seen.append(batch))
        inputs = [f"{bucket.url}/web/*.jsonl", f"{bucket.url}/code/*.parquet", tmp_path / "tokenizer.json"]
        sizes = ["--length", 16, "--batch-size", 2, "--steps", steps]
        places = ["--checkpoints", tmp_path / name, "--endpoint", bucket.options["endpoint_url"]]
        language_model.main(list(map(str, inputs + sizes + places)))
        return seen

    return run


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_packs_its_own_files_and_resumes_exactly(run, bucket, rank):
    whole = run(rank, STEPS, "whole")
    own = (rank, rank + 2)
    assert {key for key, _ in bucket.reads} == {f"web/{f}.jsonl" for f in own} | {f"code/{f}.parquet" for f in own}

    assert [batch["input_ids"].shape for batch in whole] == [(2, 16)] * STEPS
    tokens = np.concatenate([batch["input_ids"].ravel() for batch in whole])
    documents = [piece[:-1] for piece in np.split(tokens, np.flatnonzero(tokens == 0) + 1)[:-1]]
    assert all(" ".join(map(str, ids)) == document(ids[0]) for ids in documents)
    numbers = np.array([ids[0] for ids in documents])
    assert set(numbers) == {start + f * DOCUMENTS + n for start in (WEB, CODE) for f in own for n in range(DOCUMENTS)}
    assert abs((numbers < CODE).mean() - 0.7) < 0.06

    assert_same([*run(rank, 3, "parts"), *run(rank, 22, "parts"), *run(rank, STEPS, "parts")], whole)
    with pytest.raises(ValueError, match="saved on 2 ranks and cannot go on with 3, because JsonLines"):
        run(rank, STEPS + 1, "parts", ranks=3)
