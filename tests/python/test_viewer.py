"""The viewer in Chromium, on both tiers: its pixels and values against NumPy and against `patchlens run`."""

import re
import shutil

import numpy as np
import pytest
from conftest import examples, pack, pixels, viewer, write_h5
from pages import BARE, MASK_COLOUR, assert_drawn, assert_planes, drag, place, rendered, settle, show
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def url(knees):
    with viewer(knees[0]) as url:
        yield url


def assert_cell(page, number, example):
    """A cell of the strip shows the middle slice of an example that `run` made."""
    expect(page.locator(".cell .figure").nth(number)).to_contain_text(",".join(map(str, example["origin"])))
    middle = (example["image"].shape[2] - 1) // 2
    image, mask = example["image"][:, :, middle], example["mask"][:, :, middle]
    grey = (image - image.min()) / (image.max() - image.min()) * 255
    bounds = page.locator(".cell .picture").nth(number).bounding_box()
    side = min(bounds["width"] / image.shape[0], bounds["height"] / image.shape[1])
    xs, ys = (np.indices(image.shape[:2]) + 0.5 - np.reshape(image.shape[:2], (2, 1, 1)) / 2) * side
    centre_x, centre_y = bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2
    inner = np.s_[1:-1, 1:-1]
    assert_drawn(
        page,
        (centre_x + xs)[inner],
        (centre_y + ys)[inner],
        np.where(mask, 0.4 * grey + 0.6 * MASK_COLOUR, grey)[inner],
    )


def test_the_planes_show_the_voxels_and_their_labels(page, url, knees, tier):
    image, mask = knees[1]["train_2"]
    show(page, url + "?window=0.002,0.011")
    expect(page.locator("#tier")).to_contain_text(tier)
    expect(page.locator(".row > span:first-of-type")).to_have_text(list(knees[1]))
    expect(page.locator(".legend li").first).to_have_text(f"femoral{100 * mask[..., 0].mean():.2f}%")
    assert_planes(page, rendered(image, mask, 0.002, 0.011), (35, 40, 20))

    page.mouse.click(*place(page, 2, 33.5, 8.5))
    page.mouse.wheel(0, -120)
    page.keyboard.press("PageUp")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("]")
    page.keyboard.press("m")
    assert_planes(page, rendered(*knees[1]["train_10"], 0.002, 0.011, fill=0), (33, 8, 32))


def test_the_value_under_the_pointer_is_exact(page, url, knees):
    image, _ = knees[1]["train_2"]
    show(page, url)
    for normal, point, voxel in ((2, (3.5, 70.5), (3, 70, 20)), (0, (17.5, 38.5), (35, 38, 17))):
        page.mouse.move(*place(page, normal, *point))
        expect(page.locator("#position")).to_have_text("x {} y {} z {}".format(*voxel))
        assert np.float32(page.locator("[data-field=image] b").inner_text()) == image[voxel]
    expect(page.locator("[data-field=mask] b")).to_contain_text("femoral")
    page.keyboard.press("PageDown")
    expect(page.locator("#position")).to_have_text("x 25 y 38 z 17")


def test_pan_zoom_and_window_survive_a_reload(page, url, knees):
    image, mask = knees[1]["train_2"]
    show(page, url + "?window=0.002,0.011")
    page.keyboard.press("+")
    page.keyboard.down("Shift")
    drag(page, place(page, 2, 35, 40), place(page, 2, 45, 40))
    page.keyboard.up("Shift")
    bounds = page.locator(".windowed").bounding_box()
    drag(page, *[(bounds["x"] + bounds["width"] * share, bounds["y"] + 9) for share in (0.99, 0.5)])
    high = float(page.get_by_label("High end of the window").input_value())
    assert high == pytest.approx((image.min() + image.max()) / 2, rel=0.02)
    # The link also passes through the middle of the drag.
    page.wait_for_url(lambda link: float(re.search("window=.*?,([^&]*)", link)[1]) == pytest.approx(high, rel=0.01))

    show(page, page.url)
    page.add_style_tag(content=BARE)
    # The zoom was about the middle of the cursor's voxel, and the drag moved every plane along x.
    centre = [35.5 - 0.5 / 1.4 - 10 / 1.4, 40.5 - 0.5 / 1.4, 20.5 - 0.5 / 1.4]
    xs, ys = place(page, 2, *np.mgrid[10:45, 20:60] + 0.5, zoom=1.4, centre=centre)
    assert_drawn(page, xs, ys, rendered(image, mask, 0.002, high)[10:45, 20:60, 20])
    xs, ys = place(page, 1, *np.mgrid[10:45, 10:30] + 0.5, zoom=1.4, centre=centre)
    assert_drawn(page, xs, ys, rendered(image, mask, 0.002, high)[10:45, 40, 10:30])

    page.get_by_label("Colour map").select_option("viridis")
    page.get_by_label("Low end of the window").fill("-1")
    page.get_by_label("High end of the window").fill("-0.5")
    page.keyboard.press("Enter")
    assert_drawn(page, xs[:3, :3], ys[:3, :3], [253, 231, 37])


def test_the_strip_shows_what_run_makes_and_follows_edits(page, url, knees):
    params = {"shape": "24,20,9", "position": "normal", "count": 4}
    show(page, url + "?seed=7&epoch=2&" + "&".join(f"set.{key}={value}" for key, value in params.items()))

    def made(epoch=2, seed=7):
        return examples(knees[0], "--where=id=train_2", f"--seed={seed}", f"--epoch={epoch}", **params)

    for number, example in enumerate(made() + made(epoch=3)):
        assert_cell(page, number, example)
    assert any(example["mask"][:, :, 4].any() for example in made())

    for key, value in (("clip", "0.0065"), ("rotate", "25")):
        page.locator(f"[name={key}]").fill(value)
        page.keyboard.press("Enter")
        params[key] = value
        assert_cell(page, 1, made()[1])
    settle(page)
    shown = [float(end) for end in page.locator("#output-range span").all_inner_texts()]
    assert shown == pytest.approx([made()[0]["image"].min(), made()[0]["image"].max()], rel=1e-3)

    page.get_by_role("button", name="Redraw").click()
    assert_cell(page, 2, made(seed=8)[2])


def test_the_patch_box_is_dragged(page, url, knees):
    show(page, url + "?set.shape=24,20,9&set.position=centre")
    left, top = place(page, 2, 23, 30)
    bounds = page.locator(".pane[data-normal='2'] .box").bounding_box()
    assert (bounds["x"], bounds["y"], bounds["x"] + bounds["width"]) == pytest.approx(
        (left, top, place(page, 2, 47, 0)[0]), abs=2
    )
    drag(page, place(page, 2, 30, 35), place(page, 2, 20, 42))
    drag(page, place(page, 1, 20, 20), place(page, 1, 20, 39))
    (expected,) = examples(knees[0], "--limit=1", shape="24,20,9", **{"1.origin": "13,37,31"})
    assert_cell(page, 0, expected)
    expect(page.locator(".cell .figure").nth(1)).to_have_text("23,30,15")
    page.locator("[name=shape]").fill("30")
    page.keyboard.press("Enter")
    expect(page.locator(".cell .figure").first).to_have_text("20,25,5")


def test_other_axis_orders_dtypes_and_flat_images(page, tmp_path):
    rng = np.random.default_rng(3)
    raw, ids = rng.integers(0, 999, (20, 37, 45), "u2"), rng.integers(0, 7, (20, 37, 45))
    ids[10, 18, 22] = 2**53 + 255 * 2**32 + 1
    write_h5(tmp_path / "set/a.h5", raw=raw, label=ids)
    flat = rng.random((50, 90))
    flat[7, 9] = np.nan
    write_h5(tmp_path / "set/b <i>&.h5", raw=flat, mask=(flat > 0.9) * 0.5)
    with viewer(pack(tmp_path / "set")) as url:
        show(page, url + "?window=0,999&fill=60")
        expect(page.locator("[data-field=mask] b")).to_have_text(str(ids[10, 18, 22]))
        ids[10, 18, 22] = 1
        assert_planes(page, rendered(raw.T, ids.T[..., None] == np.arange(1, 7), 0, 999), (22, 18, 10), (1, 1, 1))

        show(page, url + "?window=0,1&sample=b+%3Ci%3E%26")
        expect(page.locator(".pane")).to_have_count(1)
        expect(page.locator(".row[aria-current=true]")).to_contain_text("b <i>&")
        colours = rendered(flat.T[..., None], flat.T[..., None, None] > 0.9, 0, 1)
        colours[9, 7] = 255, 0, 255
        assert_planes(page, colours, (0, 0, 0), (1, 1, 1), normals=[2])


def test_the_list_is_filtered(page, url):
    show(page, url)
    box = page.get_by_label("Filter the samples")
    for text, ids in (("split=valid", ["valid_1"]), ("split=train _1", ["train_10"]), ("nothing", [])):
        box.fill(text)
        expect(page.locator(".row > span:first-of-type")).to_have_text(ids)
    expect(page.locator(".samples")).to_contain_text("No sample matches")
    box.fill("splt=x")
    expect(page.locator(".samples .error")).to_contain_text("did you mean split?")


def test_mistakes_are_shown_in_place_and_can_be_mended(page, url):
    show(page, url + "?set.shape=99")
    expect(page.locator(".strip [role=alert]")).to_contain_text("patch 99×99×99 does not fit the volume 70×80×40")
    page.locator("[name=pad]").check()
    expect(page.locator(".cell .figure").first).to_have_text("-15,-10,-30")
    page.locator("[name=clip]").fill("high")
    page.keyboard.press("Enter")
    expect(page.locator(".recipe [role=alert]")).to_contain_text("clip: expected a number")
    page.wait_for_url(lambda link: "high" in link)
    page.reload()
    expect(page.locator("[name=clip]")).to_have_value("high")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("[role=alert]")).to_have_count(0)

    page.goto(url + "?sample=nobody")
    expect(page.locator(".panes")).to_contain_text("There is no such sample")
    page.locator(".row").first.click()
    settle(page)


def test_a_damaged_chunk_is_named_in_its_pane_and_retried(page, knees, tmp_path):
    store = shutil.copytree(knees[0], tmp_path / "knee.zarr")
    shard = store / "segments/0/samples/train_2/image/0/c.0.0.0"
    whole = shard.read_bytes()
    damaged = bytearray(whole)
    damaged[whole.index(knees[1]["train_2"][0][0, 0, 20:28].tobytes())] ^= 1
    shard.write_bytes(damaged)
    with viewer(store) as url:
        show(page, url + "?window=0.002,0.011")
        expect(page.locator(".pane[data-state=failed]")).to_have_count(1)
        expect(page.locator(".pane[data-normal='2']")).to_contain_text(
            "c.0.0.0: the chunk at [0, 0, 20] fails its checksum"
        )
        shard.write_bytes(whole)
        page.locator(".pane").get_by_text("Retry").click()
        assert_planes(page, rendered(*knees[1]["train_2"], 0.002, 0.011), (35, 40, 20))
    page.locator(".row").last.click()
    expect(page.locator(".pane[data-normal='2']")).to_contain_text("the server cannot be reached")


def test_a_coarse_picture_comes_first(page, url, knees):
    held = []
    page.context.route("**/image/0/c.*", lambda route: held.append(route))
    page.goto(url + "?window=0.002,0.011&fill=0")
    expect(page.locator(".pane[data-state=loading]")).to_have_count(3)
    page.add_style_tag(content=BARE)
    image, mask = knees[1]["train_2"]
    coarse = image.reshape(35, 2, 40, 2, 20, 2).mean((1, 3, 5)).repeat(2, 0).repeat(2, 1).repeat(2, 2)
    assert_drawn(page, *place(page, 2, *np.indices((70, 80)) + 0.5), rendered(coarse, mask, 0.002, 0.011, 0)[:, :, 20])
    assert held
    page.context.unroute_all(behavior="ignoreErrors")


def test_a_tier_can_be_forced(page, url, tier):
    show(page, url + "?device=cpu")
    expect(page.locator("#tier")).to_contain_text("WebGL2 + CPU")
    page.goto(url + "?device=gpu")
    expect(page.locator(".app")).to_contain_text(
        "WebGPU · recipe" if tier == "WebGPU" else "This browser has no WebGPU"
    )


@pytest.mark.parametrize("tier", ["WebGPU"])
def test_the_demo_shows_every_class(page):
    with viewer(command="demo") as url:
        show(page, url)
        expect(page.locator(".row")).to_have_count(6)
        assert [share != "none" for share in page.locator(".legend .figure").all_inner_texts()] == [True] * 6
        red, _, blue = np.moveaxis(pixels(page)[50:700, 240:760], -1, 0)
        assert (red - blue > 100).mean() > 0.005
