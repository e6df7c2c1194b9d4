"""The constructors for files of binary records."""

from collections.abc import Sequence
from typing import Any

from feedline.api.arguments import STREAM_SOURCE
from feedline.api.dataset import Dataset
from feedline.api.sources.schema import Schema, as_schema, in_record_order
from feedline.api.sources.streaming import stream
from feedline.core import checks
from feedline.core.docstrings import shared_args
from feedline.formats.records import webdataset
from feedline.formats.records.tfrecord_files import TFRecord
from feedline.io.files import PathLike, Paths, StorageOptions
from feedline.plan.rowwise import Select
from feedline.plan.samplers import Shuffle

__all__ = ["Schema", "TFRecordDataset", "WebDataset"]


@shared_args(STREAM_SOURCE)
class TFRecordDataset(Dataset):
    """`Example` messages in TFRecord files. Every checksum is verified.

    Without a schema, the columns are the first record's features, sorted by name. Each is a vector of int64, float32
    or uint8, or a list of `bytes` where a feature holds several byte strings.

    Args:
        dataset_files: shared; see help().
        schema: a `Schema` or the path of a schema file, for other types and shapes.
        columns_list: the features to read, in the order that you want them. By default all, in the schema's order. They
            are sorted by name if there is no schema, or its file holds the columns as a JSON object.
        num_samples, num_parallel_workers, shuffle, num_shards, shard_id: shared; see help().
        shard_equal_rows: changes nothing, since shards always have equal rows.
        cache: shared; see help().
        compression_type: "GZIP", "ZLIB" or "". It is not needed, since each file's content tells.
        storage_options: shared; see help().
    """

    def __init__(
        self,
        dataset_files: Paths,
        schema: Schema | PathLike | None = None,
        columns_list: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: Any = None,
        compression_type: str | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        checks.boolean("shard_equal_rows", shard_equal_rows)
        checks.choice("compression_type", compression_type, (None, "", "GZIP", "ZLIB"))
        declared = None
        if schema is not None:
            schema = as_schema(schema, storage_options)
            declared = {
                column["name"]: (column["type"].replace("string", "str"), column["shape"]) for column in schema.columns
            }
            num_samples = num_samples or schema.num_rows
        source = TFRecord(dataset_files, declared, columns_list, storage_options)
        plan = stream(source, shuffle, num_samples, num_shards, shard_id, cache, num_parallel_workers)
        if isinstance(schema, Schema) and (columns_list is None or not len(columns_list)):
            # The source keeps them sorted, since stored checkpoints and caches go by that order.
            names = tuple(column["name"] for column in in_record_order(schema))
            plan = plan if names == plan.columns else Select(plan, names, names, of_source=True)
        super().__init__(plan)


@shared_args(STREAM_SOURCE)
class WebDataset(Dataset):
    """Samples in tar files: a column of `bytes` for each file extension, and `__key__` with the name before it.

    Args:
        dataset_files: shared; see help().
        columns: the extensions to read. "jpg;png" is one column that takes the first of them that a sample has. By
            default those of the first samples; you are warned if a later sample has others.
        optional: the columns that a sample may lack, or True for all. Their value is then None. A sample that lacks any
            other column is an error.
        shuffle, num_samples, num_shards, shard_id, storage_options: shared; see help().

    Example:
        >>> import feedline as fl
        >>> paths = fl.NumpySlicesDataset({"txt": ["a cat", "a dog"]}, shuffle=False).save("pets.tar", file_type="tar")
        >>> [row[0] for row in fl.WebDataset(paths, ["txt"]).project("txt")]
        [b'a cat', b'a dog']
    """

    def __init__(
        self,
        dataset_files: Paths,
        columns: Sequence[str] | None = None,
        *,
        optional: Sequence[str] | bool = (),
        shuffle: bool | Shuffle = False,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        source = webdataset.WebDataset(dataset_files, columns, storage_options, optional)
        super().__init__(stream(source, shuffle, num_samples, num_shards, shard_id))
