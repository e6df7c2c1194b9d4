"""`feedline convert`."""

from typing import Annotated

import numpy as np
import typer

import feedline as fl
from feedline.cli.data_paths import format_of_file, recognize
from feedline.cli.targets import Format
from feedline.cli.terminal import out
from feedline.transforms import Concatenate

_WRITTEN = ("mindrecord", "tfrecord", "parquet", "tar", "tokens")


def _tokenized(dataset: fl.Dataset, tokenizer: str, column: str | None, eos: str | None, alone: bool) -> fl.Dataset:
    columns = dataset.get_col_names()
    column = column or (columns[0] if len(columns) == 1 else "text")
    if column not in columns:
        raise ValueError(f"there is no column {column!r} to tokenize; pass --column, one of {', '.join(columns)}")
    tokenize = fl.text.Tokenize(tokenizer)
    operators: list[fl.Transform] = [tokenize]
    if eos is not None:
        if (end := int(eos) if eos.isdecimal() else tokenize._tokenizer.token_to_id(eos)) is None:
            raise ValueError(f"--eos must be an id, or a token of {tokenizer}, which has no {eos!r}")
        operators.append(Concatenate(append=np.array([end])))
    return (dataset.project(column) if alone else dataset).map(operators, column, "input_ids")


def convert(
    source: Annotated[str, typer.Argument(help="A folder, a file or a pattern.")],
    destination: Annotated[str, typer.Argument(help="The file to write.")],
    to: Annotated[str | None, typer.Option(help=f"One of {', '.join(_WRITTEN)}. By default, by the name.")] = None,
    files: Annotated[int, typer.Option(min=1, help="How many files to divide the rows among.")] = 1,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Write the rows in a random order.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    format: Format = None,
    tokenizer: Annotated[str | None, typer.Option(help="A tokenizer.json, its folder, or a name on the Hub.")] = None,
    column: Annotated[str | None, typer.Option(help="The column to tokenize. By default, text.")] = None,
    eos: Annotated[str | None, typer.Option(help="A token or an id to put after each document.")] = None,
) -> None:
    """Rewrite a dataset as MindRecord, TFRecord, Parquet or tar, or tokenize it into Megatron's .bin and .idx.

    \b
    Examples:
      feedline convert photos/train train.tar --files 16 --shuffle
      feedline convert 'shards/*.tfrecord' all.parquet
      feedline convert 'web/*.jsonl.zst' web.bin --tokenizer tokenizer.json --eos '<|endoftext|>'
    """
    is_tokens = tokenizer is not None or destination.lower().endswith(".bin")
    kind = to or format_of_file(destination) or ("tokens" if is_tokens else None)
    if kind is None or kind not in _WRITTEN:
        raise ValueError(f"the format to write must be one of {', '.join(_WRITTEN)}; end the name so, or pass --to")
    if tokenizer is None and (column is not None or eos is not None):
        raise ValueError("--column and --eos need --tokenizer")
    data = recognize(source, format)
    dataset = data.open().shuffle() if shuffle else data.open()
    if tokenizer is not None:
        dataset = _tokenized(dataset, tokenizer, column, eos, alone=kind == "tokens")
    elif kind == "tokens" and "text" in (columns := dataset.get_col_names()) and "input_ids" not in columns:
        raise ValueError(f"{source} holds text; pass --tokenizer to turn it into tokens")
    try:
        dataset.save(destination, files, kind, overwrite=overwrite)
    except FileExistsError as error:
        raise FileExistsError(str(error).replace("overwrite=True", "--overwrite")) from None
    out.print(f"Converted {source} ({data.format}) to {destination} ({kind}{f', {files} files' * (files > 1)})")
    if tokenizer is not None and kind == "tokens" and eos is None:
        out.print("No token was added to mark the end of each document; --eos adds one.")
