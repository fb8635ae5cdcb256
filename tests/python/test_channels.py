"""Channels with their own names, colours and windows, their composite, modalities side by side, and the colour bars and
values of feature maps."""

import json
import re

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from conftest import pack, viewer, write_h5
from pages import BARE, LABEL_COLOURS, assert_accessible, assert_drawn, assert_flat, assert_planes, grey, settle, show
from playwright.sync_api import expect
from test_layers import MAGENTA, image_field, labels_field, one_tier, type_into, window, write_set

NAMES = ["DAPI", "GFP <b>", "Cy5"]
COLOURS = np.array([[0, 64, 255], [0, 255, 0], [255, 128, 0]])
WINDOWS = [[10, 60], [100, 250], [0, 900]]


def stains(shape, count=3):
    """Each channel has a range of its own. A few values at each end make those the first window's."""
    values = np.random.default_rng(0).integers(0, 10, (count, *shape)) * 10
    return (values * np.arange(1, count + 1).reshape(-1, *[1] * len(shape)) + 5).astype("u2")


def ranges(channels):
    return [[channel.min(), channel.max()] for channel in channels]


def composite(channels, windows, colours):
    parts = zip(channels, windows, colours, strict=True)
    return np.minimum(sum(grey(values.astype(float), *ends) / 255 * colour for values, ends, colour in parts), 255)


def write_stained_zarr(path, image, version="0.5", channels=None):
    axes = [{"name": "c", "type": "channel"}] + [{"name": name, "type": "space"} for name in "zyx"[4 - image.ndim :]]
    datasets = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1] * image.ndim}]}]
    channels = channels or [
        {"label": name, "color": bytes(colour.tolist()).hex(), "window": {"start": start, "end": end}, "active": n != 1}
        for n, (name, colour, (start, end)) in enumerate(zip(NAMES, COLOURS, WINDOWS, strict=True))
    ]
    ome = {"multiscales": [{"axes": axes, "datasets": datasets, "version": version}], "omero": {"channels": channels}}
    group = zarr.open_group(path, zarr_format=3 if version == "0.5" else 2)
    group.attrs.update({"ome": ome | {"version": version}} if version == "0.5" else ome)
    group.create_array("0", data=image)
    return path


def expect_values(page, values):
    expect(page.locator("[data-field]")).to_have_text([f"{name} {value}" for name, value in values.items()])


def pixels_in(pane, columns, rows, shape):
    """The pixels of points in a pane that shows the whole of a grid of square cells."""
    box = pane.bounding_box()
    scale = 0.94 * min(box["width"] / shape[0], box["height"] / shape[1])
    x = box["x"] + box["width"] / 2 + (columns - shape[0] / 2) * scale
    return x, box["y"] + box["height"] / 2 + (rows - shape[1] / 2) * scale


def assert_side_by_side(page, pictures):
    """Each picture is rows of colours."""
    expect(page.locator(".pane")).to_have_count(len(pictures))
    page.add_style_tag(content=BARE)
    for pane, picture in zip(page.locator(".pane").all(), pictures, strict=True):
        rows, columns = np.indices(picture.shape[:2]) + 0.5
        assert_drawn(page, *pixels_in(pane, columns, rows, picture.shape[1::-1]), picture)


def reload_with(page, text):
    page.wait_for_url(re.compile(re.escape(text)))
    page.reload()
    settle(page)


def test_a_composite_adds_eight_channels_under_the_labels(page, tmp_path):
    image = stains((8, 10), count=9).astype("f4")
    image[8, 2, 3] = np.nan
    mask = np.zeros((8, 10), "u1")
    mask[5:, 6:] = 1
    fields = {"image": image_field("cyx"), "mask": labels_field()}
    colours = np.random.default_rng(1).integers(0, 70, (9, 3))
    query = "".join(f"&colour.image.{n}={bytes(colour.tolist()).hex()}" for n, colour in enumerate(colours))
    windows = [[np.nanmin(channel), np.nanmax(channel)] for channel in image]
    expected = composite(image[1:], windows[1:], colours[1:])
    expected[2, 3] = MAGENTA
    expected[mask == 1] = (expected[mask == 1] + LABEL_COLOURS[0]) / 2
    with viewer(write_set(tmp_path, fields, a={"image": image, "mask": mask})) as url:
        show(page, url + "?sample=a&fill=50&channels=composite&shown=1,2,3,4,5,6,7,8" + query)
        expect_values(page, {f"channel {n}": int(image[n, 4, 5]) for n in range(1, 9)} | {"mask": 0})
        expect(page.get_by_label("Show channel 0")).to_be_disabled()
        assert_flat(page, expected)


@one_tier
def test_omero_gives_the_first_composite_and_the_link_keeps_changes(page, tmp_path):
    image = stains((4, 8, 10))
    by_xyz = image.transpose(0, 3, 2, 1)
    with viewer(write_stained_zarr(tmp_path / "a.ome.zarr", image)) as url:
        show(page, url + "?tab=sample")
        assert_accessible(page)
        expect_values(page, {"DAPI": image[0, 2, 4, 5], "Cy5": image[2, 2, 4, 5]})
        assert_planes(page, composite(by_xyz[::2], WINDOWS[::2], COLOURS[::2]), (5, 4, 2), (1, 1, 1))

        page.get_by_label("Show GFP <b>").check()
        page.get_by_label("Colour of DAPI").fill("#800000")
        page.get_by_role("button", name="Cy5").click()
        settle(page)
        assert window(page) == WINDOWS[2]
        type_into(page.get_by_label("High end of the window"), "300")
        type_into(page.get_by_label("Name of the channel"), "far & red")
        reload_with(page, "name.image.2=")
        expect_values(page, dict(zip([*NAMES[:2], "far & red"], image[:, 2, 4, 5], strict=True)))
        windows, colours = [*WINDOWS[:2], [0, 300]], [[128, 0, 0], *COLOURS[1:]]
        assert_planes(page, composite(by_xyz, windows, colours), (5, 4, 2), (1, 1, 1))

        page.get_by_role("button", name="Split").click()
        assert_side_by_side(page, [composite([image[n, 2]], [windows[n]], [colours[n]]) for n in range(3)])

        # Links from before there were composites.
        for query, channel, ends in [("channel=1", 1, ranges(image)[1]), ("window=0,50", 0, [0, 50])]:
            show(page, f"{url}?tab=sample&{query}")
            assert_planes(page, grey(by_xyz[channel].astype(float), *ends), (5, 4, 2), (1, 1, 1))


@one_tier
@pytest.mark.parametrize("kind", ["zarr", "tiff"])
def test_files_the_files_tab_and_a_store_agree(page, tmp_path, kind):
    image = stains((8, 10))
    if kind == "zarr":
        source = write_stained_zarr(tmp_path / "a.ome.zarr", image, "0.4")
        shown, windows = [0, 2], np.array(WINDOWS)
    else:
        source = tmp_path / "a.ome.tif"
        rgba = [int.from_bytes(bytes([*colour.tolist(), 255]), signed=True) for colour in COLOURS]
        metadata = {"axes": "CYX", "Channel": {"Name": NAMES, "Color": rgba}}
        tifffile.imwrite(source, image, photometric="minisblack", metadata=metadata)
        shown, windows = [0, 1, 2], np.array(ranges(image))
    for path, tabs in [(source, ["sample", "files"]), (pack(source), ["sample"])]:
        with viewer(path) as url:
            for tab in tabs:
                show(page, f"{url}?tab={tab}")
                expect_values(page, {NAMES[n]: image[n, 4, 5] for n in shown})
                assert_flat(page, composite(image[shown], windows[shown], COLOURS[shown]))


def stored_channels(store):
    (segment,) = zarr.open_group(store, mode="r").attrs["patchlens"]["segments"]
    (placement,) = zarr.open_group(store / segment["path"], mode="r").attrs["patchlens"]["fields"]["image"]
    return placement.get("channels"), zarr.open_group(store / segment["path"] / placement["path"], mode="r")


def test_a_store_keeps_only_the_settings_that_are_sound(tmp_path):
    image = stains((4, 8, 10))
    odd = [
        {"label": " ", "color": "#FF0080", "window": {"start": 5, "end": 5}},
        {"label": "α", "color": "red", "window": {"start": -1.5, "end": 2}, "active": False},
        7,
    ]
    channels, group = stored_channels(pack(write_stained_zarr(tmp_path / "odd/a.ome.zarr", image, channels=odd)))
    assert channels == [{"colour": [255, 0, 128]}, {"name": "α", "window": [-1.5, 2], "hidden": True}, {}]
    assert [channel.get("color") for channel in group.attrs["ome"]["omero"]["channels"]] == ["FF0080", None, None]
    for name, stated in {"few": odd[:2], "grey": [{"color": "808080"}] * 3}.items():
        source = write_stained_zarr(tmp_path / name / "a.ome.zarr", image, channels=stated)
        channels, group = stored_channels(pack(source))
        assert (channels, "omero" in group.attrs["ome"]) == (None, False)


@one_tier
def test_modalities_lie_side_by_side_with_their_own_windows(page, tmp_path):
    images = stains((10, 8, 6), count=2)
    mask = np.zeros(images.shape[1:], "u1")
    mask[:3, :2, 4] = 1
    files = {"imagesTr/a_0000": images[0], "imagesTr/a_0001": images[1], "labelsTr/a": mask}
    for name, values in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / f"{name}.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "T1", "1": "FLAIR"}}))

    def pictures(z, windows):
        is_labelled = mask[:, :, z].T[..., None] == 1
        greys = [grey(image[:, :, z].T.astype(float), *ends) for image, ends in zip(images, windows, strict=True)]
        return [np.where(is_labelled, LABEL_COLOURS[0], picture) for picture in greys]

    with viewer(tmp_path) as url:
        show(page, url + "?tab=sample&fill=100&orientation=array")
        page.get_by_label("Side by side").select_option("0")
        expect(page.locator(".subtitle")).to_have_text(["image · T1", "image1 · FLAIR"])
        assert_side_by_side(page, pictures(3, ranges(images)))

        type_into(page.get_by_label("High end of the window"), "50")
        page.get_by_label("Field to show").first.select_option("image1")
        type_into(page.get_by_label("Low end of the window"), "100")
        page.mouse.move(*pixels_in(page.locator(".pane").last, 7.5, 2.5, (10, 8)))
        page.mouse.wheel(0, 100)
        page.wait_for_url(re.compile(r"at=5,4,[24]"))
        z = int(re.search(r"at=5,4,(\d)", page.url)[1])
        expect(page.locator("[data-field^=image] b")).to_have_text([str(value) for value in images[:, 7, 2, z]])
        page.mouse.move(0, 0)
        reload_with(page, "window.image1.0=")
        assert_side_by_side(page, pictures(z, [[5, 50], [100, images[1].max()]]))


@one_tier
def test_a_bag_has_colour_bars_and_the_value_under_the_pointer(page, tmp_path):
    cells = np.array([(x, y) for x in range(4) for y in range(3)][:-1])
    features = np.random.default_rng(0).normal(size=(len(cells), 5)) * [30, 10, 3, 1, 1] + 2
    write_h5(tmp_path / "a.h5", coords=cells * 256, features=features)
    spoiled = features.copy()
    spoiled[0, 4] = np.nan
    write_h5(tmp_path / "b.h5", coords=cells * 256, features=spoiled)
    pane, value = page.locator(".pane.map"), page.locator("[data-field=features1] b")

    def numbers(locator):
        return [float(number) for number in re.findall(r"-?\d[\d.e-]*", " ".join(locator.all_inner_texts()))]

    def point_at(column, row):
        page.mouse.move(*pixels_in(pane, column + 0.5, row + 0.5, (4, 3)))

    with viewer(tmp_path) as url:
        page.goto(url + "?sample=b&feature=4")
        settle(page)
        ends = [np.nanmin(spoiled[:, 4]), np.nanmax(spoiled[:, 4])]
        assert numbers(page.locator(".colour-bar span")) == pytest.approx(ends, rel=1e-3)
        point_at(2, 1)
        expect(value).to_have_text(f"{features[7, 4]} (channel 4)")
        point_at(0, 0)
        expect(value).to_have_text("NaN (channel 4)")
        point_at(3, 2)
        expect(value).to_have_count(0)

        # Until the pointer moves, the values are those at the crosshair, which is in the cell of the eighth vector.
        page.mouse.move(0, 0)
        show(page, url + "?sample=a")
        left, singular, _ = np.linalg.svd(features - features.mean(0), full_matrices=False)
        scores = (left * singular)[:, :3]
        expect(value).to_contain_text("PCA")
        signs = np.sign(numbers(value) * scores[7])
        assert numbers(value) == pytest.approx(signs * scores[7], abs=0.02)
        ends = np.ravel(ranges((signs * scores).T))
        assert numbers(page.locator(".colour-bar span")) == pytest.approx(ends, abs=0.02)

        show(page, url + "?sample=a&similar=1")
        cosines = features @ features[7] / np.linalg.norm(features, axis=1) / np.linalg.norm(features[7])
        assert numbers(page.locator(".colour-bar span")) == pytest.approx([cosines.min(), 1], rel=1e-3)
        point_at(1, 0)
        expect(value).to_have_text(f"{cosines[3]:.4g} (cosine)")


@one_tier
def test_settings_that_are_ignored_are_named(page, tmp_path):
    image, folder = stains((8, 10)), tmp_path / "set"
    odd = [{"color": "red"}, {"label": "GFP", "window": {"start": 9, "end": 1}}, 7]
    write_stained_zarr(folder / "odd.ome.zarr", image, channels=odd)
    write_stained_zarr(folder / "short.ome.zarr", image, channels=[{"label": "DAPI"}])
    write_stained_zarr(folder / "sound.ome.zarr", image)
    tiffs = tmp_path / "tiffs"
    tiffs.mkdir()
    metadata = {"axes": "CYX", "Channel": {"Color": [-1, "green", -1]}}
    tifffile.imwrite(tiffs / "odd.ome.tif", image, photometric="minisblack", metadata=metadata)
    pixels = np.moveaxis(image, 0, -1)
    tifffile.imwrite(tiffs / "rgb.ome.tif", pixels, photometric="rgb", metadata={"Channel": {"Name": "bright"}})
    of_zarrs = [
        "color of channel 0, window of channel 1, omero of channel 2",
        "is 1, and that of the channels is 3",
        None,
    ]
    for source, warnings in [(folder, of_zarrs), (pack(folder), of_zarrs), (tiffs, ["Color of channel 1", None])]:
        with viewer(source) as url:
            show(page, url + "?tab=sample")
            for row, warning in enumerate(warnings):
                page.locator(".row").nth(row).click()
                expect(page.locator("#ignored-settings")).to_have_count(1 if warning else 0)
                if warning:
                    expect(page.locator("#ignored-settings")).to_contain_text(warning)
