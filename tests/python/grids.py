"""Volumes whose fields lie on different grids, and what nibabel and SciPy make of them."""

import json

import nibabel
import numpy as np
import zarr
from conftest import patchlens, write
from scipy import ndimage
from scipy.spatial.transform import Rotation

SHAPE = (13, 10, 8)
AFFINE = nibabel.affines.from_matvec(np.diag([0.7, 0.9, 2.5]), [-4.2, 11.0, -30.5])

LAYOUT = """
[fields.image]
files = "{id}/image.nii"
role = "image"
[fields.second]
files = "{id}/second.nii"
role = "image"
optional = true
[fields.mask]
files = "{id}/mask.nii"
role = "labels"
optional = true
"""


def values(shape=SHAPE, seed=0, dtype="u1"):
    return np.random.default_rng(seed).integers(1, 6, shape).astype(dtype)


def shifted(*offsets):
    return nibabel.affines.from_matvec(np.eye(3), offsets)


def scaled(*factors):
    return np.diag([*factors, 1.0])


def turned(degrees):
    return nibabel.affines.from_matvec(Rotation.from_rotvec([0.3, -0.5, 0.8] * np.radians([degrees])).as_matrix())


def volume(array, affine=AFFINE, unit="mm"):
    image = nibabel.Nifti1Image(array, affine, dtype=array.dtype)
    image.header.set_xyzt_units(unit)
    return image


def reoriented(image, letters):
    orientations = nibabel.orientations
    now = orientations.io_orientation(image.affine)
    return image.as_reoriented(orientations.ornt_transform(now, orientations.axcodes2ornt(letters)))


def write_sample(source, name, layout=LAYOUT, **fields):
    """Writes a file for each field. The image is on the usual grid unless it is given."""
    write(source / "dataset.toml", "version = 1\n" + layout)
    for field, image in ({"image": volume(values(dtype="i2"))} | fields).items():
        write(source / name / f"{field}.nii", image.to_bytes())
    return source


def resampled(path, order):
    """The file on the grid of the image beside it. It reaches half a voxel past its outermost centres."""
    image, own = nibabel.load(path.with_name("image.nii")), nibabel.load(path)
    indices = np.moveaxis(np.indices(image.shape[:3]), 0, -1)
    places = nibabel.affines.apply_affine(np.linalg.inv(own.affine) @ image.affine, indices) + 1e-9
    inside = ((places >= -0.5) & (places < np.array(own.shape[:3]) - 0.5)).all(-1)
    stack = own.get_fdata().reshape(*own.shape[:3], -1)
    layers = [
        ndimage.map_coordinates(layer, np.moveaxis(places, -1, 0), order=order, mode="nearest") * inside
        for layer in np.moveaxis(stack, -1, 0)
    ]
    return np.stack(layers, -1).reshape(*image.shape[:3], *own.shape[3:])


def write_level(path, array, scale, translation=None, **attributes):
    """An OME-Zarr image with one level, whose axes are the last of z, y and x."""
    steps = [{"type": "scale", "scale": scale}]
    steps += [{"type": "translation", "translation": translation}] if translation else []
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"[-array.ndim :]]
    multiscale = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    group = zarr.open_group(path, mode="a")
    group.attrs["ome"] = {"version": "0.5", "multiscales": [multiscale], **attributes}
    group.create_array("0", data=array)


def write_ome(path, image, labels):
    """Each of `image` and `labels` is an array, its scale and perhaps its translation."""
    write_level(path, *image)
    zarr.open_group(path / "labels", mode="a").attrs["ome"] = {"version": "0.5", "labels": ["mask"]}
    write_level(path / "labels/mask", *labels)


def findings(source):
    """Each kind of finding about the world, with its samples."""
    found = {}
    for finding in json.loads(patchlens("check", source, "--json").stdout)["findings"]:
        if finding["kind"] in ("grid", "affine", "overlap", "orientation", "unit", "spacing"):
            found.setdefault(finding["kind"], set()).update(finding["samples"])
    return found
