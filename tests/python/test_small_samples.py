"""A store keeps open the shards that its small samples share. Its reads are still checked, and see any change."""

import shutil

import numpy as np
import patchlens
import pytest
from conftest import encoded, pack, same, write_tar
from test_changing import assert_as_before, replace_by_rename, replace_in_place

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")

# More than the store keeps open as fields.
COUNT = 100


def write_photos(folder, seed, numbers=range(COUNT)):
    samples = [{"image": np.random.default_rng([seed, n]).integers(0, 256, (24, 24, 3), "u1")} for n in numbers]
    members = {f"{n:03}.png": encoded(sample["image"]) for n, sample in zip(numbers, samples, strict=True)}
    write_tar(folder / f"shard-{numbers[0]:03}.tar", members)
    return samples


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Two stores that differ only in their values, and the samples of the first."""
    folder = tmp_path_factory.mktemp("small")
    samples = write_photos(folder / "old/set", 0)
    write_photos(folder / "new/set", 1)
    return pack(folder / "old/set"), pack(folder / "new/set"), samples


def read_once(store, samples):
    data = patchlens.Dataset(store)
    assert assert_as_before(data, samples, range(COUNT)) == 0
    return data


@pytest.mark.parametrize("replace", [replace_by_rename, replace_in_place])
def test_a_replaced_store_is_noticed_although_its_shard_is_open(stores, tmp_path, replace):
    old, new, samples = stores
    store = shutil.copytree(old, tmp_path / "set.zarr")
    data = read_once(store, samples)
    replace(store, new)
    assert assert_as_before(data, samples, range(20)) == 20


def test_each_segment_has_its_own_shard_and_resuming_disturbs_no_reader(tmp_path):
    samples = write_photos(tmp_path / "set", 0)
    store = pack(tmp_path / "set")
    data = read_once(store, samples)
    samples += write_photos(tmp_path / "set", 0, range(COUNT, 2 * COUNT))
    pack(tmp_path / "set", "--resume")
    assert assert_as_before(data, samples) == 0
    assert len(list(store.glob("segments/*/flat"))) == 2
    order = np.random.default_rng(0).permutation(2 * COUNT)
    assert assert_as_before(patchlens.Dataset(store), samples, order) == 0


def test_a_damaged_chunk_fails_its_checksum_each_time_and_spares_the_others(stores, tmp_path):
    old, _, samples = stores
    store = shutil.copytree(old, tmp_path / "set.zarr")
    shard = store / "segments/0/flat/image/encoded/data/c.0"
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    data = patchlens.Dataset(store)
    for _ in range(2):
        same(data[0]["image"], samples[0]["image"])
        with pytest.raises(patchlens.Error, match="fails its checksum"):
            data[COUNT // 2]
        same(data[COUNT - 1]["image"], samples[-1]["image"])
