"""The address follows the page after a delay, and yet neither a reload nor Copy link loses the last change."""

import numpy as np
import pytest
from conftest import viewer, write_h5
from pages import eventually, show
from playwright.sync_api import expect

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

# While `isSlow` is set no timer fires, so that whatever a test does next is instant to the page.
HOLD_TIMERS = "{ const set = setTimeout; window.setTimeout = (...given) => window.isSlow ? 0 : set(...given) }"

# Safari throws once the address has been changed too often.
REFUSE_ADDRESSES = """for (const method of ['pushState', 'replaceState']) {
    const change = history[method].bind(history);
    history[method] = (...given) => {
        if (window.isRefusing) throw new DOMException(`refusal ${++window.refusals}`, 'SecurityError');
        change(...given);
    };
}"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("address") / "set"
    for name in "ab":
        write_h5(folder / f"{name}.h5", image=np.arange(64, dtype="f4").reshape(8, 8))
    with viewer(folder) as url:
        yield url + "?window=0,9"


def high_end(page):
    return page.get_by_label("High end of the window")


def change_window(page):
    high_end(page).fill("33")
    page.keyboard.press("Enter")


def change_window_unseen(page, url):
    page.add_init_script(HOLD_TIMERS)
    show(page, url)
    eventually(lambda: page.evaluate("history.state"))
    page.evaluate("isSlow = true")
    change_window(page)


def test_an_instant_reload_keeps_the_last_changes(page, url):
    change_window_unseen(page, url)
    page.get_by_role("tab", name="Gallery").click()
    assert "gallery" not in page.evaluate("location.href")
    page.reload()
    expect(page.get_by_role("tab", name="Gallery")).to_have_attribute("aria-selected", "true")
    page.wait_for_url(lambda address: "window=0,33" in address)


def test_a_link_is_not_taken_for_a_reload(page, url):
    change_window_unseen(page, url)
    show(page, url.replace("0,9", "0,7"))
    expect(high_end(page)).to_have_value("7")


@pytest.mark.parametrize("event", ["blur", "visibilitychange"])
def test_the_address_catches_up_when_the_user_turns_away(page, url, event):
    change_window_unseen(page, url)
    page.evaluate("name => dispatchEvent(new Event(name))", event)
    assert "window=0,33" in page.evaluate("location.href")


def test_a_refused_address_spoils_no_link_and_is_written_later(page, url):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.add_init_script(REFUSE_ADDRESSES)
    show(page, url)
    page.evaluate("isRefusing = true; refusals = 0")
    change_window(page)
    eventually(lambda: page.evaluate("refusals"))
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = url.replace("0,9", "0,33")
    assert page.evaluate("navigator.clipboard.readText()") == link
    page.evaluate("isRefusing = false")
    page.wait_for_url(lambda address: address == link)


def test_copy_link_waits_for_the_clipboard(page, url):
    show(page, url)
    page.evaluate("""() => {
        navigator.clipboard.writeText = () => new Promise((accept, refuse) => Object.assign(window, {accept, refuse}));
        window.prompt = (_, text) => window.offered = text;
    }""")
    button = page.locator("header").get_by_role("button", name="Cop").first
    button.click()
    assert button.inner_text() == "Copy link"
    page.evaluate("refuse(new DOMException('no', 'NotAllowedError'))")
    eventually(lambda: page.evaluate("window.offered") == url)
    assert button.inner_text() == "Copy link"
    button.click()
    page.evaluate("accept()")
    expect(button).to_have_text("Copied")
