"""`patchlens pack` beside h5py and tensorstore, on two cores."""

import io
import json
import resource
import shutil
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import data
import h5py
import numpy as np
import patchlens
import peers
from contest import Job, Side, race
from tables import megabytes, milliseconds, table, versus


def _pack(source: Path, output: Path, layout: str | None) -> Job:
    def job() -> list[dict[str, Any]]:
        shutil.rmtree(output, ignore_errors=True)
        with redirect_stderr(io.StringIO()):
            patchlens.pack(source, output, layout=layout)
        return [{"peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}]

    return job


def _row(root: Path, name: str) -> list[str]:
    import tensorstore

    source, tree, theirs = data.source(root, name), root / "tree.zarr", root / "tensorstore.zarr"
    files = sorted(source.glob("train/*"))
    _pack(source, tree, "tree")()
    mirrors = [tree / file.relative_to(source) / "data" for file in files]
    forms = [json.loads((mirror / "zarr.json").read_text()) for mirror in mirrors]
    copies = [(file, theirs / file.name, form) for file, form in zip(files, forms, strict=True)]
    sides = [
        Side("tree", partial(_pack, source, tree, "tree"), cores=2),
        Side("peer", partial(peers.tensorstore_copies, copies, 2), cores=2),
        Side("samples", partial(_pack, source, root / "samples.zarr", None), cores=2),
    ]
    ours, peer, samples = race(sides)
    for file, mirror in zip(files, mirrors, strict=True):
        with h5py.File(file) as original:
            values = original["data"][()]
        for array in (mirror, theirs / file.name):
            assert np.array_equal(tensorstore.open(peers.zarr_spec(array, 2)).result().read().result(), values), array
    own, other, whole = (milliseconds(2 * side.seconds / len(files)) for side in (ours, peer, samples))
    memory = f"{megabytes(ours.excerpts[0]['peak_bytes'][1][0])}, {megabytes(peer.peak_bytes)}"
    job = "Gzipped" if name == "gzipped" else "Contiguous"
    return [job, own, other, versus(peer.seconds / ours.seconds), memory, whole]


def packing(root: Path) -> str:
    titles = ["A volume and its mask", "patchlens", "h5py + tensorstore", "Ratio", "Memory: ours, theirs"]
    return table([*titles, "With levels and statistics"], [_row(root, "volumes"), _row(root, "gzipped")])
