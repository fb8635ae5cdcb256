"""Retry reads the files as they are now, so nothing that was made of their old bytes may stay on the page."""

from urllib.parse import quote

import numpy as np
import pytest
from conftest import viewer, write_h5
from pages import assert_planes, eventually, grey, open_tab, painted, settle, show
from playwright.sync_api import expect

SHAPE = (12, 12, 12)
QUERY = "window=0,1000#toml=" + quote('[[step]]\nop = "clip"\nfields = ["image"]\nmin = 0\nmax = 2000')
one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def write_sample(path, seed):
    image = np.random.default_rng(seed).integers(seed, 1000 - 100 * seed, SHAPE).astype("f4")
    path.unlink(missing_ok=True)
    write_h5(path, image=image.T)
    return image


def assert_shows(page, image):
    expect(page.locator("[data-field=image] b")).to_have_text(f"{image[6, 6, 6]:.0f}")
    ends = page.locator("#output-range span")
    eventually(lambda: [float(end) for end in ends.all_inner_texts()] == [image.min(), image.max()])
    settle(page)
    assert_planes(page, grey(image, 0, 1000), (6, 6, 6), (1, 1, 1))


def try_again_on_broken_sample(page):
    page.locator(".row", has_text="broken").click()
    page.locator(".stage").get_by_role("button", name="Try again").first.click()


@pytest.fixture
def folder(tmp_path):
    write_sample(tmp_path / "set/b.h5", 1)
    write_sample(tmp_path / "set/broken.h5", 2).tofile(tmp_path / "set/broken.h5")
    return tmp_path / "set"


def test_a_retry_shows_the_new_file_everywhere(page, folder):
    old = write_sample(folder / "b.h5", 1)
    with viewer(folder) as url:
        show(page, f"{url}?sample=b&{QUERY}")
        assert_shows(page, old)
        thumbnail = page.locator(".row canvas").first
        eventually(lambda: painted(thumbnail).any())
        old_thumbnail = painted(thumbnail)

        new = write_sample(folder / "b.h5", 3)
        try_again_on_broken_sample(page)
        page.locator(".row").first.click()
        assert_shows(page, new)
        eventually(lambda: painted(thumbnail).any() and not np.array_equal(painted(thumbnail), old_thumbnail))


@one_tier
def test_a_retry_that_finds_other_samples_keeps_each_under_its_name(page, folder):
    image = write_sample(folder / "b.h5", 1)
    with viewer(folder) as url:
        show(page, f"{url}?sample=b&{QUERY}")
        write_sample(folder / "a.h5", 4)
        try_again_on_broken_sample(page)
        names = page.locator(".row > span:first-of-type")
        expect(names).to_have_text(["a", "b", "broken"])
        names.nth(1).click()
        assert_shows(page, image)


@one_tier
def test_a_scan_and_an_export_say_why_they_were_stopped(page, folder):
    # An export first asks where to save, and a scan for the files' version. Neither gets an answer.
    page.add_init_script("showSaveFilePicker = () => new Promise(() => {})")
    page.route("**/version", lambda route: None)
    menu = page.locator("[popovertarget=export]")

    def start_export():
        menu.click()
        page.get_by_role("button", name="All 2 samples").click()
        page.keyboard.press("Escape")
        expect(menu).to_have_text("Exporting…")

    def assert_export_was_stopped():
        expect(menu).to_contain_text("Export failed")
        menu.click()
        expect(page.locator("#export")).to_contain_text("The export was stopped")
        page.keyboard.press("Escape")
        expect(menu).to_have_text("Export ▾")

    with viewer(folder) as url:
        show(page, f"{url}?sample=b&{QUERY}")
        start_export()
        open_tab(page, "Health")
        page.get_by_role("button", name="Scan 2 samples").click()
        expect(page.get_by_label("Scanned")).to_be_visible()
        assert_export_was_stopped()

        open_tab(page, "Sample")
        start_export()
        write_sample(folder / "a.h5", 4)
        try_again_on_broken_sample(page)
        assert_export_was_stopped()
        open_tab(page, "Health")
        expect(page.locator("main.health")).to_contain_text("The scan was stopped, because the samples have changed")
