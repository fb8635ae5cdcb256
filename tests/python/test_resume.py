"""Packs that are killed, run out of room, or are done in parts."""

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
    ids,
    pack,
    patchlens,
    photo,
    refusal,
    same,
    volume,
    write,
    write_h5,
)

KINDS = {"samples": [], "tree": ["--layout=tree"]}


def digests(store):
    return {name: hashlib.md5(data).digest() for name, data in files_of(store).items()}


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
    assert "is to replace it" in refusal("pack", source, "-o", store, "--resume", status=2)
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


def test_a_merge_takes_only_what_the_parts_were_given(source, tmp_path):
    command = ["pack", source, "-o", tmp_path / "out.zarr"]
    patchlens(*command, "--part=1/2")
    patchlens(*command, "--part=2/2", "--where=id!=s1")
    assert "different sources or flags" in refusal(*command, "--merge")
    patchlens(*command, "--part=1/2", "--where=id!=s1")
    assert "an earlier pack left s1" in refusal(*command, "--merge")
    patchlens(*command, "--merge", "--overwrite")
    assert ids(tmp_path / "out.zarr") == ["s5", "s9"]


def test_the_merge_of_a_tree_needs_its_source(source, tmp_path):
    command = ["pack", source, "-o", tmp_path / "out.zarr"]
    patchlens(*command, "--part=1/1", "--layout=tree")
    (source / "s5.h5").unlink()
    assert "now lacks s5.h5" in refusal(*command, "--merge")
