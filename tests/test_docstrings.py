"""`help()` explains every public name and each of its parameters, and its examples run."""

import doctest
import enum
import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
import types
import wave
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import feedline
from docs.reference import names
from feedline.cli.demo_data import draw_demo_set
from feedline.core.docstrings import SHARED
from feedline.datapipes import IterDataPipe, MapDataPipe
from tests.support.videos import write_folder

PUBLIC = dict(names.everything())
MAIN = """Dataset Dataset.map Dataset.filter Dataset.shuffle Dataset.split Dataset.shard Dataset.batch
    Dataset.padded_batch Dataset.pack Dataset.cache Dataset.loader Loader Loader.state_dict mix torch.DataLoader
    ImageFolderDataset GeneratorDataset NumpySlicesDataset CSVDataset JsonLinesDataset ParquetDataset WebDataset
    TokenDataset Transform Source Sampler vision.Decode vision.Resize vision.RandomResizedCrop vision.Normalize
    vision.Joint video.RandomClip audio.Decode audio.MelSpectrogram text.Tokenize feature.Standardize
    datapipes.IterDataPipe datapipes.iter.Mapper datapipes.iter.FileOpener"""
INTERNAL = {"feedline.core.native", "feedline.torch.lowering"}
FILLER = {"a", "an", "the", "of", "to", "for", "as", "in", "see", "same", "is", "it", "and", "or"}


def own_docstring(value):
    """A class must not borrow its base's, which describes something else."""
    return inspect.cleandoc(value.__doc__ or "") if inspect.isclass(value) else inspect.getdoc(value) or ""


def parameters(value):
    if isinstance(value, enum.EnumType):
        return list(value.__members__)
    function = value
    if inspect.isclass(value):
        function = value.__new__ if value.__init__ is object.__init__ and "__new__" in vars(value) else value.__init__
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return []
    taken = inspect.signature(function).parameters
    return [name for name in taken if name not in ("self", "cls") and not name.startswith("_")]


def entries(docstring, title):
    section = re.search(rf"^{title}:\n((?:    .*\n?)+)", docstring, re.M)
    return dict(re.findall(r"^    \*{0,2}(\w+): (.*(?:\n        .*)*)", section[1] if section else "", re.M))


def faults(value):
    """Each parameter needs an entry of its own, with some words beyond its name."""
    docstring = own_docstring(value)
    if not docstring or docstring.startswith(("Args:", f"{getattr(value, '__name__', '')}(")):
        return ["has no docstring"]
    wanted = parameters(value)
    given = entries(docstring, "Attributes" if isinstance(value, enum.EnumType) else "Args")
    found = ["needs @shared_args"] * (SHARED in docstring)
    found += [f"explains {name}, which it does not take" for name in given if name not in wanted]
    for name in wanted:
        words = set(re.findall(r"[a-z0-9]+", given.get(name, "").lower())) - FILLER - set(name.lower().split("_"))
        if len(words) < 2:
            found.append(f"does not explain {name}")
    return found


def test_every_public_name_and_parameter_is_explained():
    found = [f"{path} {fault}" for path, value in PUBLIC.items() for fault in faults(value)]
    assert not found, "\n".join(found)


def test_the_trainer_is_explained_too(monkeypatch):
    """A stand-in for its base class saves importing transformers."""
    monkeypatch.setitem(sys.modules, "transformers", types.SimpleNamespace(Trainer=object))
    assert faults(runpy.run_path(Path(feedline.__file__).parent / "torch" / "trainer.py")["Trainer"]) == []


def test_no_module_exports_names_that_the_reference_misses():
    root, shown = Path(feedline.__file__).parent, list(PUBLIC.values())
    files = [path.relative_to(root) for path in root.rglob("*.py") if "\n__all__ = " in path.read_text("utf-8")]
    modules = {".".join(("feedline", *path.with_suffix("").parts)).removesuffix(".__init__") for path in files}
    exported = {path: value for module in modules - INTERNAL for path, value in names.exported(module).items()}
    assert [path for path, value in exported.items() if value not in shown] == []


@pytest.mark.parametrize(
    ("docstring", "fault"),
    [
        (None, "has no docstring"),
        ("Crops to `crop_size` pixels.", "does not explain crop_size"),
        ("Crops.\n\nArgs:\n    crop_size: the size of the crop.", "does not explain crop_size"),
        ("Crops.\n\nArgs:\n    crop_size: as in `Resize`.", "does not explain crop_size"),
        ("Crops.\n\nArgs:\n    crop_size: shared; see help().", "needs @shared_args"),
        ("Crops.\n\nArgs:\n    crop_size: a side in pixels.\n    pad: gone.", "explains pad, which it does not take"),
    ],
)
def test_a_mere_mention_is_no_explanation(docstring, fault):
    def crop(crop_size): ...

    crop.__doc__ = docstring
    assert faults(crop) == [fault]


@pytest.mark.parametrize("kind", [IterDataPipe, MapDataPipe])
def test_each_method_of_pipes_has_the_help_of_a_public_class_that_names_it(kind):
    built_in = {name: pipe for name, pipe in kind.functions.items() if names.is_ours(pipe)}
    assert len(built_in) > 5
    for name, pipe in built_in.items():
        assert pipe in PUBLIC.values()
        assert f"`pipe.{name}`" in getattr(kind(), name).__doc__


def test_the_main_names_have_examples():
    assert [name for name in MAIN.split() if ">>>" not in pkgutil.resolve_name(f"feedline.{name}").__doc__] == []


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples may read without making it."""
    folder = tmp_path_factory.mktemp("examples")
    draw_demo_set(folder / "photos" / "train", 16)
    write_folder(folder / "videos" / "train", 2)
    with wave.open(str(folder / "speech.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(32000))
    tokenizer = Tokenizer(models.WordLevel({"tea": 0, "and": 1, "rice": 2}, "and"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@pytest.mark.parametrize("path", {id(v): k for k, v in PUBLIC.items() if ">>>" in own_docstring(v)}.values())
def test_example_runs_as_shown(path, files, monkeypatch):
    monkeypatch.chdir(files)
    example = doctest.DocTestParser().get_doctest(own_docstring(PUBLIC[path]), {"__name__": path}, path, None, 0)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(example, out=report.append).failed, "".join(report)


def test_everything_imports_without_docstrings():
    modules = [module for module in names.MODULES if module != "feedline.torch"]
    script = "".join(f"from {module} import *\n" for module in modules) + "print(CSVDataset.__doc__)"
    done = subprocess.run([sys.executable, "-OO", "-c", script], capture_output=True, text=True)
    assert done.stdout == "None\n", done.stderr
