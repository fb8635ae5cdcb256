"""`--resume` on a finished store: what is new is added, and nothing is lost."""

import shutil
import tarfile

import numpy as np
import pytest
import zarr
from conftest import (
    encoded,
    examples,
    files_of,
    ids,
    info,
    pack,
    patchlens,
    photo,
    refusal,
    same,
    volume,
    write,
    write_h5,
    write_tar,
)


def test_resuming_redoes_only_what_changed_and_drops_nothing(source):
    store = pack(source)
    shard = "segments/*/samples/s9/image/0/c.0.0.0"
    before, inode = files_of(store), next(store.glob(shard)).stat().st_ino
    assert "Packed 0 samples" in patchlens("pack", source, "-o", store, "--resume").stdout
    assert files_of(store) == before
    (source / "s1.h5").unlink()
    write_h5(source / "s5.h5", image=volume(50), label=50)
    write_h5(source / "s3.h5", image=volume(3), label=3, mask=np.ones((40, 20, 20), "u1"))
    said = patchlens("pack", source, "-o", store, "--resume").stdout
    assert "4 samples: 1 new, 1 changed, 1 packed before, 1 kept" in said
    assert [path.stat().st_ino for path in store.glob(shard)] == [inode]
    got = examples(store, recipe="version = 1")
    assert [(e["id"], e["label"], "mask" in e) for e in got] == [
        ("s1", 1, False),
        ("s3", 3, True),
        ("s5", 50, False),
        ("s9", 9, False),
    ]
    for example in got:
        same(example["image"], volume(int(example["label"])))
    assert "the source lacks s1" in patchlens("check", store, "--against", source).stderr
    assert len(list(store.glob("segments/*/zarr.json"))) == 2


def test_shard_after_shard(tmp_path):
    store, shards = tmp_path / "out.zarr", {"a": {"2": b'{"n": 1}', "30": b'{"n": 2}'}, "b": {"4": b'{"w": "x"}'}}
    for name, samples in shards.items():
        members = {f"{key}.png": encoded(photo(9, 9, int(key))) for key in samples}
        shard = write_tar(tmp_path / f"set/{name}.tar", members | {f"{key}.json": v for key, v in samples.items()})
        patchlens("pack", shard, "-o", store, "--resume")
        patchlens("check", store, "--against", shard)
        shard.unlink()
    got = examples(store, recipe="version = 1")
    assert [(e["id"], e["shard"], e["w"]) for e in got] == [("2", "a", ""), ("4", "b", "x"), ("30", "a", "")]
    same([example["n"] for example in got], np.array([1, np.nan, 2]))
    same(got[1]["image"], np.asarray(photo(9, 9, 4)))

    before = files_of(store)
    other = write_tar(tmp_path / "set/c.tar", {"4.png": encoded(photo(9, 9, 0))})
    assert "another sample with the same id" in refusal("pack", other, "-o", store, "--resume")
    assert files_of(store) == before
    renamed = write_tar(tmp_path / "set/d.tar", {"4.png": encoded(photo(9, 9, 4))})
    assert "Packed 0 samples" in patchlens("pack", renamed, "-o", store, "--resume").stdout


def test_a_table_may_name_files_that_have_gone_or_not_come(tmp_path):
    table, command = tmp_path / "set/metadata.csv", ["pack", tmp_path / "set", "-o", tmp_path / "out.zarr", "--resume"]
    write(table, "file_name,n\na.png,1\nb.png,2")
    first = write(tmp_path / "set/a.png", encoded(photo(9, 9)))
    assert "no files yet for b" in patchlens(*command).stderr
    first.rename(tmp_path / "set/b.png")
    patchlens(*command)
    write(table, "file_name,n\na.png,1\nb.png,20")
    assert "1 with new cells" in patchlens(*command).stdout
    write(table, "file_name\nb.png")
    patchlens(*command)
    assert [(e["id"], e["n"]) for e in examples(tmp_path / "out.zarr", recipe="version = 1")] == [("a", 1), ("b", 20)]


def test_a_sample_that_has_lost_one_of_its_files_is_kept_whole(tmp_path):
    for name in ("images/a", "masks/a", "images/b", "masks/b"):
        write(tmp_path / f"set/{name}.png", encoded(photo(9, 9).convert("L")))
    store = pack(tmp_path / "set")
    (tmp_path / "set/masks/a.png").unlink()
    assert "1 kept" in patchlens("pack", tmp_path / "set", "-o", store, "--resume").stdout
    (tmp_path / "set/masks/b.png").unlink()
    assert "2 kept" in patchlens("pack", tmp_path / "set", "-o", store, "--resume").stdout
    assert info(store)["fields"]["mask"]["forms"][0]["samples"] == 2


def test_a_tree_is_added_to_file_by_file(source):
    store = pack(source, "--layout=tree")
    inode = (store / "s9.h5/image/c.0.0.0").stat().st_ino
    (source / "s1.h5").unlink()
    write_h5(source / "s5.h5", image=volume(50), label=50)
    write_h5(source / "more/s3.h5", x=3)
    assert "1 new, 1 changed, 1 packed before, 1 kept" in patchlens("pack", source, "-o", store, "--resume").stdout
    group = zarr.open_group(store, mode="r")
    assert [group[path][...] for path in ("s1.h5/label", "s5.h5/label", "more/s3.h5/x")] == [1, 50, 3]
    assert (store / "s9.h5/image/c.0.0.0").stat().st_ino == inode
    patchlens("check", store, "--against", source)
    write_h5(source / "s5.h5", label=5)
    assert "no longer gives /image" in refusal("pack", source, "-o", store, "--resume")
    assert "another source" in refusal("pack", source / "s9.h5", "-o", store, "--resume", status=2)


def test_a_store_goes_on_only_with_its_own_layout(source):
    store, layout = pack(source), source / "dataset.toml"
    assert "another layout" in refusal("pack", source, "-o", store, "--resume", "--layout=tree", status=2)
    patchlens("init", source, "-o", layout)
    patchlens("pack", source, "-o", store, "--resume")
    write(layout, 'fields.x = { files = "{id}.h5", path = "image" }')
    assert "another layout" in refusal("pack", source, "-o", store, "--resume", status=2)


@pytest.mark.parametrize("flags", [[], ["--layout=tree"]])
def test_the_same_names_in_another_folder_replace_nothing(source, tmp_path, flags):
    store, moved = pack(source, *flags), shutil.copytree(source, tmp_path / "moved/set")
    assert "3 packed before" in patchlens("pack", moved, "-o", store, "--resume").stdout
    other = write_h5(tmp_path / "other/set/s1.h5", image=volume(2), label=1).parent
    assert "another" in refusal("pack", other, "-o", store, "--resume")
    patchlens("check", store, "--against", source)


def test_a_changed_sample_may_not_lose_a_field(source):
    store = pack(source)
    write_h5(source / "s1.h5", image=volume(1))
    assert "s1: it no longer has `label`" in refusal("pack", source, "-o", store, "--resume")


def test_rows_that_name_one_file(tmp_path):
    write(tmp_path / "set/a.png", encoded(photo(9, 9)))
    table, command = tmp_path / "set/metadata.csv", ["pack", tmp_path / "set", "-o", tmp_path / "out", "--resume"]
    for questions in ("p", "pq", "pqr"):
        write(table, "file_name,text\n" + "".join(f"a.png,{text}\n" for text in questions))
        patchlens(*command)
        assert "".join(example["text"] for example in examples(tmp_path / "out", recipe="version = 1")) == questions
    write(table, "file_name,text\na.png,s\na.png,t")
    assert "the store has other rows with these ids" in refusal(*command)


def test_a_file_of_rows_for_each_split(tmp_path):
    for split in ("train", "val"):
        path = write_h5(tmp_path / f"{split}.h5", images=volume(len(split), (2, 20, 20)))
        patchlens("pack", path, "-o", tmp_path / "out", "--resume")
        path.unlink()
    assert ids(tmp_path / "out") == ["train/0", "train/1", "val/0", "val/1"]


def test_a_name_that_a_tar_file_repeats_is_noted(tmp_path):
    path = write_tar(tmp_path / "a.tar", {"0.png": encoded(photo(9, 9))})
    with tarfile.open(path, "a") as tar:
        tar.add(write(tmp_path / "0.png", encoded(photo(9, 9, 1))), "0.png")
    assert "no field uses a.tar/0.png.~" in patchlens("pack", path, "-o", tmp_path / "out").stderr
