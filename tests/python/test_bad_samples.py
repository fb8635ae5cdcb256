"""One bad sample stops neither the Batch tab nor an export, and one bad field hides no other."""

import io
import tarfile

import numpy as np
import pytest
from conftest import encoded, photo, same, viewer, write, write_tar
from pages import assert_accessible, assert_flat, downloaded, grey, open_tab, painted, show
from playwright.sync_api import expect
from test_export import run_offered

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])

IMAGE = np.arange(12 * 16, dtype="f4").reshape(12, 16)
MASK = (IMAGE % 2).astype("u1")
LAYOUT = """
fields.image = { files = 'images/{id}.npy', role = 'image', axes = 'yx' }
fields.mask = { files = 'masks/{id}.npy', role = 'labels', axes = 'yx' }
"""


def button(page, name):
    return page.get_by_role("button", name=name)


@pytest.fixture
def data(tmp_path):
    """Of seven samples, `b b` has no mask, `c,d` has a cut mask, and `f` has a cut image."""
    for name in ("a", "b b", "c,d", "e", "f", "g", "h"):
        for folder, values in (("images", IMAGE), ("masks", MASK)):
            buffer = io.BytesIO()
            np.save(buffer, values)
            is_cut = (name, folder) in (("c,d", "masks"), ("f", "images"))
            write(tmp_path / f"set/{folder}/{name}.npy", buffer.getvalue()[: 150 if is_cut else None])
    (tmp_path / "set/masks/b b.npy").unlink()
    return write(tmp_path / "set/dataset.toml", LAYOUT).parent


def test_next_and_previous_pass_a_bad_batch(page, data):
    errors, cards = page.locator(".batch .error"), page.locator(".batch .card b")
    with viewer(data) as url:
        # The number of patches in a grid depends on every sample.
        for position in ("uniform", "grid"):
            page.goto(f"{url}?tab=batch&size=1&batch=2&set.position={position}")
            expect(errors).to_contain_text(["c,d: "])
            button(page, "Next batch").click()
            expect(cards).to_have_text(["e"])
            for _ in range(2):
                button(page, "Previous batch").click()
            expect(errors).to_contain_text(["b b: "])

        page.goto(url + "?tab=batch")
        expect(errors).to_contain_text(["b b: ", "c,d: "])
        button(page, "Filter out 2 bad samples").click()
        expect(errors).to_contain_text(["f: "])
        button(page, "Filter it out").click()
        expect(cards).to_have_text(["a", "e", "g", "h"])

        page.goto(url + "?tab=batch&size=1&batch=3&filter=nothing")
        button(page, "Clear it").click()
        expect(cards).to_have_text(["a"])


def assert_exports_agree(page, folder):
    """Saves all samples, and compares them with what the command and the Python make. Gives the ids."""
    with tarfile.open(fileobj=io.BytesIO(downloaded(page, button(page.locator("#export"), "All ")))) as tar:
        saved = {member.name: tar.extractfile(member).read() for member in tar}
    expect(page.locator("#exported")).to_contain_text("Saved")
    assert run_offered(page, folder) == saved
    batches = [np.load(io.BytesIO(batch)) for batch in saved.values()]
    names = {}
    exec(page.locator("#python").inner_text(), names)
    for from_python, batch in zip(names["loader"], batches, strict=True):
        assert list(from_python["id"]) == list(batch["id"])
        same(from_python["image"], batch["image"])
    return sorted(name for batch in batches for name in batch["id"])


def test_export_leaves_out_bad_samples_if_asked(page, data, tmp_path):
    page.add_init_script("delete window.showSaveFilePicker")
    with viewer(data) as url:
        show(page, url + "?size=3&shuffle=1&seed=5&set.shape=6")
        button(page, "Export").click()
        button(page, "All 7 samples").click()
        expect(page.locator("#export [role=alert]")).to_contain_text("Leave out bad samples")
        page.get_by_label("Leave out bad samples").check()
        assert assert_exports_agree(page, tmp_path) == ["a", "e", "g", "h"]
        expect(page.locator("#exported")).to_contain_text(
            "Left out 3 samples, which the filter now excludes: b b, c,d, f"
        )
        assert_accessible(page)


@pytest.mark.filterwarnings("ignore:.*a.tar")
def test_the_exported_code_goes_past_a_cut_tar_as_the_page_does(page, tmp_path):
    page.add_init_script("delete window.showSaveFilePicker")
    tar = write_tar(tmp_path / "set/a.tar", {f"{n}.png": encoded(photo(40, 30, n)) for n in range(4)})
    whole = tar.read_bytes()
    write(tar, whole[: whole.index(b"3.png\0") + 600])
    with viewer(tar.parent) as url:
        show(page, url + "?tab=sample")
        button(page, "Export").click()
        assert assert_exports_agree(page, tmp_path) == ["0", "1", "2"]


def test_a_bad_field_hides_no_other(page, data):
    warning = page.locator(".browse [role=alert]")
    with viewer(data) as url:
        for name in ("b b", "c,d"):
            page.goto(f"{url}?sample={name}&window=0,191")
            expect(page.locator(".pane[data-state=ready]")).to_be_visible()
            expect(warning).to_contain_text("mask is not shown")
            assert_flat(page, grey(IMAGE, 0, 191))
        page.goto(url + "?sample=f")
        expect(page.locator(".pane[data-state=ready]")).to_be_visible()
        expect(warning).to_contain_text("image is not shown")

        open_tab(page, "Gallery")
        expect(page.locator(".card .warning")).to_have_count(3)
        for card in page.locator(".card:has(.warning)").all():
            assert np.ptp(painted(card.locator("canvas"))[..., :3]) > 100


def test_no_message_names_a_flag(page, data):
    with viewer(data) as url:
        page.goto(url + "?tab=health")
        button(page, "reading about").click()
        missing = page.locator("[data-filter='health=missing']")
        expect(missing).to_contain_text("leave the sample out with")
        assert "--" not in missing.inner_text()
