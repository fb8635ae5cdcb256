"""The gallery, the views of each kind of sample, the recipe editor and what the sampler says."""

import colorsys
import io
import json

import h5py
import numpy as np
import pytest
from conftest import batches, examples, pack, pixels, viewer, write, write_h5
from pages import (
    BARE,
    LABEL_COLOURS,
    add_step,
    assert_accessible,
    assert_drawn,
    assert_flat,
    assert_planes,
    downloaded,
    drag,
    eventually,
    open_tab,
    painted,
    place,
    rendered,
    settle,
    show,
)
from PIL import Image
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


@pytest.fixture(scope="module")
def url(knees):
    with viewer(knees[0]) as url:
        yield url


def ops(page):
    return page.locator(".step[data-op] h3")


@one_tier
def test_the_gallery_of_many_samples_is_virtual_and_filters(page, tmp_path):
    rng = np.random.default_rng(0)
    images, ages, sides = (
        rng.integers(0, 256, (20_000, 6, 8, 3), "u1"),
        rng.integers(0, 100, 20_000),
        np.arange(20_000) % 3,
    )
    write_h5(tmp_path / "set/all.h5", images=images, age=ages, side=sides)
    with viewer(pack(tmp_path / "set")) as url:
        page.goto(url)
        cards, footer = page.locator(".card"), page.locator("footer")
        expect(footer).to_contain_text("20,000 shown")
        page.locator(".gallery .rows").evaluate("rows => rows.scrollTop = rows.scrollHeight")
        expect(cards.last).to_have_text("199996×8")
        assert cards.count() < 60
        np.testing.assert_array_equal(painted(cards.last.locator("canvas"))[..., :3], images[-1])

        page.locator(".value[title='1']").click()
        bounds = page.get_by_role("group", name="age", exact=True).locator(".windowed").bounding_box()
        drag(page, *[(bounds["x"] + bounds["width"] * share, bounds["y"] + 9) for share in (0.503, 1.05)])
        kept = np.flatnonzero((sides == 1) & (ages >= 50))
        expect(footer).to_contain_text(f"{len(kept):,} shown")
        expect(page.locator(".value[title='2'] .figure")).to_have_text(f"{((sides == 2) & (ages >= 50)).sum():,}")
        assert downloaded(page, page.get_by_text("Save ids.txt")).split() == [b"%d" % row for row in kept]
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_text("Copy as --where").click()
        assert page.evaluate("navigator.clipboard.readText()").startswith("--where side=1 --where 'age>=49.")

        page.get_by_label("Sort by").select_option("images.mean")
        page.get_by_label("Reverse the order").click()
        brightest = kept[np.argsort(-images[kept].mean((1, 2, 3)))]
        expect(cards.locator("b").first).to_have_text(str(brightest[0]))
        page.get_by_text("After the recipe", exact=True).click()
        expect(cards.first).to_have_text(f"{brightest[0]}3×6×6")
        cards.first.click()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(page.locator(".row[aria-current=true]")).to_have_attribute("title", str(brightest[1]))


def test_labels_are_hidden_and_outlined(page, tmp_path):
    ids = np.zeros((20, 30), "u1")
    ids[2:12, 2:12], ids[8:18, 16:28] = 1, 2
    write_h5(tmp_path / "set/a.h5", image=np.zeros((20, 30), "f4"), mask=ids)
    with viewer(tmp_path / "set") as url:
        show(page, url + "?window=0,1&fill=60")
        page.locator(".legend button").first.click()
        assert_flat(page, rendered(np.zeros(ids.shape), ids[..., None] == [9, 2], 0, 1))
        page.keyboard.press("o")
        xs, ys = place(page, 2, np.array([16, 22]), np.array([12, 12]), (30, 20, 1), (1, 1, 1))
        assert_drawn(page, xs + 0.9, ys, [LABEL_COLOURS[1], [0, 0, 0]])


def test_the_3d_pane_shows_labels_where_they_lie(page, tmp_path):
    ids = np.zeros((40, 40, 40), "u1")
    ids[2:10, 4:12, 28:36] = 1
    write_h5(tmp_path / "set/a.h5", image=np.zeros(ids.shape, "f4"), mask=ids)
    with viewer(tmp_path / "set") as url:
        # The label is at x 32, y 8 and z 6, and the picture spans 0.85 of the diagonal.
        for turn, across in (("0,0", 32), ("90,0", 6)):
            show(page, url + f"?turn={turn}&only=3")
            page.add_style_tag(content=".solid > * { visibility: hidden }")
            x, y, width, height = map(int, page.locator(".solid").bounding_box().values())

            def is_there(across=across, x=x, y=y, width=width, height=height):
                red, _, blue = np.moveaxis(pixels(page)[y : y + height, x : x + width], -1, 0)
                places = (
                    (np.argwhere(red - blue > 50) - [height / 2, width / 2]) * 0.85 * 40 * 3**0.5 / min(width, height)
                )
                return len(places) and places.mean(0) + 20 == pytest.approx([8, across], abs=0.5)

            eventually(is_there)


@one_tier
def test_feature_maps_and_bags_are_coloured_by_their_values(page, demos):
    def rises_with(canvas, values):
        """Whether viridis gets greener, as it does all the way, in the order of the values."""
        green = painted(canvas)[..., 1].ravel()[np.argsort(values.ravel())]
        return (np.diff(green) >= -1).all() and green[-1] - green[0] > 200

    (example,) = examples(demos / "zoom", "--limit=1", recipe="feature-maps")
    full, maps = example["ssl_feat_unpooled"].astype("f8"), page.locator(".pane.map canvas")
    with viewer(demos / "zoom") as url:
        show(page, url)
        vectors = full.reshape(len(full), -1).T
        first = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)[0][:, 0]
        assert abs(np.corrcoef(first, painted(maps.first)[..., 0].ravel())[0, 1]) > 0.99
        show(page, url + "?feature=5")
        assert rises_with(maps.first, full[5])
        assert rises_with(maps.last, example["ssl_feat"][5])
        show(page, url + "?similar=1&at=40,200,0&centre=128,128,0")
        assert rises_with(maps.first, vectors @ full[:, 12, 2] / np.linalg.norm(vectors, axis=1))
    with viewer(demos / "bags") as url, h5py.File(next(demos.glob("bags/**/level2/slide_0.h5"))) as file:
        show(page, url)
        cells = file["coords"][:].reshape(-1, 2) - file["coords"][:].reshape(-1, 2).min(0)
        drawn = np.argwhere(painted(maps.nth(1))[..., 3].T)
        assert drawn.tolist() == sorted((cells // np.gcd.reduce(cells.ravel())).tolist())
        open_tab(page, "Batch")
        waste = 1 - batches(demos / "bags", "--batch-size=4", recipe="feature-bags")[0]["mask1"].mean()
        expect(page.locator("[data-padded=fea1]")).to_contain_text(f"{waste:.0%} is padding")


def test_tiles_are_boxes_on_their_image_and_colours_in_the_strip(page, tmp_path):
    hues = np.array([[colorsys.hsv_to_rgb(x / 64, 1, y / 32) for x in range(64)] for y in range(32)])
    image, file = (255 * hues).astype("u1"), io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    write(tmp_path / "set/a.png", file.getvalue())
    write(
        tmp_path / "set/metadata.jsonl", json.dumps({"file_name": "a.png", "text": "<b>hue</b>", "input_ids": [7, 8]})
    )
    recipe = write(tmp_path / "r.toml", '[[step]]\nop = "tile"\nfield = "image"\nshape = 32\noverlap = 0.5')
    (batch,) = batches(tmp_path / "set", recipe=recipe)
    boxes = batch["tile_box"][0]
    with viewer(tmp_path / "set", "--recipe", recipe) as url:
        show(page, url)
        expect(page.locator(".columns dd")).to_have_text(["<b>hue</b>", "7 8"])
        lefts = [float(tile.get_attribute("x")) for tile in page.locator(".pane .tile").all()]
        origin = page.locator(".pane").bounding_box()["x"]
        assert lefts == pytest.approx(place(page, 2, boxes[:, 0], 0, (64, 32, 1), (1, 1, 1))[0] - origin, abs=1)
        repeats = 1 - len(np.unique(boxes, axis=0)) / len(boxes)
        expect(page.locator(".insight li").first).to_contain_text(f"exact repeats{repeats:.0%}")
        x, y, side, _ = page.locator("[data-place='1']").bounding_box().values()
        ys, xs = (np.indices((32, 32))[:, 2:-2, 2:-2] + 0.5) * side / 32
        tile = batch["image"][0, 1].astype(float)
        assert_drawn(page, x + xs, y + ys, 255 * tile[2:-2, 2:-2] / tile.max())


def test_steps_are_edited_undone_and_kept_in_step_with_the_text(page, url, knees):
    show(page, url + "?recipe=volume-patches&set.position=centre&set.shape=20")
    usual = ops(page).all_inner_texts()
    page.get_by_role("button", name="5 clip").click()
    page.get_by_label("Slider for max").fill("0.004")
    patch = knees[1]["train_2"][0][25:45, 30:50, 10:30]
    for side, values in zip(page.locator(".side").all(), (patch, patch.clip(max=0.004)), strict=True):
        expect(side.locator(".form")).to_have_text("20×20×20 float32")
        expect(side.locator(".ends span").last).to_have_text(f"{values.max():.4g}")
    expect(page.locator("#step-time")).to_contain_text("ms on one CPU thread, fused with 6 normalise")
    assert_accessible(page)

    page.get_by_text("Move up").click()
    expect(ops(page).nth(3)).to_have_text("4 clip")
    add_step(page, "gamma")
    expect(ops(page).nth(4)).to_have_text("5 gamma")
    page.get_by_text("Remove", exact=True).click()
    expect(ops(page)).to_have_count(len(usual))
    page.get_by_label("Undo").click()
    expect(ops(page).nth(4)).to_have_text("5 gamma")
    page.keyboard.press("Control+Shift+Z")
    expect(ops(page).nth(4)).to_have_text("5 measure")
    page.get_by_label("Run step 4").uncheck()

    page.get_by_role("button", name="TOML").click()
    area = page.locator("textarea")
    eventually(lambda: 'max = "$clip"\nwhen = false' in area.input_value())
    text = area.input_value()
    assert "clip = 0.004              # the upper bound" in text
    area.fill(text.replace('"normalise"', '"normalies"'))
    line = text[: text.index('"normalise"')].count("\n") + 1
    expect(page.locator(".recipe [role=alert]")).to_contain_text(f"Line {line}: unknown")
    area.fill(text.replace("shape = 20", "shape = 10"))
    expect(page.locator(".cell .figure").first).to_have_text("30,35,15")
    page.wait_for_url(lambda link: "shape+%3D+10" in link)
    page.reload()
    expect(area).to_have_value(text.replace("shape = 20", "shape = 10"))
    page.get_by_role("button", name="Reset").click()
    page.get_by_role("button", name="TOML").click()
    expect(ops(page)).to_have_text(usual)


@one_tier
def test_the_sampler_tells_what_the_real_draws_hold(page, tmp_path):
    rng, ids = np.random.default_rng(0), np.zeros((1, 60, 60), "u1")
    ids[0, 20:30, 20:30], ids[0, 0, 0] = 1, 2
    image = rng.random(ids.shape, "f4")
    write_h5(tmp_path / "set/a.h5", image=image[0], mask=ids[0])
    params = {"shape": 10, "position": "normal", "skip_empty": "false", "clip": 0.7, "count": 200}
    # With the clock stopped, all 200 draws are made, however slow the machine is.
    page.clock.set_fixed_time(0)
    with viewer(tmp_path / "set") as url:
        show(page, url + "?coverage=1&" + "&".join(f"set.{key}={value}" for key, value in params.items()))
        insight = page.locator(".insight[data-draws]:not([data-draws='0'])")
        origins = [each["origin"] for each in examples(tmp_path / "set", **params)][
            : int(insight.get_attribute("data-draws"))
        ]
        covered = np.zeros((len(origins), 60, 60), bool)
        for number, (y, x) in enumerate(origins):
            covered[number, y : y + 10, x : x + 10] = True
        figures = {
            row.split("\n")[0].strip("▲ "): row.split("\n")[1] for row in insight.locator("li").all_inner_texts()
        }
        assert {text: float(figure[:-1]) for text, figure in figures.items()} == pytest.approx(
            {
                "Empty patches": 100 * (1 - (covered & (ids > 0)).any((1, 2)).mean()),
                "Never sampled: “2”": 0,
                "Values that step 5 clips": 100 * (covered & (image > 0.7)).sum() / covered.sum(),
            },
            abs=0.51,
        )
        np.testing.assert_array_equal(painted(page.locator(".pane canvas"))[..., 3] > 0, covered.any(0))


def test_a_link_restores_the_view_and_back_and_forward_work(page, url, knees):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    show(page, url + "?window=0.002,0.011")
    page.keyboard.press("]")
    page.wait_for_url(lambda link: "train_10" in link)
    open_tab(page, "Gallery")
    page.wait_for_url(lambda link: "gallery" in link)
    page.get_by_label("Run step 5").uncheck()
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Run step 5")).not_to_be_checked()
    expect(page.locator(".row[aria-current=true]")).to_have_attribute("title", "train_2")
    page.go_forward()
    settle(page)
    page.keyboard.press("PageUp")
    page.get_by_role("button", name="Copy link").click()
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto("about:blank")
    show(page, link)
    page.add_style_tag(content=BARE)
    assert_planes(page, rendered(*knees[1]["train_10"], 0.002, 0.011), (35, 40, 30))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_tab_is_accessible_and_fits_a_small_screen(page, app, demos, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(app)
    expect(page.locator(".demo")).not_to_have_count(0)
    assert_accessible(page)
    with viewer(demos / "tiles.zarr") as url:
        show(page, url)
        assert (pixels(page)[5, 5].mean() > 200) == (scheme == "light")
        for tab in ("Gallery", "Sample", "Batch", "Health", "Files"):
            open_tab(page, tab)
            assert_accessible(page)
            assert page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [1280, 720]
        for menu in ("Export", "Mouse and keys"):
            page.get_by_role("button", name=menu).click()
            assert_accessible(page)
