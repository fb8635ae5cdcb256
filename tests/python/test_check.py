"""`patchlens check`, and that `run` refuses the same damage."""

import json
import shutil

import h5py
import numpy as np
import pytest
from conftest import encoded, flip_bit, pack, patchlens, photo, refusal, write, write_h5

IMAGE = np.random.default_rng(0).random((70, 40, 30), "f4")


def problems(store, *flags):
    return "\n".join(json.loads(patchlens("check", store, "--json", *flags, status=1).stdout)["problems"])


@pytest.fixture
def source(tmp_path):
    for name in "ab":
        write_h5(tmp_path / f"set/train/{name}.h5", image=IMAGE, mask=(IMAGE > 0.5).astype("u1"), label=[3, 4])
    return tmp_path / "set"


DAMAGES = {
    "fails its checksum": lambda path: flip_bit(path, path.stat().st_size // 3),
    "index fails its checksum": lambda path: flip_bit(path, -9),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_shard_is_caught_by_check_and_by_run(source, tmp_path, damage):
    store, recipe = pack(source), write(tmp_path / "all.toml", "version = 1")
    for shard in ("samples/b/image/0/c.0.0.0", "samples/a/image/labels/mask/0/c.0.0.0"):
        path = shutil.copytree(store, tmp_path / shard[8]) / "segments/0" / shard
        DAMAGES[damage](path)
        for said in (problems(tmp_path / shard[8]), refusal("run", tmp_path / shard[8], "--recipe", recipe)):
            assert f"{path}: " in said
            assert damage in said


@pytest.mark.parametrize("flags", [[], ["--layout=tree"]])
def test_no_file_of_a_store_can_change_or_go_unnoticed(source, flags):
    write(source / "notes.txt", "")
    (source / "train/b.h5").unlink()
    store, rng = pack(source, *flags), np.random.default_rng(0)
    patchlens("check", store)
    for path in [path for path in store.rglob("*") if path.is_file()]:
        data = path.read_bytes()
        flip_bit(path, rng.integers(len(data)))
        patchlens("check", store, status=1)
        path.unlink()
        patchlens("check", store, status=1)
        path.write_bytes(data)
    shard = next(store.rglob("c.0.0.0"))
    shutil.copy(shard, shard.with_name("c.0.0.1"))
    shard.with_name("zarr.json").parent.joinpath(".DS_Store").touch()
    assert problems(store).endswith("c.0.0.1: this shard is not the store's; delete it")


@pytest.mark.parametrize(
    ("name", "old", "new"), [("", '"samples":2', '"samples":1'), ("segments/0", '"start":2', '"start":0')]
)
def test_run_refuses_changed_metadata(source, name, old, new):
    path = pack(source) / name / "zarr.json"
    path.write_text(path.read_text().replace(old, new))
    assert "fails its checksum" in refusal("run", f"{source}.zarr", "--recipe=volume-patches", "--set=shape=8")


def test_against_finds_one_changed_value(source):
    store = pack(source)
    assert "of 2 samples" in patchlens("check", store, "--against", source).stdout
    with h5py.File(source / "train/b.h5", "r+") as file:
        file["mask"][69, 3, 29] = 7
    with h5py.File(source / "train/a.h5", "r+") as file:
        del file["label"]
        file["label"] = np.array([3, 4], "i4")
    assert problems(store, "--against", source).splitlines() == [
        "a: `label` is int32 2, but int64 2 in the store",
        f"b: `mask` is 7 at [69, 3, 29], but {int(IMAGE[69, 3, 29] > 0.5)} in the store",
    ]


def test_against_compares_columns_and_image_files(tmp_path):
    for name in "ab":
        write(tmp_path / f"set/{name}.png", encoded(photo(9, 9)))
    write(tmp_path / "set/metadata.csv", "file_name,n\na,1\nb,2")
    store = pack(tmp_path / "set")
    write(tmp_path / "set/metadata.csv", "file_name,n\na,5\nb,2")
    flip_bit(tmp_path / "set/b.png", -1)
    first, second = problems(store, "--against", tmp_path / "set").splitlines()
    assert (first, second[:14]) == ('a: its `n` is "5", but "1" in the store', "b: `image` is ")


def test_against_tells_what_was_left_out_from_what_is_missing(source, tmp_path):
    with h5py.File(source / "train/a.h5", "r+") as file:
        file["notes/dose"], file["image"].attrs["scanner"] = [1.0], "x"
    write(source / "README", "")
    said = patchlens("pack", source, "-o", tmp_path / "out", "--where=id=a").stderr
    assert all(words in said for words in ("no field uses README", "no field uses /notes/dose", "/image@scanner"))
    assert json.loads((tmp_path / "out/left_out/zarr.json").read_text())["attributes"]["patchlens"] == {
        "files": ["README"],
        "arrays": {"/notes/dose": ["a"]},
        "attributes": {"/image@scanner": ["a"]},
        "skipped": [],
        "unselected": ["b"],
    }
    said = patchlens("check", tmp_path / "out", "--against", source).stderr
    assert "does not hold b, which its pack left out" in said
    assert "does not hold README, /notes/dose, /image@scanner" in said
    write_h5(source / "train/c.h5", image=IMAGE)
    assert "the store lacks c" in problems(tmp_path / "out", "--against", source)


def change_value(file):
    file["numbers"][3, 1] = 9


def clear_chunk(file):
    file["numbers"][:] = 0


def change_text(file):
    file["table"][1] = (1, "y")


def change_list(file):
    file["lists"][0] = [1, 3]


CHANGES = {
    "/numbers: its values differ": change_value,
    "/numbers: the store has values": clear_chunk,
    "/table: its values differ": change_text,
    "/lists: its values differ": change_list,
    "/numbers: it is int16 6×2": lambda file: file["numbers"].resize(6, 0),
    "/: its attributes differ": lambda file: file.attrs.modify("a", 2),
    "/new: it is not in the store": lambda file: file.create_group("new"),
    "/link: it is a link": lambda file: file.update(link=h5py.SoftLink("/no")),
    "lacks /numbers": lambda file: file.pop("numbers"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_against_finds_any_change_to_a_tree(tmp_path, change):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("numbers", data=np.ones((5, 2), "i2"), maxshape=(None, 2))
        file["table"], file.attrs["a"] = np.array([(1, "x")] * 2, [("n", "i1"), ("t", h5py.string_dtype())]), 1
        file.create_dataset("lists", (1,), h5py.vlen_dtype("i1"))[0] = [1, 2]
    store = pack(tmp_path / "a.h5", "--layout=tree")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        CHANGES[change](file)
    assert change in problems(store, "--against", tmp_path / "a.h5")


@pytest.mark.parametrize("flags", [[], ["--layout=tree"]])
def test_what_was_skipped_is_missed_once_it_can_be_read(source, flags):
    with h5py.File(source / "train/b.h5", "w") as file:
        file["image"] = h5py.ExternalLink("more/data.bin", "x")
    store = pack(source, "--skip-unsupported", *flags)
    patchlens("check", store, "--against", source)
    write_h5(source / "train/more/data.bin", x=IMAGE)
    assert "`pack --resume`" in problems(store, "--against", source)


def test_files_that_no_row_names_are_left_out_by_name(tmp_path):
    for name in "ab":
        write(tmp_path / f"set/{name}.png", encoded(photo(9, 9)))
    write(tmp_path / "set/metadata.csv", "file_name\na")
    assert "does not hold b.png" in patchlens("check", pack(tmp_path / "set"), "--against", tmp_path / "set").stderr
