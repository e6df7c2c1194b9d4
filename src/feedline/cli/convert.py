"""`feedline convert`."""

from typing import Annotated

import typer

from feedline.cli.data_paths import format_of_file, recognize
from feedline.cli.targets import Format
from feedline.cli.terminal import out

_WRITTEN = ("mindrecord", "tfrecord", "parquet", "tar")


def convert(
    source: Annotated[str, typer.Argument(help="A folder, a file or a pattern.")],
    destination: Annotated[str, typer.Argument(help="The file to write.")],
    to: Annotated[str | None, typer.Option(help=f"One of {', '.join(_WRITTEN)}. By default, by the name.")] = None,
    files: Annotated[int, typer.Option(min=1, help="How many files to divide the rows among.")] = 1,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Write the rows in a random order.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    format: Format = None,
) -> None:
    """Rewrite a dataset as MindRecord, TFRecord, Parquet or tar.

    \b
    Examples:
      feedline convert photos/train train.tar --files 16 --shuffle
      feedline convert 'shards/*.tfrecord' all.parquet
    """
    kind = to or format_of_file(destination)
    if kind is None or kind not in _WRITTEN:
        raise ValueError(f"the format to write must be one of {', '.join(_WRITTEN)}; end the name so, or pass --to")
    data = recognize(source, format)
    dataset = data.open()
    (dataset.shuffle() if shuffle else dataset).save(destination, files, kind, overwrite=overwrite)
    out.print(f"Converted {source} ({data.format}) to {destination} ({kind}{f', {files} files' * (files > 1)})")
