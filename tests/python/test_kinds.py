"""Each built-in layout, found without flags."""

import json
import re
import shlex
import zipfile

import h5py
import nibabel
import numpy as np
import pytest
from conftest import (
    columns,
    contents,
    encoded,
    examples,
    h5_bytes,
    info,
    pack,
    patchlens,
    photo,
    refusal,
    same,
    write,
    write_tar,
)

PNG = encoded(photo(12, 9))
PIXELS = np.asarray(photo(12, 9))
NIFTI = nibabel.Nifti1Image(np.ones((5, 6, 7), "u1"), np.eye(4)).to_bytes()
SPLITS = ("test", "train")
BAG = h5_bytes(features=np.ones((3, 4), "f4"), coords=np.ones((3, 2), "i8"))


def npz(path, **arrays):
    np.savez(write(path, b""), **arrays)


@pytest.mark.parametrize(
    ("name", "files", "fields", "expected"),
    [
        (
            "image-folders",
            {"train/cat/1.png": PNG, "train/dog/x/1.PNG": PNG, "test/2.png": PNG, "README.md": ""},
            "image",
            {
                "test/2": {"split": "test", "label": ""},
                "train/cat/1": {"split": "train", "label": "cat"},
                "train/dog/x/1": {"split": "train", "label": "dog"},
            },
        ),
        (
            "image-table",
            {"train/a/1.png": PNG, "train/metadata.csv": "file_name,label,code\na/1.png,3,007\n"},
            "image",
            {"train/a/1": {"split": "train", "label": 3, "code": "007"}},
        ),
        (
            "image-masks",
            {"images/a.jpg": PNG, "masks/a.png": PNG, "val.txt": "a"},
            "image mask",
            {"a": {"split": "val"}},
        ),
        (
            "decathlon",
            {"T/imagesTr/a_0000.nii": NIFTI, "T/labelsTr/a_0000.nii": NIFTI, "T/dataset.json": "{}"},
            "image mask",
            {"a_0000": {}},
        ),
        (
            "nnunet",
            {f"{name}.nii": NIFTI for name in ("imagesTr/a_0000", "imagesTr/a_0001", "labelsTr/a")},
            "image image1 mask",
            {"a": {}},
        ),
        ("nnunet", {"imagesTr/a_0000.png": PNG, "labelsTr/a.png": PNG}, "image mask", {"a": {}}),
        (
            "decathlon",
            {f"{name}.nii": NIFTI for name in ["imagesTr/a", "labelsTr/a", *(f"imagesTs/{n}" for n in range(9))]},
            "image mask",
            {"a": {}},
        ),
        ("image-masks", {"images/a.nii": NIFTI, "labels/a_seg.nii": NIFTI}, "image mask", {"a": {}}),
        (
            "image-masks",
            {f"{site}/{part}/a.png": PNG for site in "xy" for part in ("images", "masks")},
            "image mask",
            {"x/a": {}, "y/a": {}},
        ),
        ("image-folders", {"a.png": PNG, "dataset.json": '{"name": "mine"}'}, "image", {"a": {}}),
        (
            "rows",
            {f"{split}.h5": h5_bytes(images=np.ones((6, 20, 20)), label=np.ones((6, 1), "i4")) for split in SPLITS},
            "images",
            {f"{split}/{row}": {"split": split, "label": 1} for split in SPLITS for row in range(6)},
        ),
        ("nifti-samples", {"site/a.nii": NIFTI}, "image", {"a": {"folder": "site"}}),
        (
            "feature-bag",
            {"h5_files/a.h5": BAG, "metadata.csv": "slide_id,grade\na.svs,2.5"},
            "features1 coords1",
            {"a": {"grade": 2.5}},
        ),
        ("feature-bags", {"level2/a.h5": BAG, "level10/a.h5": BAG}, "features2 features10 coords2 coords10", {"a": {}}),
        (
            "array-samples",
            {"a.h5": h5_bytes(rgb=PIXELS, depth=PIXELS[..., 0], label=4)},
            "image depth label",
            {"a": {"label": 4}},
        ),
    ],
)
def test_a_layout_is_found_from_the_files(tmp_path, name, files, fields, expected):
    for path, data in files.items():
        write(tmp_path / path, data)
    described = info(tmp_path)
    assert (described["layout"], " ".join(described["fields"])) == (name, fields)
    assert columns(tmp_path) == expected
    patchlens("init", tmp_path, "-o", tmp_path / "dataset.toml")
    assert columns(tmp_path) == expected


@pytest.mark.parametrize("labels", [[["00000/b.png", 1], ["00000/a.png", 4]], None])
def test_a_stylegan_zip(tmp_path, labels):
    with zipfile.ZipFile(tmp_path / "faces.zip", "w") as archive:
        archive.writestr("dataset.json", json.dumps({"labels": labels}))
        for name in "ab":
            archive.writestr(f"00000/{name}.png", PNG)
    expected = {"00000/a": {"label": 4}, "00000/b": {"label": 1}} if labels else {"00000/a": {}, "00000/b": {}}
    assert columns(tmp_path / "faces.zip") == expected


def test_projections_have_columns_from_their_names(tmp_path):
    for name in ("8-Rue_Saint-Denis", "plain"):
        npz(tmp_path / name / "projected_w.npz", w=np.ones((1, 2, 8), "f4"))
        for image in ("target.png", "proj.png"):
            write(tmp_path / name / image, PNG)
    assert list(info(tmp_path)["fields"]) == ["target", "projection", "w"]
    assert columns(tmp_path)["8-Rue_Saint-Denis"] == {"number": "8", "name": "Rue_Saint-Denis"}


def test_webdataset_shards(tmp_path):
    for shard, key in enumerate(["n01/007", "n02/008"]):
        members = {"jpg": PNG, "cls": b"%d\n" % shard, "txt": "é".encode(), "json": b'{"w": 0.5, "ids": [1, 2]}'}
        members["seg.png"] = encoded(photo(12, 9).quantize(3))
        write_tar(tmp_path / f"data/{shard}.tar", {f"{key}.{end}": data for end, data in members.items()})
    write(tmp_path / "preview.png", PNG)
    assert columns(tmp_path) == {
        "n01/007": {"cls": 0, "txt": "é", "w": 0.5, "shard": "0"},
        "n02/008": {"cls": 1, "txt": "é", "w": 0.5, "shard": "1"},
    }
    sample = contents(tmp_path / "data/0.tar")["n01/007"]
    assert (sample["image"].shape, sample["seg"].shape, sample["ids"].tolist()) == ((9, 12, 3), (9, 12), [1, 2])


def test_one_file_with_a_row_for_each_sample(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {"images": rng.integers(0, 256, (40, 20, 24, 3), "u1"), "masks": rng.integers(0, 3, (40, 20, 24), "u1")}
    arrays |= {
        "pose": rng.random((40, 4, 4)),
        "labels": np.arange(40, dtype="u1") % 3,
        "age": np.arange(40, dtype="f4"),
    }
    names = [f"é{n:03}" for n in range(40)]
    with h5py.File(write(tmp_path / "h5/all.h5", b""), "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, compression="gzip", chunks=(7, *values.shape[1:]))
        file["name"], file["classes"] = names, ["a", "b", "c"]
    npz(tmp_path / "npz/all.npz", name=names, classes=["a", "b", "c"], **arrays)
    for source in (tmp_path / "h5", tmp_path / "npz/all.npz"):
        described, got = info(source), contents(source)
        assert {name: field["role"] for name, field in described["fields"].items()} == {
            "masks": "labels",
            "images": "image",
            "pose": "array",
        }
        assert any("/classes" in note for note in described["notes"])
        assert list(got) == [str(row) for row in range(40)]
        for row, sample in enumerate(got.values()):
            assert (sample["name"], sample["labels"].dtype, sample["age"].dtype) == (names[row], "i8", "f8")
            for name, values in arrays.items():
                np.testing.assert_array_equal(sample[name], values[row])
        assert list(contents(source, "--where=age=3", "--where=labels<1")) == ["3"]


def test_rows_of_encoded_images(tmp_path):
    with h5py.File(tmp_path / "all.h5", "w") as file:
        images = file.create_dataset("jpegs", (3,), h5py.vlen_dtype("u1"))
        for row in range(3):
            images[row] = np.frombuffer(encoded(photo(10 + row, 9)), "u1")
    for row, sample in enumerate(contents(tmp_path).values()):
        same(sample["jpegs"], np.asarray(photo(10 + row, 9)))
    assert row == 2


def test_one_file_with_an_image_and_its_labels_is_one_sample(tmp_path):
    write(tmp_path / "a.h5", h5_bytes(raw=np.ones((6, 7, 8)), label=np.ones((6, 7, 8), "u1")))
    assert list(contents(tmp_path)) == ["a"]


def test_rows_that_name_one_file_share_its_arrays(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), "u1")
    size = write(tmp_path / "set/a.png", encoded(noise)).stat().st_size
    write(tmp_path / "set/b.png", PNG)
    write(tmp_path / "set/unnamed.png", PNG)
    rows = [{"file_name": "b.png" if n == 4 else "a.png", "question": f"q{n}", "input_ids": [n] * n} for n in range(12)]
    write(tmp_path / "set/metadata.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    got = contents(tmp_path / "set")
    assert list(got) == [f"a#{n}" for n in range(11)] + ["b"]
    for sample, row in zip(got.values(), rows[:4] + rows[5:] + [rows[4]], strict=True):
        assert (sample["question"], sample["input_ids"].tolist()) == (row["question"], row["input_ids"])
        same(sample["image"], PIXELS if row["file_name"] == "b.png" else noise)
    described = info(pack(tmp_path / "set"))
    assert size < described["stored_bytes"] < 2 * size
    assert "left out what no row of metadata.jsonl names: unnamed" in described["notes"]
    assert info(tmp_path / "set.zarr", "--where=id=a")["samples"] == 11


def test_masks_that_were_taken_for_samples_are_noted(tmp_path):
    for name in ("cells/0.png", "cell_masks/0.png"):
        write(tmp_path / name, PNG)
    assert any("may be masks as images: cell_masks/0.png" in note for note in info(tmp_path)["notes"])


def test_a_missing_partner_is_named_as_its_neighbours_are(tmp_path):
    for name in ("imgs/0.jpg", "imgs/1.jpg", "annotations/0.png"):
        write(tmp_path / name, PNG)
    assert "annotations/1.png is missing" in refusal("info", tmp_path)


def test_samples_that_are_groups_of_one_file(tmp_path):
    arrays = {f"{case}/{part}": PIXELS[..., n] + len(case) for case in ("c1", "c10") for n, part in enumerate("xy")}
    write(tmp_path / "all.h5", h5_bytes(**arrays))
    write(tmp_path / "dataset.toml", "".join(f'[fields.{n}]\nfiles = "all.h5"\npath = "{{id}}/{n}"\n' for n in "xy"))
    got = contents(tmp_path)
    assert list(got) == ["c1", "c10"]
    for path, values in arrays.items():
        case, part = path.split("/")
        same(got[case][part], values)


@pytest.mark.parametrize("kept", [700, 2 * (512 + 512 * -(-len(PNG) // 512))])
def test_a_cut_shard_stops_a_run_unless_it_is_skipped(tmp_path, kept):
    for shard in "ab":
        data = write_tar(tmp_path / f"{shard}.tar", {f"{shard}{n}.png": PNG for n in range(3)}, format=0).read_bytes()
    write(tmp_path / "b.tar", data[:kept])
    assert "b.tar: the file is truncated" in refusal("run", tmp_path, "--recipe=image-batches")
    assert "b.tar: the file is truncated" in refusal("pack", tmp_path, "-o", tmp_path / "out.zarr")
    assert [e["id"] for e in examples(tmp_path, "--on-error=skip", recipe="version = 1")][:3] == ["a0", "a1", "a2"]


def test_init_writes_something_to_edit_and_replaces_nothing(tmp_path):
    write(tmp_path / "set/a.png", PNG)
    assert "#   image: uint8 9×12×3" in patchlens("init", tmp_path / "set").stdout
    patchlens("init", tmp_path / "set", "--recipe=image-batches", "-o", tmp_path / "recipe.toml")
    assert "# Cuts a box" in (tmp_path / "recipe.toml").read_text()
    copied, built_in = (
        examples(tmp_path / "set", recipe=recipe, size=8) for recipe in (tmp_path / "recipe.toml", "image-batches")
    )
    same(copied[0]["image"], built_in[0]["image"])
    assert "never replaced" in refusal("init", tmp_path / "set", "-o", tmp_path / "recipe.toml", status=2)
    assert "No built-in layout fits a.xyz" in patchlens("init", write(tmp_path / "odd/a.xyz", "").parent).stdout
    assert [path.name for path in (tmp_path / "set").iterdir()] == ["a.png"]


def test_every_command_that_the_demo_prints_works(tmp_path):
    commands = re.findall("patchlens (run .*)", patchlens("demo", tmp_path / "my demo", "--no-view").stderr)
    layouts = set()
    for words in map(shlex.split, commands):
        layout = info(words[1])["layout"]
        notes = re.findall("note: ([^;\n]*)", patchlens(*words, "--batch-size=2", "--limit=4").stderr)
        assert notes == (["the recipe reads `target` and leaves out `projection`"] if layout == "projections" else [])
        layouts.add(layout)
    assert len(layouts) == 10
