"""A shuffled epoch of small images through Python, from a packed store and from tar shards in place."""

import io
import itertools
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import patchlens
import shards_data
from contest import Job, Side, assert_agree, race
from tables import figure, megabytes, table

BATCH_SIZE = 256

# A pass takes this many batches, and the next goes on from there. They come from all over the dataset.
BATCHES = 100


def _store(source: Path) -> Path:
    """The store of the shards. It is kept for the next run, since packing takes longer than the benchmark."""
    path = source.with_name(f"{source.name}.zarr")
    if not path.exists():
        with redirect_stderr(io.StringIO()):
            patchlens.pack(source, path)
    return path


def _shuffled_batches(path: Path) -> Job:
    dataset = patchlens.Dataset(path, "image-classification", params={"size": shards_data.SIDE})
    loader = patchlens.Loader(dataset, BATCH_SIZE, shuffle=True, drop_last=True, threads=1)

    def endless() -> Iterator[dict[str, Any]]:
        for epoch in itertools.count():
            dataset.set_epoch(epoch)
            for batch in loader:
                yield {"image": batch["image"], "label": batch["label"]}

    batches = endless()
    return lambda: itertools.islice(batches, BATCHES)


def epochs(root: Path, count: int = shards_data.SAMPLES) -> str:
    source = shards_data.source(root, count)
    paths = {"A store": _store(source), "Tar shards in place": source}
    stored, in_place = race([Side(name, partial(_shuffled_batches, path)) for name, path in paths.items()])
    assert_agree(stored, in_place)
    rows = []
    for side in (stored, in_place):
        seconds = side.seconds / (BATCHES * BATCH_SIZE)
        times = [f"{figure(1e6 * seconds)} µs", f"{figure(count * seconds)} s"]
        rows.append([side.name, *times, f"{in_place.seconds / side.seconds:.2f}×", megabytes(side.peak_bytes)])
    return table(["From", "An example", "An epoch at that rate", "Speed", "Memory"], rows)
