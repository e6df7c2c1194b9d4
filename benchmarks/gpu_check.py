"""Runs the CUDA tests, then measures loading speed and ResNet-50's idle time at 1, 2, 4, 8 and 16 cores."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.case import CORES

ROOT = Path(__file__).resolve().parents[1]
CORE_COUNTS = (1, 2, 4, 8, 16)
DRAWN_IMAGES = 512
SECONDS_IN_ALL, SECONDS_FOR_TESTS = 450, 120


def run(command: list[Any], seconds: float) -> tuple[bool, str]:
    """Whether it succeeded in time, and its output. Its workers end with it."""
    with tempfile.TemporaryFile("w+") as output:
        arguments = [sys.executable, *map(str, command)]
        process = subprocess.Popen(arguments, cwd=ROOT, stdout=output, stderr=output, start_new_session=True)
        try:
            process.wait(max(0, seconds))
        except subprocess.TimeoutExpired:
            pass
        finally:
            if late := process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        return process.returncode == 0, output.read() + "\nIt ran out of time." * late


def machine() -> dict[str, Any]:
    import torch
    import torchvision

    import feedline

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    versions = {library.__name__: library.__version__ for library in (feedline, torch, torchvision)}
    return {"cores": CORES, "gpus": gpus, "versions": versions}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="class folders of JPEGs; by default, pictures are drawn")
    parser.add_argument(
        "--cores", type=int, nargs="+", default=CORE_COUNTS, help="counts beyond this machine are left out"
    )
    parser.add_argument("--seconds", type=float, default=3, help="of each timing")
    parser.add_argument("--no-tests", action="store_true", help="only measure")
    parser.add_argument("--rehearse", action="store_true", help="run the GPU part on the CPU with tiny batches")
    parser.add_argument("--json", type=Path, help="also write the results here")
    arguments = parser.parse_args()
    if arguments.folder and not any(arguments.folder.glob("*/*")):
        parser.error(f"{arguments.folder} has no class folders with images in them")
    arguments.cores = [count for count in arguments.cores if 0 < count <= CORES]
    if not arguments.cores:
        parser.error(f"--cores needs a count from 1 to {CORES}")
    return arguments


def measure(arguments: argparse.Namespace, folder: Path, mode: str, deadline: float) -> tuple[bool, list[Any]]:
    passed, rows = True, []
    print(f"\n{'cores':>5}  {'loader':<24}{'loading, img/s':>16}{'training, img/s':>17}{'idle':>7}", flush=True)
    for done, cores in enumerate(arguments.cores):
        seconds = (deadline - time.monotonic()) / (len(arguments.cores) - done)
        good, output = run(["-m", "benchmarks.gpu_loaders", folder, cores, arguments.seconds, mode], seconds)
        for row in (json.loads(line[5:]) for line in output.splitlines() if line.startswith("row: ")):
            rows.append(row)
            training = f"{row['training']:>17,.0f}{row['idle']:>7.0%}" if "idle" in row else ""
            print(f"{cores:>5}  {row['loader']:<24}{row['loading']:>16,.0f}{training}", flush=True)
        if not good:
            passed = False
            print(f"The run on {cores} cores FAILED:\n{output[-3000:]}", flush=True)
    return passed, rows


def main() -> None:
    deadline, arguments = time.monotonic() + SECONDS_IN_ALL, parse()
    results, passed = machine(), True
    mode = "rehearsal" if arguments.rehearse else "gpu" if results["gpus"] else "cpu"
    print(f"{CORES} cores;", ", ".join(f"{name} {version}" for name, version in results["versions"].items()))
    print(
        f"GPU: {results['gpus'][0]}" if mode == "gpu" else "No GPU is used, so nothing below says anything about one."
    )
    if not arguments.no_tests:
        passed, output = run(["-m", "pytest", "-q", "tests/runtime/test_device.py"], SECONDS_FOR_TESTS)
        results["tests"] = output.strip().splitlines()[-1]
        print("Device tests:", results["tests"] if passed else f"FAILED\n{output[-6000:]}", flush=True)
    with tempfile.TemporaryDirectory() as drawn:
        if arguments.folder is None:
            from feedline.cli.demo_data import draw_demo_set

            draw_demo_set(drawn, DRAWN_IMAGES)
        measured, rows = measure(arguments, Path(arguments.folder or drawn).resolve(), mode, deadline)
    if arguments.json:
        arguments.json.write_text(json.dumps(results | {"mode": mode, "rows": rows}, indent=2) + "\n")
    sys.exit(not (passed and measured))


if __name__ == "__main__":
    main()
