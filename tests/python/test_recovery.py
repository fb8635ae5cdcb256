"""The page goes on, with its recipe, after what it stands on has failed. And what users wrote stays text in it."""

import re
from urllib.parse import quote, urlsplit

import h5py
import pytest
from conftest import encoded, photo, viewer, write
from pages import assert_planes, open_tab, rendered, settle, show
from playwright.sync_api import expect

one_tier = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])
RECIPE = "#toml=" + quote('[[step]]\nop = "sample_patch"\nfields = ["image", "mask"]\nshape = 17\n')
LOSE = """canvas => canvas.getContext('webgpu')
    ? canvas.getContext('webgpu').getConfiguration().device.destroy()
    : canvas.getContext('webgl2').getExtension('WEBGL_lose_context').loseContext()"""


def assert_shows(page, knees, name):
    settle(page)
    assert_planes(page, rendered(*knees[1][name], 0.002, 0.011), (35, 40, 20))
    expect(page.locator(".cell .figure").last).to_have_text(re.compile(r"\d+,\d+,\d+"))
    assert "shape+%3D+17" in page.url


def test_a_lost_gpu(page, knees, tier):
    with viewer(knees[0]) as url:
        show(page, f"{url}?window=0.002,0.011{RECIPE}")
        canvas = page.locator(".stage > canvas").element_handle()
        canvas.evaluate(LOSE)
        canvas.wait_for_element_state("hidden")
        assert_shows(page, knees, "train_2")
        expect(page.locator("#tier")).to_contain_text(tier)


@one_tier
def test_crashed_workers_and_a_server_that_is_started_again(page, knees):
    with viewer(knees[0]) as url:
        show(page, f"{url}?window=0.002,0.011{RECIPE}")
        for worker in page.workers:
            with worker.expect_event("close"):
                worker.evaluate(
                    "setTimeout(() => dispatchEvent(Object.assign(new Event('unhandledrejection'), {reason: 1})), 50)"
                )
        page.locator(".row").nth(1).click()
        assert_shows(page, knees, "train_10")
    with viewer(knees[0], "--port", urlsplit(url).port) as again:
        page.locator(".row").last.click()
        expect(page.locator(".stage")).to_contain_text("paste its new URL")
        page.get_by_role("button", name="Open…").click()
        page.get_by_label("URL").fill(again)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{again}?*")
        assert_shows(page, knees, "valid_1")


@one_tier
def test_markup_is_text_and_the_policy_holds(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    write(tmp_path / f"{markup}.png", encoded(photo(40, 30)))
    write(tmp_path / "metadata.csv", f"file_name,caption\n{markup}.png,<script>{markup}\n")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs[markup] = f"<b>{markup}"
    with viewer(tmp_path) as url:
        show(page, url)
        expect(page.locator(".browse")).to_contain_text(f"<script>{markup}")
        for tab in ("Gallery", "Batch", "Files"):
            open_tab(page, tab)
            expect(page.locator("img, body script")).to_have_count(0)
        page.get_by_text("a.h5").first.click()
        expect(page.get_by_text(f"<b>{markup}")).to_be_visible()
        other = page.context.browser.new_page()
        other.goto(url)
        other.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
        assert other.evaluate("window.ran") is None
        other.close()


@one_tier
def test_a_recipe_too_long_for_a_link_says_so(page, knees):
    with viewer(knees[0]) as url:
        show(page, f"{url}?seed=1{RECIPE}%23{'x' * 500_000}")
        expect(page.locator("header [role=alert]")).to_contain_text("past a link's limit of 500000 bytes")
