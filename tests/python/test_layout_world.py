"""The keys with which a layout places a field in the world."""

import json

import h5py
import nibabel
import numpy as np
import pytest
from conftest import contents, examples, info, pack, patchlens, refusal, same, write, write_h5

VALUES = np.random.default_rng(0).integers(0, 5, (5, 6, 7), "u1")
AFFINE = np.array([[0, -0.75, 0, 10], [0.5, 0, 0, -4], [0, 0, -2.5, 3], [0, 0, 0, 1]])


def form(source):
    (only,) = info(source)["fields"]["image"]["forms"]
    return only


def affine_by_index(found):
    """The affine with its columns in the order of the array's axes, as nibabel has it."""
    columns = ["xyz".index(letter) for letter in found["axes"] if letter in "xyz"]
    return np.array(found["affine"])[:, [*columns, 3]]


def write_h5_set(folder, keys, values=VALUES, **attributes):
    with h5py.File(write_h5(folder / "a.h5", image=values), "a") as file:
        file["image"].attrs.update(attributes)
    write(folder / "dataset.toml", f"[fields.image]\nfiles = '{{id}}.h5'\nrole = 'image'\n{keys}")
    return folder


@pytest.mark.parametrize("axes", ["xyz", "zyx", "yzx"])
@pytest.mark.parametrize(
    ("keys", "attributes"),
    [
        (f"affine = {AFFINE.tolist()}", {}),
        ("orientation = 'ali'\nspacing = [0.5, 0.75, 2.5]\norigin = [10, -4, 3]", {}),
        ("affine_attributes = ['absent', 'matrix']", {"matrix": AFFINE}),
        (
            "orientation_attributes = 'codes'\norigin_attributes = 'corner'\nspacing_attributes = { size = 'mm' }",
            {"codes": "ALI", "corner": [10, -4, 3], "size": [0.5, 0.75, 2.5]},
        ),
    ],
)
def test_a_layout_gives_an_array_a_world(tmp_path, axes, keys, attributes):
    source = write_h5_set(tmp_path / "set", f"axes = '{axes}'\n{keys}", **attributes)
    for found in [form(source), form(pack(source))]:
        same(affine_by_index(found), AFFINE[:3])
        assert found["spacing"] == [0.5, 0.75, 2.5]


def test_an_origin_without_a_patient_lies_along_the_axes(tmp_path):
    found = form(write_h5_set(tmp_path, "origin = [1, 2, 3]"))
    assert (found["origin"], found.get("affine")) == ([1, 2, 3], None)


def test_a_slice_has_two_letters(tmp_path):
    found = form(write_h5_set(tmp_path, "orientation = 'IL'\nspacing = [2, 3]", VALUES[0]))
    same(affine_by_index(found), np.array([[0.0, -3, 0], [0, 0, 0], [-2, 0, 0]]))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("spacing = [1, 3, 5]", AFFINE @ np.diag([2, 4, 2, 1])),
        ("spacing = [500, 750, 2500]\nunit = 'um'", AFFINE * 1000),
        ("axes = 'zyx'", AFFINE),
        ("axes = 'zyx'\nspacing = [1, 3, 5]", AFFINE @ np.diag([2, 4, 2, 1])),
        ("orientation = 'RAS'", nibabel.affines.from_matvec(np.diag([0.5, 0.75, 2.5]), AFFINE[:3, 3])),
        ("origin = [0, 0, 1]", nibabel.affines.from_matvec(AFFINE[:3, :3], [0, 0, 1])),
    ],
)
def test_a_layout_corrects_a_files_affine(tmp_path, keys, expected):
    image = nibabel.Nifti1Image(VALUES, AFFINE)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, tmp_path / "a.nii")
    write(tmp_path / "dataset.toml", f"[fields.image]\nfiles = '{{id}}.nii'\nrole = 'image'\n{keys}")
    np.testing.assert_allclose(affine_by_index(form(tmp_path)), expected[:3])


@pytest.mark.parametrize(
    ("keys", "attributes", "cause"),
    [
        ("orientation = 'RLS'", {}, "dataset.toml:4: `RLS` is no orientation"),
        ("orientation = 'RA'", {}, "`orientation` has 2 letters, but a.h5: /image has 3 spatial axes"),
        ("origin = [1, 2]", {}, "`origin` has 2 numbers"),
        ("origin = [1, 2, nan]", {}, "finite"),
        (f"affine = {AFFINE.T.tolist()}", {}, "may end with the row [0, 0, 0, 1]"),
        (f"affine = {AFFINE.tolist()}\nspacing = [1, 1, 1]", {}, "give either it or those"),
        ("affine_attributes = 'm'", {"m": np.diag([1, 1, 0, 1])}, "singular"),
        ("affine_attributes = 'm'", {"m": np.eye(3)}, "its attribute `m` cannot be used"),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, attributes, cause):
    source = write_h5_set(tmp_path / "set", keys, **attributes)
    assert cause in refusal("run", source, "--recipe", write(tmp_path / "recipe.toml", ""))


MASK_GRIDS = {
    "same": (VALUES, AFFINE),
    "flipped": (VALUES[:, ::-1], AFFINE @ nibabel.affines.from_matvec(np.diag([1, -1, 1]), [0, 5, 0])),
    "padded": (np.pad(VALUES, 2), AFFINE @ nibabel.affines.from_matvec(np.eye(3), [-2, -2, -2])),
    "identity": (VALUES, np.eye(4)),
}


@pytest.mark.parametrize(
    ("of_image", "of_mask"),
    [
        ("spacing = [1, 3, 2]", ""),
        ("spacing = [1, 3, 2]", "spacing = [1, 3, 2]"),
        ("orientation = 'RAS'\norigin = [1, 2, 3]", ""),
    ],
)
def test_a_mask_stays_on_an_image_whose_header_is_corrected(tmp_path, of_image, of_mask):
    for name, (mask, affine) in MASK_GRIDS.items():
        nibabel.save(nibabel.Nifti1Image(VALUES, AFFINE), tmp_path / f"{name}.nii")
        nibabel.save(nibabel.Nifti1Image(mask, affine), tmp_path / f"{name}.nii.gz")
    image_rule = f"[fields.image]\nfiles = '{{id}}.nii'\nrole = 'image'\n{of_image}\n"
    mask_rule = f"[fields.mask]\nfiles = '{{id}}.nii.gz'\nrole = 'labels'\n{of_mask}\n"
    write(tmp_path / "dataset.toml", image_rule + mask_rule)
    found = contents(tmp_path)
    for name in MASK_GRIDS:
        same(found[name]["mask"], VALUES)


def test_a_mask_without_a_world_takes_the_one_that_its_image_is_given(tmp_path):
    np.save(tmp_path / "a_seg.npy", VALUES)
    write_h5_set(tmp_path, "orientation = 'SPL'\n[fields.mask]\nfiles = '{id}_seg.npy'\nrole = 'labels'")
    assert json.loads(patchlens("check", tmp_path, "--json").stdout)["findings"] == []
    (oriented,) = examples(tmp_path, recipe='[[step]]\nop = "orient"\nto = "RAS"')
    same(oriented["mask"], VALUES.T[::-1, ::-1])
