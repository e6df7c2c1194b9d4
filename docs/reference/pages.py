"""A MkDocs hook that makes the pages of the reference while the site is built. mkdocstrings fills them in."""

import gc
import inspect
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import feedline

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from docs import build_operators
from docs.reference import names


@dataclass(frozen=True)
class Page:
    """It shows the names of `modules`, or else those of `feedline` itself that belong on it."""

    name: str
    title: str
    holds: str
    modules: tuple[str, ...] = ()


PAGES = [
    Page("sources", "Sources", "The classes and functions that a pipeline starts from."),
    Page("dataset", "Dataset", "The methods that add steps to a pipeline, and the functions that join pipelines."),
    Page("loader", "Loader", "The object that a training loop iterates, and the errors that it can raise."),
    Page("samplers", "Samplers", "The objects that choose the rows of a source, and their order."),
    Page("vision", "Image operators", "Decoding, resizing and augmenting images.", ("feedline.vision",)),
    Page("video", "Video operators", "Taking clips and frames from videos.", ("feedline.video",)),
    Page("audio", "Audio operators", "Decoding and filtering sound, and spectrograms.", ("feedline.audio",)),
    Page("text", "Text operators", "Tokenizers and vocabularies.", ("feedline.text",)),
    Page("feature", "Table operators", "Scaling and encoding the columns of tables.", ("feedline.feature",)),
    Page("transforms", "General operators", "Casting, padding, and lists of operators.", ("feedline.transforms",)),
    Page("torch", "PyTorch", "The `DataLoader`, and its use with trainers.", ("feedline.torch",)),
    Page(
        "datapipes",
        "DataPipes",
        "The pipes of TorchData, and their methods.",
        tuple(module for module in names.MODULES if module.startswith("feedline.datapipes")),
    ),
    Page("graphs", "Graphs", "A graph in memory, and the queries that sample from it."),
    Page("mindrecord", "MindRecord", "Writing and reading MindRecord files row by row.", ("feedline.mindrecord",)),
    Page("config", "Configuration", "The defaults of the whole process, such as the seed.", ("feedline.config",)),
    Page("extending", "Extension classes", "The classes that your own sources and operators are written with."),
    Page("testing", "Testing", "Checks for your own pipelines.", ("feedline.testing",)),
    Page("debug", "Debugging", "Hooks that show what each operator takes and gives.", ("feedline.debug",)),
]

# The names that lead their page, in this order, or whose page does not follow from what they are.
PLACED = {
    "sources": "Schema",
    "dataset": "Dataset mix zip from_json",
    "loader": "Loader merge_states DataError WorkerLost FeedlineWarning",
    "samplers": "Sampler Shuffle",
    "graphs": "GraphData OutputFormat SamplingStrategy",
    "extending": "Transform Rng Spec Source StreamSource Block BadRecord Kernel",
}

INDEX = """\
# Reference

These pages explain every public name of feedline, and each of its parameters. They are made from the docstrings, so
`help(feedline.Dataset.map)` shows the same text.

The examples run as they are shown. Some of them read files of yours: `photos/train` and `videos/train` are folders with
a subfolder for each class, `speech.wav` is a sound, and `tokenizer.json` is a Hugging Face tokenizer.

| Page | What it covers |
|---|---|
"""

OPERATORS = """\
Pass operators to [`Dataset.map`][feedline.Dataset.map], alone or in a list, or call one on a value. Each checks its
arguments when it is made, never changes its input, and draws only from its sample's own generator."""

PICTURES = """\
In each picture the input is on the left. Several results of a random operator are different draws. An array of floats
is stretched to the visible range, and a sound is shown as its waveform above its spectrogram."""


def _page_of(name: str, value: Any) -> str:
    if placed := [page for page, listed in PLACED.items() if name in listed.split()]:
        return placed[0]
    if name.startswith("from_") or (inspect.isclass(value) and issubclass(value, feedline.Dataset)):
        return "sources"
    return "samplers" if inspect.isclass(value) and issubclass(value, feedline.Sampler) else "dataset"


def _top_level(page: str) -> dict[str, Any]:
    values = names.exported("feedline")
    paths = [path for path, value in values.items() if _page_of(path.removeprefix("feedline."), value) == page]
    leading = [] if page == "sources" else [f"feedline.{name}" for name in PLACED[page].split()]
    return {path: values[path] for path in [*leading, *paths]}


def _directive(path: str, level: int, members: list[str]) -> str:
    options = {"heading_level": level, "members": members or False, "inherited_members": members or False}
    return f"::: {path}\n    options: {json.dumps(options)}"


def _entries(values: dict[str, Any], level: int, shown: dict[Any, str]) -> Iterator[str]:
    for path, value in values.items():
        name = path.rpartition(".")[2]
        if shown.setdefault(value, path) != path:
            yield f"{'#' * level} `{name}` {{ #{path} }}\n\nAnother name for [`{shown[value]}`][{shown[value]}]."
            continue
        yield _directive(path, level, sorted(names.members(value)))
        if picture := build_operators.picture_of(path):
            file, code = picture
            yield f"![The effect of {name}](../{file}){{ loading=lazy }}  \n`{code}`"


def _by_own_name_first(values: dict[str, Any]) -> dict[Any, str]:
    """Where an object has several names, the one that it was defined with gets the entry."""
    return {value: path for path, value in reversed(values.items()) if path.endswith(f".{value.__name__}")}


def markdown(page: Page) -> str:
    parts = [f"# {page.title}"]
    if not page.modules:
        parts += [f"{page.holds} Import them from `feedline`.", *_entries(_top_level(page.name), 2, {})]
    shown = _by_own_name_first({path: v for module in page.modules for path, v in names.exported(module).items()})
    several = len(page.modules) > 1
    for module in page.modules:
        values = names.exported(module)
        parts += [f"## {module}"] * several
        parts += [inspect.getdoc(sys.modules[module]) or "", f"Import these names from `{module}`."]
        parts += [OPERATORS] * page.title.endswith("operators")
        parts += [PICTURES] * any(map(build_operators.picture_of, values))
        parts += _entries(values, 2 + several, shown)
    if page.name == "torch":
        # It is in no `__all__`, since importing it needs transformers.
        parts.append(_directive("feedline.torch.Trainer", 2, []))
    return "\n\n".join(parts) + "\n"


def on_config(config: MkDocsConfig) -> None:
    gc.set_threshold(200_000)  # Reading the source makes millions of objects that all stay alive.
    pages = [{page.title: f"reference/{page.name}.md"} for page in PAGES]
    config.nav.append({"Reference": [{"Overview": "reference/index.md"}, *pages]})


def on_files(files: Files, config: MkDocsConfig) -> Files:
    rows = "".join(f"| [{page.title}]({page.name}.md) | {page.holds} |\n" for page in PAGES)
    files.append(File.generated(config, "reference/index.md", content=INDEX + rows))
    for page in PAGES:
        files.append(File.generated(config, f"reference/{page.name}.md", content=markdown(page)))
    return files
