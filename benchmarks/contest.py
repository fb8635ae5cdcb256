"""Timing several ways to do one job. Each has its own process, and they take turns, so that drift hits all alike."""

import os
import re
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RUNS = 5

# Outputs are compared at this many elements of each array, besides their shapes and dtypes.
COMPARED = 20_000

Job = Callable[[], Iterable[Mapping[str, Any]]]
Excerpt = dict[str, tuple[tuple[int, ...], NDArray[Any]]]


@dataclass(frozen=True)
class Side:
    name: str
    # Opens files and fills caches, untimed.
    prepare: Callable[[], Job]
    # What it reads while it is timed, which a cold run evicts from the page cache.
    files: Path | None = None
    cores: int = 1
    # One that is kept from race to race, if preparing a new one takes long.
    process: ProcessPoolExecutor | None = None


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    cold_seconds: float | None
    peak_bytes: int
    excerpts: list[Excerpt]
    # The seconds of each timed pass, of which `seconds` is the median.
    passes: tuple[float, ...]


_job: Job


def _prepare(prepare: Callable[[], Job], count: int) -> None:
    global _job
    os.environ["OMP_NUM_THREADS"] = str(count)
    _job = prepare()
    # The peak starts afresh, in a process that was used before.
    Path("/proc/self/clear_refs").write_text("5")
    cores = sorted(os.sched_getaffinity(os.getppid()))[:count]
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), cores)


def _time() -> float:
    started = time.perf_counter()
    deque(_job(), maxlen=0)
    return time.perf_counter() - started


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _excerpts() -> list[Excerpt]:
    def excerpt(array: NDArray[Any]) -> tuple[tuple[int, ...], NDArray[Any]]:
        return array.squeeze().shape, array.flat[np.random.default_rng(0).integers(0, array.size, COMPARED)]

    return [{name: excerpt(np.asarray(value)) for name, value in made.items() if name != "id"} for made in _job()]


def _evict(folder: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def race(sides: list[Side], runs: int = RUNS) -> list[Result]:
    with ExitStack() as stack:
        pools = [side.process or stack.enter_context(new_process()) for side in sides]
        for ready in [pool.submit(_prepare, side.prepare, side.cores) for side, pool in zip(sides, pools, strict=True)]:
            ready.result()
        _, *rounds = ([pool.submit(_time).result() for pool in pools] for _ in range(1 + runs))
        results = []
        for side, pool, times in zip(sides, pools, zip(*rounds, strict=True), strict=True):
            peak_bytes, cold_seconds = pool.submit(_peak_bytes).result(), None
            if side.files:
                _evict(side.files)
                cold_seconds = pool.submit(_time).result()
            excerpts = pool.submit(_excerpts).result()
            results.append(Result(side.name, statistics.median(times), cold_seconds, peak_bytes, excerpts, times))
        return results


def assert_agree(ours: Result, theirs: Result, tolerance: float = 0, offset_in: str = "") -> None:
    """On every array that the peer makes. The one called `offset_in` may differ by a constant."""
    assert theirs.excerpts, f"{theirs.name} made nothing"
    for own, other in zip(ours.excerpts, theirs.excerpts, strict=True):
        for name, (shape, values) in other.items():
            assert own[name][0] == shape, f"{theirs.name}: `{name}` is {shape}, and ours is {own[name][0]}"
            if name == offset_in:
                values = values + (own[name][1].mean() - values.mean())
            np.testing.assert_allclose(
                own[name][1], values, 0, tolerance, err_msg=f"{theirs.name}: {name}", strict=True
            )
