"""The constructors for text and tables.

Each takes paths, globs, brace patterns, folders or fsspec URLs, and reads the files in the order of their paths.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from feedline.api.dataset import Dataset
from feedline.api.sources.streaming import stream
from feedline.formats.tables.parquet_files import Parquet
from feedline.formats.text.clue import CLUE
from feedline.formats.text.csv_files import CSV
from feedline.formats.text.json_arrays import JsonArrays
from feedline.formats.text.json_lines import JsonLines
from feedline.formats.text.text_files import TextFile
from feedline.io.files import Paths, StorageOptions
from feedline.plan.samplers import Shuffle

__all__ = ["CLUEDataset", "CSVDataset", "JsonDataset", "JsonLinesDataset", "ParquetDataset", "TextFileDataset"]


class TextFileDataset(Dataset):
    """One row for each line that is not empty, in the column `text`.

    Args:
        keep_blank: empty lines are rows too, so that files stay aligned by line. Otherwise you are warned of them.
        encoding: for files that are not UTF-8 and have no byte-order mark.
        storage_options: for fsspec, such as keys or an endpoint.
    """

    def __init__(
        self,
        dataset_files: Paths,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        keep_blank: bool = False,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        source = TextFile(dataset_files, encoding, storage_options, keep_blank)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id, cache, num_parallel_workers))


class CLUEDataset(Dataset):
    """A task of the CLUE benchmark.

    Args:
        task: "AFQMC", "TNEWS", "IFLYTEK", "CMNLI", "WSC" or "CSL".
        usage: "train", "eval" or "test". With the task, it decides the columns.
    """

    def __init__(
        self,
        dataset_files: Paths,
        task: str = "AFQMC",
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        source = CLUE(dataset_files, task, usage, encoding, storage_options)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id, cache, num_parallel_workers))


class CSVDataset(Dataset):
    """Rows of CSV files. Columns are text unless they are given a type.

    Args:
        field_delim: by default a comma, semicolon, tab or bar, as the first file shows.
        column_defaults: a value for the empty fields of each column. An int makes it int32, and a float float32.
        column_names: for files without a header.
        column_types: `{column: type}`, or "infer" to choose from the first 1,000 rows.
        encoding: for files that are not UTF-8 and have no byte-order mark.
        skip_rows: the lines above the table. By default a title is skipped where it seems one, with a warning.
        decimal: "." or ",". By default as the first rows show.
        quoted: False makes quotes ordinary characters, as in many tab-separated files.
        keep_blank: a row without any value is a row of missing values. Otherwise it is left out, with a warning.
    """

    def __init__(
        self,
        dataset_files: Paths,
        field_delim: str | None = None,
        column_defaults: Sequence[Any] | None = None,
        column_names: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
        *,
        column_types: Mapping[str, Any] | str | None = None,
        encoding: str | None = None,
        skip_rows: int | None = None,
        decimal: str | None = None,
        quoted: bool = True,
        keep_blank: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        source = CSV(
            dataset_files,
            field_delim,
            column_defaults,
            column_names,
            column_types,
            encoding,
            skip_rows,
            decimal,
            quoted,
            storage_options,
            keep_blank,
        )
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id, cache, num_parallel_workers))


class JsonLinesDataset(Dataset):
    """One row for each line, which holds a JSON object. A missing value is None, or NaN in a column of floats.

    Args:
        columns: the keys to read, where "meta.score" is a key inside an object. By default those that occur in the
            first mebibyte; you are warned if a later row has others.
    """

    def __init__(
        self,
        dataset_files: Paths,
        columns: Sequence[str] | None = None,
        *,
        shuffle: bool | Shuffle = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        source = JsonLines(dataset_files, columns, encoding, storage_options)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id))


class JsonDataset(Dataset):
    """One row for each object, in files that each hold one JSON array. Otherwise it is like `JsonLinesDataset`."""

    def __init__(
        self,
        dataset_files: Paths,
        columns: Sequence[str] | None = None,
        *,
        shuffle: bool | Shuffle = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        encoding: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        source = JsonArrays(dataset_files, columns, encoding, storage_options)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id))


class ParquetDataset(Dataset):
    """Rows of Parquet files. A missing value is None, or NaN in a column of floats.

    Args:
        columns: those to read, by default all of the first file. They may be partitions (`year=2024/`) or fields of
            structs ("meta.score"), and are missing in the rows of a file that lacks them.
        filters: the rows to keep, as pyarrow takes them: `[("year", ">", 2020)]` or an expression. Partitions and row
            groups that cannot match are not read.
    """

    def __init__(
        self,
        dataset_files: Paths,
        columns: Sequence[str] | None = None,
        *,
        filters: Any = None,
        shuffle: bool | Shuffle = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        source = Parquet(dataset_files, columns, storage_options, filters)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id))
