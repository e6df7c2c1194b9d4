"""The explanations of the parameters that many sources, samplers and `Dataset` methods share."""

SOURCE = {
    "dataset_files": """the files to read: a path, a glob, a brace pattern such as "train-{000..146}.tar", a folder, a
        URL, or a list of these. They are read in the order of their paths.""",
    "shuffle": "True gives the rows in a new random order each epoch. False keeps their stored order.",
    "num_samples": """the most rows to give in an epoch, counted after shuffling and for each shard. None or 0 gives
        all. A shuffled source picks other rows each epoch, so use `split` for a fixed subset.""",
    "num_shards": """the number of ranks that share the data. Pass it together with `shard_id`. The shards are
        equally long, so a few rows repeat if the number of rows does not divide evenly.""",
    "shard_id": "which shard this rank reads, from 0 to `num_shards - 1`. All ranks must use the same seed.",
    "num_parallel_workers": """the number of workers for any code of yours that the source runs, such as `decrypt`.
        Built-in reading ignores it, and uses the threads that `loader(workers=...)` sets.""",
    "cache": "a `DatasetCache`, which keeps the rows after their first reading, as `Dataset.cache` does.",
    "storage_options": "the settings for reading URLs, such as keys or an endpoint, as a dict in the form of fsspec.",
    "encoding": """the files' text encoding, such as "cp1252". By default it is UTF-8, or what a byte-order mark
        says.""",
    "extensions": 'the file endings to accept, such as `[".jpg", ".png"]`, in any case. None takes the usual ones.',
    "class_indexing": """your own class numbers, as `{folder name: label}`. Folders that it does not name are left out.
        By default, classes are numbered in the order of their names.""",
    "decode": """True gives `image` as RGB pixels, uint8 (height, width, 3). False gives the file's bytes, for
        `vision.Decode`.""",
    "decrypt": "a function that is given a file's path and returns its bytes, for images that are stored encrypted.",
    "extra_metadata": """True adds the column `_meta-filename`, the image's name up to its first dot. It is hidden
        until you rename it.""",
}

SAMPLED_SOURCE = SOURCE | {
    "shuffle": """True gives the rows in a new random order each epoch, and False keeps their stored order. The
        default, None, shuffles unless you pass a `sampler`.""",
    "sampler": """a `Sampler`, or any iterable of row indices, that chooses the rows and their order. A `Sampler`
        cannot be combined with `shuffle=True`, `num_samples`, `num_shards` or `shard_id`. Any other is cut to
        `num_samples` and to its own `len`, and overrules the rest with a warning.""",
}

STREAM_SOURCE = SOURCE | {
    "shuffle": """True gives a new order each epoch, False keeps the stored order, and a `Shuffle` chooses the method.
        Local, uncompressed files are shuffled fully. Remote, compressed and Parquet files are mixed through a
        buffer; call `.shuffle()` on the dataset to shuffle those fully.""",
}

STEP = {
    "batch_size": "the number of rows in a batch, or a function that is given a `BatchInfo` and returns that number.",
    "drop_remainder": "True leaves out the last batch if it is smaller than the others.",
    "pad_info": """how to pad, as `{column: (shape, value)}`. An axis whose length is None is padded to the longest in
        the batch, and so is any column that is not named, with 0. A value that is longer than `shape` is cut. In
        a column of dicts, such as a tokenizer's results, "column.key" names one of the sequences.""",
    "num_parallel_workers": """above 1, your function runs on that many workers. `loader(workers=...)` overrules the
        number. Built-in steps use the loader's threads in any case.""",
    "python_multiprocessing": """True makes those workers processes. False makes them threads, which helps only if your
        function is thread-safe and releases the GIL.""",
    "max_rowsize": "accepted for MindSpore scripts and ignored, since shared memory is sized as it is needed.",
    "output_numpy": """True always gives NumPy's values. False does too, unless `config.set_iterator_output` or
        `feedline launch --mindspore` has chosen MindSpore's tensors.""",
    "do_copy": "accepted for MindSpore scripts and ignored. You may always keep or change the values.",
    "num_epochs": "how many times you may loop over the iterator, or -1 for no limit. Each loop is the next epoch.",
}
