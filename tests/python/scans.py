"""Small folders of scans and photos, for the tests of joining, statistics, folds, sampling and scores."""

import csv

import nibabel
import numpy as np
from conftest import encoded, photo, write

SHAPE = (14, 12, 9)
SPACING = (0.75, 1.0, 2.5)
AFFINE = np.diag([*SPACING, 1.0])


def save(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, affine), path)


def blobs(seed, shape=SHAPE):
    """Two ragged boxes, of which the first touches the edge."""
    generator = np.random.default_rng(seed)
    mask = np.zeros(shape, "u1")
    mask[: 5 + seed % 3, 2:9, 1:7] = 1
    mask[8:13, 3 + seed % 2 : 10, 3:8] = 2
    mask[generator.random(shape) < 0.03] = 0
    return mask


def write_scans(folder, names="abc"):
    """Returns the image and the mask of each id."""
    scans = {}
    for name in names:
        mask = blobs(ord(name))
        image = (np.random.default_rng(ord(name)).normal(-300, 200, SHAPE) + 400.0 * mask).astype("i2")
        save(folder / f"images/{name}.nii.gz", image)
        save(folder / f"labels/{name}.nii.gz", mask)
        scans[name] = image, mask
    return scans


def write_photos(folder, header, rows):
    """A photo for each row, whose id is the row's number."""
    for number in range(len(rows)):
        write(folder / f"{number}.png", encoded(photo(20, 20, number)))
    lines = [f"file_name,{header}", *(f"{number}.png,{row}" for number, row in enumerate(rows))]
    (folder / "metadata.csv").write_text("\n".join(lines))
    return folder


def rows_by_id(text):
    return {row.pop("id"): row for row in csv.DictReader(text.splitlines())}
