import gzip
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
import zstandard

from examples import language_model
from feedline.testing import assert_same
from tests.api.test_torchrun import launch
from tests.support import ranked_pretraining
from tests.support.servers import s3_bucket

SHARDS, BATCH, LENGTH = 6, 6, 16
SIZES = {
    "web/0.jsonl.gz": 150,
    "web/1.jsonl.zst": 500,
    "web/2.jsonl.gz": 250,
    "code/0.parquet": 250,
    "code/1.parquet": 350,
}
FIRST_CODE, DOCUMENTS = 901, 1501


def document(number):
    """It repeats its own number, so every token tells where it came from. Those of code are longer."""
    return [number] * (2 + number % 7 + 6 * (number >= FIRST_CODE))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("corpus"), iter(range(1, DOCUMENTS))
    for name, size in SIZES.items():
        texts = [" ".join(map(str, document(next(numbers)))) for _ in range(size)]
        (folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".parquet"):
            pq.write_table(pa.table({"content": texts}), folder / name, row_group_size=64)
        else:
            lines = "".join(json.dumps({"url": "-", "text": text}) + "\n" for text in texts).encode()
            (folder / name).write_bytes((gzip if name.endswith(".gz") else zstandard).compress(lines))
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(n): n for n in range(DOCUMENTS)}, "0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def arguments(corpus, checkpoint, steps, root=None):
    inputs = [f"{root or corpus}/web/*", f"{root or corpus}/code/*", corpus / "tokenizer.json"]
    sizes = ["--length", LENGTH, "--batch-size", BATCH, "--virtual-shards", SHARDS, "--save-every", 4]
    return list(map(str, [*inputs, *sizes, "--steps", steps, "--checkpoint", checkpoint]))


@pytest.fixture
def run_here(monkeypatch):
    def run(arguments):
        seen = []
        monkeypatch.setattr(language_model, "train_step", lambda step, batch: seen.append(batch["input_ids"]))
        language_model.main(arguments)
        return seen

    return run


def documents_of(batches, shard):
    """The numbers of a virtual shard's finished documents, once each is seen to be whole."""
    tokens = np.concatenate(batches)[shard::SHARDS].ravel()
    found = [piece[:-1].tolist() for piece in np.split(tokens, np.flatnonzero(tokens == 0) + 1)[:-1]]
    assert found == [document(ids[0]) for ids in found]
    return np.array([ids[0] for ids in found])


@pytest.mark.slow
def test_a_job_is_killed_on_two_ranks_and_goes_on_on_three_and_then_on_one_with_new_weights(corpus, tmp_path, run_here):
    def torchrun(ranks, steps, *more, last_step=-1):
        given = [tmp_path, last_step, *arguments(corpus, tmp_path / "job.json", steps), *more]
        return launch(tmp_path, ranks, ranked_pretraining.__file__, *given, PYTHONPATH=str(Path(__file__).parents[2]))

    assert "SIGKILL" in (done := torchrun(2, 99, last_step=11)).stderr, done.stderr
    assert json.loads((tmp_path / "job.json").read_text())["step"] == 8
    for done in (torchrun(3, 20), torchrun(1, 40, "--code-share", 0.8)):
        assert done.returncode == 0, done.stderr
    job = [np.load(tmp_path / f"step{step}.npy") for step in range(1, 41)]
    unbroken = run_here(arguments(corpus, tmp_path / "unbroken.json", 130))

    assert_same(job[:20], unbroken[:20])
    for part, share in ((job[:20], 0.3), (job[20:], 0.8)):
        tokens = np.concatenate(part)
        assert (tokens[tokens > 0] >= FIRST_CODE).mean() == pytest.approx(share, abs=0.04)
    everyones = []
    for shard in range(SHARDS):
        ours, whole = documents_of(job, shard), documents_of(unbroken, shard)
        for code in (False, True):
            own = ours[(ours >= FIRST_CODE) == code].tolist()
            assert own == whole[(whole >= FIRST_CODE) == code][: len(own)].tolist()
        everyones += ours.tolist()
    assert len(set(everyones)) == len(everyones)


def test_it_resumes_from_a_bucket(corpus, tmp_path, run_here):
    with s3_bucket() as bucket:
        for name in SIZES:
            bucket.put(name, (corpus / name).read_bytes())
        endpoint = ["--endpoint", bucket.options["endpoint_url"]]
        parts = [run_here(arguments(corpus, tmp_path / "a.json", steps, bucket.url) + endpoint) for steps in (3, 9)]
    assert_same(parts[0] + parts[1], run_here(arguments(corpus, tmp_path / "b.json", 9)))
