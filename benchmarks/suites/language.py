"""Language-model input: JSON Lines to packed batches, and shuffled rows from token files."""

import functools
import itertools
import json
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate

LENGTH, BATCH, EOS = 2048, 8, 0
DOCUMENTS, BATCHES, WARM_UP = 6000, 200, 10
STORED_TOKENS, STORED_BATCH = 2**27, 32


def corpus(data: Path, folder: Path, files: int = 1) -> None:
    """Documents of log-normal length from the sample book's words and rare ones, and a BPE that is trained on them."""
    from tokenizers import ByteLevelBPETokenizer

    common = (data / "formats/text/botchan_head.txt").read_text("utf-8-sig").split()
    rare = [
        word for word in (data / "formats/vocab/bert_uncased_vocab.txt").read_text("utf-8").split() if word.isalpha()
    ]
    rng = random.Random(0)
    words = [*rng.choices(common, k=9 * len(rare)), *rare]
    texts = [" ".join(rng.choices(words, k=1 + int(rng.lognormvariate(math.log(300), 1)))) for _ in range(DOCUMENTS)]
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts[:500], 16_000, show_progress=False, special_tokens=["<eos>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    lines = [json.dumps({"text": text}) + "\n" for text in texts]
    (folder / "web").mkdir()
    for number in range(files):
        (folder / f"web/{number:02}.jsonl").write_text("".join(rng.sample(lines, len(lines))))


def _tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def _texts(folder: Path) -> Iterator[str]:
    with open(folder / "web/00.jsonl") as file:
        yield from (json.loads(line)["text"] for line in file)


def feedline(folder: Path, ranks: int | None = None) -> Iterable[int]:
    import feedline as fl

    rows = fl.JsonLinesDataset(folder / "web")
    rows.loader().peek()  # pyarrow imports pandas on its first read, and nobody's imports are timed.
    if ranks is not None:
        rows = rows.repeat().shard(ranks, 0, virtual_shards=64) if ranks > 1 else rows.repeat()
    ids = rows.map(fl.text.Tokenize(folder / "tokenizer.json"), "text", "input_ids")
    return (batch[0].size for batch in ids.pack(LENGTH, eos=EOS).batch(BATCH).loader())


def bare(folder: Path) -> Iterable[int]:
    """It only reads and tokenizes, and packs nothing."""
    tokenizer, texts = _tokenizer(folder), _texts(folder)
    groups = iter(lambda: list(itertools.islice(texts, 256)), [])
    return (sum(len(encoding.ids) + 1 for encoding in tokenizer.encode_batch_fast(some)) for some in groups)


def zephon(folder: Path) -> Iterable[int]:
    from transformers import PreTrainedTokenizerFast
    from zephon import Pipeline
    from zephon.io import Dataset
    from zephon.work import StaticMixtureWorkSource

    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), eos_token="<eos>")
    work = StaticMixtureWorkSource([Dataset.from_path("web", str(folder / "web"))], {"web": 1.0}, chunk_size=1000)
    ids = Pipeline(work).tokenize(tokenizer, field="text", add_attention_mask=False, special_tokens="eos")
    return (LENGTH * len(batch.records) for batch in ids.pack_flat(LENGTH, algorithm="wrap").batch(BATCH))


def grain(folder: Path) -> Iterable[int]:
    """Grain has no reader of JSON Lines, so it gets the lines in memory."""
    import grain
    import numpy as np

    tokenizer = _tokenizer(folder)

    def encode(line: str) -> dict[str, Any]:
        return {"ids": np.array([*tokenizer.encode_batch_fast([json.loads(line)["text"]])[0].ids, EOS])}

    lines = grain.MapDataset.source((folder / "web/00.jsonl").read_text().splitlines())
    rows = lines.map(encode).to_iter_dataset(grain.ReadOptions(CORES, 64))
    packed = grain.experimental.ConcatThenSplitIterDataset(rows, length_struct={"ids": LENGTH})
    return (batch["ids"].size for batch in packed.batch(BATCH))


def hugging_face(folder: Path) -> Iterable[int]:
    import datasets
    import numpy as np

    tokenizer = _tokenizer(folder)

    def pack(rows: dict[str, list[str]]) -> dict[str, Any]:
        ids = np.concatenate([[*encoding.ids, EOS] for encoding in tokenizer.encode_batch_fast(rows["text"])])
        return {"ids": ids[: len(ids) // LENGTH * LENGTH].reshape(-1, LENGTH)}

    rows = datasets.IterableDataset.from_json(str(folder / "web/00.jsonl"))
    packed = rows.map(pack, batched=True, batch_size=256, remove_columns=["text"])
    return (np.stack(batch["ids"]).size for batch in packed.iter(BATCH))


def tokens_a_second(batches: Callable[[Path], Iterable[int]], folder: Path) -> float:
    """Over the whole file, from the request for the first batch, so that reading far ahead gains nothing."""
    return rate(batches(folder), int)


def tokens_a_cpu_second(ranks: int, folder: Path) -> float:
    batches = iter(feedline(folder, ranks))
    start = time.process_time()
    return sum(itertools.islice(batches, BATCHES)) / (time.process_time() - start)


def fill(options: dict[str, Any], folder: Path) -> float:
    import numpy as np

    import feedline as fl

    sizes = np.random.default_rng(0).lognormal(math.log(400), 1, 20_000).astype(int) + 1
    rows = fl.NumpySlicesDataset({"input_ids": [np.ones(size, np.int8) for size in sizes]}, shuffle=False)
    return 100 * float(np.mean([ids.mean() for ids, _, _ in rows.pack(LENGTH, **options)]))


def token_file(data: Path, folder: Path) -> None:
    import numpy as np

    np.random.default_rng(0).integers(0, 50_257, STORED_TOKENS, np.uint16).tofile(folder / "train.bin")


def stored_rows(folder: Path) -> Iterable[Any]:
    import feedline as fl

    return (ids for (ids,) in fl.TokenDataset(folder / "train.bin", LENGTH).shuffle().batch(STORED_BATCH).loader())


def memmap_loop(folder: Path) -> Iterable[Any]:
    import numpy as np

    tokens = np.memmap(folder / "train.bin", np.uint16, "r")
    for starts in (np.random.default_rng(0).permutation(len(tokens) // LENGTH) * LENGTH).reshape(-1, STORED_BATCH):
        yield np.stack([tokens[start : start + LENGTH] for start in starts]).astype(np.int64)


def litdata(folder: Path) -> Iterable[Any]:
    import numpy as np
    from litdata import StreamingDataLoader, StreamingDataset, TokensLoader
    from litdata.streaming import Cache

    if not (chunks := folder / "litdata").exists():
        chunks.mkdir()
        cache = Cache(str(chunks), chunk_bytes="64MB", item_loader=TokensLoader())
        for number, tokens in enumerate(np.fromfile(folder / "train.bin", np.uint16).reshape(-1, 2**20)):
            cache[number] = tokens
        cache.done()
        cache.merge()
    rows = StreamingDataset(str(chunks), item_loader=TokensLoader(LENGTH), shuffle=True)
    return (batch.long() for batch in StreamingDataLoader(rows, batch_size=STORED_BATCH))


def stored_tokens_a_second(batches: Callable[[Path], Iterable[Any]], folder: Path) -> float:
    return rate(batches(folder), lambda batch: len(batch) * LENGTH, WARM_UP)


def online(batches: Callable[[Path], Iterable[int]], peer: str | None = None) -> Contender:
    return Contender(functools.partial(tokens_a_second, batches), peer)


def stored(batches: Callable[[Path], Iterable[Any]], peer: str | None = None) -> Contender:
    return Contender(functools.partial(stored_tokens_a_second, batches), peer)


LOADERS = {
    "Zephon": online(zephon, "zephon"),
    "Grain": online(grain, "grain-text"),
    "Hugging Face": online(hugging_face),
}
STORED = {"feedline": stored(stored_rows), "NumPy memmap": stored(memmap_loop), "LitData": stored(litdata, "litdata")}
RANKS = {name: Contender(functools.partial(tokens_a_cpu_second, n)) for name, n in (("rank 0 of 64", 64), ("alone", 1))}
FILLS = {
    "best fit": Contender(functools.partial(fill, {"strategy": "best_fit"})),
    "full rows": Contender(lambda folder: 100.0),
}
CASES = [
    Case("packed-overhead", "tokens/s", corpus, {"feedline": online(feedline), "tokenizers": online(bare)}, bar=0.95),
    Case("packed-loaders", "tokens/s", corpus, {"feedline": online(feedline)} | LOADERS, bar=1),
    Case("packed-rank-of-64", "tokens/CPU-s", functools.partial(corpus, files=24), RANKS, bar=0.8),
    Case("best-fit-fill", "% full", lambda data, folder: None, FILLS, bar=0.98),
    Case("token-files", "tokens/s", token_file, STORED, bar=1),
]
