"""EXIF orientation, against Pillow's `exif_transpose`."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
import tifffile
from conftest import ROOT, contents, encoded, examples, info, pack, patchlens, photo, same, write
from PIL import Image, ImageOps, PngImagePlugin

APPLYING = "fields.image = { files = '{id}.{jpeg|png|webp|tiff}', role = 'image', apply_exif = true }"
PATCHES = """
outputs = ["image", "origin"]
step = [{ op = "sample_patch", shape = [2, 21, 19], position = "uniform", count = 4 }]
"""
XMP = '<x:xmpmeta><rdf:Description tiff:Orientation="{}"/></x:xmpmeta>'


def exif(orientation, order="<"):
    tags = Image.Exif()
    tags.endian = order
    tags[274] = orientation
    return tags


def displayed(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
def test_every_orientation_is_applied_only_if_the_layout_says_so(tmp_path, kind):
    options = {"lossless": True} if kind == "webp" else {}
    for number in range(1, 9):
        write(
            tmp_path / f"{number}.{kind}", encoded(photo(37, 22), kind, exif=exif(number, "<>"[number % 2]), **options)
        )
    stored = contents(tmp_path)
    write(tmp_path / "dataset.toml", APPLYING)
    for number, sample in contents(tmp_path).items():
        same(stored[number]["image"], stored["1"]["image"])
        # Two JPEG decoders differ a little, so Pillow turns the pixels that we decoded.
        same(sample["image"], displayed(encoded(stored[number]["image"], exif=exif(int(number)))))


def with_chunk_at_the_end(png, name, body):
    chunk = struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
    return png[:-12] + chunk + png[-12:]


def test_other_places_for_an_orientation_and_values_that_are_none(tmp_path):
    grey = np.random.default_rng(0).integers(0, 60000, (6, 9), "u2")
    raw, xmp = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    raw.add_text("Raw profile type exif", f"\nexif\n  32\n{exif(8).tobytes().hex()}\n", zip=True)
    xmp.add_itxt("XML:com.adobe.xmp", XMP.format(5), zip=True)
    files = {
        "late.png": with_chunk_at_the_end(encoded(grey), b"eXIf", exif(6).tobytes()[6:]),
        "raw.png": encoded(grey, pnginfo=raw),
        "xmp.png": encoded(grey, pnginfo=xmp),
        "both.png": encoded(grey, pnginfo=xmp, exif=exif(2)),
        "zero.png": encoded(grey, exif=exif(0)),
        "nine.png": encoded(grey, exif=exif(9)),
        "packet.webp": encoded(photo(9, 6), "webp", lossless=True, xmp=XMP.format(7).encode()),
    }
    for name, data in files.items():
        write(tmp_path / name, data)
    write(tmp_path / "junk.png", with_chunk_at_the_end(encoded(grey), b"eXIf", b"MM\0*" + b"\xff" * 40))
    write(tmp_path / "photo.jpeg", encoded(photo(9, 6), "jpeg", xmp=XMP.format(6).encode()))
    write(tmp_path / "dataset.toml", APPLYING)
    found = contents(tmp_path)
    for name, data in files.items():
        same(found[name.split(".")[0]]["image"], displayed(data))
    same(found["junk"]["image"], grey)
    assert found["photo"]["image"].shape == (9, 6, 3)


def test_a_patch_of_a_tiled_stack_is_turned_with_its_pixel_size(tmp_path):
    stack = np.random.default_rng(0).integers(0, 999, (5, 40, 70), "u2")
    sizes = {"axes": "ZYX", "PhysicalSizeX": 1, "PhysicalSizeY": 2, "PhysicalSizeZ": 3}
    write(tmp_path / "set/dataset.toml", APPLYING)
    tifffile.imwrite(
        tmp_path / "set/a.tiff", stack, ome=True, tile=(16, 16), metadata=sizes, extratags=[(274, "H", 1, 6)]
    )
    for source in [tmp_path / "set", pack(tmp_path / "set")]:
        assert info(source)["fields"]["image"]["forms"][0]["spacing"] == [3, 1, 2]
        for patch in examples(source, recipe=PATCHES):
            z, y, x = patch["origin"]
            same(patch["image"], np.rot90(stack, -1, (1, 2))[z : z + 2, y : y + 21, x : x + 19])


def flagged(source, *flags):
    findings = json.loads(patchlens("check", source, "--json", *flags).stdout)["findings"]
    return [name for finding in findings if finding["kind"] == "exif" for name in finding["samples"]]


def test_a_rotation_that_only_the_image_or_its_mask_has_is_a_finding(tmp_path):
    source = tmp_path / "set"
    ids = np.arange(200 * 200).reshape(200, 200).astype("u1") % 2
    samples = {
        "a": ("jpeg", 1, 1),
        "b": ("jpeg", 6, 1),
        "c": ("webp", 2, 1),
        "d": ("tiff", 3, 1),
        "e": ("png", 1, 8),
        "f": ("png", 8, 8),
    }
    for seed, (name, (kind, of_image, of_mask)) in enumerate(samples.items()):
        write(source / f"images/{name}.{kind}", encoded(photo(200, 200, seed), kind, exif=exif(of_image)))
        write(source / f"masks/{name}.png", encoded(ids, exif=exif(of_mask)))
    store = pack(source)
    assert flagged(source) == flagged(store) == ["b", "c", "d", "e"]
    assert flagged(source / "images") == []

    layout = APPLYING.replace("{id}", "images/{id}") + "\nfields.mask = { files = 'masks/{id}.png', role = 'labels' }"
    write(source / "dataset.toml", layout)
    patchlens("pack", source, "-o", tmp_path / "turned.zarr")
    assert flagged(source) == flagged(tmp_path / "turned.zarr") == ["e", "f"]


def test_an_old_store_is_checked_from_its_image_files():
    assert flagged(ROOT / "tests/fixtures/exif-1.zarr") == ["turned"]
