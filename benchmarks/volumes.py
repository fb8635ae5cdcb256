"""Times patchlens beside h5py and NumPy on volumes of the OAI knee set's size: python volumes.py PATCHLENS [FOLDER].

FOLDER holds SPLIT/ID.im and .seg pairs. Without it, four are generated. Prints a Markdown table.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

SHAPE = (384, 384, 160)
RUNS = 5

Patch = tuple[NDArray[np.float32], NDArray[np.float32]]


def generate(folder: Path) -> None:
    """Noise, which does not compress, and six thin shells as the mask."""
    rng = np.random.default_rng(0)
    x, y, z = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    (folder / "train").mkdir(parents=True)
    for n in range(4):
        centres = rng.integers((100, 100, 50), (284, 284, 110), (6, 3))
        shells = [np.abs((x - a) ** 2 + (y - b) ** 2 + 4 * (z - c) ** 2 - 6400) < 500 for a, b, c in centres]
        for suffix, data in (("im", rng.random(SHAPE, np.float32) * 0.012), ("seg", np.stack(shells, -1).astype("u1"))):
            with h5py.File(folder / f"train/train_{n}.{suffix}", "w") as file:
                file["data"] = data


def tuned_patch(pair: tuple[h5py.Dataset, h5py.Dataset], origin: list[int], shape: tuple[int, ...]) -> Patch:
    """What a careful user writes: read only the box, work in place, and test the mask two channels at a time."""
    box = tuple(slice(start, start + length) for start, length in zip(origin, shape, strict=True))
    image, pairs = pair[0][box], pair[1][box].view(np.uint16)
    mean = image.mean()
    np.minimum(image, 0.01, out=image)
    deviation = image.std()
    image -= mean
    image /= deviation
    return image, ((pairs[..., 0] | pairs[..., 1] | pairs[..., 2]) != 0).astype(np.float32)


def median(measure: Callable[[], float]) -> float:
    measure()
    return statistics.median(measure() for _ in range(RUNS))


def time_h5py(pairs: list[tuple[h5py.Dataset, h5py.Dataset]], shape: tuple[int, ...], count: int) -> float:
    rng, started = np.random.default_rng(0), time.perf_counter()
    for pair in pairs:
        for _ in range(count):
            tuned_patch(pair, rng.integers(0, np.subtract(SHAPE, shape) + 1).tolist(), shape)
    return (time.perf_counter() - started) * 1000 / (count * len(pairs))


def time_patchlens(command: list[str], count: int) -> float:
    printed = subprocess.run([*command, f"--set=count={count}"], check=True, capture_output=True, text=True).stdout
    return 1000 / float(re.findall(r"([\d.]+) examples a second", printed)[0])


def main(binary: str, source: Path, scratch: Path) -> None:
    if not source.exists():
        generate(source)
    started = time.perf_counter()
    subprocess.run([binary, "pack", source, "-o", scratch / "store"], check=True, stdout=subprocess.DEVNULL)
    print(f"Packing took {time.perf_counter() - started:.1f} s.\n")

    files = {
        path.stem: (h5py.File(path)["data"], h5py.File(path.with_suffix(".seg"))["data"])
        for path in source.glob("train/*.im")
    }
    print("| Patch | h5py + NumPy | patchlens | Ratio |\n| --- | --- | --- | --- |")
    for shape, count in (((364, 364, 160), 5), ((128, 128, 128), 40), ((64, 64, 64), 200)):
        command = [
            binary,
            "run",
            str(scratch / "store"),
            "--recipe=volume-patches",
            "--threads=1",
            "--where=split=train",
        ]
        command += [f"--set=shape={list(shape)}", "--set=position=uniform", "--set=skip_empty=false"]
        with tempfile.TemporaryDirectory() as out:
            subprocess.run([*command, "--limit=1", "-o", out], check=True, stdout=subprocess.DEVNULL)
            with np.load(f"{out}/batch-000000.npz") as batch:
                image, mask = tuned_patch(files[str(batch["id"][0])], batch["origin"][0].tolist(), shape)
                assert np.allclose(batch["image"][0, ..., 0], image, atol=1e-4)
                assert np.array_equal(batch["mask"][0, ..., 0], mask)
        theirs = median(partial(time_h5py, list(files.values()), shape, count))
        ours = median(partial(time_patchlens, command, count))
        print(f"| {'×'.join(map(str, shape))} | {theirs:.3g} ms | {ours:.3g} ms | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(sys.argv[2] if len(sys.argv) > 2 else f"{temporary}/source"), Path(temporary))
