"""Each file format, against the library that wrote it."""

import io
import re
import subprocess
import sys
import tarfile
import zipfile

import h5py
import hdf5plugin
import nibabel
import numpy as np
import pytest
import tifffile
from conftest import (
    batches,
    contents,
    encoded,
    examples,
    h5_bytes,
    info,
    pack,
    patchlens,
    photo,
    refusal,
    same,
    write,
    write_tar,
)
from PIL import Image

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(5, 6, 7)) * 50 + 100


def layout(folder, files, rest=""):
    write(folder / "dataset.toml", f'[fields.x]\nfiles = "{files}"\n{rest}')
    return folder


def native(array):
    return array.astype(array.dtype.newbyteorder("="))


def test_npy_in_every_version_order_and_dtype(tmp_path):
    expected = {}
    for number, code in enumerate(
        ["?", "u1", "i1", "<u2", ">i2", ">u4", "<i4", ">u8", "<i8", "<f2", ">f2", ">f4", "<f8"]
    ):
        for order in "CF":
            array = expected[f"{number}{order}"] = np.array(VALUES.clip(0, 120).astype(code), order=order)
            with open(tmp_path / f"{number}{order}.npy", "wb") as file:
                np.lib.format.write_array(file, array, (1 + number % 3, 0))
    for name, array in {"scalar": np.float32(3), "empty": np.zeros((0, 4)), "large": RNG.random((600, 500)).T}.items():
        np.save(tmp_path / name, expected.setdefault(name, array))
    got = contents(layout(tmp_path, "{id}.npy", 'role = "array"'))
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        same(got[name]["x"], native(array))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_its_arrays_by_name(tmp_path, save):
    image, mask = np.asfortranarray(RNG.random((40, 50, 30), "f4")), RNG.integers(0, 3, (40, 50, 30)).astype(">i2")
    save(tmp_path / "a.npz", image=image, seg=mask, label=7, notes=np.array(["text"]))
    got = contents(tmp_path)["a"]
    same(got["image"], image)
    same(got["mask"], native(mask))
    assert got["label"] == 7
    assert "no field uses /notes, in a" in info(tmp_path)["notes"]
    (patch,) = examples(tmp_path, recipe='step = [{ op = "crop", shape = 4, origin = [30, 9, 20] }]')
    same(patch["image"], image[30:34, 9:13, 20:24])


def test_nifti_as_nibabel_reads_it(tmp_path):
    affine = np.array([[0, -0.8, 0, 10], [0.7, 0, 0, -4], [0, 0, -2.5, 3], [0, 0, 0, 1]])
    for name, values, order in (
        ("a.nii", VALUES.astype("f4"), "<"),
        ("b.nii.gz", VALUES.astype("i2"), ">"),
        ("c.nii.gz", RNG.random((30, 20, 9, 2)), "<"),
        ("d.nii", VALUES, "<"),
    ):
        image = nibabel.Nifti1Image(
            values, affine, nibabel.Nifti1Header(endianness=order), dtype="u1" if name == "d.nii" else values.dtype
        )
        image.header.set_xyzt_units("mm")
        if name == "a.nii":
            image.set_sform(None, 0)
            image.set_qform(affine, 1)
        nibabel.save(image, tmp_path / name)
    for path, got in zip(sorted(tmp_path.iterdir()), contents(tmp_path).values(), strict=True):
        same(got["image"], native(np.asarray(nibabel.load(path).dataobj)))
    forms = info(pack(tmp_path))["fields"]["image"]["forms"]
    assert [form["axes"] for form in forms] == ["xyz", "xyz", "xyzc", "xyz"]
    for form in forms:
        assert (form["spacing"], form["unit"]) == ([0.7, 0.8, 2.5], "millimeter")
        np.testing.assert_allclose(form["affine"], affine[:3], atol=1e-3)


def pictures():
    colour, deep = photo(37, 29), RNG.integers(0, 65536, (29, 37), "u2")
    clear = Image.merge("RGBA", [*colour.split(), photo(37, 29, 1).convert("L")])
    return {
        "colour.jpg": encoded(colour, "JPEG", quality=90, subsampling=0),
        "halved.jpg": encoded(photo(64, 48), "JPEG"),
        "progressive.JPEG": encoded(photo(64, 48), "JPEG", progressive=True),
        "grey.jpg": encoded(colour.convert("L"), "JPEG"),
        "colour2.png": encoded(colour),
        "clear.png": encoded(clear),
        "grey_clear.png": encoded(clear.convert("LA")),
        "deep.png": encoded(deep),
        "palette.png": encoded(colour.quantize(100)),
        "small_palette.png": encoded(colour.quantize(4), bits=2),
        "bilevel.png": encoded(colour.convert("1")),
        "lossless.webp": encoded(clear, "WEBP", lossless=True),
        "lossy.webp": encoded(colour, "WEBP"),
        "colour3.tif": encoded(colour, "TIFF", compression="tiff_lzw"),
        "deep2.tiff": encoded(deep, "TIFF", compression="tiff_adobe_deflate"),
        "floats.tif": encoded(VALUES[0].astype("f4"), "TIFF"),
        "palette2.tif": encoded(colour.quantize(100), "TIFF"),
        "bilevel2.tif": encoded(colour.convert("1"), "TIFF"),
        "misnamed.jpg": encoded(colour),
    }


def test_images_have_pillows_pixels_and_become_rgb_as_in_pillow(tmp_path):
    opened = {name.split(".")[0]: Image.open(write(tmp_path / name, data)) for name, data in pictures().items()}
    got = contents(tmp_path)
    assert got.keys() == opened.keys()
    for name, image in opened.items():
        shown = {"P": "RGB", "1": "L"}.get(image.mode, image.mode)
        same(got[name]["image"], np.asarray(image.convert(shown)))
    for example in examples(tmp_path, recipe='step = [{ op = "rgb", field = "image" }]'):
        if example["image"].dtype == np.uint8:
            same(example["image"], np.asarray(opened[example["id"]].convert("RGB")))


def test_a_mask_keeps_the_ids_of_its_palette(tmp_path):
    files = {name: data for name, data in pictures().items() if re.search("palette|bilevel|deep", name)}
    opened = {name.split(".")[0]: np.asarray(Image.open(write(tmp_path / name, data))) for name, data in files.items()}
    for name, got in contents(layout(tmp_path, "{id}.{png|tif|tiff}", 'role = "labels"')).items():
        same(got["x"], (opened[name] != 0).astype("u1") if "bilevel" in name else opened[name])


@pytest.mark.parametrize(
    ("shape", "axes", "options"),
    [
        ((20, 30, 4), "yxc", {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ((20, 30, 5), "yxc", {"photometric": "rgb", "planarconfig": "contig"}),
        ((3, 20, 30), "cyx", {"imagej": True, "metadata": {"axes": "CYX"}}),
        ((2, 5, 3, 20, 30), "tzcyx", {"imagej": True, "metadata": {"axes": "TZCYX"}}),
        ((2, 5, 20, 30), "czyx", {"ome": True, "metadata": {"axes": "CZYX"}}),
    ],
)
def test_a_tiff_has_the_axes_that_it_describes(tmp_path, shape, axes, options):
    values = RNG.integers(0, 60000, shape, "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    same(contents(tmp_path)["a"]["image"], values)
    assert info(tmp_path)["fields"]["image"]["forms"][0]["axes"] == axes


def test_planar_tiles_and_a_transparent_colour(tmp_path):
    planes = RNG.integers(0, 256, (3, 40, 50), "u1")
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate", tile=(16, 32))
    Image.fromarray(planes[0]).save(tmp_path / "b.png", transparency=0)
    got = contents(tmp_path)
    same(got["a"]["image"], planes.transpose(1, 2, 0))
    same(got["b"]["image"], planes[0])


def test_tiff_stacks_bands_and_signed_values(tmp_path):
    stack, bands = RNG.integers(-500, 500, (40, 33, 45), "i2"), RNG.random((200, 300, 6), "f4")
    tifffile.imwrite(tmp_path / "stack.tif", stack, compression="zlib", byteorder=">")
    tifffile.imwrite(
        tmp_path / "bands.tif", bands, photometric="minisblack", planarconfig="contig", tile=(64, 64), bigtiff=True
    )
    tifffile.imwrite(
        tmp_path / "planes.tif",
        np.asarray(photo(20, 10)).transpose(2, 0, 1),
        photometric="rgb",
        planarconfig="separate",
    )
    got = contents(tmp_path)
    same(got["stack"]["image"], stack)
    same(got["bands"]["image"], bands)
    same(got["planes"]["image"], np.asarray(photo(20, 10)))
    (patch,) = examples(tmp_path, "--where=id=stack", recipe='step = [{ op = "crop", shape = 3, origin = [20, 1, 2] }]')
    same(patch["image"], stack[20:23, 1:4, 2:5])


def test_encoded_images_within_hdf5(tmp_path):
    data, bytes_type = encoded(photo(30, 20)), h5py.vlen_dtype("u1")
    write(tmp_path / "uint8.h5", h5_bytes(image=np.frombuffer(data, "u1")))
    write(tmp_path / "opaque.h5", h5_bytes(image=np.void(data)))
    write(tmp_path / "text.h5", h5_bytes(image=np.bytes_(data)))
    with h5py.File(tmp_path / "varying.h5", "w") as file:
        file.create_dataset("image", (1,), bytes_type)[0] = np.frombuffer(data, "u1")
    with h5py.File(tmp_path / "gzipped.h5", "w") as file:
        file.create_dataset("anything", data=np.frombuffer(data, "u1"), compression="gzip", chunks=(100,))
    got = contents(tmp_path)
    assert len(got) == 5
    for sample in got.values():
        same(sample["image"], np.asarray(photo(30, 20)))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_hdf5_in_place_with_every_index_and_filter(tmp_path, libver):
    values = RNG.integers(0, 900, (20, 30, 9)).astype(">i2")
    choices = {
        "plain": {},
        "one_chunk": {"chunks": values.shape, "compression": "gzip"},
        "one_plain_chunk": {"chunks": values.shape},
        "fixed": {"chunks": (7, 8, 4), "compression": "gzip", "shuffle": True, "fletcher32": True},
        "may_grow": {"chunks": (7, 8, 4), "maxshape": (50, 60, 20)},
        "endless": {"chunks": (3, 8, 4), "maxshape": (20, None, 9), "compression": "lzf"},
        "endless_twice": {"chunks": (3, 8, 4), "maxshape": (None, None, 9)},
        "blosc": {"chunks": (7, 30, 9), **hdf5plugin.Blosc()},
        "scaled": {"chunks": (7, 8, 4), "scaleoffset": 0, "dtype": "<i2"},
    }
    for name, options in choices.items():
        with h5py.File(tmp_path / f"{name}.h5", "w", libver=libver, userblock_size=512 * (len(name) % 2)) as file:
            file.create_dataset("group/raw", data=values, **options)
    with h5py.File(tmp_path / "sparse.h5", "w", libver=libver) as file:
        file.create_dataset("group/raw", values.shape, values.dtype, chunks=(7, 8, 4), fillvalue=-3)[:7] = values[:7]
    with h5py.File(tmp_path / "compact.h5", "w", libver=libver) as file:
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("group/raw", data=values, dcpl=properties)
    for name, got in contents(tmp_path).items():
        with h5py.File(tmp_path / f"{name}.h5") as file:
            same(got["image"], native(file["group/raw"][...]))


def test_members_of_tar_and_zip_files_are_read_where_they_lie(tmp_path):
    large, buffer = RNG.random((40, 50, 60), "f4"), io.BytesIO()
    np.savez_compressed(buffer, raw=large)
    members = {
        "./" + "long/" * 30 + "a.h5": h5_bytes(raw=large),
        "b.npz": buffer.getvalue(),
        "__MACOSX/._a.h5": b"junk",
    }
    for kind in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        write_tar(tmp_path / f"{kind}/set.tar", members, format=kind)
    for kind in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(write(tmp_path / f"{kind}/set.zip", b""), "w", kind) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    for archive in list(tmp_path.glob("*/set.*")):
        for source in (archive, archive.parent):
            got = contents(source)
            assert list(got) == ["a", "b"]
            for sample in got.values():
                same(sample["image"], large)


def test_an_archive_beside_its_contents_is_left_shut(tmp_path):
    write(tmp_path / "a.h5", h5_bytes(raw=VALUES))
    write(tmp_path / "download.zip", b"PK never finished")
    described = info(tmp_path)
    assert (described["samples"], described["notes"][0]) == (1, "no field uses download.zip")


def saved(save, *arguments, **options):
    buffer = io.BytesIO()
    save(buffer, *arguments, **options)
    return buffer.getvalue()


NPY, JPEG = saved(np.save, VALUES), encoded(photo(200, 200), "JPEG")
NPZ = saved(np.savez_compressed, raw=RNG.random((40, 50, 6)))
NIFTI = nibabel.Nifti1Image(VALUES, np.eye(4)).to_bytes()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.npy", NPY[:-9], "truncated"),
        ("a.npy", b"", "no sound .npy"),
        (
            "a.npy",
            NPY.replace(b"(5, 6, 7), }" + b" " * 40, b"(9999999999999, 9999999999999, 9999999999999), }    "),
            "impossibly large",
        ),
        ("a.npy", saved(np.save, np.zeros((3, 3), "c8")), "<c8"),
        ("a.npz", NPZ[:-30], "no whole zip"),
        ("a.npz", NPZ[:9000] + b"\0\0\0" + NPZ[9003:], "does not decompress"),
        ("a.nii", NIFTI[:-8], "truncated"),
        ("a.nii.gz", b"\x1f\x8b junk", "no sound NIfTI"),
        ("a.nii", nibabel.Nifti2Image(VALUES, np.eye(4)).to_bytes()[:-8], "truncated"),
        ("a.jpg", JPEG[: len(JPEG) // 2], "does not decode: it is truncated"),
        ("a.jpg", b"<html>Not found</html>", "does not decode: it is not JPEG"),
        ("a.png", encoded(photo(20, 20), "GIF"), "it is GIF"),
        ("a.png", encoded(photo(200, 200))[:-900], "does not decode"),
        ("a.tif", encoded(photo(20, 20), "TIFF")[:-100], "does not decode"),
        ("a.tar", b"\x1f\x8b" + b"x" * 600, "uncompressed tar"),
        ("a.tar.gz", b"\x1f\x8b", "decompress it to .tar"),
        ("a.pt", b"PK", "torch.load("),
        ("a.parquet", b"PAR1", "pandas.read_parquet("),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, data, cause):
    write(tmp_path / "set" / name, data)
    message = refusal("run", tmp_path / "set", "--recipe", write(tmp_path / "recipe.toml", ""))
    assert name in message
    assert cause in message


def test_a_cut_tar_file_is_refused(tmp_path):
    path = write_tar(tmp_path / "0.tar", {"a.h5": h5_bytes(raw=VALUES), "b.h5": h5_bytes(raw=VALUES)})
    path.write_bytes(path.read_bytes()[:6000])
    assert "0.tar: the file is truncated" in refusal("info", tmp_path)


def test_a_pickle_is_never_run_and_the_line_in_its_refusal_converts_it(tmp_path):
    path = write(tmp_path / 'set/it\'s "IN".npy', saved(np.save, {"image": VALUES}, allow_pickle=True))
    line = refusal("info", path.parent).split("convert it in Python: ")[1]
    subprocess.run([sys.executable, "-c", line], check=True)
    path.unlink()
    (sample,) = contents(path.parent).values()
    same(sample["image"], VALUES)


def test_an_image_that_does_not_decode_is_packed_as_it_is_and_can_be_skipped(tmp_path):
    for name, data in {"a": JPEG, "b": JPEG[:900], "c": b"junk", "d": JPEG}.items():
        write(tmp_path / f"set/{name}.jpg", data)
    done = patchlens("pack", tmp_path / "set", "-o", tmp_path / "set.zarr")
    assert "`image` does not decode and is kept as bytes, in b, c" in done.stderr
    for source in (tmp_path / "set", tmp_path / "set.zarr"):
        assert refusal("run", source, "--recipe=image-batches").startswith("error: b: ")
        done = patchlens("run", source, "--recipe=image-batches", "--on-error=skip")
        assert re.findall("skipped: (.): .*does not decode", done.stderr) == ["b", "c"]
        assert "2 examples in 2 batches, skipping 2 samples" in done.stdout
        made = batches(source, "--on-error=skip", "--batch-size=2", "--limit=2", recipe="image-batches")
        assert [batch["id"].tolist() for batch in made] == [["a", "d"]]
        assert (
            "every sample was skipped"
            in patchlens("run", source, "--recipe=image-batches", "--on-error=skip", "--where=id=b", status=1).stderr
        )
