"""Packs that are killed, run out of room, are done in parts, or add to a store."""

import fcntl
import hashlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
import zarr
from conftest import (
    BINARY,
    encoded,
    examples,
    files_of,
    flip_bit,
    info,
    pack,
    patchlens,
    photo,
    refusal,
    same,
    write,
    write_h5,
    write_tar,
)

KINDS = {"samples": [], "tree": ["--layout=tree"]}


def digests(store):
    return {name: hashlib.md5(data).digest() for name, data in files_of(store).items()}


def volume(seed, shape=(40, 20, 20)):
    return np.random.default_rng(seed).random(shape, "f4")


def ids(store):
    return [example["id"] for example in examples(store, recipe="outputs = []")]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Two segments, the first of several pieces, and what an undisturbed pack of each kind makes of them."""
    folder = tmp_path_factory.mktemp("resume") / "set"
    for n in range(36):
        image = volume(n, (100, 100, 100) if n % 3 == 0 else (40, 30, 20))
        write_h5(folder / f"s{n}.h5", image=image, mask=(image > 0.9).astype("u1"), label=n)
    write_h5(folder / "s9.h5", image=volume(9, (200, 250, 220)), label=9)
    expected = {}
    for kind, flags in KINDS.items():
        started = time.monotonic()
        patchlens("pack", folder, "-o", folder.parent / kind, *flags)
        expected[kind] = digests(folder.parent / kind), time.monotonic() - started
    return folder, expected


@pytest.fixture
def source(tmp_path):
    for n in (1, 5, 9):
        write_h5(tmp_path / f"set/s{n}.h5", image=volume(n), label=n)
    return tmp_path / "set"


@pytest.mark.parametrize("kind", KINDS)
def test_a_pack_that_is_killed_and_resumed_equals_one_that_ran_through(large, tmp_path, kind):
    (expected, seconds), rng = large[1][kind], np.random.default_rng(0)
    command, refused = ["pack", large[0], "-o", tmp_path / "out.zarr", "--resume", *KINDS[kind]], 0
    for _ in range(4):
        for _ in range(3):
            with subprocess.Popen([BINARY, *command], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as running:
                time.sleep(rng.uniform(0, 0.6 * seconds))
                running.kill()
            if (tmp_path / "out.zarr").exists():
                assert digests(tmp_path / "out.zarr") == expected
            elif (tmp_path / "out.zarr.unfinished").exists():
                refused += "has not finished" in refusal("info", tmp_path / "out.zarr")
        patchlens(*command)
        assert digests(tmp_path / "out.zarr") == expected
        assert [path.name for path in tmp_path.iterdir()] == ["out.zarr"]
        shutil.rmtree(tmp_path / "out.zarr")
    assert refused


def no_room():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000,) * 2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pack_that_cannot_write_keeps_what_it_has(large, tmp_path, kind):
    command = ["pack", large[0], "-o", tmp_path / "out.zarr", *KINDS[kind]]
    said = patchlens(*command, status=1, preexec_fn=no_room).stderr
    assert "cannot write" in said
    assert "--resume" in said
    with pytest.raises(zarr.errors.GroupNotFoundError):
        zarr.open_group(tmp_path / "out.zarr.unfinished", mode="r")
    assert "has not finished" in refusal("info", shutil.copytree(tmp_path / "out.zarr.unfinished", tmp_path / "copy"))
    assert "an unfinished pack is there" in refusal(*command, status=2)
    assert re.search(r"\d packed before", patchlens(*command, "--resume").stdout)
    assert digests(tmp_path / "out.zarr") == large[1][kind][0]


def test_what_was_packed_before_a_stop_outlives_its_source(large, tmp_path):
    source = shutil.copytree(large[0], tmp_path / "set")
    command = ["pack", source, "-o", tmp_path / "out.zarr", "--resume"]
    patchlens(*command, status=1, preexec_fn=no_room)
    for name in ("s0", "s20"):
        (source / f"{name}.h5").unlink()
    assert "s20 left the source before being packed" in patchlens(*command).stderr
    assert ids(tmp_path / "out.zarr") == [f"s{n}" for n in range(36) if n != 20]
    same(examples(tmp_path / "out.zarr", "--limit=1", recipe='outputs = ["image"]')[0]["image"], volume(0, (100,) * 3))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [1, 5])
def test_parts_side_by_side_equal_one_pack(large, tmp_path, kind, count):
    command = ["pack", large[0], "-o", tmp_path / "out.zarr"]
    parts = [subprocess.Popen([BINARY, *command, *KINDS[kind], f"--part={n}/{count}"]) for n in range(2, count + 1)]
    assert [part.wait() for part in parts] == [0] * len(parts)
    if parts:
        assert f"part 1 of {count} has not finished" in refusal(*command, "--merge")
    patchlens(*command, *KINDS[kind], f"--part=1/{count}")
    assert "has not finished" in refusal("check", tmp_path / "out.zarr")
    shards = {path.stat().st_ino for path in tmp_path.rglob("c.*") if path.stat().st_size > 1_000_000}
    patchlens(*command, "--merge")
    assert digests(tmp_path / "out.zarr") == large[1][kind][0]
    assert {path.stat().st_ino for path in tmp_path.rglob("c.*") if path.stat().st_size > 1_000_000} == shards


def test_parts_of_small_samples_merge_without_their_source(tmp_path):
    for n in range(7):
        write(tmp_path / f"set/{n}.png", encoded(photo(9, 9, n)))
    write(tmp_path / "set/metadata.csv", "file_name,n\n" + "".join(f"{n // 2}.png,{n}\n" for n in range(14)))
    expected, command = files_of(pack(tmp_path / "set")), ["pack", tmp_path / "set", "-o", tmp_path / "out.zarr"]
    for n in range(1, 10):
        patchlens(*command, f"--part={n}/9")
    shutil.rmtree(tmp_path / "set")
    patchlens(*command, "--merge")
    assert files_of(tmp_path / "out.zarr") == expected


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
    assert "is another sample with the same id" in refusal("pack", other, "-o", store, "--resume")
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
    assert "Packed 0 samples" in patchlens(*command).stdout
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


def test_unreadable_samples_are_all_listed_or_skipped(source, tmp_path):
    write(source / "s2.h5", "")
    write_h5(source / "s7.h5", other=[1])
    damaged = write_h5(source / "s6.h5", {"compression": "gzip"}, image=volume(6))
    with h5py.File(damaged) as file:
        chunk = file["image"].id.get_chunk_info(0)
    flip_bit(damaged, chunk.byte_offset + 9)
    command = ["pack", source, "-o", tmp_path / "out.zarr"]
    assert re.findall(r"(?m)^  (\w+): ", patchlens(*command, status=1).stderr) == ["s2", "s7"]
    assert re.findall(r"skipped: (\w+): ", patchlens(*command, "--skip-unsupported").stderr) == ["s2", "s7", "s6"]
    assert ids(tmp_path / "out.zarr") == ["s1", "s5", "s9"]
    assert "does not hold s2, s6, s7" in patchlens("check", tmp_path / "out.zarr", "--against", source).stderr
    write_h5(damaged, image=volume(6))
    patchlens(*command, "--skip-unsupported", "--resume")
    left_out = json.loads((tmp_path / "out.zarr/left_out/zarr.json").read_text())["attributes"]["patchlens"]
    assert [loss["path"] for loss in left_out["skipped"]] == ["s2", "s7"]


def test_an_output_is_replaced_only_if_it_is_a_store_and_only_by_a_whole_one(large, source, tmp_path):
    store = pack(source)
    assert "--overwrite" in refusal("pack", source, "-o", store, status=2)
    for flag in ("--overwrite", "--resume"):
        assert "never replaced" in refusal("pack", source, "-o", source, flag, status=2)
    before = files_of(store)
    patchlens("pack", large[0], "-o", store, "--overwrite", status=1, preexec_fn=no_room)
    assert files_of(store) == before
    patchlens("pack", large[0], "-o", store, "--resume")
    assert digests(store) == large[1]["samples"][0]
    inside = source.rename(store / "originals")
    assert "the source is inside it" in refusal("pack", inside, "-o", store, "--overwrite", status=2)
    assert (inside / "s1.h5").exists()


@pytest.mark.parametrize(
    ("name", "mode", "flags"),
    [
        ("lock", fcntl.LOCK_EX, []),
        ("lock", fcntl.LOCK_EX, ["--part=1/2"]),
        ("lock", fcntl.LOCK_SH, ["--overwrite"]),
        ("lock-1", fcntl.LOCK_EX, ["--part=1/2"]),
    ],
)
def test_two_packs_cannot_write_one_output(source, tmp_path, name, mode, flags):
    write(tmp_path / "set.zarr.unfinished/lock", "")
    with open(tmp_path / f"set.zarr.unfinished/{name}", "w") as lock:
        fcntl.flock(lock, mode)
        assert "another pack is writing" in refusal("pack", source, "-o", tmp_path / "set.zarr", *flags)
        assert os.path.exists(lock.name)
    pack(source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["set", "set.zarr"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_dry_run_estimates_the_size_and_writes_nothing(large, tmp_path, kind):
    said = patchlens("pack", large[0], "-o", tmp_path / "new/out.zarr", "--dry-run", *KINDS[kind]).stdout
    stored = sum(map(len, files_of(large[0].parent / kind).values()))
    assert float(re.search(r"about ([\d.]+) MB", said)[1]) == pytest.approx(stored / 1e6, rel=0.2)
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_fails_if_there_is_no_room(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("image", (10**5,) * 3, "f4", fillvalue=np.pi)
    done = patchlens("pack", tmp_path / "a.h5", "-o", tmp_path / "out", "--dry-run", "--codec=none", status=1)
    assert "would not fit" in done.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_a_chunk_that_is_past_the_memory_limit(tmp_path, kind):
    write_h5(tmp_path / "a.h5", {"chunks": (300,) * 3, "compression": "lzf"}, image=np.zeros((300,) * 3, "i2"))
    command = ["pack", tmp_path / "a.h5", "-o", tmp_path / "out", *KINDS[kind]]
    assert "216 MB of memory; raise --memory" in refusal(*command, "--memory=100MB", status=2)
