"""How the pixels of a TIFF file are stored, against the arrays that tifffile and Pillow were given."""

import io
import struct
import zipfile

import h5py
import numpy as np
import pytest
import tifffile
from conftest import contents, encoded, examples, photo, refusal, same, write, write_tar
from PIL import Image
from servers import serve

RNG = np.random.default_rng(0)
WHOLE = "version = 1"


def as_arrays(folder, role="image"):
    write(folder / "dataset.toml", f'[fields.image]\nfiles = "{{id}}.tif"\nrole = "{role}"')
    return {name: sample["image"] for name, sample in contents(folder).items()}


def set_tags(path, **values):
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in values.items():
            file.pages[0].tags[name].overwrite(value)


def random_file(rng):
    """Some values, the options that tifffile is to write them with, and the axis that holds planes of samples."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    dtype = np.dtype(pick("u1", "u1", "u2", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"))
    samples, planar = pick(1, 1, 2, 3, 5), pick(False, True)
    page = [int(rng.integers(6, 70)), int(rng.integers(6, 70))]
    options = {
        "byteorder": pick("<", ">"),
        "bigtiff": pick(False, True),
        "compression": pick(None, None, "zlib", "lzw", "zstd", "packbits"),
        "photometric": "rgb" if samples == 3 else pick("minisblack", "miniswhite"),
        "metadata": pick({}, None),
    }
    options |= pick({}, {"rowsperstrip": int(rng.integers(1, 20))}, {"tile": (pick(16, 48), pick(16, 32, 96))})
    if options["compression"] in ("zlib", "lzw", "zstd") and (dtype.kind == "f" or dtype.itemsize < 8):
        options["predictor"] = pick(False, True)
    if pick(False, False, False, True):
        page.insert(0, int(rng.integers(2, 7)))
        options["volumetric"] = True
        if "tile" in options:
            options["tile"] = (pick(1, 4), *options["tile"])
    plane_axis = -len(page) - 1 if samples > 1 and planar else None
    if samples > 1:
        options["planarconfig"] = "separate" if planar else "contig"
        page = [samples, *page] if planar else [*page, samples]
    shape = pick([], [], [int(rng.integers(2, 5))]) + page

    if dtype.kind == "f":
        return rng.normal(0, 100, shape).astype(dtype), options, plane_axis
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    if dtype.kind == "u" and dtype.itemsize < 8 and options["compression"] is None and pick(False, True):
        options["bitspersample"] = pick(*{1: (2, 3, 4, 7), 2: (10, 12, 14), 4: (18, 30)}[dtype.itemsize])
        most = 2 ** options["bitspersample"] - 1
    return rng.integers(least, most, shape, dtype, endpoint=True), options, plane_axis


@pytest.mark.parametrize("seed", range(2))
def test_any_options_of_tifffiles_writer(tmp_path, seed):
    rng, expected = np.random.default_rng(seed), {}
    for number in range(60):
        values, options, plane_axis = random_file(rng)
        tifffile.imwrite(tmp_path / f"{number}.tif", values, **options)
        expected[str(number)] = values if plane_axis is None else np.moveaxis(values, plane_axis, -1)
    got = as_arrays(tmp_path)
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        same(got[name], values)

    flat = [name for name, values in expected.items() if values.ndim == 2 and min(values.shape) > 20]
    crop = 'step = [{ op = "crop", shape = [5, 4], origin = [14, 15] }]'
    for patch in examples(tmp_path, "--batch-size=1", f"--where=id={','.join(flat)}", recipe=crop):
        same(patch["image"], expected[patch["id"]][14:19, 15:19])


def test_one_bit_is_what_is_stored_whichever_end_is_white(tmp_path):
    bits = RNG.random((45, 37)) > 0.6
    tifffile.imwrite(tmp_path / "white.tif", bits)
    tifffile.imwrite(tmp_path / "black.tif", bits, photometric="minisblack", tile=(16, 16), compression="zlib")
    Image.fromarray(bits).save(tmp_path / "fax.tif", compression="group4", strip_size=40)
    Image.fromarray(bits).save(tmp_path / "reversed.tif", compression="tiff_lzw", tiffinfo={266: 2})
    for role, one in (("labels", 1), ("image", 255)):
        for name, got in as_arrays(tmp_path, role).items():
            same(got, tifffile.imread(tmp_path / f"{name}.tif").astype("u1") * one)
            same(got != 0, bits)


def test_tiles_that_were_never_written_have_gdals_missing_value(tmp_path):
    tile = RNG.integers(1, 99, (16, 16), "i2")
    no_data = [(42113, "s", 0, "-9999", True)]
    for name, options in {"zeros": {}, "marked": {"extratags": no_data, "compression": "zlib"}}.items():
        tiles = iter([tile, None, None, tile, None, None])
        tifffile.imwrite(tmp_path / f"{name}.tif", tiles, shape=(40, 30), dtype="i2", tile=(16, 16), **options)
    got = as_arrays(tmp_path)
    assert (got["zeros"][0, 20], got["marked"][0, 20]) == (0, -9999)
    for name, values in got.items():
        same(values, tifffile.imread(tmp_path / f"{name}.tif"))


def test_jpeg_in_each_colour_model(tmp_path):
    colour = np.asarray(photo(90, 70))
    tifffile.imwrite(tmp_path / "subsampled.tif", colour, compression="jpeg", tile=(32, 48))
    tifffile.imwrite(tmp_path / "strips.tif", colour, compression="jpeg", rowsperstrip=16, subsampling=(1, 1))
    tifffile.imwrite(tmp_path / "grey.tif", colour[..., 0], compression="jpeg", tile=(32, 32))
    photo(90, 70).save(tmp_path / "tables.tif", compression="jpeg", strip_size=5000)
    # Aperio's tiles are RGB, although neither a marker nor the names of their components say so.
    rgb = {"compression": "jpeg", "compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)}
    tifffile.imwrite(buffer := io.BytesIO(), colour, tile=(32, 32), **rgb)
    unmarked = (
        buffer.getvalue().replace(b"Adobe", b"Other").replace(b"R\x11\0G\x11\0B\x11\0", b"\1\x11\0\2\x11\0\3\x11\0")
    )
    write(tmp_path / "unmarked.tif", unmarked.replace(b"\3R\0G\0B\0", b"\3\1\0\2\0\3\0"))
    assert b"Adobe" in buffer.getvalue()
    for name, got in as_arrays(tmp_path).items():
        np.testing.assert_allclose(got, tifffile.imread(tmp_path / f"{name}.tif").astype(int), atol=2, err_msg=name)


def test_a_picture_has_its_colours_and_a_stack_its_stored_values(tmp_path):
    ids, colour_map = RNG.integers(0, 256, (5, 20, 30), "u1"), RNG.integers(0, 256, (3, 256), "u2") * 257
    tifffile.imwrite(tmp_path / "stack.tif", ids, colormap=colour_map, compression="lzw")
    tifffile.imwrite(tmp_path / "palette.tif", ids[0], colormap=colour_map, tile=(16, 16))
    photo(30, 20).convert("CMYK").save(tmp_path / "cmyk.tif")
    photo(30, 20).convert("YCbCr").save(tmp_path / "ycbcr.tif")
    got = as_arrays(tmp_path)
    same(got["stack"], ids)
    for name in ("palette", "cmyk"):
        same(got[name], np.asarray(Image.open(tmp_path / f"{name}.tif").convert("RGB")))
    np.testing.assert_allclose(got["ycbcr"], np.asarray(photo(30, 20).convert("YCbCr").convert("RGB"), int), atol=1)


def test_misstated_sizes_of_plain_strips_do_not_matter(tmp_path):
    values = RNG.integers(0, 60000, (20, 30), "u2")
    for name, sizes in {"zero": (0, 0), "small": (300, 300), "large": (9999, 9999)}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", values, rowsperstrip=10)
        set_tags(tmp_path / f"{name}.tif", StripByteCounts=sizes)
    for got in as_arrays(tmp_path).values():
        same(got, values)


def test_tiff_within_hdf5_rows_and_archives(tmp_path):
    values = RNG.integers(0, 60000, (3, 40, 50), "u2")
    files = []
    for page in values:
        tifffile.imwrite(buffer := io.BytesIO(), page, tile=(16, 16))
        files.append(buffer.getvalue())
    write_tar(tmp_path / "tar/set.tar", {f"{number}.tif": data for number, data in enumerate(files)})
    with zipfile.ZipFile(write(tmp_path / "zip/set.zip", b""), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, data in enumerate(files):
            archive.writestr(f"{number}.tif", data)
    with h5py.File(write(tmp_path / "rows/set.h5", b""), "w") as file:
        file.create_dataset("images", data=[np.frombuffer(data, "u1") for data in files], compression="gzip")
    write(tmp_path / "rows/dataset.toml", 'rows = true\n[fields.image]\nfiles = "{id}.h5"\nrole = "image"')
    for folder in ("tar", "zip", "rows"):
        same([sample["image"] for sample in contents(tmp_path / folder).values()], values)


@pytest.mark.parametrize("options", [{"tile": (128, 128), "compression": "zlib"}, {"rowsperstrip": 4096}])
def test_a_patch_fetches_only_its_tiles_or_its_rows(tmp_path, options):
    values = RNG.integers(0, 256, (4096, 4096), "u1")
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    crop = 'step = [{ op = "crop", shape = 64, origin = [3000, 2000] }]'
    with serve(tmp_path) as site:
        (patch,) = examples(f"{site.url}/a.tif", recipe=crop)
    same(patch["image"], values[3000:3064, 2000:2064])
    assert site.sent < values.nbytes / 8


@pytest.mark.parametrize(
    ("dtype", "options", "cause"),
    [
        ("u1", {"compression": "lzma"}, "LZMA"),
        ("u1", {"compression": "jpeg2000"}, "JPEG 2000"),
        ("u2", {"compression": "jpeg", "bitspersample": 12}, "12 bits"),
        ("c8", {}, "complex"),
        ("f4", {"compression": "zlib", "predictor": 34894}, "predictor"),
    ],
)
def test_what_is_not_read_is_named(tmp_path, dtype, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((32, 32), dtype), **options)
    assert cause in refusal("run", tmp_path / "a.tif", "--recipe", write(tmp_path / "recipe.toml", WHOLE))


@pytest.mark.parametrize("compression", ["zlib", "lzw", "zstd", "packbits", "jpeg"])
def test_a_tile_that_is_cut_short_is_an_error(tmp_path, compression):
    tifffile.imwrite(tmp_path / "a.tif", RNG.integers(0, 256, (32, 32), "u1"), tile=(32, 32), compression=compression)
    set_tags(tmp_path / "a.tif", TileByteCounts=600)
    message = refusal("run", tmp_path / "a.tif", "--recipe", write(tmp_path / "recipe.toml", WHOLE))
    assert "a.tif" in message
    assert "the strip or tile at [0, 0] is damaged" in message


def test_directories_in_a_loop_are_an_error(tmp_path):
    data = bytearray(encoded(photo(8, 8), "TIFF"))
    (first,) = struct.unpack_from("<I", data, 4)
    struct.pack_into("<I", data, first + 2 + 12 * struct.unpack_from("<H", data, first)[0], first)
    recipe = write(tmp_path / "recipe.toml", WHOLE)
    assert "loop" in refusal("run", write(tmp_path / "a.tif", bytes(data)), "--recipe", recipe)
