"""NIfTI and npy files with unusual headers, against nibabel and NumPy."""

import gzip
import io
import struct

import nibabel
import numpy as np
import pytest
from conftest import contents, refusal, same, write

VALUES = np.arange(-7, 113, dtype="i2").reshape(4, 5, 6)
VOX_OFFSET, SCL_SLOPE = 108, 112


def nifti(has_extension=False):
    image = nibabel.Nifti1Image(VALUES, np.eye(4))
    if has_extension:
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a remark" * 9))
    return image.to_bytes()


def with_floats(data, offset, *values):
    return data[:offset] + struct.pack(f"<{len(values)}f", *values) + data[offset + 4 * len(values) :]


def test_nifti_slopes_offsets_extensions_and_gzip_members(tmp_path):
    plain = nifti()
    files = {
        "zero_slope.nii": with_floats(plain, SCL_SLOPE, 0, 5),
        "nan_slope.nii": with_floats(plain, SCL_SLOPE, np.nan, 5),
        "negative_slope.nii": with_floats(plain, SCL_SLOPE, -0.3, 0.1),
        "only_intercept.nii": with_floats(plain, SCL_SLOPE, 1, -1024),
        "extension.nii": nifti(has_extension=True),
        "odd_offset.nii": with_floats(plain[:352] + bytes(3) + plain[352:], VOX_OFFSET, 355),
        "members.nii.gz": b"".join(gzip.compress(part) for part in (plain[:100], plain[100:400], plain[400:])),
    }
    for name, data in files.items():
        write(tmp_path / name, data)
    found = contents(tmp_path)
    for name in files:
        same(found[name.split(".")[0]]["image"], np.asarray(nibabel.load(tmp_path / name).dataobj))


def test_nifti_fields_that_are_unset_and_leave_no_doubt(tmp_path):
    write(tmp_path / "no_offset.nii", with_floats(nifti(), VOX_OFFSET, 0))
    write(tmp_path / "no_intercept.nii", with_floats(nifti(), SCL_SLOPE, 1, np.nan))
    found = contents(tmp_path)
    same(found["no_offset"]["image"], VALUES)
    same(found["no_intercept"]["image"], VALUES)


@pytest.mark.filterwarnings("ignore:Extension size")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (with_floats(nifti(), SCL_SLOPE, 2, np.nan), "scl_slope is 2 but scl_inter is NaN"),
        (with_floats(nifti(), SCL_SLOPE, 1, np.inf), "scl_slope is 1 but scl_inter is inf"),
        (with_floats(nifti(has_extension=True), VOX_OFFSET, 0), "vox_offset is 0"),
        (with_floats(nifti(), VOX_OFFSET, 348), "vox_offset is 348"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_nifti_header_that_leaves_the_values_in_doubt_is_refused(tmp_path, data, cause):
    path = write(tmp_path / "set/a.nii", data)
    with pytest.raises(nibabel.spatialimages.HeaderDataError):
        np.asarray(nibabel.load(path).dataobj)
    assert cause in refusal("pack", tmp_path / "set", "-o", tmp_path / "out.zarr")


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
def test_an_npy_file_with_the_long_integers_of_python_2(tmp_path):
    np.save(saved := io.BytesIO(), VALUES)
    path = write(tmp_path / "a.npy", saved.getvalue().replace(b"(4, 5, 6), }   ", b"(4L, 5L, 6L), }"))
    assert b"6L" in path.read_bytes()
    same(contents(tmp_path)["a"]["image"], np.load(path))
