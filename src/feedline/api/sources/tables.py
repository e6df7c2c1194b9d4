"""The constructors for text and tables.

Each takes paths, globs, brace patterns, folders or fsspec URLs, and reads the files in the order of their paths.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from feedline.api.arguments import STREAM_SOURCE
from feedline.api.dataset import Dataset
from feedline.api.sources.streaming import stream
from feedline.core.docstrings import shared_args
from feedline.formats.tables.parquet_files import Parquet
from feedline.formats.text.clue import CLUE
from feedline.formats.text.csv_files import CSV
from feedline.formats.text.json_arrays import JsonArrays
from feedline.formats.text.json_lines import JsonLines
from feedline.formats.text.text_files import TextFile
from feedline.io.files import Paths, StorageOptions
from feedline.plan.samplers import Shuffle

__all__ = ["CLUEDataset", "CSVDataset", "JsonDataset", "JsonLinesDataset", "ParquetDataset", "TextFileDataset"]


@shared_args(STREAM_SOURCE)
class TextFileDataset(Dataset):
    """Reads text files. Each line that is not empty is a row, in the column `text`.

    Args:
        dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache: shared; see help().
        keep_blank: True makes empty lines rows too, so that files stay aligned by line. False leaves them out, with a
            warning.
        encoding, storage_options: shared; see help().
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


@shared_args(STREAM_SOURCE)
class CLUEDataset(Dataset):
    """Reads the JSON Lines files of a task of the CLUE benchmark.

    Args:
        dataset_files: shared; see help().
        task: the task that the files belong to: "AFQMC", "TNEWS", "IFLYTEK", "CMNLI", "WSC" or "CSL".
        usage: the split that they hold: "train", "eval" or "test". Together with the task, it decides the columns.
        num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache, encoding: shared; see help().
        storage_options: shared; see help().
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


@shared_args(STREAM_SOURCE)
class CSVDataset(Dataset):
    r"""Rows of CSV files. Columns are text unless they are given a type.

    Args:
        dataset_files: shared; see help().
        field_delim: the character between fields. By default it is a comma, semicolon, tab or bar, as the first file
            shows.
        column_defaults: a value for the empty fields of each column. An int makes it int32, and a float float32.
        column_names: the names of the columns, for files that have no header. By default the first row is the header.
        num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache: shared; see help().
        column_types: the types of some columns, as `{column: type}`, or "infer" to choose all from the first 1,000
            rows. An empty float is NaN, and an empty integer is an error.
        encoding: shared; see help().
        skip_rows: the number of lines above the table. By default, lines that look like a title are skipped with a
            warning.
        decimal: the decimal mark, "." or ",". By default it is the one that the first rows show.
        quoted: False makes quotes ordinary characters, as in many tab-separated files.
        keep_blank: True keeps a row without any value as a row of missing values. False leaves it out, with a warning.
        storage_options: shared; see help().

    Example:
        >>> import feedline as fl
        >>> from pathlib import Path
        >>> _ = Path("prices.csv").write_text("item,price\ntea,2.5\nrice,1.25\n")
        >>> prices = fl.CSVDataset("prices.csv", column_types={"price": "float32"}, shuffle=False)
        >>> [(str(item), float(price)) for item, price in prices]
        [('tea', 2.5), ('rice', 1.25)]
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


@shared_args(STREAM_SOURCE)
class JsonLinesDataset(Dataset):
    r"""One row for each line, which holds a JSON object. A missing value is None, or NaN in a column of floats.

    Args:
        dataset_files: shared; see help().
        columns: the keys to read, where "meta.score" is a key inside an object. By default those that occur in the
            first mebibyte; you are warned if a later row has others.
        shuffle, num_samples, num_shards, shard_id, encoding, storage_options: shared; see help().

    Example:
        >>> import feedline as fl
        >>> from pathlib import Path
        >>> _ = Path("pages.jsonl").write_text('{"text": "a b", "ids": [4, 7]}\n{"text": "c", "ids": [9]}\n')
        >>> [ids.tolist() for (ids,) in fl.JsonLinesDataset("pages.jsonl", ["ids"])]
        [[4, 7], [9]]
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


@shared_args(JsonLinesDataset)
class JsonDataset(Dataset):
    """One row for each object, in files that each hold one JSON array. Otherwise it is like `JsonLinesDataset`.

    Args:
        dataset_files, columns, shuffle, num_samples, num_shards, shard_id, encoding: shared; see help().
        storage_options: shared; see help().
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
        source = JsonArrays(dataset_files, columns, encoding, storage_options)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id))


@shared_args(STREAM_SOURCE)
class ParquetDataset(Dataset):
    """Rows of Parquet files. A missing value is None, or NaN in a column of floats.

    Args:
        dataset_files: shared; see help().
        columns: the columns to read, by default all of the first file. You may name partitions (`year=2024/`) and
            fields of structs ("meta.score"). A column is missing in the rows of a file that lacks it.
        filters: the rows to keep, as pyarrow takes them: `[("year", ">", 2020)]` or an expression. Partitions and row
            groups that cannot match are not read.
        shuffle, num_samples, num_shards, shard_id, storage_options: shared; see help().

    Example:
        >>> import feedline as fl
        >>> table = fl.NumpySlicesDataset({"year": [2019, 2024], "sales": [5, 8]}, shuffle=False)
        >>> paths = table.save("sales.parquet", file_type="parquet")
        >>> [int(sales) for (sales,) in fl.ParquetDataset(paths, ["sales"], filters=[("year", ">", 2020)])]
        [8]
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
