"""Other tools' Zarr, against zarr-python."""

import shutil

import numcodecs
import numpy as np
import pytest
import zarr
from conftest import contents, examples, flip_bit, info, patchlens, refusal, same, write, write_ome
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, ShardingCodec, TransposeCodec, ZstdCodec

FORMS = [
    {"zarr_format": 2, "compressors": None, "dtype": ">i2", "order": "F"},
    {"zarr_format": 2, "compressors": numcodecs.Blosc("lz4", shuffle=2), "fill_value": np.nan},
    {"zarr_format": 2, "compressors": numcodecs.Zlib(), "filters": [numcodecs.Delta("<i4")], "dtype": "<i4"},
    {"zarr_format": 2, "compressors": numcodecs.LZ4(), "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    {"zarr_format": 2, "compressors": numcodecs.GZip(), "filters": [numcodecs.Shuffle(8)], "dtype": "f8"},
    {"compressors": None, "dtype": "bool", "fill_value": True},
    {"compressors": [GzipCodec(), Crc32cCodec()], "serializer": BytesCodec(endian="big"), "dtype": "u8"},
    {"compressors": BloscCodec(), "filters": [TransposeCodec(order=(2, 0, 1))], "dtype": "i1", "fill_value": -7},
    {"compressors": ZstdCodec(), "shards": (8, 10, 12), "dtype": "f2", "fill_value": -np.inf},
    {"compressors": None, "serializer": ShardingCodec(chunk_shape=(2, 5, 3), index_location="start")},
]


@pytest.mark.parametrize("form", FORMS)
def test_an_array_equals_zarr_pythons_reading(tmp_path, form):
    array = zarr.create_array(tmp_path / "set/a.zarr", shape=(9, 13, 17), chunks=(4, 5, 6), **{"dtype": "f4"} | form)
    array[:7, 3:] = np.random.default_rng(0).integers(0, 100, (7, 10, 17))
    same(contents(tmp_path / "set")["a"]["image"], array[...].astype(array.dtype.newbyteorder("=")))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_has_its_axes_spacing_and_labels(tmp_path, version):
    image, cells = write_ome(tmp_path / "set/a.ome.zarr", version)
    shutil.make_archive(tmp_path / "zipped/a.zarr", "zip", tmp_path / "set/a.ome.zarr")
    for source in ("set", "set/a.ome.zarr", "zipped"):
        found = contents(tmp_path / source)["a"]
        same(found["image"], image[0])
        same(found["cells"], cells)
    (form,) = info(tmp_path / "set")["fields"]["image"]["forms"]
    assert (form["axes"], form["spacing"], form["unit"]) == ("zyx", [2, 0.5, 0.5], "micrometer")


def test_rows_groups_and_text(tmp_path):
    group, images = zarr.open_group(tmp_path / "set.zarr"), np.random.default_rng(0).random((6, 20, 20), "f4")
    group.create_array("images", data=images, chunks=(4, 20, 20))
    group.create_array("name", shape=6, dtype=str, chunks=4)[:] = list("aébcde")
    found = examples(tmp_path / "set.zarr", recipe="version = 1")
    same(np.stack([example["images"] for example in found]), images)
    assert [example["name"] for example in found] == list("aébcde")


def test_what_cannot_be_read_is_named_and_what_is_no_sample_is_listed(tmp_path):
    group = zarr.open_group(tmp_path / "set.zarr", zarr_format=2)
    for name, shape, codec in (("p", (5, 6), numcodecs.BZ2()), ("q/r", (7, 8), None), ("s", (9, 9), numcodecs.Zlib())):
        group.create_array(name, data=np.ones(shape, "u1"), compressors=codec)
    listed = patchlens("info", tmp_path / "set.zarr")
    assert "/q/r: uint8 7×8" in listed.stdout
    assert "set.zarr: /p: it needs the codec bz2" in listed.stderr
    flip_bit(tmp_path / "set.zarr/s/0.0", -1)
    layout = write(tmp_path / "layout.toml", '[fields.image]\nfiles = "{id}.zarr"\npath = "s"')
    recipe = write(tmp_path / "recipe.toml", "version = 1")
    assert "/s: the chunk at [0, 0] does not decompress" in refusal(
        "run", tmp_path / "set.zarr", "--layout", layout, "--recipe", recipe
    )
