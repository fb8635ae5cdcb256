"""The old and the rare forms of HDF5, in place and packed, against h5py. fixtures/make_hdf5.py makes the files."""

import shutil

import h5py
import numpy as np
import pytest
from conftest import ROOT, contents, examples, flip_bit, refusal, write

FIXTURES = ROOT / "tests/fixtures/hdf5"
LAYOUT = 'version = 1\n[fields.values]\nfiles = "{id}.h5"\npath = "values"\nrole = "array"\n'


def assert_as_h5py_reads_it(folder):
    write(folder / "dataset.toml", LAYOUT)
    found = contents(folder)
    assert found.keys() == {path.stem for path in folder.glob("*.h5")}
    for name, sample in found.items():
        with h5py.File(folder / f"{name}.h5") as file:
            expected = file["values"][...]
        expected = expected.astype(expected.dtype.newbyteorder("="))
        np.testing.assert_array_equal(sample["values"], expected, err_msg=name, strict=True)


def refusal_in_place(folder):
    write(folder / "dataset.toml", LAYOUT)
    return refusal("run", folder, "--recipe", write(folder / "recipe.toml", "version = 1"), "-o", folder / "out")


def test_numbers_in_every_version_of_every_message(tmp_path):
    assert_as_h5py_reads_it(shutil.copytree(FIXTURES / "numbers", tmp_path / "set"))


def test_random_shapes_chunks_filters_and_holes(tmp_path):
    rng = np.random.default_rng(0)
    filters = [{}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf"}, {"fletcher32": True}]
    for number in range(120):
        shape = rng.integers(1, 14, rng.integers(1, 4))
        options = {
            "dtype": rng.choice(["u1", "<i2", ">u4", "<f4", ">f8", "<f2"]),
            "chunks": tuple(rng.integers(1, shape + 1).tolist()),
            "maxshape": tuple([length, length + 9, None][rng.integers(3)] for length in shape.tolist()),
            "fillvalue": rng.integers(9),
        }
        libver = ["earliest", "v108", "latest"][number % 3]
        with h5py.File(tmp_path / f"{number}.h5", "w", libver=libver, userblock_size=512 * (number % 2)) as file:
            dataset = file.create_dataset("values", tuple(shape), **options, **filters[rng.integers(len(filters))])
            box = tuple(slice(rng.integers(length), None) for length in shape)
            dataset[box] = rng.integers(10, 200, dataset[box].shape)
            dataset.resize(np.maximum(shape + rng.integers(-2, 1, len(shape)), 1))
    assert_as_h5py_reads_it(tmp_path)


def test_indexes_of_chunks_with_pages(tmp_path):
    # A fixed array has pages past 1,024 chunks, and an extensible one past 131,060.
    for name, length, max_length in (("fixed", 5000, 6000), ("extensible", 136_000, None)):
        with h5py.File(tmp_path / f"{name}.h5", "w", libver="latest") as file:
            options = {"chunks": (1,), "maxshape": (max_length,), "fillvalue": 7, "shuffle": True}
            dataset = file.create_dataset("values", (length,), "i4", **options)
            for start in (0, 1000, length - 4000, length - 100):
                dataset[start : start + 100] = np.arange(100) + start
    assert_as_h5py_reads_it(tmp_path)


def test_a_link_in_the_inner_tables_of_a_large_groups_heap(tmp_path):
    """A heap has inner tables past half a megabyte, and those have their own past four."""
    with h5py.File(tmp_path / "a.h5", "w", libver="latest") as file:
        group = file.create_group("group")
        for number in range(2000):
            group[f"{number:03000}"] = [number]
        file["values"] = h5py.SoftLink(f"group/{1990:03000}")
    assert_as_h5py_reads_it(tmp_path)


def test_the_scale_offset_filter_rounds_as_libhdf5_does(tmp_path):
    rng = np.random.default_rng(0)
    for dtype in ("<f4", ">f4", "<f8", ">f8"):
        for digits, spread in ((0, 1e3), (2, 1e3), (3, 1e5), (6, 100), (7, 50), (11, 1e-4), (12, 1e-4), (25, 1e-20)):
            with h5py.File(tmp_path / f"{len(list(tmp_path.iterdir()))}.h5", "w") as file:
                values = (rng.random(300) - 0.3) * spread
                file.create_dataset("values", data=values, dtype=dtype, chunks=(128,), scaleoffset=digits, fillvalue=3)
    assert_as_h5py_reads_it(tmp_path)


@pytest.mark.parametrize("path", sorted((FIXTURES / "texts").iterdir()), ids=lambda path: path.stem)
def test_texts_lose_their_padding_and_keep_their_fill_value(tmp_path, path):
    copy = shutil.copy(path, tmp_path)
    found = contents(copy, "--layout=rows")
    # libhdf5 reads a fill value of varying length only if it may write to the file.
    with h5py.File(copy, "r+") as file:
        assert [sample["values"] for sample in found.values()] == list(file["values"].asstr())


def test_an_attribute_of_a_named_type_gives_the_spacing(tmp_path):
    shutil.copy(FIXTURES / "numbers/attribute_of_named_type.h5", tmp_path)
    layout = LAYOUT.replace('role = "array"', 'axes = "yx"\nspacing_attributes = { spacing = "mm" }')
    write(tmp_path / "dataset.toml", layout)
    (sample,) = examples(tmp_path, recipe='version = 1\n[[step]]\nop = "resample"\nspacing = [0.5, 0.5]')
    assert sample["values"].shape == (7, 40)


@pytest.mark.parametrize("path", sorted((FIXTURES / "refused").iterdir()), ids=lambda path: path.stem)
def test_what_only_libhdf5_reads_is_refused_by_name(tmp_path, path):
    shutil.copy(path, tmp_path)
    causes = {"cache_image": "its metadata is in a cache image", "virtual": "it is a virtual dataset"}
    line = refusal_in_place(tmp_path)
    assert path.name in line
    assert causes.get(path.stem, "its numbers have padding bits or an unusual format") in line
    assert "patchlens pack" in line


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_one_file_of_a_family_is_not_called_truncated(tmp_path, libver):
    with h5py.File(tmp_path / "part%d.h5", "w", driver="family", memb_size=4096, libver=libver) as file:
        file["values"] = np.arange(2000)
    (tmp_path / "set").mkdir()
    shutil.copy(tmp_path / "part0.h5", tmp_path / "set")
    assert "one of several files that HDF5's family driver wrote" in refusal_in_place(tmp_path / "set")


def test_a_file_that_is_cut_short_behind_an_added_user_block_is_truncated(tmp_path):
    whole = (FIXTURES / "numbers/user_block_added.h5").read_bytes()
    write(tmp_path / "a.h5", whole[:-1])
    assert f"it has {len(whole) - 1} of its {len(whole)} bytes" in refusal_in_place(tmp_path)


@pytest.mark.parametrize(("signature", "maxshape"), [(b"FADB", (40,)), (b"EAIB", (None,)), (b"EADB", (None,))])
def test_a_flipped_bit_in_an_index_of_chunks_is_noticed(tmp_path, signature, maxshape):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="latest") as file:
        file.create_dataset("values", data=np.arange(40), chunks=(2,), maxshape=maxshape)
    first_entry = path.read_bytes().index(signature) + (18 if signature == b"EADB" else 14)
    flip_bit(path, first_entry)
    with h5py.File(path) as file, pytest.raises(OSError, match="checksum"):
        file["values"][...]
    assert "fails its checksum" in refusal_in_place(tmp_path)
