"""Joining tables and fields by id, several sources as one, and a store as the source of a pack."""

import json
import pickle
import shutil

import numpy as np
import patchlens as pl
import pytest
from conftest import files_of, ids, info, pack, patchlens, refusal, same
from scans import AFFINE, blobs, save, write_scans

RANDOM_CROP = 'version = 1\n[[step]]\nop = "sample_patch"\nshape = 4\nposition = "uniform"'


@pytest.fixture
def scans(tmp_path):
    write_scans(tmp_path / "set")
    return tmp_path / "set"


@pytest.mark.parametrize(
    "text",
    [
        "id,fold\nc,1\na,0\nb,1\n",
        "\ufeffID;fold\r\nc;1\r\n\r\na;0\r\nb;1\r\n",
        "Our folds\nid\tfold\nc\t1\na\t0\nb\t1",
        "fold,file_name\n1,c.nii.gz\n0,a.nii.gz\n1,b.nii.gz\n",
    ],
)
def test_a_table_gives_columns(scans, tmp_path, text):
    table = tmp_path / "folds.csv"
    table.write_bytes(text.encode())
    for source in (scans, pack(scans)):
        assert pl.Dataset(source, join=table).columns["fold"] == [0, 1, 1]
        assert info(source, "--with", table, "--where", "fold!=0")["samples"] == 2


def test_what_does_not_match_is_named(scans, tmp_path):
    table = tmp_path / "ages.csv"
    table.write_text("id,age\na,40\nzebra,3\n")
    printed = patchlens("info", scans, "--with", table).stderr
    assert "fit no one sample: zebra" in printed
    assert "no row for b" in printed
    assert pl.Dataset(scans, join=table).columns["age"] == [40, None, None]
    table.write_text("id,age\na,40\na,41\n")
    assert "ages.csv:3: a has other values on line 2" in refusal("info", scans, "--with", table)
    table.write_text("id,age\nzebra,3\n")
    assert "no row names a sample" in refusal("info", scans, "--with", table)


def test_nnunets_splits_are_a_table(scans, tmp_path):
    table = tmp_path / "splits_final.json"
    table.write_text(json.dumps([{"train": ["a", "c"], "val": ["b"]}, {"train": ["b"], "val": ["a", "c"]}]))
    assert pl.Dataset(scans, join=table, where={"fold": 1}).ids == ["a", "c"]


def test_a_second_source_is_a_field_on_the_images_grid(scans, tmp_path):
    mirrored = AFFINE @ [[-1, 0, 0, 13], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    for number, name in enumerate("abc"):
        save(tmp_path / f"out/{name}.nii.gz", blobs(number)[::-1], mirrored)
    join = {"prediction": tmp_path / "out"}
    store = pl.pack(scans, tmp_path / "both.zarr", join=join)
    for data in (pl.Dataset(scans, join=join), pl.Dataset(pack(scans), join=join), pl.Dataset(store)):
        for number, example in enumerate(pickle.loads(pickle.dumps(data))):
            same(example["prediction"], blobs(number))
    flag = f"--with=prediction={tmp_path / 'out'}"
    patchlens("check", store, "--against", scans, flag)
    save(tmp_path / "out/b.nii.gz", blobs(7)[::-1], mirrored)
    assert "prediction" in patchlens("check", store, "--against", scans, flag, status=1).stdout


def test_a_prediction_changes_no_example_of_a_recipe_that_names_its_outputs(scans):
    plain = pl.Dataset(scans, "volume-segmentation", params={"shape": 8})
    joined = pl.Dataset(scans, "volume-segmentation", params={"shape": 8}, join={"prediction": scans / "labels"})
    np.testing.assert_equal(list(joined), list(plain))


def test_several_sources_keep_their_own_draws(scans, tmp_path):
    write_scans(tmp_path / "other", "cd")
    store = pack(tmp_path / "other")
    data = pickle.loads(pickle.dumps(pl.Dataset([scans, store], RANDOM_CROP)))
    alone = {
        f"{source.stem}/{example['id']}": example
        for source in (scans, store)
        for example in pl.Dataset(source, RANDOM_CROP)
    }
    assert sorted(data.ids) == sorted(alone)
    for example in data:
        same(example["image"], alone[example["id"]]["image"])
    assert pl.Dataset([scans, store], where={"source": "set"}).ids == ["set/a", "set/b", "set/c"]


def test_stores_lose_samples_and_merge_without_their_originals(scans, tmp_path):
    expected = write_scans(tmp_path / "all", "acde")
    write_scans(tmp_path / "other", "de")
    first = pack(scans)
    second = pack(tmp_path / "other")
    shutil.rmtree(scans)
    shutil.rmtree(tmp_path / "other")
    before = files_of(first)

    merged = pl.pack(first, tmp_path / "merged.zarr", exclude=["b"])
    patchlens("check", merged, "--against", first)
    pl.pack(second, merged, resume=True)
    patchlens("check", merged)
    assert ids(merged) == list(expected)
    for example in pl.Dataset(merged):
        same(example["image"], expected[example["id"]][0])
        same(example["mask"], expected[example["id"]][1])
    patchlens("pack", first, "-o", first, "--overwrite", status=2)
    assert files_of(first) == before


def test_a_copy_refuses_a_layout_that_has_changed(scans):
    layout = 'version = 1\n[fields.image]\nfiles = "FOLDER/{id}.nii.gz"\n'
    (scans / "dataset.toml").write_text(layout.replace("FOLDER", "images"))
    pickled = pickle.dumps(pl.Dataset(scans))
    (scans / "dataset.toml").write_text(layout.replace("FOLDER", "labels"))
    with pytest.raises(pl.Error, match="its layout has changed"):
        pickle.loads(pickled)[0]


def test_a_pack_goes_on_only_with_the_fields_that_were_joined(scans, tmp_path):
    shutil.copytree(scans / "labels", tmp_path / "out")
    flag = f"--with=prediction={tmp_path / 'out'}"
    store = pack(scans, flag)
    save(scans / "labels/a.nii.gz", blobs(5))
    assert "`prediction`" in refusal("pack", scans, "-o", store, "--resume")
    patchlens("pack", scans, "-o", store, "--resume", flag)
    same(pl.Dataset(store)[0]["mask"], blobs(5))
    (tmp_path / "out/b.nii.gz").unlink()
    assert "error: b: " in patchlens("pack", scans, "-o", store, "--resume", flag, status=1).stderr
