"""Input past a limit of docs/limits.md is refused by name, and a declared size costs nothing, within 2 GB of memory."""

import io
import json
import resource
import struct

import h5py
import numpy as np
import pytest
import zarr
from conftest import encoded, patchlens, photo, same, write

PNG = encoded(photo(12, 9))


def capped(*words, status):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return patchlens(*words, status=status, preexec_fn=cap)


def npy(header):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header) + 1) + header.encode() + b"\n"


def jpeg(height, width):
    data = encoded(photo(12, 9), "JPEG")
    return data.replace(struct.pack(">BHH", 8, 9, 12), struct.pack(">BHH", 8, height, width))


def tiff_with_a_long_tag():
    data = encoded(photo(12, 9), "TIFF", description="x" * 99)
    return data.replace(struct.pack("<HHI", 270, 2, 100), struct.pack("<HHI", 270, 12, 2**32 - 1))


def unwritten(**shapes):
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        for name, shape in shapes.items():
            file.create_dataset(name, shape, "u1", chunks=True)
    return buffer.getvalue()


def zarray(dtype, side):
    form = {"shape": [side] * 2, "chunks": [side] * 2, "dtype": dtype, "order": "C", "fill_value": None}
    return json.dumps(form | {"zarr_format": 2, "compressor": None, "filters": None})


def step(op, **arguments):
    return f'[[step]]\nop = "{op}"\nfield = "image"\n' + "".join(
        f"{key} = {value}\n" for key, value in arguments.items()
    )


PAST = {
    "nested too deeply": {"a.npy": npy(f"{{'descr': {'[' * 4000}")},
    "impossibly large": {"a.npy": npy(f"{{'descr': '<f4', 'fortran_order': False, 'shape': (0x{'f' * 15}, 0xfff)}}")},
    "65535×65535×3 is past the limit": {"a.jpg": jpeg(65535, 65535), ".recipe": step("sample_patch", shape=2)},
    "it has no pixels": {"a.jpg": jpeg(0, 12)},
    "chunks of 99999×99999 cannot be read": {"a.zarr/.zarray": zarray("<f4", 99999)},
    "past the limit of 16777216 samples": {"a.h5": unwritten(images=(10**9, 8, 8), labels=(10**9,))},
    "more than 4096 names": {"a.png": PNG, "metadata.jsonl": "".join(f'{{"{n}.png": 1}}\n' for n in range(10**5))},
    "recursion limit": {"a.png": PNG, "metadata.jsonl": '{"file_name": ' + "[" * 10**5},
    "nest past the limit of 256": {"a/" * 300 + "a.png": PNG},
    "past the limit of 4194304 bytes": {"a.png": PNG, "dataset.toml": "#" * (5 << 20)},
    "recurs": {"a.png": PNG, ".recipe": "a = " + "[" * 10**5},
    "256 steps": {"a.png": PNG, ".recipe": step("to_unit") * 300},
    "16384": {"a.png": PNG, ".recipe": step("resize", shape=9999) + step("tile", shape=2)},
    "1000000": {"a.png": PNG, ".recipe": step("sample_patch", shape=2, count=10**9)},
    "more than the limit": {"a.png": PNG, ".recipe": step("sample_patch", shape=10**5, pad="true")},
}


@pytest.mark.parametrize("cause", PAST)
def test_what_is_past_a_limit_is_refused_by_name(tmp_path, cause):
    for name, data in ({".recipe": ""} | PAST[cause]).items():
        write(tmp_path / name, data)
    assert cause in capped("run", tmp_path, "--recipe", tmp_path / ".recipe", status=1).stderr


def test_a_tag_or_a_recipe_does_not_take_the_memory_that_it_asks_for(tmp_path):
    capped("run", write(tmp_path / "a.tif", tiff_with_a_long_tag()), "--recipe=image-batches", status=0)
    assert "past the limit" in capped("run", tmp_path, "--recipe=/dev/zero", status=1).stderr


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_a_huge_array_costs_nothing_until_it_is_read(tmp_path, name):
    if name == "a.h5":
        write(tmp_path / name, unwritten(raw=(10**5,) * 3))
    else:
        zarr.create_array(tmp_path / name, shape=(10**5,) * 3, dtype="u1", chunks=(64,) * 3)
    assert "100000×100000×100000" in capped("info", tmp_path, status=0).stdout
    capped("run", tmp_path, "--recipe=volume-patches", "--set=shape=32", "--set=position=uniform", status=0)


def test_the_rows_of_a_compressed_npz_are_not_inflated_for_each(tmp_path):
    images = np.random.default_rng(0).integers(0, 9, (4000, 32, 32), "u1")
    np.savez_compressed(tmp_path / "a.npz", images=images, masks=images % 2, labels=np.arange(4000))
    capped(
        "run",
        tmp_path,
        "--recipe",
        write(tmp_path / ".recipe", ""),
        "--batch-size=4000",
        "-o",
        tmp_path / ".out",
        status=0,
    )
    same(np.load(tmp_path / ".out/batch-000000.npz")["masks"], images % 2)
