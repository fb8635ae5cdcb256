"""Whichever large allocation of a read is refused, Python lives on, and the sample is not blamed."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import tifffile
import zarr
from conftest import encoded, write

# For each source, this refuses the first large allocation of a read, then the second, and so on until none is left.
SCRIPT = """
import ctypes, itertools, sys, patchlens

library, *sources = sys.argv[1:]
grants_left = ctypes.c_long.in_dll(ctypes.CDLL(library), "grants_left")
for source in sources:
    for grants in itertools.count():
        data = patchlens.Dataset(source, "version = 1\\noutputs = ['mask']" if source.endswith("colours") else None)
        grants_left.value = grants
        try:
            data[0]
        except patchlens.Error as error:
            assert str(error).startswith("out of memory"), error
        was_refused = grants_left.value < 0
        grants_left.value = -1
        if not was_refused:
            break
    assert grants > 0, source
"""


def write_sources(folder):
    grey = np.random.default_rng(0).integers(0, 256, (720, 720), "u1")
    tiffs = {
        "palette": (grey, {"colormap": np.zeros((3, 256), "u2")}),
        "bilevel": (grey > 9, {}),
        "cmyk": (np.dstack([grey] * 4), {"photometric": "separated"}),
        "big_endian": (grey.astype("u2"), {"byteorder": ">", "tile": (720, 720)}),
        "packed": (grey.astype("u2"), {"bitspersample": 12, "tile": (720, 720)}),
        **{name: (grey, {"compression": name, "tile": (720, 720)}) for name in ("zstd", "packbits", "jpeg")},
    }
    folder.mkdir()
    for name, (values, options) in tiffs.items():
        tifffile.imwrite(folder / f"{name}.tif", values, **options)
    np.save(folder / "swapped.npy", grey.astype(">f4"))
    zarr.create_array(folder / "chunk.zarr", data=grey.astype("f4"), chunks=grey.shape)
    write(folder / "colours/a.png", encoded(np.zeros((720, 720, 3), "u1")))
    layout = '[fields.mask]\nfiles = "{id}.png"\nrole = "labels"\ncolours = { road = "#804080" }'
    write(folder / "colours/dataset.toml", layout)
    return sorted(folder.iterdir())


def test_each_large_allocation_of_a_read_may_be_refused(tmp_path):
    library = tmp_path / "allocator.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("refusing_allocator.c")], check=True
    )
    words = [sys.executable, "-W", "ignore", "-c", SCRIPT, library, *write_sources(tmp_path / "sources")]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"LD_PRELOAD": str(library)})
    assert (done.returncode, done.stderr) == (0, "")
