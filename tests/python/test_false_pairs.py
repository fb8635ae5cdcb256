"""Folders whose names only suggest masks, classes or splits are not taken for them."""

import numpy as np
import pytest
from conftest import columns, contents, encoded, info, patchlens, same, write, write_tar


def photograph(name):
    return np.random.default_rng(list(name.encode())).integers(0, 256, (24, 32, 3), "u1")


def photographs(top, *names):
    for name in names:
        write(top / name, encoded(photograph(name), "TIFF" if name.endswith(".tif") else "PNG"))
    return top


@pytest.mark.parametrize(
    "names",
    [
        ("photos/#.png", "mask/#.png", "hat/#.png"),
        ("original/#.tif", "gt/#.tif"),
        ("faces/person#.png", "faces/person#_mask.png"),
        ("faces/img_#.png", "faces/mask_#.png"),
        ("shop/bottle.png", "shop/wine_label.png"),
    ],
)
def test_photographs_are_not_taken_for_masks(tmp_path, names):
    files = {name.replace("#", number) for name in names for number in "12"}
    described = info(photographs(tmp_path, *files))
    assert (described["layout"], described["samples"]) == ("image-folders", len(files))


def test_a_mask_with_a_colour_for_each_of_many_instances_is_still_a_mask(tmp_path):
    mask = photograph("instances").repeat(4, 0).repeat(4, 1)
    write(photographs(tmp_path, "image/0.png") / "label/0.png", encoded(mask))
    same(contents(tmp_path)["0"]["mask"], mask)


@pytest.mark.parametrize("folder", ["target", "gt"])
def test_init_pairs_photographs_as_images(tmp_path, folder):
    photographs(tmp_path, *(f"{name}/{number}.png" for name in ("input", folder) for number in "12"))
    assert any(f"may be masks as images: {folder}/1.png" in note for note in info(tmp_path)["notes"])
    patchlens("init", tmp_path, "-o", tmp_path / "dataset.toml")
    assert info(tmp_path)["fields"]["target"]["role"] == "image"
    for number, sample in zip("12", contents(tmp_path).values(), strict=True):
        same(sample["image"], photograph(f"input/{number}.png"))
        same(sample["target"], photograph(f"{folder}/{number}.png"))


@pytest.mark.parametrize("mask", ["target/1.png", "semantic/1.png", "ManualMask/left/1.png", "input/1_msk.png"])
def test_more_names_of_masks_raise_a_doubt(tmp_path, mask):
    write(photographs(tmp_path, "input/1.png") / mask, encoded(np.eye(24, 32, dtype="u1")))
    assert any(f"may be masks as images: {mask}" in note for note in info(tmp_path)["notes"])


def test_init_prefers_the_folder_that_is_named_after_images(tmp_path):
    for folder in ("depth", "instance", "semantic"):
        write(tmp_path / folder / "1.png", encoded(np.eye(24, 32, dtype="u1")))
    patchlens("init", photographs(tmp_path, "image_2/1.png"), "-o", tmp_path / "dataset.toml")
    same(contents(tmp_path)["1"]["image"], photograph("image_2/1.png"))


def test_target_beside_its_opposite_is_a_class(tmp_path):
    assert not any("masks" in note for note in info(photographs(tmp_path, "target/1.png", "non_target/1.png"))["notes"])


@pytest.mark.parametrize(
    "names",
    [
        ("images/cat/1.png", "images/dog/2.png", "docs/teaser.png"),
        ("training_set/cat/1.png", "test_set/dog/2.png"),
        ("cars_train/audi/1.png", "cars_test/audi/2.png"),
        ("Training Images/cat/1.png", "Testing Images/dog/2.png"),
        ("trainset/cat/1.png", "TestData/dog/2.png"),
        ("train_data/cat/1.png", "holdout/cat/2.png", "more/dog/3.png"),
        ("gallery/ann/1.png", "query/bob/2.png"),
        ("images_background/Latin/1.png", "images_evaluation/Greek/2.png"),
        ("cells/ill/1.png", "cells/well/2.png", "cells/cells/ill/1.png"),
        ("fold1/cat/1.png", "fold2/dog/2.png"),
        ("set/part_1/cat/1.png", "set/part_2/dog/2.png"),
        ("train_set/images/cat/1.png", "test_set/images/dog/2.png"),
    ],
)
def test_a_folder_that_only_holds_classes_is_no_class(tmp_path, names):
    labels = {id_: cells["label"] for id_, cells in columns(photographs(tmp_path, *names)).items()}
    assert labels == {name.removesuffix(".png"): name.split("/")[-2] for name in names}


@pytest.mark.parametrize("other", ["test1", "public"])
def test_train_beside_a_held_out_folder_is_a_split_and_no_class(tmp_path, other):
    cells = columns(photographs(tmp_path, "train/1.png", f"{other}/2.png"))["train/1"]
    assert (cells["split"], cells.get("label", "")) == ("train", "")


@pytest.mark.parametrize("extra", ["dev.txt", "eval.txt"])
def test_a_further_list_takes_no_sample_from_its_split(tmp_path, extra):
    photographs(tmp_path, "a.png", "b.png")
    for name, text in {"train.txt": "a", "val.txt": "b", extra: "a\nb"}.items():
        write(tmp_path / name, text)
    assert columns(tmp_path) == {"a": {"split": "train"}, "b": {"split": "val"}}


@pytest.mark.parametrize("keys", [("1600.25", "1600.50"), ("a.v1", "b.v2")])
def test_keys_with_a_number_after_a_dot_stay_apart(tmp_path, keys):
    members = {f"{key}.{side}.png": encoded(photograph(key + side)) for key in keys for side in ("left", "right")}
    shard = write_tar(tmp_path / "0.tar", members | {f"{key}.cls": b"%d" % n for n, key in enumerate(keys)})
    got = contents(shard)
    assert {key: sample["cls"].item() for key, sample in got.items()} == {key: n for n, key in enumerate(keys)}
    same(got[keys[1]]["right"], photograph(keys[1] + "right"))


def test_numbered_views_of_one_key_stay_one_sample(tmp_path):
    members = {f"k.{end}.png": encoded(photograph(end)) for end in ("0", "0.depth", "1", "1.depth")}
    assert list(contents(write_tar(tmp_path / "0.tar", members | {"k.0.txt": b"a", "k.1.txt": b"b"}))) == ["k"]
