"""The explanations of the parameters that many pipes share."""

_INPUT = "the pipe to read from. In the method form, it is the pipe that you call the method on."

PIPE = {
    **dict.fromkeys(("datapipe", "source_datapipe", "source_dp", "source_iterdatapipe"), _INPUT),
    "length": "the number that `len` should give, which is not checked. The default, -1, declares none.",
    "batch_size": "the number of elements in each batch.",
    "drop_last": "True leaves out the last batch if it is smaller than the others.",
    "wrapper_class": "the class or function that is given each batch's list. `unbatch` takes only lists apart.",
    "input_col": """the index or key of the item that the function is given, or a list of them for several arguments.
        By default it is given the whole element.""",
    "output_col": """the index or key at which the result is stored, or -1 to append it. It needs `input_col`. By
        default the result replaces the input items.""",
    "masks": 'a pattern such as "*.csv", or a list of them, that a name must match. By default every name does.',
    "hash_type": 'the algorithm of the digests: "sha256" or "md5".',
    "kwargs_for_open": "further arguments for the file system's `open`, as a dict.",
    "skip_lines": "the number of lines to leave out at the start of each file.",
    "decode": "True turns the lines of a binary stream into text. A text stream is decoded already.",
    "encoding": "the text encoding that `decode` uses. For a text stream, give it to `open_files` instead.",
    "errors": """what `decode` does with bytes that are not in that encoding. "ignore" drops them with a warning,
        "replace" marks them, and "strict" raises an error.""",
    "return_path": "True gives each result in a pair, after the name of its file.",
    "sequence_length": "the number of items in each element.",
    "columns_to_skip": "the indices of the items that need no pipe.",
    "keep_key": "True gives `(key, result)` pairs instead of the bare results.",
    "merge_fn": "a function that makes one result from the two matching elements. By default they become a tuple.",
    "num_instances": "the number of pipes to make.",
    "buffer_size": """how many elements one branch may fall behind another, or -1 for no limit. A branch that is farther
        behind, by 64 MiB too, computes them again, so nothing overflows.""",
}
