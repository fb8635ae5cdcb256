"""Listing 300,000 samples in tar shards, beside Python's `tarfile`. Each figure is CPU time in a new process."""

import json
import resource
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import patchlens
import shards_data
from tables import figure, table, versus

RUNS = 3
RECIPE = "image-classification"


def _tarfile_listing(folder: Path) -> int:
    """Finds where each sample's image lies and reads its class, which is what opening the shards must do."""
    images, classes = {}, {}
    for shard in sorted(folder.glob("*.tar")):
        with tarfile.open(shard, "r:") as tar:
            for member in tar:
                key, extension = member.name.split(".", 1)
                if extension == "jpg":
                    images[key] = shard, member.offset_data, member.size
                elif file := tar.extractfile(member):
                    classes[key] = int(file.read())
    return len(images.keys() & classes.keys())


def _open(folder: Path) -> int:
    return len(patchlens.Dataset(folder, RECIPE))


def _info(folder: Path) -> int:
    command = [sys.executable, "-m", "patchlens", "info", str(folder), "--json"]
    return int(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["samples"])


def _first_example(dataset: patchlens.Dataset) -> int:
    assert dataset[0]["image"].size > 0
    return len(dataset)


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _report_time(job: Callable[[Any], int], argument: Any, count: int, connection: Connection) -> None:
    started = _cpu_seconds()
    assert job(argument) == count
    connection.send(_cpu_seconds() - started)


def _seconds(job: Callable[[Any], int], argument: Any, count: int) -> float:
    """Runs a job, which must find `count` samples, in a process that is spawned as a `DataLoader`'s workers are."""
    context = get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_report_time, args=(job, argument, count, sender))
    process.start()
    sender.close()
    seconds = float(receiver.recv())
    process.join()
    return seconds


def shards(root: Path, count: int = shards_data.SAMPLES) -> str:
    folder = shards_data.source(root, count)
    jobs: dict[str, tuple[Callable[[Any], int], Any]] = {
        "Open a `Dataset`": (_open, folder),
        "`patchlens info`": (_info, folder),
        "A spawned worker's first example": (_first_example, patchlens.Dataset(folder, RECIPE)),
        "peer": (_tarfile_listing, folder),
    }
    runs = [{name: _seconds(job, argument, count) for name, (job, argument) in jobs.items()} for _ in range(RUNS)]
    medians = {name: statistics.median(run[name] for run in runs) for name in jobs}
    peer = medians.pop("peer")
    rows = [[name, f"{figure(ours)} s", f"{figure(peer)} s", versus(peer / ours)] for name, ours in medians.items()]
    return table([f"{count:,} samples", "patchlens", "Listing with `tarfile`", "Ratio"], rows)
