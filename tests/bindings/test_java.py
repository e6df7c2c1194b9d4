"""Compiles the Java binding, and runs the checks in the `java` folder."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import feedline as fl
from feedline import vision
from tests.bindings.test_cpp import with_command
from tests.support.images import write_image_folder

ROOT = Path(__file__).parents[2]
CHECKS = Path(__file__).with_name("java")
SAMPLE = ROOT / "tests/stored/stream-v1.frames"
GSON = Path(os.environ.get("GSON_JAR", "/usr/share/java/gson.jar"))
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("javac") and GSON.exists()), reason="needs JDK 17, and Gson at GSON_JAR"),
]


def with_awkward_names(schema):
    """Adds what a later operator might bring: reserved words, unknown types, and a summary that could end a comment."""
    definitions = schema["$defs"]
    parameters = {
        "class": {"anyOf": [{"type": "integer"}, {"$ref": "#/$defs/number"}, {"type": "null"}]},
        "options": {"type": "string"},
        "to_string": {"$ref": "#/$defs/new.family.Kind"},
        "value": {"type": ["array", "object"]},
        "function": {"type": "null"},
    }
    definitions["new.family.Wait"] = {
        "description": r"Reads */*.png from C:\users, if `a < b` & {@b é}.",
        "properties": {"args": {"properties": parameters, "required": ["class", "options"]}},
    }
    definitions["new.family.Kind"] = {"properties": {"$enum": {"enum": ["new.family.Kind.int"]}}}
    definitions["object"]["properties"]["$object"]["enum"].append("new.family.Wait")
    definitions["enumeration"]["anyOf"].append({"$ref": "#/$defs/new.family.Kind"})
    return schema


def write_examples(folder):
    """The manual's first Java block is a program. The others are statements."""
    program, *others = re.findall(r"^```java\n(.*?)^```", (ROOT / "docs/other-languages.md").read_text(), re.S | re.M)
    (folder / "Train.java").write_text(program)
    methods = "".join(
        f"void example{at}(Batch batch) throws Exception {{\n{code}}}\n" for at, code in enumerate(others)
    )
    imports = "import feedline.*; import java.nio.file.*; import java.util.*;"
    (folder / "Examples.java").write_text(f"{imports}\nclass Examples {{\n{methods}}}\n")


def build(folder):
    schema = with_awkward_names(json.loads((ROOT / "bindings/plan.schema.json").read_text()))
    (folder / "schema.json").write_text(json.dumps(schema))
    subprocess.run([sys.executable, ROOT / "bindings/java/generate.py", folder / "schema.json", folder], check=True)
    write_examples(folder)
    sources = [path for place in (ROOT / "bindings/java/src", CHECKS, folder) for path in place.rglob("*.java")]
    strict = ["-Xlint:all,-path", "-Xdoclint:all,-missing", "-Werror", "-proc:none", "-encoding", "UTF-8"]
    flags = [*(f"-J{flag}" for flag in QUICK_START), *strict, "--release", "17", "-cp", GSON, "-d", folder / "classes"]
    subprocess.run(["javac", *flags, *sources], check=True)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    # The workers of one run share a folder above their own, so only one of them compiles.
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "java"
    with FileLock(f"{folder}.lock"):
        if not (folder / "built").exists():
            folder.mkdir(exist_ok=True)
            build(folder)
            (folder / "built").touch()
    return folder / "classes"


@pytest.fixture
def java(classes, tmp_path):
    def run(*arguments):
        batch_bytes = 8 + struct.unpack_from("<Q", SAMPLE.read_bytes())[0]
        environment = with_command(tmp_path) | {"SAMPLE": str(SAMPLE), "BATCH_BYTES": str(batch_bytes)}
        command = ["java", *QUICK_START, "-cp", f"{classes}{os.pathsep}{GSON}", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert done.stdout
        return done.stdout

    return run


def test_java_gets_the_same_bytes_as_python_through_a_resume(java, tmp_path):
    steps = [
        vision.Decode(),
        vision.RandomResizedCrop(64, (0.5, 1.0), interpolation=vision.Inter.BICUBIC),
        vision.RandomHorizontalFlip(),
        vision.Rescale(0.5, 1),
        vision.Normalize([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
        vision.HWC2CHW(),
    ]
    folder = write_image_folder(tmp_path / 'the "猫\\ folder', classes=8)
    data, states = [], []
    with fl.ImageFolderDataset(folder).shuffle(10).map(steps).batch(32).loader(seed=2**64 - 1) as loader:
        for _ in range(2):
            for images, labels in loader:
                data.append(images.tobytes() + labels.tobytes())
                states.append(json.dumps(loader.state_dict()))

    java("Check", "Pipelines", "resumes")
    assert (tmp_path / "bytes").read_bytes() == b"".join(data)
    assert (tmp_path / "lines").read_text().splitlines() == [
        f"{epoch} image (FLOAT32 [{size}, 3, 64, 64]) {state}"
        for epoch, size, state in zip([0, 0, 1, 1], [32, 16, 32, 16], states, strict=True)
    ]


def test_a_bad_sample_a_bad_plan_and_a_killed_producer_throw(java):
    java("Check", "Pipelines", "fails")


def test_the_builders_write_a_plan_that_python_runs(java, tmp_path):
    java("Check", "Pipelines", "builds")
    dataset = fl.from_json((tmp_path / "plan.json").read_text())
    assert dataset.get_col_names() == ["x", "y"]
    x, y = map(np.concatenate, zip(*dataset, strict=True))
    np.testing.assert_array_equal(y, np.array([3, 2, 1, 2]), strict=True)
    np.testing.assert_array_equal(x, np.array([[6, -np.inf], [4, -np.inf], [2, -np.inf], [4, -np.inf]]), strict=True)


@pytest.mark.parametrize("checks", ["Columns", "Endings"])
def test_with_scripts_as_producers(java, checks):
    assert java("Check", checks).count("passed") == (CHECKS / f"{checks}.java").read_text().count("public static void")
