"""How files become samples, as `info` tells it."""

import re

import h5py
import numpy as np
import pytest
from conftest import ROOT, info, pack, patchlens, refusal, write_h5

VOLUME = np.zeros((6, 7, 8), "u1")
LAYOUT = '[fields.image]\nfiles = "{site}/{id}.h5"\npath = "scan"\naxes = "xyz"\n'


def test_a_store_describes_itself_as_its_source_does(knees):
    packed, source = info(knees[0]), info(knees[0].with_suffix(""))
    assert (packed["kind"], source["kind"], packed["layout"]) == ("store", "files", "im-seg")
    assert packed["columns"] == source["columns"] == {"split": {"train": 2, "valid": 1}}
    assert packed["fields"]["image"] == source["fields"]["image"]
    assert packed["fields"]["mask"]["forms"][0]["shape"] == [70, 80, 40, 6]
    assert "ids: train_2, train_10, valid_1" in patchlens("info", knees[0]).stdout


def test_one_file_of_a_pair_brings_its_companion(knees):
    described = info(knees[0].with_suffix("") / "train/train_2.im")
    assert (described["samples"], list(described["fields"])) == (1, ["image", "mask"])


@pytest.mark.parametrize(
    ("condition", "count"), [("split=train", 2), ("Split != train", 1), ("id=train_2,valid_1", 2), ("id<train_10", 1)]
)
def test_conditions_choose_samples(knees, condition, count):
    assert info(knees[0], "--where", condition)["samples"] == count


def test_hdf5_samples_are_found_and_what_is_left_out_is_named(tmp_path):
    write_h5(tmp_path / "set/train/a/1.h5", raw=VOLUME, label=VOLUME, weight=VOLUME)
    with h5py.File(write_h5(tmp_path / "set/val/1.HDF5", **{"volumes/Raw": VOLUME}), "r+") as file:
        file["volumes/Raw"].attrs["element_size_um"] = [0.25, 0.1, 0.1]
        file["volumes/loop"] = file["volumes"]
    for name in ("notes.txt", ".DS_Store", "train/a/._1.h5"):
        (tmp_path / "set" / name).write_text("")
    described = info(tmp_path / "set")
    assert described["columns"] == {"split": {"train": 1, "val": 1}, "folder": {"a": 1, "": 1}}
    form = described["fields"]["image"]["forms"][1]
    assert (form["axes"], form["spacing"], form["unit"]) == ("zyx", [0.25, 0.1, 0.1], "micrometer")
    notes = "\n".join(described["notes"])
    for part in ("no field uses notes.txt\n", "/weight, in train/a/1", "no `mask`, in val/1", "6×7×8 as zyx"):
        assert part in notes
    assert info(pack(tmp_path / "set"))["notes"] == described["notes"]


def test_one_file_takes_the_layout_beside_it(tmp_path):
    (tmp_path / "dataset.toml").write_text(LAYOUT.replace("{site}/", ""))
    write_h5(tmp_path / "other.h5", scan=VOLUME)
    described = info(write_h5(tmp_path / "a.h5", scan=VOLUME))
    assert (described["samples"], described["fields"]["image"]["forms"][0]["axes"]) == (1, "xyz")


def test_the_layout_in_the_docs_works(tmp_path):
    for split, name in (("train", "007_1"), ("train", "008_1"), ("test", "007_2")):
        write_h5(tmp_path / split / f"{name}.h5", ct=VOLUME)
        write_h5(tmp_path / split / f"{name}_seg.h5", data=VOLUME)
    (tmp_path / "dataset.toml").write_text(
        re.search(r"```toml\n(.*?)```", (ROOT / "docs/layouts.md").read_text(), re.S)[1]
    )
    described = info(tmp_path)
    assert described["columns"]["patient"] == {"007": 2, "008": 1}
    assert described["notes"] == ["more than one split holds patient 007"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LAYOUT.replace("\n", "\r\n"),
        LAYOUT.replace("files", "Files").replace("fields", "FIELDS").replace("xyz", "XYZ").replace("scan", "/Scan"),
        LAYOUT.replace('"{site}/{id}.h5"', r"'.\{site}\{id}.H5'"),
    ],
)
def test_a_layout_as_people_type_it(tmp_path, text):
    write_h5(tmp_path / "north/a.h5", scan=VOLUME)
    (tmp_path / "dataset.toml").write_text(LAYOUT)
    clean = info(tmp_path)
    (tmp_path / "dataset.toml").write_bytes(text.encode())
    assert info(tmp_path) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("axes", "axis", "dataset.toml:4: unknown key `axis`; did you mean `axes`?"),
        ('"xyz"', '"xyzc"', 'dataset.toml:4: north/a.h5: /scan has the shape 6×7×8, which does not fit axes = "xyzc"'),
        ('"xyz"', '"xyz"\nspacing = [1, 2]', "dataset.toml:5: `spacing` has 2 numbers"),
        ('"xyz"', '"xyz"\nrole = "label"', "dataset.toml:5: unknown role `label`; did you mean `labels`?"),
        ("{id}", "{name}", "dataset.toml:2: `files` must contain {id}"),
        (".h5", ".hdf", "dataset.toml:2: no file fits this pattern"),
        ('"scan"', '"data"', "a.h5: there is no /data for the `image` field; the file holds /scan"),
        ('"scan"', "scan", "dataset.toml:3: "),
        ("[fields", "version = 2\nnew = 1\n[fields", "dataset.toml:1: this patchlens reads version 1, not 2"),
    ],
)
def test_a_mistake_in_a_layout_has_its_line(tmp_path, old, new, message):
    write_h5(tmp_path / "north/a.h5", scan=VOLUME)
    (tmp_path / "dataset.toml").write_text(LAYOUT.replace(old, new))
    assert message in refusal("info", tmp_path)


def test_odd_guesses_and_useless_spacings_are_noted(tmp_path):
    with h5py.File(write_h5(tmp_path / "a.h5", raw=VOLUME), "r+") as file:
        file["raw"].attrs["spacing"] = [0, 1, 1]
    write_h5(tmp_path / "b.h5", raw=VOLUME[:4])
    assert info(tmp_path)["notes"][1:] == [
        "the spacing [0.0, 1.0, 1.0] does not fit `image` and is ignored, in a",
        "the axes of `image` are taken as cyx, not zyx, in b",
    ]
