"""Channels of labels that are no class, although neither the layout nor the format says so."""

import json
import warnings

import numpy as np
import pytest
import tifffile
from conftest import pack, patchlens, write
from patchlens import Dataset

IDS = np.kron(np.random.default_rng(0).permutation(np.arange(48) % 4).reshape(6, 8), np.ones((4, 4), int))
NOTE = "every voxel of `mask` has a channel set"


def recipe(encoding):
    return f'outputs = ["mask"]\nstep = [{{ op = "encode_labels", field = "mask", as = "{encoding}" }}]'


def write_layout(folder, ending, keys=""):
    write(folder / "dataset.toml", f'[fields.mask]\nfiles = "{{id}}.{ending}"\nrole = "labels"\n{keys}')


def mask_and_notes(source, text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mask = Dataset(source, text)[0]["mask"]
    return mask, " ".join(str(warning.message) for warning in caught)


def notes_of_check(source):
    done = patchlens("check", source)
    return done.stdout + done.stderr


@pytest.mark.parametrize("dtype", ["u1", "f4", "bool"])
def test_one_hot_labels_that_cover_every_voxel_get_a_note(tmp_path, dtype):
    source = tmp_path / "masks"
    write_layout(source, "npy")
    np.save(source / "a.npy", np.eye(4, dtype=dtype)[IDS])
    for place in (source, pack(source)):
        assert NOTE in mask_and_notes(place, recipe("any"))[1]
        assert NOTE in mask_and_notes(place, recipe("labels"))[1]
        assert NOTE not in mask_and_notes(place, 'version = 1\noutputs = ["mask"]')[1]
        assert NOTE in notes_of_check(place)

    write_layout(source, "npy", f"classes = {json.dumps(['background', 'a', 'b', 'c'])}")
    mask, notes = mask_and_notes(source, recipe("labels"))
    np.testing.assert_array_equal(mask, IDS)
    assert NOTE not in notes + notes_of_check(source)


def test_one_hot_labels_with_unset_voxels_get_no_note(tmp_path):
    write_layout(tmp_path, "npy")
    np.save(tmp_path / "a.npy", np.eye(4, dtype="u1")[IDS][..., 1:])
    mask, notes = mask_and_notes(tmp_path, recipe("labels"))
    np.testing.assert_array_equal(mask, IDS)
    assert NOTE not in notes + notes_of_check(tmp_path)


def test_an_alpha_that_differs_between_classes_is_no_frame(tmp_path):
    write_layout(tmp_path, "tif")
    alpha = np.uint8([0, 120, 180, 255])[IDS]
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([IDS.astype("u1")] * 3 + [alpha]), photometric="rgb")
    np.testing.assert_array_equal(mask_and_notes(tmp_path, recipe("labels"))[0], IDS)
