"""Sources on a web server and on a mock of the hub, from the command line."""

import json
import os
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import h5py
import numpy as np
import pytest
import zarr
from conftest import examples, h5_bytes, patchlens, refusal, same, viewer, volume, write, write_h5, write_ome, write_tar
from servers import hub, serve

ALL = "version = 1"


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("HF_", "HUGGING_FACE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def assert_same_examples(url, path, *flags):
    for ours, theirs in zip(examples(url, *flags, recipe=ALL), examples(path, recipe=ALL), strict=True):
        assert ours.keys() == theirs.keys()
        for key in ours:
            same(ours[key], theirs[key])


@pytest.fixture
def shards(tmp_path):
    for shard in range(3):
        members = {f"s{n}.h5": h5_bytes(image=volume(n, (40, 40, 40))) for n in range(4 * shard, 4 * shard + 4)}
        write_tar(tmp_path / f"set/data/00{shard}.tar", members)
    write(tmp_path / "set/train.txt", "\n".join(f"s{n}" for n in range(0, 12, 2)))
    write(tmp_path / "set/val.txt", "\n".join(f"s{n}" for n in range(1, 12, 2)))
    return tmp_path / "set"


def test_a_url_gives_what_the_files_do(tmp_path, shards):
    write_h5(tmp_path / "one/a b%.h5", {"compression": "gzip"}, image=volume(0))
    write_ome(tmp_path / "a.zarr", "0.4")
    with serve(tmp_path) as site:
        for url, path in (("set/", "set"), ("one/a%20b%25.h5?signature=secret", "one"), ("a.zarr", "a.zarr")):
            assert_same_examples(f"{site.url}/{url}", tmp_path / path)
        patchlens("pack", f"{site.url}/set", "-o", tmp_path / "set.zarr")
        patchlens("check", tmp_path / "set.zarr", "--against", f"{site.url}/set")
        assert_same_examples(f"{site.url}/set.zarr", shards)
        patchlens("pack", f"{site.url}/one/a%20b%25.h5?signature=secret", "-o", tmp_path / "one.zarr")
        assert "secret" not in (tmp_path / "one.zarr/zarr.json").read_text()
        site.lists = False
        assert_same_examples(f"{site.url}/a.zarr", tmp_path / "a.zarr")
        assert "or will not list it" in refusal("info", f"{site.url}/set/")


def test_a_patch_reads_little_of_a_file(tmp_path):
    image = np.random.default_rng(0).random((256, 256, 256), "f4")
    write_h5(tmp_path / "a.h5", image=image)
    recipe = '[[step]]\nop = "sample_patch"\nfields = ["image"]\nshape = [8, 8, 8]\norigin = [99, 7, 200]'
    with serve(tmp_path) as site:
        same(examples(f"{site.url}/a.h5", recipe=recipe)[0]["image"], image[99:107, 7:15, 200:208])
        assert site.sent < image.nbytes / 50


def test_a_remote_file_that_has_no_samples_is_listed_and_mirrored(tmp_path):
    with h5py.File(tmp_path / "any.h5", "w") as file:
        file.update({"g/x": np.arange(5), "note": "é"})
    with serve(tmp_path) as site:
        assert "/g/x: int64 5" in patchlens("info", f"{site.url}/any.h5").stdout
        patchlens("pack", f"{site.url}/any.h5", "-o", tmp_path / "any.zarr")
        patchlens("check", tmp_path / "any.zarr", "--against", f"{site.url}/any.h5")
    same(zarr.open(tmp_path / "any.zarr")["g/x"][...], np.arange(5))


def test_faults_are_retried_and_then_named(tmp_path):
    write_h5(tmp_path / "a.h5", image=volume(0, (40, 40, 40)))

    def cut(request):
        request.close_connection = True
        return request.reply(206, b"short", Content_Length=99)

    with serve(tmp_path) as site:
        url = f"{site.url}/a.h5"
        for fault, cause in ((lambda request: request.reply(503), "status 503"), (cut, "the connection failed")):
            site.intercept = lambda request, fault=fault: len(site.requests) % 2 and fault(request)
            assert_same_examples(url, tmp_path / "a.h5")
            site.intercept = fault
            assert cause in refusal("info", url)
        site.intercept, site.ranges = None, False
        assert "a.h5: the server does not serve byte ranges" in refusal("info", url)
        assert "b.h5: no such file" in refusal("info", f"{site.url}/b.h5")


def test_the_hub_is_paged_and_alone_gets_the_token(shards, monkeypatch):
    with hub(shards, "key") as (site, store):
        monkeypatch.setenv("HF_ENDPOINT", site.url)
        assert "gated; accept its terms on the hub, and set HF_TOKEN" in refusal("info", "hf://datasets/lab/set")
        assert site.requests[1]["time"] - site.requests[0]["time"] >= 1
        monkeypatch.setenv("HF_TOKEN", "key")
        assert "no such dataset" in refusal("info", "hf://datasets/lab/other")
        assert_same_examples("hf://datasets/lab/set", shards)
        assert_same_examples("hf://datasets/lab/set@main/data/001.tar", shards / "data/001.tar")
        assert {request["token"] for request in store.requests} == {None}


def test_shards_are_picked_and_their_indexes_are_kept(shards, monkeypatch):
    with hub(shards, "key") as (site, store):
        monkeypatch.setenv("HF_ENDPOINT", site.url)
        monkeypatch.setenv("HF_TOKEN", "key")
        counts = []
        for _ in range(2):
            store.requests.clear()
            done = patchlens("init", "hf://datasets/lab/set")
            counts.append(len(store.requests))
        assert counts[1] < counts[0] / 2

        store.requests.clear()
        done = patchlens("info", "hf://datasets/lab/set", "--files", "data/001.tar", "--json")
        assert json.loads(done.stdout)["columns"]["split"] == {"train": 2, "val": 2}
        (note,) = [note for note in json.loads(done.stdout)["notes"] if "no sample" in note]
        assert note.startswith("train.txt, val.txt list what is no sample in the chosen files: s0, s2, s8")
        assert {urlsplit(request["path"]).path for request in store.requests} == {"/data/001.tar"}
        assert "no file of hf://datasets/lab/set matches" in refusal(
            "info", "hf://datasets/lab/set", "--files=9*", status=2
        )

        with viewer("hf://datasets/lab/set") as url:
            with urlopen(Request(f"{url}api/data/data/002.tar", headers={"Range": "bytes=600-699"})) as answer:
                assert answer.read() == (shards / "data/002.tar").read_bytes()[600:700]
            with urlopen(f"{url}api/tar/data/002.tar") as answer:
                assert list(json.load(answer)) == ["s10.h5", "s11.h5", "s8.h5", "s9.h5"]


def test_links_that_loop_are_listed_once(tmp_path):
    with h5py.File(tmp_path / "loop.h5", "w") as file:
        file.update({"first": np.arange(3), "second": np.arange(4)})
        for name in "abcd":
            file.create_group(name)["parent"] = file["/"]
    with serve(tmp_path) as site:
        listed = json.loads(patchlens("info", f"{site.url}/loop.h5", "--layout=tree", "--json").stdout)
    assert [array["path"] for array in listed["arrays"]] == ["first", "second"]


def test_urls_as_servers_really_give_them(tmp_path):
    def refuse_what_is_absent(request):
        return not os.path.isfile(request.translate_path(request.path)) and request.reply(403)

    write_ome(tmp_path / "a.zarr", "0.4")
    write(tmp_path / "download", write_h5(tmp_path / "set_v1.0/download.h5", image=volume(0)).read_bytes())
    with serve(tmp_path) as site:
        for url in ("download", "set_v1.0"):
            assert_same_examples(f"{site.url}/{url}", tmp_path / "set_v1.0")
        assert "nope.h5: no such file" in refusal("view", f"{site.url}/nope.h5", "--no-open")
        site.intercept = lambda request: "sig=1" not in request.path and request.reply(403)
        assert_same_examples(f"{site.url}/a.zarr?sig=1", tmp_path / "a.zarr")
        site.intercept = refuse_what_is_absent
        assert_same_examples(f"{site.url}/a.zarr", tmp_path / "a.zarr")
