"""The input of a language-model job: web text in JSON Lines and code in Parquet, mixed by tokens without end.

    torchrun --nproc-per-node 8 examples/language_model.py \\
        's3://corpus/web/*.jsonl.zst' 's3://corpus/code/*.parquet' tokenizer.json --steps 1000

Each rank reads and tokenizes only its own share. Run it again with more steps, and it goes on where it stopped: on any
number of ranks that divides --virtual-shards, and with any --code-share.
"""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch.distributed as dist

import feedline as fl
from feedline import text


def batches(options: argparse.Namespace, ranks: int) -> fl.Dataset:
    storage = {"endpoint_url": options.endpoint} if options.endpoint else None
    tokenize = text.Tokenize(options.tokenizer, add_special_tokens=False)
    web = fl.JsonLinesDataset(options.web, ["text"], shuffle=True, storage_options=storage)
    code = fl.ParquetDataset(options.code, ["content"], shuffle=True, storage_options=storage)
    inputs = {"web": web.map(tokenize, "text", "input_ids"), "code": code.map(tokenize, "content", "input_ids")}
    return (
        fl.mix(inputs, {"web": 1 - options.code_share, "code": options.code_share}, by="input_ids", stop="never")
        .shard(virtual_shards=options.virtual_shards)
        .pack(options.length, eos=options.eos)
        .batch(options.batch_size // ranks)
    )


def train_step(step: int, batch: dict[str, Any]) -> None:
    """Your model goes here. `segment_ids` tells a row's documents apart, and `positions` counts within each."""
    print(f"step {step}: {batch['input_ids'].size:,} tokens from {(batch['positions'] == 0).sum():,} documents")


def save(path: Path, step: int, loader: fl.Loader) -> None:
    """The first rank writes one state for all. A kill in the middle leaves the previous checkpoint."""
    states = [loader.state_dict()]
    if dist.is_initialized():
        states *= dist.get_world_size()
        dist.all_gather_object(states, states[0])
        if dist.get_rank():
            return
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps({"step": step, "data": fl.merge_states(states)}))
    draft.replace(path)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("web", help="JSON Lines files with a field `text`")
    parser.add_argument("code", help="Parquet files with a column `content`")
    parser.add_argument("tokenizer", help="a tokenizer.json")
    parser.add_argument("--code-share", type=float, default=0.3, help="of the tokens")
    parser.add_argument("--eos", type=int, default=0, help="the id that ends a document")
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--batch-size", type=int, default=48, help="of all ranks together")
    parser.add_argument("--virtual-shards", type=int, default=24)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--save-every", type=int, default=50)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.json"))
    parser.add_argument("--endpoint", help="the address of an S3 service other than Amazon's")
    options = parser.parse_args(arguments)
    if "RANK" in os.environ and not dist.is_initialized():
        dist.init_process_group("gloo")
    ranks, done = dist.get_world_size() if dist.is_initialized() else 1, 0
    if options.batch_size % ranks:
        parser.error(f"--batch-size must be a multiple of the {ranks} ranks")

    with batches(options, ranks).loader(as_dict=True) as loader:
        if options.checkpoint.exists():
            checkpoint = json.loads(options.checkpoint.read_text())
            loader.load_state_dict(checkpoint["data"])
            done = checkpoint["step"]
        for step, batch in zip(range(done + 1, options.steps + 1), loader, strict=False):
            train_step(step, batch)
            if step % options.save_every == 0 or step == options.steps:
                save(options.checkpoint, step, loader)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
