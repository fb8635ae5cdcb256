"""The fill values of other tools' arrays of texts, against zarr-python."""

import json

import numpy as np
import pytest
import zarr
from conftest import contents, refusal, write

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")


def write_names(path, zarr_format, dtype, fill):
    """Three rows, of which only the second has its name written."""
    group = zarr.open_group(path, zarr_format=zarr_format)
    group.create_array("images", data=np.ones((3, 4, 5), "u1"))
    names = group.create_array("name", shape=3, dtype=dtype, chunks=1, fill_value=fill)
    names[1] = "cat"
    return names


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(("dtype", "fill"), [("S6", b"none"), ("S6", b"n/a??>"), ("U6", "none"), (str, "none")])
def test_an_unwritten_text_is_the_fill_value(tmp_path, zarr_format, dtype, fill):
    names = write_names(tmp_path / "set.zarr", zarr_format, dtype, fill)
    expected = [name.decode() if isinstance(name, bytes) else name for name in names[:].tolist()]
    assert expected[0] not in ("", "cat")
    assert [sample["name"] for sample in contents(tmp_path / "set.zarr").values()] == expected


def test_a_fill_value_that_is_not_base64_is_named(tmp_path):
    write_names(tmp_path / "set.zarr", 2, "S6", b"none")
    metadata = tmp_path / "set.zarr/name/.zarray"
    write(metadata, json.dumps(json.loads(metadata.read_text()) | {"fill_value": "n/a?"}))
    line = refusal("pack", tmp_path / "set.zarr", "-o", tmp_path / "out.zarr", "--layout=rows")
    assert 'its fill value "n/a?" is not Base64' in line
