"""The input of a language-model job: web text in JSON Lines and code in Parquet, mixed without end.

    torchrun --nproc-per-node 8 examples/language_model.py \\
        's3://corpus/web/*.jsonl' 's3://corpus/code/*.parquet' tokenizer.json --steps 1000

Each rank reads only its own files. Run it again with more steps, on as many ranks, and it goes on where it stopped.
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import feedline as fl
from feedline import text


def batches(options: argparse.Namespace) -> fl.Dataset:
    storage = {"endpoint_url": options.endpoint} if options.endpoint else None
    web = fl.JsonLinesDataset(options.web, ["text"], shuffle=True, storage_options=storage)
    code = fl.ParquetDataset(options.code, ["content"], shuffle=True, storage_options=storage)
    return (
        fl.mix([web, code.rename("content", "text")], [0.7, 0.3], stop="never")
        .shard()
        .map(text.Tokenize(options.tokenizer, add_special_tokens=False), "text", "input_ids")
        .pack(options.length, eos=options.eos)
        .batch(options.batch_size)
    )


def train_step(step: int, batch: dict[str, Any]) -> None:
    """Your model goes here. `segment_ids` tells a row's documents apart, and `positions` counts within each."""
    print(f"step {step}: {batch['input_ids'].size:,} tokens from {(batch['positions'] == 0).sum():,} documents")


def save(path: Path, checkpoint: dict[str, Any]) -> None:
    """A kill in the middle leaves the previous checkpoint."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(checkpoint))
    draft.replace(path)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("web", help="JSON Lines files with a field `text`")
    parser.add_argument("code", help="Parquet files with a column `content`")
    parser.add_argument("tokenizer", help="a tokenizer.json")
    parser.add_argument("--eos", type=int, default=0, help="the id that ends a document")
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--batch-size", type=int, default=8, help="for each rank")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--save-every", type=int, default=50)
    parser.add_argument("--checkpoints", type=Path, default=Path("checkpoints"))
    parser.add_argument("--endpoint", help="the address of an S3 service other than Amazon's")
    options = parser.parse_args(arguments)

    # The ranks are at different places in different files, so each keeps a state of its own.
    path, done = options.checkpoints / f"data-{os.environ.get('RANK', '0')}.json", 0
    with batches(options).loader(as_dict=True) as loader:
        if path.exists():
            checkpoint = json.loads(path.read_text())
            loader.load_state_dict(checkpoint["data"])
            done = checkpoint["step"]
        for step, batch in zip(range(done + 1, options.steps + 1), loader, strict=False):
            train_step(step, batch)
            if step % options.save_every == 0 or step == options.steps:
                save(path, {"step": step, "data": loader.state_dict()})


if __name__ == "__main__":
    main()
