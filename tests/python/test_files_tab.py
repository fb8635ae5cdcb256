"""The Files tab: its tree, and each view of an array."""

import io
import shlex

import h5py
import hdf5plugin
import numpy as np
import pytest
from conftest import encoded, h5_bytes, patchlens, photo, viewer, write, write_tar
from pages import (
    LABEL_COLOURS,
    assert_drawn,
    assert_flat,
    assert_planes,
    drag,
    facts,
    grey,
    place,
    rendered,
    settle,
    show,
)
from PIL import Image
from playwright.sync_api import expect

RNG = np.random.default_rng(0)
SERIES = RNG.integers(0, 999, (5, 12, 30, 40), "u2")
IDS = RNG.integers(0, 7, (12, 30, 40), "u1")
PNGS = [encoded(photo(50, 40, seed)) for seed in range(3)]
ONE = (1, 1, 1)


@pytest.fixture
def tier():
    return "WebGL2 + CPU"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "lab"
    write(folder / "notes.txt", "<b>first</b>\nsecond")
    write(folder / "broken.h5", b"\x89HDF\r\n\x1a\n" + bytes(range(200)))
    write_tar(folder / "shards/0.tar", {"deep/in.h5": h5_bytes(needle=np.arange(3))})
    with h5py.File(folder / "all.h5", "w") as file:
        file.create_dataset("scan/series", data=SERIES, chunks=(1, 6, 10, 40), compression="gzip", shuffle=True)
        file["scan/series"].attrs.update({"<i>unit</i>": "mm", "limits": [1.5, np.nan]})
        file.update({"scan/ids": IDS, "scalar": 2**63 - 1, "title": "é <i>", "empty": np.zeros((0, 3))})
        file["trace"] = [0.0, 1.0, np.nan, 4.0, np.inf, 3.0]
        file["odd"] = np.where(np.eye(20, 30), np.inf, np.arange(600.0).reshape(20, 30))
        file["records"] = np.array(
            [(1, b"one", (0.5, 2)), (2, b"two", (1, 3))], [("n", ">i2"), ("s", "S5"), ("v", "f4", 2)]
        )
        file.create_dataset("long", (10**9, 2), "i8", chunks=(1000, 2))[987_654_321] = -(2**63), 2**53 + 1
        joined = h5py.VirtualLayout((2, 30, 40), "u1")
        joined[:] = h5py.VirtualSource(file["scan/ids"])[:2]
        file.create_virtual_dataset("joined", joined)
        file.create_dataset("lossy", data=np.ones((9, 9), "f4"), **hdf5plugin.Zfp())
        file.create_dataset("photos", 3, h5py.vlen_dtype("u1"))[:] = [np.frombuffer(png, "u1") for png in PNGS]
        slide = file.create_dataset("slide", (60_000, 40_000), "u1", chunks=(500, 500), compression="gzip")
        slide[30_000:30_040, 20_000:20_060] = SERIES[0].reshape(-1)[:2400].reshape(40, 60) % 256
    np.save(folder / "wide.npy", (np.add.outer(np.arange(2100) // 300, np.arange(9000) // 1000) * 15).astype("u1"))
    with viewer(folder) as url:
        yield url + "?tab=files"


def node(page, name):
    return page.locator(".node", has=page.locator(".name").get_by_text(name, exact=True))


def test_the_tree_unfolds_is_searched_and_tells_what_an_array_is(page, url):
    page.goto(url + "&file=notes.txt")
    expect(page.locator(".text")).to_have_text("<b>first</b>\nsecond")
    expect(page.locator(".node .name")).to_have_text(["shards", "all.h5", "broken.h5", "notes.txt", "wide.npy"])
    for name in ("all.h5", "scan", "series"):
        node(page, name).click()
    expect(node(page, "series")).to_contain_text("5×12×30×40 uint16")
    settle(page)
    found = facts(page)
    assert found.pop("stored").endswith("kB")
    assert found == {
        "kind": "HDF5 array",
        "shape": "5×12×30×40",
        "dtype": "uint16",
        "chunks": "1×6×10×40",
        "filters": "shuffle, gzip",
        "size": "144 kB",
        "<i>unit</i>": "mm",
        "limits": '[1.5,"NaN"]',
    }
    page.get_by_label("Search the files").fill("NEED")
    page.locator(".node").and_(page.locator(":is([title$=needle], :has([title$=needle]))")).click()
    page.get_by_label("Search the files").fill("")
    expect(node(page, "needle")).to_have_attribute("aria-selected", "true")
    page.get_by_role("button", name="Table").click()
    expect(page.locator("td")).to_have_text(["0", "1", "2"])


def test_scalars_text_and_tables_are_exact(page, url):
    for name, text in (("scalar", str(2**63 - 1)), ("title", "é <i>"), ("empty", "It holds no values")):
        page.goto(f"{url}&file=all.h5//{name}")
        expect(page.locator(".panes")).to_contain_text(text)
    page.goto(url + "&file=all.h5//records")
    expect(page.locator("th[scope=col]")).to_have_text(["n", "s", "v"])
    expect(page.locator("td")).to_have_text(["1", "one", "[0.5, 2]", "2", "two", "[1, 3]"])
    page.goto(url + "&file=all.h5//long")
    page.get_by_label("Go to row").fill("987654321")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr").first.locator("th, td")).to_have_text(["987654321", str(-(2**63)), str(2**53 + 1)])
    page.locator(".table").hover()
    page.mouse.wheel(0, 48)
    expect(page.locator("tbody th").first).to_have_text("987654323")
    page.locator(".table").evaluate("table => table.scrollTop = table.scrollHeight")
    expect(page.locator("tbody th").last).to_have_text("999999999")


def test_a_line_marks_what_is_not_finite_and_zooms(page, url):
    page.goto(url + "&file=all.h5//trace")
    expect(page.locator(".sheet")).to_contain_text("2 NaN or infinite")
    expect(page.locator(".level")).to_have_text(["0", "1", "2", "3", "4"])
    bounds = page.locator(".plot").bounding_box()
    drag(page, *[(bounds["x"] + bounds["width"] * share, bounds["y"] + 50) for share in (0.2, 0.6)])
    expect(page.locator(".mark")).to_have_text(["1", "2", "3"])
    expect(page.locator("#line-value")).to_have_text("[2] NaN")


def test_a_heat_map_shows_infinity_without_losing_its_window(page, url):
    show(page, url + "&file=all.h5//odd")
    low, high = (float(page.get_by_label(f"{end} end of the window").input_value()) for end in ("Low", "High"))
    assert 0 < low < 10 < 590 < high < 600
    assert_flat(
        page, np.where(np.eye(20, 30)[..., None], [255, 0, 255], grey(np.arange(600.0).reshape(20, 30), low, high))
    )


def test_axes_are_chosen_and_another_array_is_laid_over(page, url):
    show(page, url + "&file=all.h5//scan/series&window=0,999&fill=60")
    page.get_by_label("Index along axis 0").fill("3")
    assert_planes(page, grey(SERIES[3].T, 0, 999), (20, 15, 6), ONE)
    page.get_by_label("Lay ids over").click()
    assert_planes(page, rendered(SERIES[3].T, IDS.T[..., None] == np.arange(1, 7), 0, 999), (20, 15, 6), ONE)

    page.get_by_role("button", name="Heat map").click()
    page.get_by_label("Axis for x").select_option("1")
    page.get_by_label("Index along axis 3").fill("9")
    page.wait_for_url(lambda link: "index=3,0,0,9" in link)
    show(page, page.url + "&window=0,999")
    assert_flat(page, rendered(SERIES[3, ..., 9].T, IDS[..., 9].T[..., None] == np.arange(1, 7), 0, 999))
    expect(page.locator(".legend .swatch").first).to_have_css(
        "background-color", "rgb({}, {}, {})".format(*LABEL_COLOURS[0])
    )


def test_a_list_of_encoded_images_is_decoded(page, url):
    page.goto(url + "&file=all.h5//photos")
    node(page, "photos").click()
    node(page, "2").click()
    settle(page)
    assert_flat(page, np.asarray(Image.open(io.BytesIO(PNGS[2]))))


def test_a_large_image_is_reduced_and_a_huge_one_loads_only_what_is_in_view(page, url):
    show(page, url + "&file=wide.npy&window=0,255")
    expect(page.locator(".pane")).to_contain_text("reduced")
    columns, rows = np.mgrid[:9, :7]
    page.add_style_tag(content=".pane > * { visibility: hidden }")
    xs, ys = place(page, 2, 1000 * columns + 400, 300 * rows + 150, (9000, 2100, 1), ONE)
    assert_drawn(page, xs, ys, grey(15 * (columns + rows), 0, 255))

    page.goto(url + "&file=all.h5//slide")
    expect(page.locator(".pane")).to_contain_text("This slice reads about 2.4 GB")
    show(page, url + "&file=all.h5//slide&at=20030,30020,0&zoom=400&window=0,255")
    page.add_style_tag(content=".pane > * { visibility: hidden }")
    xs, ys = place(
        page, 2, *np.mgrid[20_000:20_060, 30_000:30_040] + 0.5, (40_000, 60_000, 1), ONE, 400, (20_030, 30_020)
    )
    assert_drawn(page, xs, ys, grey(SERIES[0].reshape(-1)[:2400].reshape(40, 60).T % 256, 0, 255))


def test_what_cannot_be_opened_is_named_with_its_cure(page, url, tmp_path):
    page.goto(url + "&file=all.h5//joined")
    expect(page.locator(".panes [role=alert]")).to_contain_text(
        "lab/all.h5: /joined: it cannot be read in place (it is a virtual"
    )
    command = shlex.split(page.locator(".panes code").inner_text())
    patchlens(*command[1:], "--skip-unsupported", cwd=tmp_path)
    with viewer(tmp_path / "all.zarr") as packed:
        show(page, packed + "?file=zarr.json//joined&as=map&window=0,6&index=1,0,0")
        assert_flat(page, grey(IDS[1], 0, 6))
    page.goto(url + "&file=all.h5//lossy")
    expect(page.locator(".panes [role=alert]")).to_contain_text("lab/all.h5: /lossy: it needs filter 32013")
    # Rows move down while the tree unfolds to the chosen node, so a click before that may land on another.
    expect(node(page, "lossy")).to_have_attribute("aria-selected", "true")
    node(page, "broken.h5").click()
    expect(page.locator(".panes [role=alert]")).to_contain_text("lab/broken.h5: ")
    node(page, "notes.txt").click()
    expect(page.locator(".text")).to_contain_text("second")


def test_a_folder_of_slides_opens_at_the_first(page, tmp_path):
    write(tmp_path / "slides/a.svs", encoded(photo(50, 40), "TIFF"))
    with viewer(tmp_path / "slides") as url:
        show(page, url)
        assert_flat(page, np.asarray(photo(50, 40)))


def test_the_details_claim_nothing_of_what_they_cannot_see(page, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", zeros=np.zeros((50, 40)))
    write(tmp_path / "cut.png", PNGS[0][:20])
    with viewer(tmp_path) as url:
        show(page, url + "?tab=files&file=a.npz//zeros")
        assert facts(page).keys() == {"kind", "shape", "dtype", "chunks", "size"}
        page.goto(url + "?tab=files&file=cut.png")
        expect(page.locator(".facts")).to_contain_text("image file")
        assert facts(page).keys() == {"kind", "file"}
