"""Stores, as zarr-python and tensorstore read them, against what h5py reads from the source."""

import io
import json
import re

import h5py
import hdf5plugin
import numpy as np
import pytest
import tensorstore
import zarr
from conftest import ROOT, SPACING, encoded, files_of, pack, patchlens, photo, write, write_h5
from PIL import Image

DTYPES = ["?", "u1", "<u2", ">u4", "<u8", "i1", ">i2", "<i4", ">i8", "<f2", ">f2", "<f4", ">f4", ">f8"]
STORAGE = {
    "contiguous": {},
    "chunked": {"chunks": (7, 50, 3)},
    "gzip": {"compression": "gzip", "chunks": (40, 9, 11)},
    "all_three": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "blosc": dict(hdf5plugin.Blosc()),
}


def read_both(path):
    """An array's values, which zarr-python and tensorstore must agree on."""
    values = zarr.open_array(path, mode="r")[...]
    other = tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}).result()
    assert other.read().result().tobytes() == np.asarray(values).tobytes()
    return values


def assert_kept(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype.newbyteorder("="))
    assert got.tobytes() == want.astype(got.dtype).tobytes()


def sample(store, name):
    return store / "segments/0/samples" / name


def test_every_dtype_and_storage_keeps_its_bytes(tmp_path):
    rng, sources = np.random.default_rng(0), {}
    for n, dtype in enumerate(DTYPES):
        for storage, options in STORAGE.items():
            # Random bits include NaNs with payloads, infinities and negative zero.
            values = rng.integers(0, 2 if dtype == "?" else 256, (41, 67, 13, np.dtype(dtype).itemsize), np.uint8)
            values[:35] *= n % 2
            sources[f"s{n}_{storage}"] = values = values.view(dtype)[..., 0]
            write_h5(tmp_path / "set" / f"s{n}_{storage}.h5", options, image=values)
    store = pack(tmp_path / "set")
    root = zarr.open_group(store, mode="r")
    segments = root.attrs["patchlens"]["segments"]
    assert [segment["samples"] for segment in segments] == [32, 32, 20]
    for name, values in sources.items():
        (path,) = store.glob(f"segments/*/samples/{name}/image/0")
        assert_kept(read_both(path), values)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_unusual_files_keep_their_values(tmp_path, libver):
    values = np.arange(40 * 33 * 20, dtype=np.int16).reshape(40, 33, 20)
    (tmp_path / "set").mkdir()

    def create(name, **options):
        return h5py.File(tmp_path / "set" / f"{name}.h5", "w", libver=libver, **options)

    with create("sparse") as file:
        file.create_dataset("image", values.shape, ">i2", chunks=(8, 8, 8), fillvalue=-7)[9:20, :5] = 3
    with create("unwritten") as file:
        file.create_dataset("image", values.shape, "f4", fillvalue=np.nan)
    for name, options in (("user_block", {}), ("user_block_gzip", {"compression": "gzip"})):
        with create(name, userblock_size=1024) as file:
            file.create_dataset("image", data=values, **options)
    with create("shrunk") as file:
        file.create_dataset("image", data=values, chunks=(8, 8, 8), maxshape=(None, 99, 20)).resize((20, 30, 20))
    with create("scale_offset") as file:
        file.create_dataset("image", data=values, scaleoffset=0)
    with create("skipped_filter") as file:
        dataset = file.create_dataset("image", data=values, chunks=(8, 8, 8), compression="gzip")
        dataset.id.write_direct_chunk((8, 0, 8), np.full((8, 8, 8), 5, np.int16).tobytes(), filter_mask=1)
    with create("compact") as file:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("image", data=values[:9, :8, :7], dcpl=properties)
    with create("twelve_bits") as file:
        narrow = h5py.h5t.STD_I16LE.copy()
        narrow.set_precision(12)
        narrow.set_offset(3)
        h5py.Dataset(h5py.h5d.create(file.id, b"image", narrow, h5py.h5s.create_simple(values.shape)))[...] = (
            -values // 64
        )
    with create("empty") as file:
        file.create_dataset("image", (9, 0, 9), "u1")

    store = pack(tmp_path / "set")
    for path in (tmp_path / "set").iterdir():
        with h5py.File(path) as file:
            assert_kept(read_both(sample(store, path.stem) / "image/0"), file["image"][...])


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd"])
def test_a_chosen_codec_is_used(tmp_path, codec):
    values = np.arange(40**3, dtype=np.uint32).reshape(40, 40, 40)
    path = sample(pack(write_h5(tmp_path / "a.h5", raw=values), "--codec", codec), "a") / "image/0"
    assert_kept(read_both(path), values)
    (sharding,) = json.loads((path / "zarr.json").read_text())["codecs"]
    names = [
        codec.get("configuration", {}).get("cname", codec["name"]) for codec in sharding["configuration"]["codecs"]
    ]
    assert names == [name for name in ("bytes", codec, "crc32c") if name != "none"]


def test_an_array_of_several_shards_and_blocks(tmp_path):
    values = np.zeros((9000, 40, 40, 16), np.uint8)
    values[::777, 3::9, :, ::5] = 1
    with h5py.File(write_h5(tmp_path / "a.h5", image=values[..., 0]), "r+") as file:
        file.create_dataset("mask", data=values, compression="gzip", chunks=(125, 7, 40, 3))
    path = sample(pack(tmp_path / "a.h5"), "a") / "image/labels/mask/0"
    assert len(list(path.glob("c.*"))) > 1
    assert_kept(np.moveaxis(zarr.open_array(path, mode="r")[...], 0, -1), values)


def test_volumes_are_ome_zarr_with_levels_and_labels(knees):
    store, samples = knees
    image, mask = samples["valid_1"]
    group = zarr.open_group(store / "segments/0", mode="r", use_consolidated=True)["samples/valid_1/image"]
    (scales,) = group.attrs["ome"]["multiscales"]
    assert scales["axes"] == [{"name": name, "type": "space", "unit": "millimeter"} for name in "xyz"]
    scale, translation = scales["datasets"][1]["coordinateTransformations"]
    np.testing.assert_allclose(scale["scale"], np.multiply(SPACING, 2))
    np.testing.assert_allclose(translation["translation"], np.divide(SPACING, 2))
    assert_kept(group["0"][...], image)
    np.testing.assert_allclose(group["1"][...], image.reshape(35, 2, 40, 2, 20, 2).mean((1, 3, 5)), rtol=1e-6)

    assert group["labels"].attrs["ome"]["labels"] == ["mask"]
    labels = group["labels/mask"]
    assert labels["0"].metadata.dimension_names == ("c", "x", "y", "z")
    assert_kept(read_both(sample(store, "valid_1") / "image/labels/mask/0"), np.moveaxis(mask, -1, 0))
    votes = np.moveaxis(mask, -1, 0).reshape(6, 35, 2, 40, 2, 20, 2).sum((2, 4, 6))
    np.testing.assert_array_equal(labels["1"][...], votes >= 4)
    assert sorted(labels.array_keys()) == sorted(group.array_keys()) == ["0", "1"]

    # Noise is left raw, and a mask's empty chunks are not written.
    assert 1 < (sample(store, "valid_1") / "image/0/c.0.0.0").stat().st_size / image.nbytes < 1.1
    assert (sample(store, "valid_1") / "image/labels/mask/0/c.0.0.0.0").stat().st_size < mask.nbytes / 50


def test_label_levels_hold_the_commonest_id(tmp_path):
    ids = np.array([0, 7, 2**40, -3])[np.random.default_rng(1).integers(0, 4, (33, 71, 69))]
    store = pack(write_h5(tmp_path / "a.h5", raw=ids.astype("u1"), label=ids))
    coarse = zarr.open_array(sample(store, "a") / "image/labels/mask/1", mode="r")[...]
    cells = np.pad(ids, [(0, 1)] * 3, constant_values=99).reshape(17, 2, 36, 2, 35, 2)
    votes = {id_: (cells == id_).sum((1, 3, 5)) for id_ in np.unique(ids)}
    np.testing.assert_array_equal(
        sum(count * (coarse == id_) for id_, count in votes.items()), np.max([*votes.values()], 0)
    )


def test_the_index_holds_ids_columns_and_statistics(tmp_path):
    rng = np.random.default_rng(2)
    image, label = rng.normal(50, 9, (20, 30, 40)).astype("f4"), rng.integers(0, 3, (20, 30, 40)) * 500
    image[0, 0, :3] = np.nan, np.inf, -np.inf
    write_h5(tmp_path / "set/test/é #1.h5", image=image, label=label)
    index = zarr.open_group(pack(tmp_path / "set"), mode="r")["segments/0/index"]
    assert index["ids/data"][...].tobytes().decode() == "é #1"
    assert index["columns/split/data"][...].tobytes() == b"test"
    finite = image[np.isfinite(image)].astype("f8")
    expected = [
        finite.min(),
        finite.max(),
        finite.mean(),
        finite.std(),
        3,
        *np.percentile(finite, [0.5, 99.5], method="nearest"),
    ]
    np.testing.assert_allclose(index["fields/image/summary"][0], expected, rtol=1e-12)
    np.testing.assert_array_equal(index["fields/image/histogram"][0], np.histogram(finite, 128)[0])
    assert index["fields/mask/classes/data"][...].tolist() == [[id_, (label == id_).sum()] for id_ in (500, 1000)]
    thumbnail = np.asarray(Image.open(io.BytesIO(index["fields/mask/thumbnail/data"][...].tobytes())))
    np.testing.assert_array_equal(thumbnail > 0, label[10] > 0)


def test_packing_twice_gives_the_same_files(knees, tmp_path):
    store, _ = knees
    patchlens("pack", store.with_suffix(""), "-o", tmp_path / "again", env={"RAYON_NUM_THREADS": "5"})
    files = sorted(path.relative_to(store) for path in store.rglob("*") if path.is_file())
    assert all((store / file).read_bytes() == (tmp_path / "again" / file).read_bytes() for file in files)
    assert len(files) > 50


def test_the_reader_in_the_format_page_works(knees):
    store, samples = knees
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/format.md").read_text(), re.S)[1], names)
    read = dict(names["samples"](store, "mask"))
    assert list(read) == list(samples)
    assert_kept(read["train_10"], samples["train_10"][1])


def test_the_reader_in_the_docs_reads_flat_fields(tmp_path):
    image, features = photo(300, 200), np.arange(24, dtype="f2").reshape(6, 4)
    for name in "ab":
        write(tmp_path / f"set/5x/{name}.png", encoded(image))
        np.save(tmp_path / f"set/5x/{name}_ssl_feat.npy", features)
    names, store = {}, pack(tmp_path / "set")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/format.md").read_text(), re.S)[1], names)
    assert_kept(dict(names["samples"](store, "image"))["5x/b"], np.asarray(image))
    assert_kept(dict(names["samples"](store, "features"))["5x/b"], features)
    assert read_both(store / "segments/0/flat/image/encoded/data").tobytes() == 2 * encoded(image)


def test_many_small_samples_share_a_few_files(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (9000, 9, 10, 11), "u1")
    images[100:300] = 0
    write_h5(tmp_path / "set/all.h5", images=images, label=np.arange(9000))
    store = pack(tmp_path / "set")
    assert len(files_of(store)) < 100
    patchlens("check", store, "--against", tmp_path / "set")
    first = zarr.open_group(store / "segments/0", mode="r")
    np.testing.assert_array_equal(first["flat/images/uint8/data"][:], images[:8192].ravel())
    assert "thumbnail" not in first["index/fields/images"]


def test_a_deflated_array_too_large_to_hold(tmp_path):
    values = np.zeros((140, 1000, 1000), "u1")
    values[139, 999, 997:] = [1, 2, 3]
    np.savez_compressed(tmp_path / "a.npz", image=values)
    stored = zarr.open_array(pack(tmp_path / "a.npz") / "segments/0/samples/a/image/0", mode="r")
    assert stored[139, 999, 996:].tolist() == [0, 1, 2, 3]
