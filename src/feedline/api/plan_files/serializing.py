"""Plan files through MindSpore's two functions."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from feedline.api.dataset import Dataset
from feedline.api.plan_files.reading import from_json
from feedline.core import checks
from feedline.io.files import PathLike, find_file


def serialize(dataset: Dataset, json_filepath: PathLike = "") -> dict[str, Any]:
    """Gives a dataset's plan as a dict. The format is that of `Dataset.to_json`, which MindSpore cannot read.

    Args:
        dataset: a pipeline of built-in sources and operators.
        json_filepath: a local file to write the plan to as well.

    Raises:
        ValueError: if the pipeline holds Python code.
    """
    text = checks.instance("dataset", dataset, Dataset).to_json()
    if os.fspath(json_filepath):
        Path(json_filepath).expanduser().write_text(text, encoding="utf-8")
    return dict(json.loads(text))


def deserialize(input_dict: Mapping[str, Any] | None = None, json_filepath: PathLike | None = None) -> Dataset:
    """Makes the dataset that a plan from `serialize` describes.

    Args:
        input_dict: what `serialize` returned.
        json_filepath: a plan file, to read instead.

    Raises:
        ValueError: if it is no plan. That includes the pipelines that MindSpore has serialized.
    """
    if json_filepath:
        try:
            return from_json(bytes(find_file(json_filepath).read()))
        except ValueError as error:
            raise ValueError(f"{json_filepath}: {error}") from error
    if not isinstance(input_dict, Mapping):
        raise TypeError(f"deserialize needs a dict from serialize, or json_filepath=PATH, not {input_dict!r:.80}")
    return from_json(json.dumps(dict(input_dict)))
