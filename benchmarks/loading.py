"""Examples from a packed store through Python, beside the peers."""

import functools
import io
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

import data
import patchlens
import peers
from contest import Job, Result, Side, assert_agree, new_process, race
from tables import figure, megabytes, milliseconds, table, versus

# How many patches of each shape are cut from each volume.
PATCHES = {(364, 364, 160): 1, (128, 128, 128): 6, (64, 64, 64): 30}
BAGS_A_BATCH = 4

TITLES = ["Job", "patchlens", "Fastest peer", "Ratio", "Cold: ours, theirs", "Memory: ours, theirs"]


@functools.cache
def store(root: Path, name: str) -> Path:
    with redirect_stderr(io.StringIO()):
        patchlens.pack(data.source(root, name), root / f"{name}.zarr", overwrite=True)
    return root / f"{name}.zarr"


def patch_params(shape: tuple[int, ...], count: int) -> dict[str, Any]:
    return {"shape": list(shape), "count": count, "position": "uniform", "skip_empty": False}


def examples(path: Path, recipe: str, params: dict[str, Any] | None = None) -> Job:
    dataset = patchlens.Dataset(path, recipe, params=params)
    return lambda: (dataset[index] for index in range(len(dataset)))


def _batches(path: Path, recipe: str, params: dict[str, Any] | None, batch_size: int, threads: int) -> Job:
    return patchlens.Loader(patchlens.Dataset(path, recipe, params=params), batch_size, threads=threads).__iter__


def _ours(path: Path, recipe: str, params: dict[str, Any] | None = None) -> Side:
    return Side("patchlens", partial(examples, path, recipe, params), path)


def _row(job: str, count: int, ours: Result, *others: Result) -> list[str]:
    best = min(others, key=lambda other: other.seconds)
    colds = [ours.cold_seconds or 0, min(other.cold_seconds for other in others if other.cold_seconds)]
    return [
        job,
        milliseconds(ours.seconds / count),
        f"{milliseconds(best.seconds / count)}, {best.name}",
        versus(best.seconds / ours.seconds),
        ", ".join(milliseconds(seconds / count) for seconds in colds),
        ", ".join(megabytes(side.peak_bytes) for side in (ours, best)),
    ]


def _patches(path: Path, params: dict[str, Any]) -> list[peers.Patch]:
    def box(origin: list[int]) -> tuple[slice, ...]:
        return tuple(slice(start, start + side) for start, side in zip(origin, params["shape"], strict=True))

    return [(made["id"], box(made["origin"].tolist())) for made in examples(path, "volume-patches", params)()]


def patches(root: Path) -> str:
    source, path, cubes = data.source(root, "volumes"), store(root, "volumes"), root / "volumes.tensorstore"
    forms = {".im": peers.cubes(data.VOLUME, "float32"), ".seg": peers.cubes((*data.VOLUME, 6), "uint8")}
    peers.tensorstore_copies([(file, cubes / file.name, forms[file.suffix]) for file in source.glob("train/*")], 2)()
    rows, everyone, monai, torchio = [], [], new_process(), new_process()
    for shape, count in PATCHES.items():
        name, params = "×".join(map(str, shape)), patch_params(shape, count)
        boxes = _patches(path, params)
        sides = [
            _ours(path, "volume-patches", params),
            Side("h5py + NumPy", partial(peers.h5py_patches, source, boxes), source),
            Side("tensorstore + NumPy", partial(peers.tensorstore_patches, cubes, boxes), cubes),
            Side("MONAI in RAM", partial(peers.monai_patches, source, boxes), process=monai),
            Side("TorchIO in RAM", partial(peers.torchio_patches, source, boxes), process=torchio),
            Side("memcpy of the output", partial(peers.memcpy_patches, boxes)),
        ]
        ours, *others, memcpy = race(sides)
        for other in others:
            assert_agree(ours, other, 1e-3, offset_in="image" if "RAM" in other.name else "")
        rows.append(_row(f"{name} patch", len(boxes), ours, *others))
        times = (milliseconds(side.seconds / len(boxes)) for side in (*others, memcpy))
        everyone.append([name, *times, f"{figure(ours.seconds / memcpy.seconds)}×"])
    monai.shutdown()
    torchio.shutdown()
    source, path = data.source(root, "gzipped"), store(root, "gzipped")
    for shape, count in PATCHES.items():
        params = patch_params(shape, -(-count // 3))
        boxes = _patches(path, params)
        peer = Side("h5py + NumPy", partial(peers.h5py_patches, source, boxes), source)
        ours, theirs = race([_ours(path, "volume-patches", params), peer])
        assert_agree(ours, theirs, 1e-3)
        rows.append(_row(f"{'×'.join(map(str, shape))}, source gzipped", len(boxes), ours, theirs))
    titles = ["Patch", *(side.name for side in sides[1:]), "patchlens over memcpy"]
    return f"{table(TITLES, rows)}\n{table(titles, everyone)}"


def _other_rows(root: Path) -> Iterator[list[str]]:
    source, path = data.source(root, "photos"), store(root, "photos")
    boxes = {made["id"]: made["tile_box"].tolist() for made in examples(path, "image-tiles")()}
    peer = Side("Pillow + torchvision", partial(peers.pillow_tiles, source, boxes), source)
    ours, theirs = race([_ours(path, "image-tiles"), peer])
    assert_agree(ours, theirs, 1e-5)
    yield _row("Image to 448-pixel tiles", len(boxes), ours, theirs)

    source, path = data.source(root, "scenes"), store(root, "scenes")
    ours, theirs = race(
        [_ours(path, "stereo-scenes"), Side("h5py + Pillow", partial(peers.h5py_scenes, source), source)]
    )
    assert_agree(ours, theirs, 0)
    yield _row("Stereo scene, 2448×2048", len(ours.excerpts), ours, theirs)

    source, path = data.source(root, "bags"), store(root, "bags")
    loader = Side("patchlens", partial(_batches, path, "feature-bags", None, BAGS_A_BATCH, 1), path)
    ours, theirs = race([loader, Side("h5py + NumPy", partial(peers.h5py_bags, source, BAGS_A_BATCH), source)])
    assert_agree(ours, theirs)
    yield _row("A slide's feature bags", BAGS_A_BATCH * len(ours.excerpts), ours, theirs)


def images(root: Path) -> str:
    return table(TITLES, list(_other_rows(root)))


def threads(root: Path) -> str:
    rows = []
    for job, name, recipe, params in (
        ("128×128×128 patches", "volumes", "volume-patches", patch_params((128,) * 3, 32)),
        ("Images to tiles", "photos", "image-tiles", None),
    ):
        loader = partial(_batches, store(root, name), recipe, params, 2)
        one, two = race([Side("Loader", partial(loader, count), cores=count) for count in (1, 2)])
        assert_agree(one, two)
        times = (milliseconds(side.seconds / len(side.excerpts)) for side in (one, two))
        rows.append([job, *times, versus(one.seconds / two.seconds)])
    return table(["A batch of two", "One thread", "Two threads", "Ratio"], rows)


def _first_example(path: Path) -> Job:
    return lambda: [patchlens.Dataset(path, "image-batches", params={"size": 32})[0]]


def opening(root: Path) -> str:
    sides = [Side(f"{count:,}", partial(_first_example, store(root, f"rows-{count}"))) for count in (1000, 100_000)]
    rows = [[side.name, milliseconds(side.seconds), megabytes(side.peak_bytes)] for side in race(sides)]
    return table(["Samples", "Open and first example", "Memory"], rows)


def disk(root: Path) -> str:
    def row(name: str) -> list[str]:
        return [name.capitalize(), *(megabytes(data.size_bytes(find(root, name))) for find in (data.source, store))]

    return table(["Dataset", "Source", "Store"], [*map(row, ("volumes", "gzipped", "photos", "scenes", "bags"))])
