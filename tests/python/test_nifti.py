"""Every kind of NIfTI and Analyze file, and what its header says of the world, against nibabel."""

import gzip
import os
import shutil
import struct
import zipfile

import nibabel
import numpy as np
import pytest
from conftest import contents, examples, files_of, info, pack, patchlens, refusal, same, write, write_tar
from scipy.spatial.transform import Rotation
from servers import serve

VALUES = np.arange(-7, 113, dtype="i2").reshape(4, 5, 6)
AFFINE = np.array([[0, -0.75, 0, 10], [0.5, 0, 0, -4], [0, 0, -2.5, 3], [0, 0, 0, 1]])
OTHER_AFFINE = np.diag([0.5, 0.75, 2.5, 1])
PIXDIM, QFORM_CODE, SFORM_CODE, QUATERN, SROW = 76, 252, 254, 256, 280


def form(source, field="image"):
    (only,) = info(source)["fields"][field]["forms"]
    return only


def values_of(path):
    values = np.asarray(nibabel.load(path).dataobj)
    return values.astype(values.dtype.newbyteorder("="))


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)
    return path


def patched(data, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(f"<{layout}", data, offset, *values)
    return bytes(data)


def with_both_forms(values=VALUES):
    image = nibabel.Nifti1Image(values, AFFINE)
    image.set_qform(OTHER_AFFINE, 1)
    image.set_sform(AFFINE, 2)
    return image.to_bytes()


def test_each_version_byte_order_and_ending(tmp_path):
    paths = []
    for kind, endings in [
        (nibabel.Nifti2Image, ["nii", "nii.gz"]),
        (nibabel.Nifti1Pair, ["img", "img.gz"]),
        (nibabel.Nifti2Pair, ["img", "img.gz"]),
    ]:
        for ending in endings:
            for order in "<>":
                # The big-endian files are also scaled, and have an extension.
                values = VALUES if order == "<" else VALUES * 0.37
                image = kind(values, AFFINE, kind.header_class(endianness=order), dtype="i2")
                image.header.set_xyzt_units("micron", "msec")
                if order == ">":
                    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a remark" * 9))
                paths.append(save(tmp_path / f"set/{len(paths)}.{ending}", image))
    assert "no field uses" not in patchlens("info", tmp_path / "set").stderr
    for path, sample in zip(paths, contents(tmp_path / "set").values(), strict=True):
        same(sample["image"], values_of(path))
        found = form(path)
        assert (found["spacing"], found["unit"]) == ([0.5, 0.75, 2.5], "micrometer")
        same(found["affine"], AFFINE[:3])


def test_any_qform_is_nibabels(tmp_path):
    rng = np.random.default_rng(0)
    half_turns = [Rotation.from_rotvec(np.pi * axis / np.linalg.norm(axis)) for axis in rng.normal(size=(6, 3))]
    for number, rotation in enumerate([*Rotation.random(6, rng), *half_turns]):
        affine = nibabel.affines.from_matvec(
            rotation.as_matrix() * rng.uniform(0.2, 3, 3) * [1, 1, (-1) ** number], rng.normal(size=3) * 90
        )
        image = nibabel.Nifti1Image(VALUES, None)
        image.set_qform(affine, 1)
        path = save(tmp_path / f"{number}.nii", image)
        np.testing.assert_allclose(form(path)["affine"], nibabel.load(path).affine[:3], atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "affine", "spacing"),
    [
        ([], AFFINE, [0.5, 0.75, 2.5]),
        ([(SFORM_CODE, "h", 0)], OTHER_AFFINE, [0.5, 0.75, 2.5]),
        ([(SFORM_CODE, "h", 77)], OTHER_AFFINE, [0.5, 0.75, 2.5]),
        ([(QFORM_CODE, "2h", 0, 0)], None, [0.5, 0.75, 2.5]),
        ([(SROW, "12f", *[0] * 12)], OTHER_AFFINE, [0.5, 0.75, 2.5]),
        ([(SROW, "f", np.nan)], OTHER_AFFINE, [0.5, 0.75, 2.5]),
        ([(SROW, "4f", 0, 0, 0, 0), (QFORM_CODE, "h", 0)], None, [0.5, 0.75, 2.5]),
        ([(SFORM_CODE, "h", 0), (QUATERN, "3f", 1, 1, 1)], None, [0.5, 0.75, 2.5]),
        ([(PIXDIM + 4, "3f", 1, 2, 3)], AFFINE, [1, 2, 3]),
        ([(PIXDIM + 4, "3f", 0, 0, 0)], AFFINE, [0.5, 0.75, 2.5]),
        ([(SFORM_CODE, "h", 0), (PIXDIM + 4, "3f", -2, 0, 3)], np.diag([2.0, 1, 3, 1]), [2, 1, 3]),
        ([(QFORM_CODE, "2h", 0, 0), (PIXDIM + 4, "f", 0)], None, None),
    ],
)
def test_the_sform_then_the_qform_and_never_a_guess(tmp_path, changes, affine, spacing):
    data = with_both_forms()
    for change in changes:
        data = patched(data, *change)
    found = form(write(tmp_path / "a.nii", data))
    assert found.get("affine") == (None if affine is None else affine[:3].tolist())
    assert found.get("spacing") == spacing


@pytest.mark.parametrize("values", [VALUES[..., 0], VALUES[..., :1]])
def test_a_slice_needs_no_third_column(tmp_path, values):
    data = patched(patched(with_both_forms(values), SROW + 40, "f", 0), PIXDIM + 12, "f", 0)
    found = form(write(tmp_path / "a.nii", data))
    assert found["affine"] == [[0, -0.75, 0, 10], [0.5, 0, 0, -4], [0, 0, 1, 3]]
    assert found["spacing"] == [0.5, 0.75, 1][: values.ndim]


def test_analyze_has_a_spacing_and_no_orientation(tmp_path):
    save(tmp_path / "plain.img", nibabel.AnalyzeImage(VALUES, AFFINE))
    save(tmp_path / "big.img", nibabel.AnalyzeImage(VALUES, AFFINE, nibabel.AnalyzeHeader(endianness=">"), dtype="i2"))
    for name, change in [("slope", (112, "2f", 0.5, 3)), ("calibrated", (124, "2f8x2i", 10, -10, 112, -7))]:
        write(tmp_path / f"{name}.hdr", patched((tmp_path / "plain.hdr").read_bytes(), *change))
        shutil.copy(tmp_path / "plain.img", tmp_path / f"{name}.img")
    for name, sample in contents(tmp_path).items():
        np.testing.assert_allclose(sample["image"], values_of(tmp_path / f"{name}.hdr"), atol=1e-5)
        found = form(tmp_path / f"{name}.hdr")
        assert (found["spacing"], found.get("affine")) == ([0.5, 0.75, 2.5], None)


@pytest.mark.parametrize(
    ("colours", "shape", "axes"), [("RGB", (4, 5, 6), "xyzc"), ("RGBA", (4, 5), "xyc"), ("RGB", (4, 5, 6, 2), "xyztc")]
)
def test_colours_are_channels(tmp_path, colours, shape, axes):
    values = np.random.default_rng(0).integers(0, 256, (*shape, len(colours)), "u1")
    image = nibabel.Nifti1Image(values.view([(name, "u1") for name in colours])[..., 0], AFFINE)
    write(tmp_path / "a.nii", patched(image.to_bytes(), 112, "2f", 2, 0))
    same(contents(tmp_path)["a"]["image"], values)
    assert (form(tmp_path)["axes"], form(tmp_path)["spacing"][:2]) == (axes, [0.5, 0.75])


@pytest.mark.parametrize(("depth", "axes"), [(6, "xyzc"), (1, "xyc")])
def test_a_vector_image_loses_its_single_axes_if_the_layout_says_so(tmp_path, depth, axes):
    values = np.random.default_rng(0).random((4, 5, depth, 1, 3), "f4")
    image = nibabel.Nifti1Image(values, AFFINE)
    image.header.set_intent("vector")
    save(tmp_path / "a.nii.gz", image)
    same(contents(tmp_path)["a"]["image"], values)
    assert 'set axes = "xyzc"' in patchlens("info", tmp_path).stderr
    (picked,) = examples(tmp_path, recipe='[[step]]\nop = "select_channels"\nfields = "image"\nchannels = [2, 0]')
    same(picked["image"], values[..., [2, 0]])
    write(tmp_path / "dataset.toml", f"fields.image = {{ files = '{{id}}.nii.gz', axes = '{axes}' }}")
    same(contents(tmp_path)["a"]["image"], values.squeeze())
    same(form(tmp_path)["affine"], AFFINE[:3])


def write_pairs(folder, images="images", labels="labels", suffix=""):
    for name in "ab":
        save(folder / images / f"{name}.img", nibabel.Nifti1Pair(VALUES, AFFINE))
        save(folder / labels / f"{name}{suffix}.img.gz", nibabel.Nifti1Pair((VALUES > 9).astype("u1"), AFFINE))
    return folder


def check_pairs(source):
    found = contents(source)
    assert list(found) == ["a", "b"]
    same(found["b"]["image"], VALUES)
    same(found["b"]["mask"], (VALUES > 9).astype("u1"))


@pytest.mark.parametrize("names", [(), ("imagesTr", "labelsTr"), ("", "", "_seg")])
def test_built_in_layouts_find_pairs(tmp_path, names):
    check_pairs(write_pairs(tmp_path, *names))


def test_pairs_in_archives(tmp_path):
    members = files_of(write_pairs(tmp_path / "set"))
    check_pairs(write_tar(tmp_path / "set.tar", members))
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    check_pairs(tmp_path / "all.zip")


def test_either_file_opens_a_pair_however_it_is_named(tmp_path):
    # These voxels start as a JPEG does.
    values = np.resize(np.array([0xFF, 0xD8, 0xFF], "u1"), (3, 4, 5)).T.copy()
    save(tmp_path / "a.img", nibabel.Nifti1Pair(values, AFFINE))
    header, voxels = (tmp_path / "a.hdr").read_bytes(), (tmp_path / "a.img").read_bytes()
    for names in [("B.HDR", "B.IMG"), ("c.hdr", "c.img.gz"), ("d.1.hdr.gz", "d.1.img")]:
        for name, data in zip(names, [header, voxels], strict=True):
            write(tmp_path / name, gzip.compress(data) if name.endswith(".gz") else data)
        for name in names:
            same(examples(tmp_path / name, recipe="version = 1")[0]["image"], values)


def test_a_converted_file_wins_over_its_pair(tmp_path):
    save(tmp_path / "a.img", nibabel.Nifti1Pair(VALUES, AFFINE))
    save(tmp_path / "a.nii.gz", nibabel.Nifti1Image(VALUES + 1, AFFINE))
    same(contents(tmp_path)["a"]["image"], VALUES + 1)


@pytest.mark.parametrize("name", ["a.hdr", "a.img"])
def test_pack_notices_a_change_to_either_file(tmp_path, name):
    save(tmp_path / "set/a.img", nibabel.Nifti1Pair(VALUES, AFFINE))
    store = pack(tmp_path / "set")
    assert "changed" not in patchlens("pack", tmp_path / "set", "-o", store, "--resume").stderr
    os.utime(tmp_path / "set" / name, (1e9, 1e9))
    assert "changed" in patchlens("pack", tmp_path / "set", "-o", store, "--resume").stderr


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a.hdr", None, "a.hdr, which has the header, is not beside it"),
        ("a.hdr", lambda data: b"ENVI\n" + b" " * 600, "no header of NIfTI or Analyze"),
        ("a.hdr", lambda data: patched(data, 42, "h", -4), "lengths [-4, 5, 6]"),
        ("a.hdr", lambda data: patched(data, 108, "f", -16), "vox_offset is -16"),
        ("a.hdr", lambda data: patched(data, 70, "h", 32), "complex"),
        ("a.img", lambda data: data[:-1], "truncated"),
    ],
)
def test_a_bad_pair_is_named_with_its_cause(tmp_path, name, change, cause):
    save(tmp_path / "set/a.img", nibabel.Nifti1Pair(VALUES, AFFINE))
    path = tmp_path / "set" / name
    if change:
        path.write_bytes(change(path.read_bytes()))
    else:
        path.unlink()
    assert cause in refusal("run", tmp_path / "set", "--recipe", write(tmp_path / "recipe.toml", ""))


def test_a_version_2_header_of_an_impossible_size_is_refused(tmp_path):
    data = patched(nibabel.Nifti2Image(VALUES, AFFINE).to_bytes(), 24, "3q", *[2**62] * 3)
    recipe = write(tmp_path / "recipe.toml", "")
    for name, stored in [("a.nii", data), ("b.nii.gz", gzip.compress(data))]:
        assert "truncated" in refusal("run", write(tmp_path / name, stored), "--recipe", recipe)


@pytest.mark.parametrize("name", ["", "a.hdr.gz", "a.img.gz"])
def test_a_pair_on_a_web_server(tmp_path, name):
    save(tmp_path / "a.img.gz", nibabel.Nifti1Pair(VALUES, AFFINE))
    with serve(tmp_path) as site:
        same(examples(f"{site.url}/{name}", recipe="version = 1")[0]["image"], VALUES)
