"""BERT's inputs for the sentence pairs of CLUE's AFQMC task.

python examples/bert_inputs.py train.json [--tokenizer google-bert/bert-base-chinese]
"""

import argparse
from pathlib import Path

import numpy as np

import feedline as fl
from feedline import text


def with_mask(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Padding adds the zeros."""
    return ids, np.ones_like(ids)


def batches(file: Path, tokenizer: str, max_tokens: int = 4096) -> fl.Dataset:
    return (
        fl.CLUEDataset(file, "AFQMC", "train")
        .map(text.Tokenize(tokenizer, max_length=128), ["sentence1", "sentence2"], ["input_ids", "token_type_ids"])
        .map(with_mask, "input_ids", ["input_ids", "attention_mask"])
        .map(text.ToNumber("int64"), "label", "labels")
        .batch_by_size(max_tokens, "input_ids")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--tokenizer", default="google-bert/bert-base-chinese", help="a name on the Hub, or a path")
    arguments = parser.parse_args()

    with batches(arguments.file, arguments.tokenizer).loader(seed=0, as_dict=True) as loader:
        for batch in loader:
            print({name: values.shape for name, values in batch.items()})


if __name__ == "__main__":
    main()
