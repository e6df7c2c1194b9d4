"""Writing a dataset to files."""

import contextlib
import itertools
import os
import pickle
import pkgutil
import tempfile
from collections.abc import Generator, Iterator

from feedline.api.base import DatasetBase
from feedline.api.loader import Loader
from feedline.core import checks, config
from feedline.core.errors import DataError
from feedline.formats.writer import Row, Unfit, Writer
from feedline.io.paths import local_path
from feedline.io.staging import staged
from feedline.plan.node import INFINITE
from feedline.runtime import Purpose

_WRITERS = {
    "mindrecord": "feedline.formats.records.mindrecord.writer:MindRecordWriter",
    "tfrecord": "feedline.formats.records.tfrecord_writer:TFRecordWriter",
    "parquet": "feedline.formats.tables.parquet_writer:ParquetWriter",
    "tar": "feedline.formats.records.tar_writer:TarWriter",
    "tokens": "feedline.formats.tokens.megatron:TokenWriter",
}


class SavingMethods(DatasetBase):
    def save(
        self,
        file_name: str | os.PathLike[str],
        num_files: int = 1,
        file_type: str = "mindrecord",
        *,
        overwrite: bool = False,
    ) -> list[str]:
        """Writes one epoch, with the seed of `config`, and returns the files' paths. They appear once all are whole.

        Args:
            file_name: the path to write, on a local or mounted disk. Missing folders are made.
            num_files: how many files to write. Each gets an equal run of consecutive rows. MindRecord appends a number
                to the name, and the other formats turn `train.tar` into `train-00000-of-00004.tar`.
            file_type: "mindrecord", "tfrecord", "parquet" or "tar"; or "tokens", which writes only the column
                `input_ids`, as Megatron's `.bin` with an `.idx` beside it.
            overwrite: True replaces an earlier dataset of this name, with all its files. With False, that is an error.
        """
        path = local_path("file_name", file_name)
        kind: type[Writer] = pkgutil.resolve_name(_WRITERS[checks.choice("file_type", file_type, _WRITERS)])
        count = checks.integer("num_files", num_files, 1, kind.most_files)
        checks.boolean("overwrite", overwrite)
        (folder, name), length = os.path.split(path), self._plan.length()
        if (ending := os.path.splitext(name)[1][1:].lower().removesuffix("s")) in _WRITERS and ending != file_type:
            raise ValueError(f"{name} would be written as {file_type}; pass file_type={ending!r}")
        if length is not None and length >= INFINITE:
            raise ValueError("this dataset repeats without end; call take() before save()")
        if not self._plan.named:
            raise ValueError("save() needs named columns")

        def replaced() -> list[str]:
            found = kind.existing(folder, name, count)
            for other in (os.path.join(folder, file) for file in found):
                if os.path.isdir(other):
                    raise IsADirectoryError(f"{other} is a folder; file_name must name a file in one")
                if not overwrite:
                    raise FileExistsError(f"{other} exists; pass overwrite=True to replace that dataset")
            return found

        os.makedirs(folder, exist_ok=True)
        replaced()
        names = kind.names(name, count)
        with contextlib.ExitStack() as stack:
            stage = stack.enter_context(staged(folder, replaced))
            source = iter(
                stack.enter_context(Loader(self._plan, seed=config.get_seed(), as_dict=True, _purpose=Purpose.LOOK))
            )
            if (first := next(source, None)) is None:
                raise ValueError("this dataset has no rows, so there is nothing to save")
            writer = kind(list(first))
            rows: Iterator[Row] = (tuple(row.values()) for row in itertools.chain([first], source))
            if length is None and count > 1:
                rows, length = _counted(_shown(stack, rows, None, "Counting rows"), stack, stage)
            share, extra = divmod(length or 0, count)
            counts = [*(share + (number < extra) for number in range(count - 1)), None]
            try:
                writer.write(
                    [os.path.join(stage, n) for n in names], _shown(stack, rows, length, f"Saving {name}"), counts
                )
            except Unfit as error:
                raise DataError(f"{path} was not saved: {error}.", "save") from None
        return [os.path.join(folder, file) for file in names]


def _counted(rows: Iterator[Row], stack: contextlib.ExitStack, folder: str) -> tuple[Iterator[Row], int]:
    """Runs the pipeline into a file with no name. Running it twice would fail for a generator that runs once."""
    spool, count = stack.enter_context(tempfile.TemporaryFile(dir=folder)), 0  # noqa: SIM115
    for row in rows:
        pickle.dump(row, spool, pickle.HIGHEST_PROTOCOL)
        count += 1
    spool.seek(0)
    return (pickle.load(spool) for _ in range(count)), count


def _shown(stack: contextlib.ExitStack, rows: Iterator[Row], total: int | None, title: str) -> Iterator[Row]:
    """The rows, with a progress bar if there is a terminal or a notebook."""
    from rich import console, markup, progress

    terminal = console.Console(stderr=True)
    if not (terminal.is_terminal or terminal.is_jupyter):
        return rows
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    bar = progress.Progress(*columns, console=terminal, redirect_stdout=False)
    task = bar.add_task(markup.escape(title), total=total)

    def counted() -> Generator[Row, None, None]:
        with bar:
            for row in rows:
                bar.advance(task)
                yield row

    return stack.enter_context(contextlib.closing(counted()))
