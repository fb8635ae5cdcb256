"""Each built-in layout, found without flags, and the tables and lists that go with them."""

import json
import re
import shlex
import zipfile

import h5py
import nibabel
import numpy as np
import pytest
from conftest import (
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
BAG = h5_bytes(features=np.ones((3, 4), "f4"), coords=np.ones((3, 2), "i8"))


def npz(path, **arrays):
    np.savez(write(path, b""), **arrays)


def columns(source, *flags):
    """Each sample's texts and numbers."""
    found = contents(source, *flags)
    return {
        id_: {key: value.item() for key, value in sample.items() if value.ndim == 0} for id_, sample in found.items()
    }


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
        "n01/007": {"cls": 0, "txt": "é", "w": 0.5},
        "n02/008": {"cls": 1, "txt": "é", "w": 0.5},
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


CSV = 'file_name,text,score\na.png,"one, ""two""",0.5\nb.png,é,2\n'
JSONL = (
    '{"file_name": "a.png", "text": "one, \\"two\\"", "score": 0.5}\n{"score": 2, "file_name": "b.png", "text": "é"}\n'
)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("metadata.csv", CSV),
        ("Metadata.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("metadata.csv", CSV.replace("\n", "\r").rstrip()),
        ("metadata.csv", CSV.encode("utf-16")),
        ("metadata.csv", 'sep=;\nFile Name;text;score\n./a.png;"one, ""two""";0,5\n;;\nB.PNG ; é ;2\n'),
        ("metadata.tsv", 'file_name\ttext\tscore\t\na.png\t"one, ""two"""\t0.5\t\nb\té\t2\t\n'),
        ("metadata.csv", "My images,,\n\n" + CSV + ",,\n\n"),
        ("metadata.jsonl", JSONL),
        ("metadata.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
    ],
    ids=range(9),
)
def test_a_table_as_people_save_it(tmp_path, name, data):
    for path, content in {"a.png": PNG, "b.png": PNG, name: data}.items():
        write(tmp_path / path, content)
    assert columns(tmp_path) == {"a": {"text": 'one, "two"', "score": 0.5}, "b": {"text": "é", "score": 2.0}}


def test_gaps_and_bare_nan_in_a_column_of_numbers(tmp_path):
    write(tmp_path / "a.png", PNG)
    cells = ['"n": 1, "t": "NaN said \\"NaN\\""', '"n": NaN', '"n": null', '"n": -Infinity']
    write(tmp_path / "metadata.jsonl", "".join(f'{{"file_name": "a.png", {cell}}}\n' for cell in cells))
    got = list(contents(tmp_path).values())
    same([sample["n"] for sample in got], np.array([1, np.nan, np.nan, -np.inf]))
    assert got[0]["t"] == 'NaN said "NaN"'


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("metadata.csv", CSV.replace("é", "x,y"), "metadata.csv:3: the row has 4 cells and the header has 3"),
        ("metadata.csv", CSV.replace('""",', '"",'), "metadata.csv:2: a quote is not closed"),
        ("metadata.csv", CSV.encode("cp1252"), "metadata.csv: this is not UTF-8"),
        ("metadata.csv", CSV.replace("file_name", "picture"), "no header row names a `file_name`"),
        ("metadata.csv", CSV.replace("score", "text"), "two columns are called `text`"),
        ("metadata.csv", CSV.replace("b.png", ""), "metadata.csv:3: the row has no `file_name`"),
        ("metadata.csv", CSV.replace("b.png", "c.png"), "c: metadata.csv:3 names c.png, which is missing from"),
        ("metadata.jsonl", JSONL[:-9], "metadata.jsonl:2: this is not JSON"),
        ("metadata.parquet", "PAR1", "to_json("),
    ],
    ids=range(9),
)
def test_a_mistake_in_a_table_has_its_line(tmp_path, name, data, message):
    for path, content in {"a.png": PNG, "b.png": PNG, name: data}.items():
        write(tmp_path / path, content)
    assert message in refusal("info", tmp_path)


@pytest.mark.parametrize(
    "text", ["007\nb\n", "\ufeff007\r\n\r\n b \r\n", "data/007.h5\n.\\data\\B.H5", 'id,grade\n"007",1\nb,2']
)
def test_lists_of_ids_as_people_write_them(tmp_path, text):
    for name in ("007", "7", "b", "c"):
        write(tmp_path / f"set/{name}.h5", h5_bytes(raw=PIXELS))
    listed = write(tmp_path / "ids.txt", text)
    for source in (tmp_path / "set", pack(tmp_path / "set")):
        assert [e["id"] for e in examples(source, "--ids", listed, recipe="version = 1")] == ["007", "b"]
        assert [e["id"] for e in examples(source, "--exclude", listed, recipe="version = 1")] == ["7", "c"]
    write(tmp_path / "set/train.txt", text)
    assert list(contents(tmp_path / "set", "--where=split=train")) == ["007", "b"]


def test_what_lists_leave_out_or_repeat_is_named(tmp_path):
    for name in "abc":
        write(tmp_path / f"set/{name}.h5", h5_bytes(raw=PIXELS))
    write(tmp_path / "set/train.txt", "a\nb\nghost")
    write(tmp_path / "set/val.txt", "b")
    assert info(tmp_path / "set")["notes"][:3] == [
        "train.txt lists what is no sample here: ghost",
        "none of train.txt, val.txt lists c",
        "more than one of train.txt, val.txt lists b; the first stands",
    ]
    assert (
        "no sample here: ghost" in patchlens("info", tmp_path / "set", "--exclude", tmp_path / "set/train.txt").stderr
    )
    assert "leaves no sample" in refusal("info", tmp_path / "set", "--ids", write(tmp_path / "none.txt", "x"), status=2)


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
        assert "note:" not in patchlens(*words, "--batch-size=2", "--limit=4").stderr
        layouts.add(info(words[1])["layout"])
    assert len(layouts) == 10
