"""Times `patchlens pack` at scale, beside h5py and tensorstore: python scale.py PATCHLENS [GIGABYTES].

It needs three times that much free space under TMPDIR, and prints a Markdown table.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import tensorstore
from PIL import Image

SIDE = 1024
SLAB = 64


def copy_with_peer(source: str, store: str) -> None:
    """Each dataset into a sharded array with checksums and no compression, a shard at a time."""
    with h5py.File(source) as file:
        for name, dataset in file.items():
            rows = SLAB if dataset.ndim == 3 else len(dataset)
            chunk = [1, SIDE // 16, SIDE] if dataset.ndim == 3 else dataset.shape
            inner = {"chunk_shape": chunk, "codecs": [{"name": "bytes"}, {"name": "crc32c"}]}
            metadata = {
                "shape": dataset.shape,
                "data_type": dataset.dtype.name,
                "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [rows, *dataset.shape[1:]]}},
                "codecs": [{"name": "sharding_indexed", "configuration": inner}],
            }
            spec = {"driver": "zarr3", "kvstore": f"file://{store}/{name}", "metadata": metadata}
            array = tensorstore.open(spec, create=True).result()
            for start in range(0, len(dataset), rows):
                array[start : min(start + rows, len(dataset))] = dataset[start : start + rows]


def report(job: str, command: list[str | Path], store: Path) -> None:
    os.sync()
    started = time.perf_counter()
    # GNU time gives the child's own peak. One that Python forks inherits Python's.
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    seconds, megabytes = time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e6
    files = sum(path.is_file() for path in store.rglob("*"))
    print(f"| {job} | {seconds:.2f} s | {megabytes:.0f} MB | {files} |", flush=True)
    shutil.rmtree(store)


def main(binary: str, gigabytes: float, folder: Path) -> None:
    rng, store = np.random.default_rng(0), folder / "out.zarr"
    print("| Job | Time | Peak memory | Files |\n| --- | --- | --- | --- |")

    def compare(job: str, source: Path) -> None:
        report(f"{job}, h5py + tensorstore", [sys.executable, __file__, "--peer", source, store], store)
        report(f"{job}, as a tree", [binary, "pack", source, "-o", store, "--layout", "tree"], store)
        source.unlink()

    with h5py.File(folder / "large.h5", "w") as file:
        volume = file.create_dataset("image", (int(gigabytes * 1e9 / 4 / SIDE**2) + 1, SIDE, SIDE), "f4")
        for index in range(len(volume)):
            volume[index] = rng.random((SIDE, SIDE), "f4")
    job = f"One {gigabytes:g} GB array"
    report(f"{job}, as a sample with levels", [binary, "pack", folder / "large.h5", "-o", store], store)
    compare(job, folder / "large.h5")

    with h5py.File(folder / "coords.h5", "w") as file:
        file.create_dataset("coords", data=rng.integers(0, 400, (500_000, 2)) * 256, chunks=(1, 2))
    compare("500,000 coordinates in (1, 2) chunks", folder / "coords.h5")

    for first, count in ((0, 10_000), (10_000, 100_000)):
        for index in range(first, count):
            path = folder / f"images/class{index % 10}/{index}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(0, 256, (32, 32, 3), "u1")).save(path)
        report(f"{count:,} PNG files of 32×32", [binary, "pack", folder / "images", "-o", store], store)


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        copy_with_peer(*sys.argv[2:4])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 10, Path(scratch))
