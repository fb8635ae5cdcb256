"""WebDataset shards of small JPEG images, each with its class. As a script: `shards_data.py FOLDER COUNT`."""

import argparse
import io
import shutil
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image

SAMPLES = 300_000
SHARDS = 30
CLASSES = 10
SIDE = 32

# Samples take turns among this many pictures, since encoding one for each would take most of the time.
PICTURES = 1009


def _picture(rng: np.random.Generator) -> bytes:
    coarse = Image.fromarray(rng.integers(0, 256, (SIDE // 4, SIDE // 4, 3), "u1"))
    encoded = io.BytesIO()
    coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(encoded, "JPEG", quality=75)
    return encoded.getvalue()


def _member(name: str, content: bytes) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = len(content)
    return header.tobuf(tarfile.USTAR_FORMAT) + content + bytes(-len(content) % tarfile.BLOCKSIZE)


def write(folder: Path, count: int) -> None:
    """Writes the shards into a new folder, which appears only once it is whole."""
    unfinished = folder.with_name(f"{folder.name}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    rng = np.random.default_rng(0)
    pictures = [_picture(rng) for _ in range(PICTURES)]
    classes = rng.integers(0, CLASSES, count).tolist()
    for shard in range(SHARDS):
        with open(unfinished / f"shard-{shard:06}.tar", "wb") as file:
            for number in range(count * shard // SHARDS, count * (shard + 1) // SHARDS):
                file.write(_member(f"{number:08}.cls", str(classes[number]).encode()))
                file.write(_member(f"{number:08}.jpg", pictures[number % PICTURES]))
            file.write(bytes(2 * tarfile.BLOCKSIZE))
    unfinished.rename(folder)


def source(root: Path, count: int = SAMPLES) -> Path:
    """The folder of the shards, which is made unless it is there."""
    folder = root / ("shards" if count == SAMPLES else f"shards-{count}")
    if not folder.exists():
        write(folder, count)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=SAMPLES)
    arguments = parser.parse_args()
    write(arguments.folder, arguments.count)
