"""A reader whose store or files change gives the samples as they were, or says to open the dataset again."""

import json
import os
import pickle
import shutil
import zipfile
from urllib.error import HTTPError
from urllib.request import urlopen

import h5py
import nibabel
import numpy as np
import patchlens
import pytest
import tifffile
import torch
import zarr
from conftest import ROOT, encoded, pack, same, viewer, volume, write, write_h5, write_tar
from conftest import patchlens as command
from pages import settle, show
from playwright.sync_api import expect

pytestmark = pytest.mark.filterwarnings(
    "ignore::patchlens.DataWarning", "ignore:This DataLoader will create", "ignore:This process .* is multi-threaded"
)

ADVICE = "; open the dataset again"


def assert_as_before(data, expected, order=None):
    """Each example has the `expected` values, or is refused with the right advice. Returns how many were refused."""
    refusals = []
    for index in range(len(data)) if order is None else order:
        try:
            example = data[index]
        except patchlens.Error as error:
            refusals.append(str(error))
            continue
        for name, values in expected[index].items():
            np.testing.assert_array_equal(example[name], values)
    assert all(refusal.endswith(ADVICE) for refusal in refusals), refusals
    return len(refusals)


def write_scans(folder, first_label, count=40):
    """Samples of noise, so that two sets have shards of equal sizes. More than 32 of them take two segments."""
    samples = [{"image": volume(first_label + n), "label": first_label + n} for n in range(count)]
    for n, sample in enumerate(samples):
        write_h5(folder / f"s{n}.h5", **sample)
    return samples


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Two stores that differ only in their values, and the samples of the first."""
    folder = tmp_path_factory.mktemp("changing")
    samples = write_scans(folder / "old/set", 100)
    write_scans(folder / "new/set", 500)
    return pack(folder / "old/set"), pack(folder / "new/set"), samples


def replace_by_rename(store, new):
    """Does what the last step of `pack --overwrite` does."""
    shutil.copytree(new, store.with_name("draft"))
    store.rename(store.with_name("discarded"))
    store.with_name("draft").rename(store)
    shutil.rmtree(store.with_name("discarded"))


def replace_in_place(store, new):
    shutil.copytree(new, store, dirs_exist_ok=True)


@pytest.mark.parametrize("replace", [replace_by_rename, replace_in_place])
@pytest.mark.parametrize("seed", range(4))
def test_a_replaced_store_is_never_mixed_with_the_old_one(stores, tmp_path, replace, seed):
    old, new, samples = stores
    rng = np.random.default_rng(seed)
    store = shutil.copytree(old, tmp_path / "set.zarr")
    data = patchlens.Dataset(store, on_error="skip")
    assert assert_as_before(data, samples, rng.permutation(40)[: seed * 5]) == 0
    replace(store, new)
    assert assert_as_before(data, samples, rng.permutation(40)) > 0
    assert patchlens.Dataset(store)[3]["label"] == 503


def write_rows(path, first_label):
    labels = first_label + np.arange(50)
    return write_h5(path, image=volume(0, (50, 16, 16)) / 2 + labels[:, None, None], label=labels)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_refuse_a_store_that_was_overwritten(tmp_path, start):
    store = pack(write_rows(tmp_path / "rows.h5", 100))
    data = patchlens.Dataset(store)
    # The first epoch of spawned workers would have pickled it so.
    pickle.dumps(data)
    pack(write_rows(tmp_path / "rows.h5", 500), "--overwrite")
    with pytest.raises(patchlens.Error, match="open (the dataset|it) again"):
        list(torch.utils.data.DataLoader(data, 8, num_workers=1, multiprocessing_context=start, timeout=120))


def test_a_copy_with_the_same_ids_and_columns_has_whole_samples(stores, tmp_path):
    old, new, _ = stores
    store = shutil.copytree(old, tmp_path / "set.zarr")
    pickled = pickle.dumps(patchlens.Dataset(store))
    replace_by_rename(store, new)
    for example in pickle.loads(pickled):
        same(example["image"], volume(example["label"].item()))


def test_a_store_of_the_first_release_is_guarded_too(stores, tmp_path):
    store = shutil.copytree(ROOT / "tests/fixtures/version-1/store.zarr", tmp_path / "set.zarr")
    samples = list(patchlens.Dataset(store))
    data = patchlens.Dataset(store)
    replace_by_rename(store, stores[1])
    assert assert_as_before(data, samples) > 0


def test_resuming_leaves_the_readers_of_other_segments_alone(tmp_path):
    samples = write_scans(tmp_path / "set", 0)
    store = pack(tmp_path / "set")
    data = patchlens.Dataset(store, on_error="skip")
    write_h5(tmp_path / "set/s40.h5", image=volume(40), label=40)
    pack(tmp_path / "set", "--resume")
    assert assert_as_before(data, samples, [1, 33]) == 0

    write_h5(tmp_path / "set/s35.h5", image=volume(99), label=99)
    pack(tmp_path / "set", "--resume")
    assert assert_as_before(data, samples, range(32)) == 0
    assert assert_as_before(data, samples, range(32, 40)) > 0


def write_zip(path, values, method):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("a.png", encoded(values.view("u1")))


def write_zarr(path, values, **options):
    zarr.create_array(path, data=values, chunks=(16, 16), compressors=None, overwrite=True, **options)


def write_nifti(path, values):
    nibabel.save(nibabel.Nifti1Image(values[..., None].repeat(2, -1), np.eye(4)), path)


WRITERS = {
    "a.npy": np.save,
    "a.npz": lambda path, values: np.savez_compressed(path, image=values),
    "a.nii": write_nifti,
    "a.nii.gz": write_nifti,
    "a.h5": lambda path, values: write_h5(path, image=values),
    "chunked.h5": lambda path, values: write_h5(path, {"chunks": (16, 16)}, image=values),
    "a.tif": tifffile.imwrite,
    "a.tar": lambda path, values: write_tar(path, {"a.png": encoded(values.view("u1"))}),
    "stored.zip": lambda path, values: write_zip(path, values, zipfile.ZIP_STORED),
    "deflated.zip": lambda path, values: write_zip(path, values, zipfile.ZIP_DEFLATED),
    "v2.zarr": lambda path, values: write_zarr(path, values, zarr_format=2),
    "v3.zarr": write_zarr,
    "sharded.zarr": lambda path, values: write_zarr(path, values, shards=(32, 32)),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("how", ["in place", "by rename"])
def test_a_rewritten_file_is_not_read_with_its_old_header(tmp_path, name, how):
    rng = np.random.default_rng(0)
    (tmp_path / "set").mkdir()
    path = tmp_path / "set" / name
    WRITERS[name](path, rng.integers(0, 999, (64, 96), "i4"))
    before = [{"image": patchlens.Dataset(path.parent)[0]["image"]}]
    fresh, used = patchlens.Dataset(path.parent, on_error="skip"), patchlens.Dataset(path.parent, on_error="skip")
    used[0]

    # Where nothing is compressed, the new file has the size of the old one.
    values = rng.random((96, 64), "f4")
    if how == "in place":
        WRITERS[name](path, values)
    else:
        WRITERS[name](tmp_path / name, values)
        path.rename(tmp_path / "discarded")
        (tmp_path / name).rename(path)
    assert_as_before(fresh, before)
    assert_as_before(used, before)
    assert patchlens.Dataset(path.parent)[0]["image"].shape[0] == 96


def test_a_copy_that_keeps_the_size_and_the_time_is_noticed(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.ones((32, 32), "i4"))
    times = (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    data = patchlens.Dataset(tmp_path)
    data[0]
    np.save(path, np.ones((32, 32), "f4"))
    os.utime(path, ns=times)
    assert assert_as_before(data, [{"image": 1}]) == 1


def test_new_permissions_links_and_neighbours_are_no_change(source):
    data = patchlens.Dataset(source)
    data[0]
    for path in list(source.iterdir()):
        path.chmod(0o400)
        os.link(path, source.parent / path.name)
    write_h5(source / "s2.h5", image=volume(2), label=2)
    for example, seed in zip(data, (1, 5, 9), strict=True):
        same(example["image"], volume(seed))


def test_a_file_that_was_never_opened_does_not_get_the_old_table(tmp_path):
    def write_set(first):
        for n in range(200):
            np.save(tmp_path / f"s{n}.npy", np.full((4, 4), first + n))
        write(tmp_path / "labels.csv", "id,label\n" + "".join(f"s{n},{first + n}\n" for n in range(200)))

    write_set(0)
    data = patchlens.Dataset(tmp_path)
    # By the end of this, the first files have been closed again.
    for n in range(100):
        data[n]
    write_set(1000)
    assert assert_as_before(data, []) == 200


def test_chunks_that_are_written_later_do_not_get_the_old_labels(tmp_path):
    group = zarr.open_group(tmp_path / "rows.zarr")
    group.create_array("image", data=np.arange(1, 9, dtype="f4")[:, None, None] * np.ones((8, 8)), chunks=(1, 8, 8))
    group.create_array("label", data=np.arange(1, 9))
    data = patchlens.Dataset(tmp_path / "rows.zarr")
    assert data[2]["label"] == 3
    group["image"][...] += 100
    group["label"][...] += 100
    assert assert_as_before(data, []) == 8


def fetch(url):
    with urlopen(url) as answer:
        return answer.read()


@pytest.mark.parametrize("flags", [[], ["--layout=tree"]])
def test_the_server_keeps_each_load_of_the_page_to_one_version(tmp_path, flags):
    def pack_with(label):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file["image"] = volume(label)
        command("pack", tmp_path / "a.h5", "-o", store, "--overwrite", *flags)

    store = tmp_path / "a.zarr"
    pack_with(1)
    shard = max(store.rglob("c.*"), key=lambda path: path.stat().st_size).relative_to(store)
    with viewer(store) as url:
        assert json.loads(fetch(f"{url}api/loads/first/data/zarr.json"))["node_type"] == "group"
        pack_with(2)
        for route in ("api/loads/second", "api"):
            assert fetch(f"{url}{route}/data/{shard}") == (store / shard).read_bytes()
        with pytest.raises(HTTPError) as refusal:
            fetch(f"{url}api/loads/first/data/{shard}")
        assert refusal.value.read().decode().endswith(ADVICE)


@pytest.mark.parametrize("tier", ["WebGL2 + CPU"])
def test_the_page_refuses_a_replaced_store_until_it_is_reloaded(page, knees, tmp_path):
    store = shutil.copytree(knees[0], tmp_path / "knee.zarr")
    with viewer(store) as url:
        show(page, url)
        replace_by_rename(store, knees[0])
        page.locator(".row").last.click()
        expect(page.locator(".stage")).to_contain_text(ADVICE)
        page.reload()
        settle(page)
        expect(page.locator(".stage")).not_to_contain_text(ADVICE)


def test_the_server_lets_a_log_grow(tmp_path):
    write(tmp_path / "run/stats.jsonl", "{}\n")
    with viewer(tmp_path) as url:
        assert json.loads(fetch(f"{url}api/loads/first/keys.json")) == ["run/stats.jsonl"]
        write(tmp_path / "run/stats.jsonl", "{}\n{}\n")
        assert fetch(f"{url}api/loads/first/data/run/stats.jsonl") == b"{}\n{}\n"
