"""How the pages of a TIFF file make images and samples, against the arrays that tifffile was given."""

import itertools

import numpy as np
import pytest
import tifffile
from conftest import contents, examples, info, refusal, same, write

RNG = np.random.default_rng(0)


def noise(*shape, dtype="u2"):
    return RNG.integers(0, 200, shape).astype(dtype)


def images(source):
    return {name: sample["image"] for name, sample in contents(source).items()}


def axes_of(source):
    return info(source)["fields"]["image"]["forms"][0]["axes"]


def why_refused(folder, *flags):
    return refusal("run", folder, *flags, "--recipe", write(folder.parent / f"{folder.name}.toml", "version = 1"))


def write_pages(path, pages, description):
    with tifffile.TiffWriter(path) as file:
        for number, page in enumerate(pages):
            file.write(page, metadata=None, description=None if number else description)


def write_series(path, arrays, **options):
    path.parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path) as file:
        for values in arrays:
            file.write(values, **options)


def ome_xml(*all_tiff_data, sizes='SizeZ="2" SizeC="2" SizeT="1"'):
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="9" SizeY="8" {sizes}>'
    body = "".join(f"<Image>{pixels}{tiff_data}</Pixels></Image>" for tiff_data in all_tiff_data)
    return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:1">{body}</OME>'


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [
        ((2, 5, 8, 9), {"metadata": {"axes": "TZYX", "range": float("nan")}}, "tzyx"),
        ((3, 8, 9), {"metadata": {"axes": "ZYX"}, "photometric": "rgb", "planarconfig": "separate"}, "zyx"),
        ((8, 9, 5), {"metadata": {"axes": "XYZ"}, "description": "A second description."}, "xyz"),
        ((5, 1, 8, 9), {"metadata": {"axes": "ZCYX"}}, "zcyx"),
        ((2, 5, 8, 9), {}, "czyx"),
        ((6, 8, 9), {"truncate": True, "byteorder": ">"}, "zyx"),
        ((2, 5, 2, 8, 9), {"imagej": True, "truncate": True, "metadata": {"axes": "TZCYX"}}, "tzcyx"),
        ((5, 8, 9, 3), {"ome": True, "metadata": {"axes": "TYXS"}}, "tyxc"),
        ((2, 6, 5, 8, 9), {"ome": True, "metadata": {"axes": "ZTCYX"}, "bigtiff": True}, "ztcyx"),
    ],
)
def test_a_description_gives_the_shape_and_the_axes(tmp_path, shape, options, axes):
    values = noise(*shape)
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    same(images(tmp_path)["a"], values)
    assert axes_of(tmp_path) == axes
    is_guessed = any("assumed the axes" in note for note in info(tmp_path)["notes"])
    assert is_guessed == (options == {})


def test_every_order_of_imagej(tmp_path):
    for order in map("".join, itertools.permutations("czt")):
        text = f"ImageJ=1.54f\nimages=24\nchannels=2\nslices=3\nframes=4\norder={order}\n"
        write_pages(tmp_path / f"{order}.tif", noise(24, 8, 9), text)
    for order in ("ctz", "tzc", "zct"):
        assert axes_of(tmp_path / f"{order}.tif") == order[::-1] + "yx"
    for example in examples(tmp_path, "--batch-size=1", recipe="version = 1"):
        same(example["image"], tifffile.imread(tmp_path / f"{example['id']}.tif"))


def test_omes_tiff_data_say_which_page_each_plane_is(tmp_path):
    pages = noise(4, 8, 9)
    tiff_data = (
        '<TiffData IFD="3" FirstC="1"/><TiffData IFD="0" FirstC="1" FirstZ="1"/><TiffData IFD="1" PlaneCount="2"/>'
    )
    elsewhere = '<TiffData><UUID FileName="b.ome.tif">urn:uuid:2</UUID></TiffData>'
    write_pages(tmp_path / "a.tif", pages, ome_xml(elsewhere, tiff_data))
    same(images(tmp_path)["a"], pages[[[1, 2], [3, 0]]])


def test_thumbnails_levels_and_masks_are_no_samples(tmp_path):
    stack, colour = noise(5, 41, 64), noise(41, 64, 3, dtype="u1")
    with tifffile.TiffWriter(tmp_path / "sub.tif", ome=True) as file:
        file.write(stack, subifds=2, tile=(16, 16), metadata={"axes": "ZYX"})
        for step in (2, 4):
            file.write(stack[:, ::step, ::step], subfiletype=1, tile=(16, 16))
    with tifffile.TiffWriter(tmp_path / "between.tif") as file:
        for page in stack:
            file.write(page, metadata=None)
            file.write(colour[:7, :7], subfiletype=1, metadata=None)
    with tifffile.TiffWriter(tmp_path / "masked.tif") as file:
        file.write(colour[::4, ::4], subfiletype=1, metadata=None, compression="lzma")
        file.write(colour, metadata=None)
        file.write(colour[..., 0] > 99, subfiletype=4, photometric="mask", metadata=None)
    write_series(tmp_path / "unmarked.tif", [colour, colour[::2, ::2], colour[::8, ::8, 0]], metadata=None)
    got = images(tmp_path)
    expected = {"between": stack, "masked": colour, "sub": stack, "unmarked": colour}
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        same(got[name], values)


def test_a_smaller_page_of_another_type_is_a_series(tmp_path):
    pages = [noise(40, 64), noise(20, 32, dtype="f4")]
    write_series(tmp_path / "a.tif", pages, metadata=None)
    got = images(tmp_path)
    assert list(got) == ["a/0", "a/1"]
    for values, expected in zip(got.values(), pages, strict=True):
        same(values, expected)


def test_pages_that_were_written_one_by_one_are_a_stack(tmp_path):
    stack = noise(5, 8, 9)
    for number, page in enumerate(stack):
        tifffile.imwrite(tmp_path / "a.tif", page, append=True, compression=[None, "zlib"][number % 2])
    same(images(tmp_path)["a"], stack)


def test_each_series_is_a_sample_with_that_series_of_its_mask(tmp_path):
    arrays = {
        "a.ome": [noise(5, 8, 9), noise(6, 12, 7), noise(5, 8, 9)],
        "shaped": [noise(5, 8, 9), noise(5, 8, 9)],
        "single": [noise(5, 8, 9)],
        "undescribed": [noise(8, 9), noise(20, 7)],
    }
    for name, series in arrays.items():
        options = {"metadata": None if name == "undescribed" else {"axes": "ZYX"}}
        write_series(tmp_path / f"images/{name}.tif", series, **options)
        write_series(tmp_path / f"masks/{name}.tif", [(values % 3).astype("u1") for values in series], **options)
    got = contents(tmp_path)
    expected = {f"{name}/{number}": values for name, series in arrays.items() for number, values in enumerate(series)}
    expected["single"] = expected.pop("single/0")
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        same(got[name]["image"], values)
        same(got[name]["mask"], (values % 3).astype("u1"))
    assert [example["id"] for example in examples(tmp_path, "--where=series=2", recipe="version = 1")] == ["a.ome/2"]


def test_a_mask_with_fewer_series_than_its_image_is_an_error(tmp_path):
    write_series(tmp_path / "images/a.ome.tif", noise(2, 8, 9))
    write_series(tmp_path / "masks/a.ome.tif", noise(1, 8, 9) % 2)
    assert "has 1 series, but another of its files has 2" in why_refused(tmp_path)


def test_series_among_many_plain_files_are_found_or_refused(tmp_path):
    for number in range(40):
        tifffile.imwrite(tmp_path / f"{number}.tif", noise(8, 9))
    write_series(tmp_path / "5.tif", noise(2, 5, 8, 9))
    assert "it has 2 series" in why_refused(tmp_path, "--where=id=5")
    (tmp_path / "5.tif").rename(tmp_path / "5.ome.tif")
    assert info(tmp_path)["samples"] == 41
    for number in (0, 6):
        write_series(tmp_path / f"{number}.tif", noise(3, 5, 8, 9))
    assert info(tmp_path)["samples"] == 45


@pytest.mark.parametrize(
    ("page_count", "description", "cause"),
    [
        (3, "ImageJ=1.54f\nimages=4\nslices=4\n", "it describes 4 pages, but has 3"),
        (1, "ImageJ=1.54f\nimages=4\nslices=4\n", "it does not hold the 4 pages"),
        (4, "ImageJ=1.54f\nslices=4\norder=pzt\n", "unknown order"),
        (4, ome_xml('<TiffData PlaneCount="3"/>'), "lacks some of the planes"),
        (5, ome_xml("<TiffData/>"), "more pages than it describes"),
        (4, ome_xml('<TiffData IFD="0"/><TiffData FirstZ="1"><UUID>urn:uuid:2</UUID></TiffData>'), "several files"),
    ],
    ids=range(6),
)
def test_pages_that_are_not_what_is_described_are_refused(tmp_path, page_count, description, cause):
    write_pages(tmp_path / "a.tif", noise(page_count, 8, 9), description)
    assert cause in why_refused(tmp_path)


def test_a_stale_shape_is_ignored(tmp_path):
    page = noise(8, 9)
    write_pages(tmp_path / "resized.tif", [page], '{"shape": [16, 18]}')
    write_pages(tmp_path / "slice.tif", [page], '{"shape": [7, 8, 9]}')
    for got in images(tmp_path).values():
        same(got, page)
