"""A text file to padded batches of BERT ids."""

import functools
import itertools
import random
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.case import CORES, Case, Contender, rate

BATCH = 256
LINES = 40_000


def corpus(data: Path, folder: Path) -> None:
    """Words of the sample book, with one in ten from BERT's whole vocabulary, so that no cache holds them all."""
    from tokenizers import BertWordPieceTokenizer

    vocab = data / "formats/vocab/bert_uncased_vocab.txt"
    (folder / "vocab.txt").symlink_to(vocab.resolve())
    BertWordPieceTokenizer(str(vocab)).save(str(folder / "tokenizer.json"))
    common = (data / "formats/text/botchan_head.txt").read_text("utf-8-sig").split()
    rare = [word for word in vocab.read_text("utf-8").split() if word.isascii() and word.isalpha()]
    rng = random.Random(0)

    def word() -> str:
        return rng.choice(common) if rng.random() < 0.9 else rng.choice(rare) + rng.choice(["", "", "s", "ed", "ly"])

    lines = (" ".join(word() for _ in range(rng.randint(8, 50))) + "\n" for _ in range(LINES))
    (folder / "corpus.txt").write_text("".join(lines), "utf-8")


def feedline(folder: Path) -> Iterable[Any]:
    import feedline as fl

    lines = fl.TextFileDataset(folder / "corpus.txt", shuffle=False)
    return (ids for (ids,) in lines.map(fl.text.Tokenize(folder / "tokenizer.json")).padded_batch(BATCH).loader())


def _bert_steps(text: Any, folder: Path) -> list[Any]:
    vocab = text.Vocab.from_file(str(folder / "vocab.txt"))
    tokenizer = text.BertTokenizer(vocab, lower_case=True)
    return [tokenizer, text.AddToken("[CLS]"), text.AddToken("[SEP]", False), text.Lookup(vocab, "[UNK]")]


def feedline_as_mindspore(folder: Path) -> Iterable[Any]:
    import feedline as fl

    lines = fl.TextFileDataset(folder / "corpus.txt", shuffle=False)
    return (ids for (ids,) in lines.map(_bert_steps(fl.text, folder)).padded_batch(BATCH).loader())


def mindspore(folder: Path) -> Iterable[Any]:
    import mindspore.dataset as ds
    from mindspore.dataset import text

    ds.config.set_num_parallel_workers(CORES)
    lines = ds.TextFileDataset(str(folder / "corpus.txt"), num_samples=LINES // 8, shuffle=False)
    batches = lines.map(_bert_steps(text, folder), num_parallel_workers=CORES).padded_batch(BATCH, pad_info={})
    return (ids for (ids,) in batches.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False))


def batch_call(folder: Path) -> Iterable[Any]:
    """The library pads, and spreads each call over the cores."""
    import numpy as np
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()
    with open(folder / "corpus.txt", encoding="utf-8") as file:
        while lines := list(itertools.islice(file, BATCH)):
            yield np.array([encoding.ids for encoding in tokenizer.encode_batch_fast(lines)])


def speed(batches: Callable[[Path], Iterable[Any]], folder: Path) -> float:
    return rate(batches(folder), len, warm_up=2)


def contender(batches: Callable[[Path], Iterable[Any]], peer: str | None = None) -> Contender:
    return Contender(functools.partial(speed, batches), peer)


OURS, MINDSPORE = {"feedline": contender(feedline)}, {"MindSpore": contender(mindspore, "mindspore")}
CASES = [
    Case("bert-ids", "lines/s", corpus, OURS | MINDSPORE, bar=2),
    Case("bert-ids-overhead", "lines/s", corpus, OURS | {"tokenizers": contender(batch_call)}, bar=0.8),
    Case(
        "bert-tokenizer-and-lookup",
        "lines/s",
        corpus,
        {"feedline": contender(feedline_as_mindspore)} | MINDSPORE,
        bar=2,
    ),
]
