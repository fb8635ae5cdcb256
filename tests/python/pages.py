"""Driving the viewer, and reading what it draws."""

import time

import numpy as np
from axe_playwright_python.sync_playwright import Axe
from conftest import SPACING, pixels
from playwright.sync_api import expect

expect.set_options(timeout=120_000)

LABEL_COLOURS = np.array([[230, 159, 0], [86, 180, 233], [0, 158, 115], [240, 228, 66], [204, 121, 167], [213, 94, 0]])
MASK_COLOUR = np.array([88, 166, 255])
ACROSS = {2: (0, 1), 1: (0, 2), 0: (2, 1)}
SHAPE = (70, 80, 40)

# The crosshair, the box and the captions lie over the canvas.
BARE = ".pane > * { visibility: hidden }"


def settle(page):
    expect(page.locator(":is(.pane, .solid)[data-state=ready]").first).to_be_attached()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    expect(page.locator("[data-state=loading]")).to_have_count(0)


def show(page, url):
    page.goto(url)
    settle(page)


def assert_drawn(page, xs, ys, expected):
    """The colours at some pixels, once the screen has caught up."""
    deadline = time.monotonic() + 90
    while (error := np.abs(pixels(page)[ys.astype(int), xs.astype(int)] - expected).max()) > 2:
        assert time.monotonic() < deadline, f"colours are off by up to {error}"


def place(page, normal, across, down, shape=SHAPE, spacing=SPACING, zoom=1, centre=None):
    """The pixel of a point, in a pane that shows the volume with its true proportions."""
    bounds = page.locator(f".pane[data-normal='{normal}']").first.bounding_box()
    centre, (a, b) = centre or np.divide(shape, 2), ACROSS[normal]
    scale = 0.94 * zoom * min(bounds["width"] / shape[a] / spacing[a], bounds["height"] / shape[b] / spacing[b])
    x = bounds["x"] + bounds["width"] / 2 + (across - centre[a]) * spacing[a] * scale
    return x, bounds["y"] + bounds["height"] / 2 + (down - centre[b]) * spacing[b] * scale


def assert_planes(page, colours, cursor, spacing=SPACING, normals=(2, 1, 0)):
    page.add_style_tag(content=BARE)
    for normal in normals:
        plane = colours.take(cursor[normal], normal)
        plane = plane.swapaxes(0, 1) if normal == 0 else plane
        xs, ys = place(page, normal, *np.indices(plane.shape[:2]) + 0.5, colours.shape, spacing)
        assert_drawn(page, xs, ys, plane)


def rendered(image, mask, low, high, fill=0.6):
    grey = np.clip((image[..., None] - low) / (high - low), 0, 1).repeat(3, -1) * 255
    return np.where(mask.any(-1, keepdims=True), (1 - fill) * grey + fill * LABEL_COLOURS[mask.argmax(-1)], grey)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def drop(page, *paths):
    """As from a file manager, which gives the page entries that a made-up event would not have."""
    expect(page.locator("h1")).to_be_visible()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 700, "y": 300, "data": data})
    name = paths[0].name if len(paths) == 1 else "files"
    expect(page.locator("header").first).to_contain_text(name)


def assert_flat(page, colours):
    """`colours` are rows."""
    assert_planes(page, colours.swapaxes(0, 1)[:, :, None], (0, 0, 0), (1, 1, 1), normals=[2])


def grey(values, low, high):
    return np.clip((values[..., None] - low) / (high - low), 0, 1).repeat(3, -1) * 255


def facts(page):
    return dict(zip(*(page.locator(f".facts {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


def eventually(holds):
    deadline = time.monotonic() + 90
    while not holds():
        assert time.monotonic() < deadline


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")
    expect(page.locator("main:visible :is(.pane, .card, #verdict, .sheet, .text)").first).to_be_visible()
    expect(page.locator("[data-state=loading]")).to_have_count(0)


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious] == []


def add_step(page, op):
    page.locator("#add-step").click()
    page.keyboard.type(op)
    page.keyboard.press("Enter")


def painted(canvas):
    read = "c => [c.width, [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]]"
    width, values = canvas.evaluate(read)
    return np.reshape(values, (-1, width, 4))
