"""Recipes and packing on a Ray cluster whose nodes share a file system. Install `patchlens[ray]`."""

import functools
import uuid
from typing import Any

import numpy as np
import ray
import ray.cloudpickle
import ray.data

import patchlens
from patchlens import _words
from patchlens._errors import Killed

__all__ = ["pack", "read"]


@functools.lru_cache(maxsize=4)
def _opened(pickled: bytes) -> patchlens.Dataset:
    """A worker runs many tasks, and opens the source for the first."""
    dataset: patchlens.Dataset = ray.cloudpickle.loads(pickled)[0]
    return dataset


def _row(pickled: bytes, numbered: dict[str, int]) -> dict[str, Any]:
    example = _opened(pickled)[numbered["id"]]
    return {name: value[()] if isinstance(value, np.ndarray) else value for name, value in example.items()}


def read(dataset: patchlens.Dataset, *, blocks: int | None = None) -> ray.data.Dataset:
    """A row for each example of the dataset's current epoch, made by Ray's workers in so many `blocks` or more."""
    numbers = ray.data.range(len(dataset), override_num_blocks=blocks)
    # The source may be written again before another call, which must not find this one's opened.
    return numbers.map(functools.partial(_row, ray.cloudpickle.dumps((dataset, uuid.uuid4()))))


def pack(source: _words.Path, output: _words.Path, *, parts: int | None = None, **options: Any) -> str:
    """`patchlens.pack` as `parts` tasks, by default one for every two CPUs, and a merge. One that dies is run again."""
    if not ray.is_initialized():
        ray.init()
    cpus = int(ray.cluster_resources().get("CPU", 1))
    count = _words.whole("parts", max(cpus // 2, 1) if parts is None else parts, 1)
    # The workers have another working directory, and take no iterator.
    options |= {
        "exclude" if excludes else "ids": each
        for each, excludes in _words.id_lists(options.get("ids"), options.get("exclude"))
    }
    options |= {"layout": options.get("layout") and _words.name_or_place(options["layout"])}
    remote = ray.remote(num_cpus=2 if 2 * count <= cpus else 1, retry_exceptions=[Killed])(patchlens.pack)
    task = functools.partial(remote.remote, _words.place(source), _words.place(output), **options)
    ray.get([task(part=(number + 1, count)) for number in range(count)])
    return str(ray.get(task(merge=True)))
