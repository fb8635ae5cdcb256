"""The voxel size and origin of ImageJ and OME TIFF, of OME-Zarr, and of nnU-Net's JSON files."""

import json

import numpy as np
import pytest
import tifffile
import zarr
from conftest import examples, info, pack, patchlens, photo, refusal, same, write

STACK = np.random.default_rng(0).integers(0, 99, (5, 8, 12), "u1")
RESAMPLE = '[[step]]\nop = "resample"\nspacing = 1'


def space(source, field="image"):
    """The spacing, unit and origin of each form of a field, which must be the same in a store."""
    direct, stored = (
        [(form.get("spacing"), form.get("unit"), form.get("origin")) for form in info(path)["fields"][field]["forms"]]
        for path in (source, pack(source))
    )
    assert direct == stored
    return direct


def imagej(path, settings, values=STACK, resolution=(4, 2), **options):
    slices = b"images=5\nslices=5\n" if values.ndim == 3 else b""
    path.parent.mkdir(parents=True, exist_ok=True)
    description = b"ImageJ=1.54f\n" + slices + settings
    tifffile.imwrite(path, values, description=description, resolution=resolution, metadata=None, **options)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (b"unit=\\u00B5m\nspacing=3\n", ([3, 0.5, 0.25], "micrometer", None)),
        (b"unit=\xb5m\r\nspacing=-3\r\n", ([3, 0.5, 0.25], "micrometer", None)),
        (b"unit=micron\n", ([1, 0.5, 0.25], "micrometer", None)),
        (b"unit=nm\nzunit=um\nspacing=0.5\n", ([500, 0.5, 0.25], "nanometer", None)),
        (b"unit=mm\nspacing=3\nxorigin=8\nzorigin=-2\n", ([3, 0.5, 0.25], "millimeter", [6, 0, -2])),
        (b"unit=pixel\nspacing=3\n", ([3, 0.5, 0.25], None, None)),
        (b"unit=um\nspacing=0\n", (None, None, None)),
        (b"unit=um\nzunit=sec\nspacing=2\n", (None, None, None)),
    ],
)
def test_imagej(tmp_path, settings, expected):
    imagej(tmp_path / "set/a.tif", settings)
    assert space(tmp_path / "set") == [expected]


def test_a_hyperstack_has_sizes_for_its_spatial_axes_only(tmp_path):
    for axes, spacing in [("TZCYX", [3, 0.5, 0.25]), ("TYX", [0.5, 0.25])]:
        (tmp_path / axes).mkdir()
        metadata = {"axes": axes, "spacing": 3, "unit": "um"}
        values = np.zeros([2, 3, 2, 8, 12][-len(axes) :], "u2")
        tifffile.imwrite(
            tmp_path / axes / "a.tif", values, imagej=True, resolution=(4, 2), metadata=metadata, byteorder=">"
        )
        assert space(tmp_path / axes) == [(spacing, "micrometer", None)]


def test_a_stack_that_the_layout_takes_for_channels_keeps_its_pixel_size(tmp_path):
    imagej(tmp_path / "set/a.tif", b"unit=um\nspacing=3\n")
    write(tmp_path / "set/dataset.toml", "fields.image = { files = '{id}.tif', axes = 'cyx' }")
    assert space(tmp_path / "set") == [([0.5, 0.25], "micrometer", None)]


def test_dpi_is_no_spacing(tmp_path):
    imagej(tmp_path / "set/a.tif", b"unit=inch\n", STACK[0], (300, 300))
    imagej(tmp_path / "set/b.tif", b"", STACK[0], (72, 72))
    tifffile.imwrite(tmp_path / "set/c.tif", STACK[0], resolution=(118, 118), resolutionunit="centimeter")
    for name in ["d.jpg", "e.png", "f.tif"]:
        photo(12, 8).save(tmp_path / "set" / name, dpi=(300, 300))
    assert set(space(tmp_path / "set")) == {(None, None, None)}


def test_each_series_of_an_ome_tiff_has_its_own_size(tmp_path):
    (tmp_path / "set").mkdir()
    with tifffile.TiffWriter(tmp_path / "set/a.ome.tif") as file:
        for sizes in [
            {"X": 0.25, "Y": 0.5, "Z": 3},
            {"X": 2, "XUnit": "µm", "Y": 500, "YUnit": "nm", "Z": 0.004, "ZUnit": "mm"},
            {"X": 0.25, "Y": 0.25},
        ]:
            file.write(STACK, metadata={"axes": "ZYX"} | {f"PhysicalSize{key}": size for key, size in sizes.items()})
    assert [spacing for spacing, _, _ in space(tmp_path / "set")] == [[3, 0.5, 0.25], [4, 0.5, 2], None]


def test_a_mask_without_a_size_lies_on_an_image_with_one(tmp_path):
    imagej(tmp_path / "set/images/a.tif", b"unit=um\nspacing=2\nxorigin=3\n")
    (tmp_path / "set/masks").mkdir()
    tifffile.imwrite(tmp_path / "set/masks/a.tif", STACK % 3)
    for source in [tmp_path / "set", pack(tmp_path / "set")]:
        same(examples(source, recipe="version = 1")[0]["mask"], STACK % 3)
        (resampled,) = examples(source, recipe=RESAMPLE)
        assert resampled["image"].shape == resampled["mask"].shape == (10, 4, 3)


def write_multiscale(path, values, of_level, of_image=(), units=("micrometer",) * 3):
    group = zarr.open_group(path, zarr_format=2)
    group.create_array("0", data=values)

    def steps(lists):
        return [{"type": kind, kind: list_} for kind, list_ in zip(["scale", "translation"], lists, strict=False)]

    axes = [{"name": name, "type": "space", "unit": unit} for name, unit in zip("zyx", units, strict=True)]
    multiscale = {
        "version": "0.4",
        "axes": [{"name": "c", "type": "channel"}, *axes],
        "datasets": [{"path": "0", "coordinateTransformations": steps(of_level)}],
    }
    group.attrs["multiscales"] = [multiscale | ({"coordinateTransformations": steps(of_image)} if of_image else {})]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ([2, 0.5, 0.25], "micrometer", [10, 20, -30])),
        ({"of_image": [[1, 2, 2, 4], [0, 1, 2, 3]]}, ([4, 1, 1], "micrometer", [21, 42, -117])),
        ({"units": ["nanometer", "micrometer", "micrometer"]}, ([2, 500, 250], "nanometer", [10, 20000, -30000])),
    ],
)
def test_ome_zarr_composes_its_transformations(tmp_path, options, expected):
    write_multiscale(tmp_path / "set/a.zarr", STACK[None], [[1, 2, 0.5, 0.25], [7, 10, 20, -30]], **options)
    assert space(tmp_path / "set") == [expected]


def write_nnunet(folder, text):
    for name in ["imagesTr/a_0000.tif", "imagesTr/a_0001.tif", "labelsTr/a.tif"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, STACK % 3)
        write((folder / name).with_name("a.json"), text)
    return folder


def test_nnunet_has_the_spacing_beside_each_stack(tmp_path):
    source = write_nnunet(tmp_path / "set", "\ufeff" + json.dumps({"spacing": [2, 0.5, 0.25]}, indent=1))
    assert "no field uses" not in patchlens("info", source).stderr
    for path in [source, pack(source)]:
        (resampled,) = examples(path, recipe=RESAMPLE)
        assert {resampled[name].shape for name in ["image", "image1", "mask"]} == {(10, 4, 3)}
    write(source / "imagesTr/a.json", '{"spacing": [3, 0.5, 0.25]}')
    assert info(pack(source, "--resume"))["fields"]["image"]["forms"][0]["spacing"] == [3, 0.5, 0.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"spacing": [2, 1', "a.json: line 1"),
        ('{"spacing": "2 1 1"}', "a.json: its `spacing` is no list of numbers"),
        ('{"spacing": [2, 1]}', "is unknown"),
        ('{"spacing": [2, 0, 1]}', "is unknown"),
    ],
)
def test_a_bad_spacing_file_gives_no_spacing(tmp_path, text, cause):
    source = write_nnunet(tmp_path / "set", text)
    assert cause in refusal("run", source, "--recipe", write(tmp_path / "recipe.toml", RESAMPLE))


def test_ome_zarr_labels_lie_where_their_translation_says(tmp_path):
    path = tmp_path / "set/a.zarr"
    write_multiscale(path, STACK[None], [[1, 2, 0.5, 0.25], [0, 10, 20, 30]])
    zarr.open_group(path / "labels", zarr_format=2).attrs["labels"] = ["cells"]
    write_multiscale(path / "labels/cells", STACK[None, 1:, 2:, 4:], [[1, 2, 0.5, 0.25], [0, 12, 21, 31]])
    expected = np.pad(STACK[1:, 2:, 4:], [(1, 0), (2, 0), (4, 0)])
    for source in [tmp_path / "set", pack(tmp_path / "set")]:
        same(examples(source, recipe="version = 1")[0]["cells"], expected[None])
