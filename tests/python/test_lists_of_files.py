"""In a list of ids, a file that holds several samples stands for all of them."""

import numpy as np
import pytest
import tifffile
from conftest import pack
from ome import Writer
from patchlens import Dataset

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")


def ids_of(source, **selection):
    data = Dataset(source, **selection)
    return [data[number]["id"] for number in range(len(data))]


def test_a_tiff_file_stands_for_its_series(tmp_path):
    source = tmp_path / "scans"
    source.mkdir()
    for name in "ab":
        with tifffile.TiffWriter(source / f"{name}.ome.tif") as file:
            for _ in range(2):
                file.write(np.ones((8, 9), "u1"))
    for place in (source, pack(source)):
        for name in ("a.ome", "a.ome.tif", "/data/scans/a.ome.tif"):
            assert ids_of(place, ids=[name]) == ["a.ome/0", "a.ome/1"]
            assert ids_of(place, exclude=[name]) == ["b.ome/0", "b.ome/1"]
        assert ids_of(place, exclude=["a.ome/1"]) == ["a.ome/0", "b.ome/0", "b.ome/1"]


def test_a_plate_stands_for_its_fields_of_view(tmp_path):
    for name in ("first", "second"):
        Writer(tmp_path / f"{name}.zarr", "0.4").plate({"A/1": 2})
    assert ids_of(tmp_path, exclude=["first.zarr"]) == ["second/A/1/0", "second/A/1/1"]
