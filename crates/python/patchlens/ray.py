"""Recipes and packing on a Ray cluster whose nodes share a file system. Install `patchlens[ray]`."""

import functools
import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import ray
import ray.cloudpickle
import ray.data

import patchlens
from patchlens import _arguments
from patchlens._errors import Killed

__all__ = ["pack", "read"]


@dataclass(frozen=True)
class _Pickled:
    """A dataset as one call of `read` found it. Only the tag is compared, as the pickle may have megabytes."""

    content: bytes = field(compare=False, repr=False)
    # The source may be rewritten before another call, so a unique tag keeps that call from finding this in the cache.
    tag: uuid.UUID = field(default_factory=uuid.uuid4)


@functools.lru_cache(maxsize=4)
def _unpickled(pickled: _Pickled) -> patchlens.Dataset:
    """The dataset that `read` pickled. A worker runs many tasks, and the cache has it open the source only once."""
    dataset: patchlens.Dataset = ray.cloudpickle.loads(pickled.content)
    return dataset


def _example_as_row(pickled: _Pickled, range_row: dict[str, int]) -> dict[str, Any]:
    """The example whose index is in a row of `ray.data.range`. An array with no axes becomes a scalar."""
    example = _unpickled(pickled)[range_row["id"]]
    return {name: value[()] if isinstance(value, np.ndarray) else value for name, value in example.items()}


def read(dataset: patchlens.Dataset, *, blocks: int | None = None) -> ray.data.Dataset:
    """A row for each example of the dataset's current epoch, made by Ray's workers in so many `blocks` or more."""
    indices = ray.data.range(len(dataset), override_num_blocks=blocks)
    pickled = _Pickled(ray.cloudpickle.dumps(dataset))
    return indices.map(functools.partial(_example_as_row, pickled))


def pack(source: _arguments.Path, output: _arguments.Path, *, parts: int | None = None, **options: Any) -> str:
    """`patchlens.pack` as `parts` tasks, by default one for every two CPUs, and a merge. One that dies is run again."""
    if not ray.is_initialized():
        ray.init()
    cpus = int(ray.cluster_resources().get("CPU", 1))
    part_count = _arguments.whole_number("parts", max(cpus // 2, 1) if parts is None else parts, 1)

    # The workers have another working directory, and an iterator of ids cannot be sent to them.
    options["ids"] = _arguments.ids_or_path(options.get("ids"))
    options["exclude"] = _arguments.ids_or_path(options.get("exclude"))
    if options.get("layout"):
        options["layout"] = _arguments.name_or_absolute(options["layout"])

    cpus_per_task = 2 if 2 * part_count <= cpus else 1
    remote_pack = ray.remote(num_cpus=cpus_per_task, retry_exceptions=[Killed])(patchlens.pack)
    submit = functools.partial(remote_pack.remote, _arguments.absolute(source), _arguments.absolute(output), **options)
    ray.get([submit(part=(number, part_count)) for number in range(1, part_count + 1)])
    return str(ray.get(submit(merge=True)))
