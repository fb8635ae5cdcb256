"""Generated datasets with the sizes, file formats and compressibility of real ones."""

import io
import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image

VOLUME = (384, 384, 160)
SPACING = (0.3125, 0.3125, 0.7)
SCENE = (2448, 2048)
SCANS = {"small-scan": (256, 256, 300), "large-scan": (512, 512, 600)}

Rng = np.random.Generator


def _volumes(folder: Path, rng: Rng, count: int, compression: str | None) -> None:
    """Nested tissues under Rician noise, and six thin shells as one-hot labels."""
    x, y, z = (np.linspace(-1, 1, side, dtype="f4") for side in VOLUME)
    x, y = x[:, None, None], y[:, None]
    (folder / "train").mkdir()
    for number in range(count):
        image, mask = 0.005 * (x**2 + 1.5 * y**2 + z**2 < 1) + np.zeros(VOLUME, "f4"), np.zeros((*VOLUME, 6), "u1")
        for channel, (a, b, c) in enumerate(rng.uniform(-0.35, 0.35, (6, 3)).tolist()):
            radius = np.sqrt((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2)
            mask[..., channel] = (np.abs(radius - 0.4) < 0.02) & (y > b)
            image += 0.0012 * (radius < 0.4)
        real, imaginary = 4e-4 * rng.standard_normal((2, *VOLUME), "f4")
        for suffix, values in (("im", np.hypot(image + real, imaginary).astype("f4")), ("seg", mask)):
            with h5py.File(folder / f"train/train_{number}.{suffix}", "w") as file:
                file.create_dataset("data", data=values, compression=compression)


def _body(rng: Rng, shape: tuple[int, int, int], classes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """An int16 CT of a body in air, with noise, and a mask of its organs."""
    x, y, z = (np.linspace(-1, 1, side, dtype="f4") for side in shape)
    organs = np.hstack([rng.uniform(-0.45, 0.45, (classes, 3)), rng.uniform(0.1, 0.3, (classes, 1))]).tolist()
    image, mask = np.empty(shape, "i2"), np.zeros(shape, "u1")
    for plane, position in enumerate(x):
        for label, (a, b, c, radius) in enumerate(organs, 1):
            mask[plane][(position - a) ** 2 + (y[:, None] - b) ** 2 + (z - c) ** 2 < radius**2] = label
        tissue = np.where(position**2 + 1.5 * y[:, None] ** 2 < 0.8, 30, -1000)
        image[plane] = tissue + 15 * mask[plane] + 20 * rng.standard_normal(shape[1:], "f4")
    return image, mask


def _ct(folder: Path, rng: Rng, shape: tuple[int, int, int], spacing: tuple[float, ...], classes: int) -> None:
    import nibabel

    for kind, values in zip(("images", "labels"), _body(rng, shape, classes), strict=True):
        (folder / kind).mkdir()
        nibabel.Nifti1Image(values, np.diag([*spacing, 1])).to_filename(folder / kind / "a.nii")


def _scan(folder: Path, rng: Rng, shape: tuple[int, int, int]) -> None:
    image, mask = _body(rng, shape, 8)
    np.save(folder / "scan.image.npy", image)
    np.save(folder / "scan.mask.npy", mask)
    (folder / "dataset.toml").write_text(
        '[fields.image]\nfiles = "{id}.image.npy"\naxes = "xyz"\n'
        '[fields.mask]\nfiles = "{id}.mask.npy"\naxes = "xyz"\nrole = "labels"\n'
    )


def _photo(rng: Rng, size: tuple[int, int], quality: int) -> bytes:
    """Detail at every scale, weaker where it is finer."""
    total = np.full((size[1], size[0], 3), 128, "f4")
    for step in (256, 64, 16, 4):
        coarse = rng.integers(0, 256, (size[1] // step + 2, size[0] // step + 2, 3), "u1")
        total += (
            (np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC), "f4") - 128) * step**0.5 / 28
        )
    encoded = io.BytesIO()
    Image.fromarray(total.clip(0, 255).astype("u1")).save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()


def _photos(folder: Path, rng: Rng) -> None:
    with open(folder / "metadata.jsonl", "w") as table:
        for number in range(24):
            width = int(rng.integers(300, 2100))
            size = width, int(width * rng.uniform(0.66, 1.33))
            (folder / f"{number:02}.jpg").write_bytes(_photo(rng, size, 92))
            print(json.dumps({"file_name": f"{number:02}.jpg"}), file=table)


def _classified(folder: Path, rng: Rng) -> None:
    """Photos of about ImageNet's sizes, in a folder for each class."""
    for number in range(64):
        size = 500, int(rng.integers(330, 500))
        (folder / f"class{number % 2}").mkdir(exist_ok=True)
        (folder / f"class{number % 2}/{number:02}.jpg").write_bytes(_photo(rng, size, 92))


def _objects(rng: Rng) -> tuple[NDArray[Any], NDArray[Any]]:
    """The depth and the id of balls in front of a slope."""
    y, x = np.ogrid[: SCENE[1], : SCENE[0]]
    depth, ids = 900 - 0.2 * y + 0.05 * x, np.zeros(SCENE[::-1], "u2")
    for number in range(1, 400):
        (row, column), radius = rng.integers(150, SCENE[::-1]) - 150, int(rng.integers(15, 75))
        box = slice(row, row + 2 * radius), slice(column, column + 2 * radius)
        bulge = radius**2 - (y[: 2 * radius] - radius) ** 2 - (x[:, : 2 * radius] - radius) ** 2
        depth[box][bulge > 0], ids[box][bulge > 0] = 600 - number - np.sqrt(bulge[bulge > 0]), number
    return depth, ids


def _scenes(folder: Path, rng: Rng) -> None:
    for number in range(4):
        depth, ids = _objects(rng)
        with h5py.File(folder / f"scene_{number}.h5", "w") as file:
            for side, shift in (("left", 0), ("right", 12)):
                file[f"rgb_{side}"] = np.frombuffer(_photo(rng, SCENE, 95), "u1")
                file.create_dataset(f"depth_{side}", data=np.roll(depth, shift, 1).astype("f2"), compression="gzip")
            packed = np.stack([ids % 256, ids // 256, ids % 9], -1).astype("u1")
            file.create_dataset("seg_left", data=packed, compression="gzip")


def _bags(folder: Path, rng: Rng) -> None:
    """As CLAM writes them, with a chunk for each coordinate."""
    for level in (1, 2, 3):
        (folder / f"level{level}").mkdir()
        for number in range(8):
            count = int(rng.integers(8000, 20000)) // level**2
            with h5py.File(folder / f"level{level}/slide_{number}.h5", "w") as file:
                file["features"] = rng.standard_normal((count, 512), "f4")
                file.create_dataset("coords", data=256 * rng.integers(0, 400, (count, 2)), chunks=(1, 2))


def _rows(folder: Path, rng: Rng, count: int) -> None:
    with h5py.File(folder / "train.h5", "w") as file:
        file.update(images=rng.integers(0, 256, (count, 32, 32, 3), "u1"), labels=rng.integers(0, 10, count))


MAKERS: dict[str, Callable[[Path, Rng], None]] = {
    "volumes": lambda folder, rng: _volumes(folder, rng, 4, None),
    "gzipped": lambda folder, rng: _volumes(folder, rng, 2, "gzip"),
    **{name: partial(_scan, shape=shape) for name, shape in SCANS.items()},
    "ct-2-classes": partial(_ct, shape=(256, 256, 256), spacing=(1, 1, 1), classes=2),
    "ct-40-classes": partial(_ct, shape=(256, 256, 256), spacing=(1, 1, 1), classes=40),
    "ct-abdomen": partial(_ct, shape=(512, 512, 90), spacing=(0.8, 0.8, 5), classes=1),
    "photos": _photos,
    "classified": _classified,
    "scenes": _scenes,
    "bags": _bags,
    "rows-1000": lambda folder, rng: _rows(folder, rng, 1000),
    "rows-100000": lambda folder, rng: _rows(folder, rng, 100_000),
}


def source(root: Path, name: str) -> Path:
    """The folder of a dataset, which is made unless it is there."""
    if not (root / name).exists():
        shutil.rmtree(unfinished := root / f"{name}.unfinished", ignore_errors=True)
        unfinished.mkdir(parents=True)
        MAKERS[name](unfinished, np.random.default_rng(0))
        unfinished.rename(root / name)
    return root / name


def size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
