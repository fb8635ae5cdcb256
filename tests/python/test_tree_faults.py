"""Packs of a tree whose output cannot be written, or whose store is damaged."""

import json
import resource
import signal

import numpy as np
from conftest import files_of, pack, patchlens, refusal, write, write_h5


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


def test_a_part_that_cannot_write_fails_and_is_not_merged(tmp_path):
    source = write_h5(tmp_path / "a.h5", noise=np.random.default_rng(0).random((300, 300)))
    command = ["pack", source, "-o", tmp_path / "out.zarr"]
    failed = patchlens(*command, "--layout=tree", "--part=1/1", status=1, preexec_fn=limit_file_size)
    assert "too large" in failed.stderr
    assert "no part of it has been packed" in refusal(*command, "--merge", status=2)


def test_a_store_of_one_file_that_lists_no_file_is_resumed(tmp_path):
    source = write_h5(tmp_path / "a.h5", values=[1, 2, 3])
    store = pack(source, "--layout=tree")
    whole = files_of(store)
    root = json.loads(whole["zarr.json"])
    root["attributes"]["patchlens"]["tree"]["files"] = []
    root["attributes"]["patchlens"]["checksum"] = None
    write(store / "zarr.json", json.dumps(root))
    pack(source, "--layout=tree", "--resume")
    assert files_of(store) == whole
