"""What measures a picture in the viewer: the scale bar, world coordinates, CT windows, a spacing that the user gives,
and the letters of what the model sees. Lengths are checked against drawn pixels, and places against nibabel."""

import io
import re

import nibabel
import numpy as np
import pytest
import zarr
from conftest import examples, pixels, same, viewer, write_h5
from pages import assert_accessible, downloaded, eventually, open_tab, settle, show
from PIL import Image
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

MILLIMETRES = {"nm": 1e-6, "µm": 1e-3, "mm": 1, "m": 1e3}
OPPOSITE = dict(zip("RLAPSI", "LRPAIS", strict=True))

# The crosshair and the patch's box would hide pixels.
NO_LINES = ".pane > svg { visibility: hidden }"


def write_scan(folder, values, affine, unit="mm"):
    scan = nibabel.Nifti1Image(values, affine)
    scan.header.set_xyzt_units(unit)
    folder.mkdir(exist_ok=True)
    nibabel.save(scan, folder / "scan.nii")
    return folder


def block(shape, lens, inside=1, outside=0):
    """A volume with a box of these `lens` in its middle."""
    values = np.full(shape, outside, "i2")
    values[tuple(slice((n - len_) // 2, (n + len_) // 2) for n, len_ in zip(shape, lens, strict=True))] = inside
    return values


def white_run(picture, x, y):
    """How many white pixels lie in a row with the one at `x` and `y`."""
    is_white = picture[int(y)].min(-1) > 250
    runs = np.cumsum(~is_white)
    return (is_white & (runs == runs[int(x)])).sum()


def middle(locator, ratio=1, corner=(0, 0)):
    box = locator.bounding_box()
    return (box["x"] + box["width"] / 2 - corner[0]) * ratio, (box["y"] + box["height"] / 2 - corner[1]) * ratio


def measured_width(page, normal, picture=None, **placing):
    """The width of the block in millimetres, as someone with a ruler would find it from the pane's scale bar."""
    picture = pixels(page) if picture is None else picture
    pane = page.locator(f".pane[data-normal='{normal}']")
    number, unit = pane.locator(".scale-bar").inner_text().split()
    bar = white_run(picture, *middle(pane.locator(".scale-bar .length"), **placing))
    return white_run(picture, *middle(pane, **placing)) / bar * float(number) * MILLIMETRES[unit]


def assert_widths(page, expected, **placing):
    """`expected` has the block's width in millimetres for each pane's normal."""
    page.add_style_tag(content=NO_LINES)

    def is_true():
        picture = pixels(page)
        found = {normal: measured_width(page, normal, picture, **placing) for normal in expected}
        return found == pytest.approx(expected, rel=0.03)

    eventually(is_true)


def type_into(field, text):
    field.fill(text)
    field.press("Enter")


def coordinates(page):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", page.locator("#world-position").inner_text())]


@pytest.mark.parametrize(("tier", "ratio"), [("WebGPU", 1), ("WebGL2 + CPU", 1.5)])
def test_the_scale_bar_is_true_on_the_screen_and_in_a_snapshot(launch, tier, ratio, tmp_path):
    source = write_scan(tmp_path / "set", block((40, 30, 12), (20, 16, 6)), np.diag([0.4, 0.7, 2, 1]))
    options = {"viewport": {"width": 1280, "height": 720}, "device_scale_factor": ratio, "reduced_motion": "reduce"}
    with viewer(source) as url, launch(tier == "WebGPU").new_page(**options) as page:
        page.set_default_timeout(120_000)
        show(page, url + "?tab=sample&window=0,1")
        widths = {2: 20 * 0.4, 1: 20 * 0.4, 0: 16 * 0.7}
        assert_widths(page, widths, ratio=ratio)
        page.keyboard.press("+")
        settle(page)
        assert_widths(page, widths, ratio=ratio)

        page.get_by_role("button", name="Export").click()
        saved = downloaded(page, page.get_by_role("button", name="The view as PNG"))
        snapshot = np.asarray(Image.open(io.BytesIO(saved)).convert("RGB"))
        stage = page.locator(".stage").bounding_box()
        placing = {"ratio": ratio, "corner": (stage["x"], stage["y"])}
        assert measured_width(page, 0, snapshot, **placing) == pytest.approx(widths[0], rel=0.04)
        x, y = map(int, middle(page.locator(".pane[data-normal='0'] .scale-bar .mark-text"), **placing))
        assert snapshot[y - 4 : y + 4, x - 12 : x + 12].max() > 150


@one_tier
def test_world_coordinates_are_nibabels_and_omes(page, tmp_path):
    turn = nibabel.eulerangles.euler2mat(0.2, -0.1, 0.3)
    affine = nibabel.affines.from_matvec(turn @ [[0, 0, -2.5], [-0.8, 0, 0], [0, -1.2, 0]], [31.5, -7.25, 110])
    source = write_scan(tmp_path / "set", block((20, 16, 12), (4, 4, 4)), affine)
    with viewer(source) as url:
        show(page, url + "?tab=sample&at=3,14,5")
        expect(page.locator("#world-position")).to_have_text(re.compile(r"^R \S+ A \S+ S \S+ mm$"))
        assert coordinates(page) == pytest.approx(nibabel.affines.apply_affine(affine, (3, 14, 5)), abs=1e-3)
        x, y = middle(page.locator(".pane").first)
        page.mouse.move(x + 40, y - 30)
        expect(page.locator("#position")).not_to_have_text("x 3 y 14 z 5")
        voxel = [int(index) for index in page.locator("#position").inner_text().split()[1::2]]
        assert coordinates(page) == pytest.approx(nibabel.affines.apply_affine(affine, voxel), abs=1e-3)

    moves = [{"type": "scale", "scale": [2, 0.25, 0.5]}, {"type": "translation", "translation": [100, -3, 7.5]}]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    multiscale = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": moves}]}
    image = zarr.open_group(
        tmp_path / "cells.zarr", attributes={"ome": {"version": "0.5", "multiscales": [multiscale]}}
    )
    image.create_array("0", data=block((12, 16, 20), (4, 4, 4)), dimension_names=list("zyx"))
    with viewer(tmp_path / "cells.zarr") as url:
        show(page, url + "?tab=sample&at=3,14,5")
        expect(page.locator("#world-position")).to_have_text("(9.000, 0.500, 110.000) µm")


@one_tier
def test_a_ct_window_is_drawn_and_survives_a_reload(page, tmp_path):
    source = write_scan(tmp_path / "set", block((20, 16, 12), (8, 8, 8), inside=60, outside=-1000), np.eye(4))
    with viewer(source) as url:
        show(page, url + "?tab=sample")
        menu = page.get_by_label("CT window")
        menu.select_option(label="soft tissue · L 40 W 400")
        page.wait_for_url(re.compile("window=-160,240"))

        show(page, page.url)
        expect(menu).to_have_value("soft tissue")
        page.add_style_tag(content=NO_LINES)
        x, y = map(int, middle(page.locator(".pane").first))
        eventually(lambda: np.abs(pixels(page)[y, x] - 255 * (60 + 160) / 400).max() < 2)
        type_into(page.get_by_label("High end of the window"), "250")
        expect(menu).to_have_value("")


@one_tier
def test_a_given_spacing_is_drawn_and_its_layout_lines_make_it_count(page, tmp_path):
    source = tmp_path / "set"
    write_h5(source / "cells.h5", image=block((12, 30, 40), (6, 16, 20)))
    with viewer(source) as url:
        show(page, url + "?tab=sample&window=0,1")
        expect(page.locator(".scale-bar")).to_have_text([re.compile(r"\d voxels$")] * 3)
        expect(page.locator("#world-position")).to_have_count(0)
        expect(page.get_by_label("CT window")).to_be_hidden()
        cube = page.locator(".solid .edges").get_attribute("d")

        page.get_by_text("Spacing: not stated").click()
        for letter, text in (("x", "0.4"), ("y", "0.5"), ("z", "-2")):
            type_into(page.get_by_label(f"Spacing along {letter}"), text)
        expect(page.locator(".spacing [role=alert]")).to_contain_text("above 0")
        expect(page.get_by_label("Spacing along z")).to_be_focused()
        type_into(page.get_by_label("Spacing along z"), "2")
        expect(page.locator(".spacing [role=alert]")).to_have_count(0)
        page.get_by_label("Unit of the spacing").select_option("µm")
        page.wait_for_url(re.compile("spacing=0.4,0.5,2,um"))

        show(page, page.url)
        assert_accessible(page)
        assert_widths(page, {2: 20 * 0.4e-3, 1: 20 * 0.4e-3, 0: 6 * 2e-3})
        assert page.locator(".solid .edges").get_attribute("d") != cube
        expect(page.locator("#world-position")).to_have_text("(8.000, 7.500, 12.000) µm")
        expect(page.locator(".spacing")).to_contain_text("For display only")
        lines = page.locator("#spacing-lines").inner_text()

    (source / "dataset.toml").write_text(f'version = 1\n[fields.image]\nfiles = "{{id}}.h5"\n{lines}\n')
    (example,) = examples(source, recipe='outputs = ["image"]\n[[step]]\nop = "resample"\nspacing = 1')
    assert example["image"].shape == (24, 15, 16)


@one_tier
def test_a_stretched_array_claims_no_length_until_it_is_given_one(page, tmp_path):
    source = write_h5(tmp_path / "thin.h5", thin=block((8, 200), (4, 100)))
    with viewer(source) as url:
        show(page, url + "?tab=files&file=thin.h5//thin&as=map&window=0,1")
        expect(page.locator(".scale-bar")).to_have_text(re.compile(r"\d pixels$"))
        page.get_by_text("Spacing: not stated").click()
        type_into(page.get_by_label("Spacing along x"), "0.25")
        page.get_by_label("Unit of the spacing").select_option("mm")
        assert_widths(page, {2: 100 * 0.25})
        page.get_by_label("Axis for x").select_option("0")
        expect(page.get_by_label("Spacing along y")).to_have_value("0.25")


def assert_letters_are_true(picture, colours):
    """The scan's values grow towards the right and, more slowly, the front, so `colours` tell its letters."""
    letters = {edge: picture.locator(f"[data-edge={edge}]") for edge in ("left", "right", "top", "bottom")}
    x, y = map(int, middle(picture))
    slopes = {
        "right": colours[y, x + 15, 0] - colours[y, x - 15, 0],
        "bottom": colours[y + 15, x, 0] - colours[y - 15, x, 0],
    }
    expected = {}
    for letter, edge in zip("AR", sorted(slopes, key=lambda edge: abs(slopes[edge])), strict=True):
        expected[edge] = letter if slopes[edge] > 0 else OPPOSITE[letter]
    expected |= {"left": OPPOSITE[expected["right"]], "top": OPPOSITE[expected["bottom"]]}
    assert {edge: letter.inner_text() for edge, letter in letters.items()} == expected
    return expected["right"] + expected["bottom"]


@one_tier
def test_the_letters_of_what_the_model_sees_follow_the_recipe(page, tmp_path):
    affine = np.array([[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    right, front, _ = nibabel.affines.apply_affine(affine, np.indices((24, 24, 6)).T).T
    source = write_scan(tmp_path / "set", (3 * right + front).astype("f4"), affine)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'outputs = ["image", "affine", "example"]\n'
        '[[step]]\nop = "orient"\nto = "LAS"\n'
        '[[step]]\nop = "flip"\naxes = "xy"\n'
        '[[step]]\nop = "quarter_turns"\n'
        '[[step]]\nop = "transpose"\nfields = ["image"]\norder = "zyx"\n'
    )
    with viewer(source, "--recipe", recipe) as url:
        show(page, url + "?tab=sample&step=1")
        expect(page.locator(".example-letters")).to_have_count(10)
        colours = pixels(page)
        assert [assert_letters_are_true(side, colours) for side in page.locator(".side .picture").all()] == ["PL", "LA"]
        cells = [assert_letters_are_true(cell, colours) for cell in page.locator(".cell .picture").all()]
        assert len(set(cells)) > 2
        (example,) = examples(source, recipe=recipe)
        expect(page.locator("#example-axes")).to_have_text("axes " + "".join(nibabel.aff2axcodes(example["affine"])))

        open_tab(page, "Batch")
        assert assert_letters_are_true(page.locator(".card .example-letters"), pixels(page)) == cells[0]
        name, affine_text = page.locator(".texts dd").all_inner_texts()
        assert name == example["example"]
        same(np.array([row.split() for row in affine_text.split(";")], float), example["affine"])
