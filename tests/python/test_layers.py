"""That the legend, the menus, the histogram and the status bar describe what the panes draw, and that the history and
the typed window keep what the user chose."""

import re

import h5py
import numpy as np
import pytest
import zarr
from conftest import pack, pixels, viewer, write_h5
from pages import BARE, LABEL_COLOURS, assert_drawn, assert_flat, grey, painted, place, settle, show
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

MAGENTA = [255, 0, 255]

# The strip shows the image as it is stored, with its labels.
PLAIN_RECIPE = 'version = 1\noutputs = ["image", "mask"]\n'


def write_set(folder, fields, **samples):
    """`fields` has the lines of each field in the layout, and each sample its arrays."""
    for name, arrays in samples.items():
        write_h5(folder / f"{name}.h5", **arrays)
    tables = [f'[fields.{name}]\nfiles = "{{id}}.h5"\npath = "{name}"\n{lines}\n' for name, lines in fields.items()]
    (folder / "dataset.toml").write_text("version = 1\n" + "".join(tables))
    return folder


def image_field(axes="yx"):
    return f'role = "image"\naxes = "{axes}"'


def labels_field(axes="yx"):
    return f'role = "labels"\naxes = "{axes}"'


def seen(page, locator):
    box = {side: int(length) for side, length in locator.bounding_box().items()}
    return pixels(page)[box["y"] : box["y"] + box["height"], box["x"] : box["x"] + box["width"]]


def window(page):
    return [float(page.get_by_label(f"{end} end of the window").input_value()) for end in ("Low", "High")]


def type_into(field, text):
    field.fill(text)
    field.press("Enter")


def probed(page):
    expect(page.locator("[data-field]").first).to_be_visible()
    return page.locator("[data-field]").all_inner_texts()


@one_tier
def test_labels_are_drawn_on_their_own_view_of_a_pair(page, tmp_path):
    masks = ["mask", "seg_right", "near", "far"]
    fields = {"rgb_left": image_field() + '\npair = "rgb_right"', "rgb_right": image_field()}
    fields |= {name: labels_field() for name in masks} | {"near": labels_field() + '\npair = "far"'}
    arrays = {name: np.full((8, 8), name in masks, "u1") for name in fields}
    with viewer(write_set(tmp_path, fields, a=arrays)) as url:
        show(page, url + "?tab=sample&fill=100")
        page.add_style_tag(content=BARE)
        boxes = [pane.bounding_box() for pane in page.locator(".pane").all()]
        xs, ys = np.transpose([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes])
        for name, side in zip(masks, [0, 1, 0, 1], strict=True):
            page.locator(".labels select").select_option(name)
            assert_drawn(page, xs, ys, np.outer(np.arange(2) == side, LABEL_COLOURS[0]))


@one_tier
def test_menus_say_what_a_link_or_the_history_has_chosen(page, tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (8, 8, 3), "u1")
    fields = {"photo": image_field("yxc"), "other": image_field("yxc")}
    arrays = {"photo": photo, "other": photo}
    with viewer(write_set(tmp_path, fields, a=arrays, b=arrays)) as url:
        show(page, url + "?sample=a&channel=2&colours=magma")
        assert [page.get_by_label(name).input_value() for name in ("Channel", "Colour map")] == ["2", "magma"]
        page.get_by_label("Colour map").select_option("grey")
        assert_flat(page, grey(photo[..., 2], 0, 255))

        # An option that the user has picked no longer follows its `selected` attribute.
        menu = page.get_by_label("Field to show")
        menu.select_option("other")
        menu.select_option("photo")
        page.get_by_text("b", exact=True).click()
        page.wait_for_url(re.compile("sample=b"))
        menu.select_option("other")
        page.go_back()
        page.wait_for_url(re.compile("sample=a.*image=photo"))
        settle(page)
        assert menu.input_value() == "photo"


@one_tier
@pytest.mark.parametrize("is_packed", [False, True])
def test_the_window_and_the_status_bar_follow_the_channel(page, tmp_path, is_packed):
    image = (np.random.default_rng(0).integers(0, 100, (12, 8, 8)) + 500 * np.arange(12)[:, None, None]).astype("u2")
    source = write_set(tmp_path / "set", {"image": image_field("cyx")}, a={"image": image})
    if is_packed:
        source = pack(source)
    with viewer(source) as url:
        show(page, url + "?sample=a&channel=10")
        for channel in (10, 3, 11):
            type_into(page.get_by_label("Channel"), str(channel))
            settle(page)
            ends = [image[channel].min(), image[channel].max()]
            assert window(page) == ends
            expect(page.locator("[data-field=image] b")).to_have_text(f"{image[channel, 4, 4]} (channel {channel})")
        assert_flat(page, grey(image[11].astype(float), *ends))


def test_hiding_a_class_hides_no_other_of_its_colour(page, tmp_path):
    ids = np.zeros((8, 8, 8), "u2")
    ids[:, :, :4], ids[:, :, 4:] = 1, 256
    fields = {"image": image_field("zyx"), "mask": labels_field("zyx")}
    source = write_set(tmp_path / "set", fields, a={"image": np.zeros(ids.shape, "f4"), "mask": ids})
    (tmp_path / "plain.toml").write_text(PLAIN_RECIPE)
    with viewer(source, "--recipe", tmp_path / "plain.toml") as url:
        show(page, url + "?sample=a&fill=100&hide=700,1,3")
        page.add_style_tag(content=BARE + ".solid > * { visibility: hidden }")
        xs, ys = place(page, 2, np.array([2, 6]), np.array([4, 4]), ids.shape, (1, 1, 1))
        cell, solid = page.locator(".picture[data-place='0']"), page.locator(".solid")

        def has_orange(locator):
            picture = seen(page, locator)
            return (picture[..., 0] - picture[..., 2] > 60).mean() > 0.02

        assert_drawn(page, xs, ys, [[0, 0, 0], LABEL_COLOURS[0]])
        assert [has_orange(cell), has_orange(solid)] == [True, True]
        page.locator(".legend button").last.click()
        assert_drawn(page, xs, ys, [[0, 0, 0]] * 2)
        assert [has_orange(cell), has_orange(solid)] == [False, False]
        page.locator(".legend button").first.click()
        assert_drawn(page, xs, ys, [LABEL_COLOURS[0], [0, 0, 0]])


@one_tier
def test_a_layer_of_another_shape_has_no_value_under_the_pointer(page, tmp_path):
    fields = {"image": image_field(), "large": image_field(), "mask": labels_field()}
    arrays = {"image": np.full((8, 8), 7, "u1"), "large": np.full((16, 16), 9, "u1"), "mask": np.ones((16, 16), "u1")}
    with viewer(write_set(tmp_path, fields, a=arrays)) as url:
        show(page, url + "?sample=a")
        expect(page.locator(".labels")).to_contain_text("Not drawn")
        assert probed(page) == ["image 7"]
        show(page, url + "?sample=a&image=large")
        assert probed(page) == ["large 9", "mask 1"]


@one_tier
def test_an_estimated_legend_lists_the_classes_on_the_screen(page, tmp_path):
    fields = {"mask": labels_field("zyx") + '\nclasses = ["lesion", "absent"]'}
    write_set(tmp_path, fields)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        mask = file.create_dataset("mask", (100, 512, 512), "i2", chunks=(4, 128, 128), compression="gzip")
        mask[50, 5:8, 5:8], mask[50, 5:8, 10:12], mask[50, 5:8, 20:22] = 1, 300, -4
    with viewer(tmp_path) as url:
        show(page, url + "?sample=a&only=0")
        expect(page.locator(".labels")).to_contain_text("Estimated from")
        assert page.locator(".legend li").all_text_contents() == ["lesionseen", "absentnot seen", "300seen", "-4seen"]


@one_tier
def test_a_tiny_coarse_level_does_not_set_the_window(page, tmp_path):
    image = np.repeat(np.arange(10, dtype="u2") * 100, 10).reshape(10, 10)
    axes = [{"name": name, "type": "space"} for name in "yx"]
    datasets = [{"path": str(n), "coordinateTransformations": [{"type": "scale", "scale": [n, n]}]} for n in (1, 5)]
    group = zarr.open_group(tmp_path / "a.ome.zarr", zarr_format=2)
    group.attrs["multiscales"] = [{"axes": axes, "datasets": datasets, "version": "0.4"}]
    for step in (1, 5):
        group.create_array(str(step), data=image[::step, ::step])
    with viewer(tmp_path / "a.ome.zarr") as url:
        show(page, url + "?tab=sample")
        assert window(page) == [image.min(), image.max()]
        expect(page.get_by_text("Estimated from")).to_have_count(0)


def test_infinity_does_not_flatten_the_strip(page, tmp_path):
    depth = np.repeat([[np.inf, 1, 2, 5, -np.inf]], 5, 0).astype("f4")
    source = write_set(tmp_path / "set", {"depth": 'role = "depth"\naxes = "yx"'}, a={"depth": depth})
    (tmp_path / "plain.toml").write_text('version = 1\noutputs = ["depth"]\n')
    with viewer(source, "--recipe", tmp_path / "plain.toml") as url:
        show(page, url + "?sample=a&colours=grey")
        box = page.locator(".picture[data-place='0']").bounding_box()
        xs = box["x"] + box["width"] / 2 + np.arange(-2, 3) * min(box["width"], box["height"]) / 5
        ys = np.full(5, box["y"] + box["height"] / 2)
        assert_drawn(page, xs, ys, [MAGENTA, [0] * 3, [64] * 3, [255] * 3, MAGENTA])


@one_tier
def test_an_example_has_the_labels_of_its_own_view(page, tmp_path):
    fields = {"rgb_left": image_field() + '\npair = "rgb_right"', "rgb_right": image_field()}
    fields |= {"seg_left": labels_field(), "seg_right": labels_field()}
    values = {"rgb_left": 0, "rgb_right": 0, "seg_left": 1, "seg_right": 2}
    source = write_set(tmp_path / "set", fields, a={name: np.full((8, 8), values[name], "u1") for name in fields})
    recipe = tmp_path / "pair.toml"
    recipe.write_text("version = 1")
    with viewer(source, "--recipe", recipe) as url:
        # The first class is orange, and the second is blue.
        for outputs, hue in (
            ("rgb_left seg_right seg_left", 1),
            ("rgb_right seg_left seg_right", -1),
            ("rgb_left seg_right", 0),
        ):
            recipe.write_text(f"outputs = {outputs.split()}")
            page.goto(url + "?tab=gallery&after=1")
            expect(page.locator(".card .figure")).to_contain_text("8×8")
            red, _, blue, _ = painted(page.locator(".card canvas"))[2, 2]
            assert np.sign(red - blue) == hue


@one_tier
def test_every_mark_of_a_missing_value_counts(page, tmp_path):
    values = np.array([0, 9e36, 50, -9999, 100, -8888], "f4")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, array in (("line", values), ("map", np.tile(values, (20, 4)))):
            file[name] = array
            file[name].attrs.update({"_FillValue": np.float32(9e36), "missing_value": np.float32([-9999, -8888])})
    with viewer(tmp_path) as url:
        page.goto(url + "?tab=files&file=a.h5//line&as=line")
        expect(page.locator(".sheet")).to_contain_text("3 marked as missing")
        show(page, url + "?tab=files&file=a.h5//map")
        assert window(page) == [0, 100]


@one_tier
def test_missing_values_do_not_flatten_a_line(page, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["sea"] = np.array([0, 9.96921e36, 50, 100], "f4")
        file["sea"].attrs["_FillValue"] = np.float32([9.96921e36])
    with viewer(tmp_path) as url:
        page.goto(url + "?tab=files&file=a.h5//sea&as=line")
        expect(page.locator(".plot .level").first).to_be_attached()
        assert page.locator(".plot .level").all_text_contents() == ["0", "20", "40", "60", "80", "100"]
        expect(page.locator(".sheet")).to_contain_text("1 marked as missing")


@one_tier
def test_back_and_forward_keep_the_position_in_samples_of_other_shapes(page, tmp_path):
    samples = {"a": {"image": np.zeros((12, 8, 8), "u1")}, "b": {"image": np.zeros((6, 10, 10), "u1")}}
    with viewer(write_set(tmp_path, {"image": image_field("zyx")}, **samples)) as url:
        show(page, url + "?sample=a&at=1,2,9&zoom=2")
        position = page.locator("#position")
        page.get_by_text("b", exact=True).click()
        expect(position).to_have_text("x 5 y 5 z 3")
        page.wait_for_url(re.compile("sample=b"))
        page.keyboard.press("+")
        page.wait_for_url(re.compile(r"at=5,5,3.*zoom=1\.\d"))
        zoomed = page.url

        page.go_back()
        expect(page.locator(".pane").first).to_contain_text("/ 12")
        settle(page)
        assert page.locator(".pane").first.text_content().count("z 9 / 12") == 1
        assert "zoom=2" in page.url
        page.go_forward()
        expect(position).to_have_text("x 5 y 5 z 3")
        settle(page)
        assert page.url == zoomed

        page.get_by_text("a", exact=True).click()
        expect(position).to_have_text("x 4 y 4 z 6")


@one_tier
def test_a_typed_end_of_the_window_pushes_the_other(page, tmp_path):
    image = np.arange(64, dtype="f4").reshape(8, 8)
    with viewer(write_set(tmp_path, {"image": image_field()}, a={"image": image})) as url:
        show(page, url + "?sample=a&window=0,10")
        for end, text, expected in [("Low", "30", [30, 40]), ("Low", "NaN", [30, 40]), ("High", "20", [10, 20])]:
            type_into(page.get_by_label(f"{end} end of the window"), text)
            assert window(page) == expected
        assert_flat(page, grey(image, 10, 20))
