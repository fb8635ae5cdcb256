"""A store keeps each field on its own grid, shows other readers labels that lie on their image, and aligns as files do.

`grids.zarr` was packed from `grids` by a release that aligned nothing.
"""

import json
import shutil

import nibabel
import numpy as np
import pytest
import zarr
from conftest import ROOT, examples, files_of, pack, patchlens, same, write
from grids import AFFINE, findings, reoriented, scaled, shifted, values, volume, write_ome, write_sample

FIXTURES = ROOT / "tests/fixtures"
LARGE = (70, 66, 20)


def ome(group):
    """The scale and the translation of each level."""
    (multiscale,) = group.attrs["ome"]["multiscales"]
    return [[step[step["type"]] for step in level["coordinateTransformations"]] for level in multiscale["datasets"]]


def sample_group(store, name):
    return zarr.open_group(store / "segments/0/samples" / name, mode="r")


def health(source):
    report = json.loads(patchlens("check", source, "--json").stdout)
    return [(finding["kind"], finding["samples"]) for finding in report["findings"]], report["balance"]


@pytest.fixture
def source(tmp_path):
    image, source = volume(values(LARGE, dtype="i2")), tmp_path / "scans"
    write_sample(source, "flipped", image=image, mask=reoriented(volume(values(LARGE, 1)), "ILP"))
    overhanging = volume(values((30, 20, 10), 2), AFFINE @ shifted(50, 3, -2))
    coarse = volume(values((35, 33, 10), dtype="f4"), AFFINE @ shifted(0.5, 0.5, 0.5) @ scaled(2, 2, 2))
    return write_sample(source, "overhanging", image=image, mask=overhanging, second=coarse)


def test_ome_labels_lie_on_their_image_and_the_source_is_kept(source):
    store = pack(source)
    on_image = np.pad(values((30, 20, 10), 2)[:20, :, 2:], [(50, 0), (3, 43), (0, 12)])
    for name, expected in {"flipped": values(LARGE, 1), "overhanging": on_image}.items():
        group = sample_group(store, name)
        assert group["image/labels"].attrs["ome"]["labels"] == ["mask"]
        same(group["image/labels/mask/0"][...], expected)
        assert ome(group["image/labels/mask"]) == ome(group["image"])
        same(group["mask/0"][...], np.asarray(nibabel.load(source / name / "mask.nii").dataobj))
    for field in ("image", "mask", "second"):
        affine = nibabel.load(source / f"overhanging/{field}.nii").affine
        np.testing.assert_allclose(ome(group[field])[0], [np.diag(affine)[:3], affine[:3, 3]], atol=1e-4)
    patchlens("check", store, "--against", source)
    assert health(store) == health(source)


def test_a_change_outside_the_image_is_found_against_the_source(source):
    store = pack(source)
    changed = values((30, 20, 10), 2)
    changed[-1, -1, -1] += 1
    nibabel.save(volume(changed, AFFINE @ shifted(50, 3, -2)), source / "overhanging/mask.nii")
    assert "`mask` is" in patchlens("check", store, "--against", source, status=1).stdout
    nibabel.save(volume(values((30, 20, 10), 2), AFFINE), source / "overhanging/mask.nii")
    assert "`mask` has other" in patchlens("check", store, "--against", source, status=1).stdout


def test_adding_keeps_moved_fields_and_the_unit(source):
    store = pack(source)
    before = files_of(store)
    pack(source, "--resume")
    assert files_of(store) == before
    in_metres = volume(values(), scaled(*[1e-3] * 3) @ AFFINE, "meter")
    pack(write_sample(source, "added", image=in_metres, mask=reoriented(in_metres, "LAS")), "--resume")
    patchlens("check", store, "--against", source)
    found = examples(store, "--batch-size=1", recipe='version = 1\noutputs = ["mask", "affine"]')
    same(found[0]["mask"], values())
    same(found[1]["mask"], values(LARGE, 1))
    np.testing.assert_allclose(found[0]["affine"], AFFINE, atol=1e-5)


def test_a_store_carries_the_translation_of_its_source(tmp_path):
    image = values((300, 280))
    write_ome(tmp_path / "cells/a.ome.zarr", (image, [0.5, 0.5], [100, 50]), (image, [1, 1]))
    group = sample_group(pack(tmp_path / "cells"), "a")
    assert ome(group["image"])[:2] == [[[0.5, 0.5], [100, 50]], [[1, 1], [100.25, 50.25]]]
    assert ome(group["image/labels/mask"]) == ome(group["image"])


def test_an_earlier_store_is_aligned_without_repacking(tmp_path):
    files, store = FIXTURES / "grids", FIXTURES / "grids.zarr"
    recipe = 'version = 1\noutputs = ["reference", "image", "mask", "affine"]'
    expected = examples(files, recipe=recipe)
    for ours, theirs in zip(examples(store, recipe=recipe), expected, strict=True):
        for key in theirs:
            same(ours[key], theirs[key])
        same(ours["mask"] > 0, ours["reference"] > 100)
        same(np.diag(ours["affine"]), [1.5, 1.5, 4, 1.0])
    patchlens("check", store, "--against", files)
    assert health(store) == health(files)
    assert findings(store)["grid"] == {"a", "b"}


def test_an_earlier_store_knows_its_files_in_another_folder_unless_a_mask_has_moved(tmp_path):
    files = shutil.copytree(FIXTURES / "grids", tmp_path / "grids")
    store = shutil.copytree(FIXTURES / "grids.zarr", tmp_path / "grids.zarr")
    patchlens("pack", files, "-o", store, "--resume")
    assert health(store) == health(files)

    store = shutil.copytree(FIXTURES / "grids.zarr", tmp_path / "again.zarr")
    mask = nibabel.load(files / "b/mask.nii.gz")
    nibabel.save(volume(np.asarray(mask.dataobj), mask.affine @ shifted(2, 0, 0)), files / "b/mask.nii.gz")
    assert "b: the store has another sample" in patchlens("pack", files, "-o", store, "--resume", status=1).stderr


def test_a_store_is_matched_by_index_once_its_root_says_so(source):
    store = pack(source)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["patchlens"]["fields"]["mask"]["align"] = "index"
    root["attributes"]["patchlens"]["checksum"] = None
    write(store / "zarr.json", json.dumps(root))
    found = examples(store, "--batch-size=1", recipe='version = 1\noutputs = ["mask"]')
    same(found[1]["mask"], values((30, 20, 10), 2))
    write(source / "dataset.toml", (source / "dataset.toml").read_text() + 'align = "index"')
    assert health(store) == health(source)
