"""The Health tab judges the files as they are now, and a reload neither erases a scan nor passes an old one as new."""

import io
import json
import os

import numpy as np
import pytest
import zarr
from conftest import encoded, patchlens, photo, viewer, write, write_knees, write_tar
from pages import drop, open_tab
from playwright.sync_api import expect

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def write_image(path, width, has_nan=False):
    values = np.random.default_rng(width).random((8, width), "f4")
    values[0, 0] = np.nan if has_nan else 0
    buffer = io.BytesIO()
    np.save(buffer, values)
    return write(path, buffer.getvalue())


@pytest.fixture
def source(tmp_path):
    for name, width in (("a", 9), ("b", 11), ("c", 10)):
        write_image(tmp_path / f"set/{name}.npy", width, has_nan=name != "a")
    return write(tmp_path / "set/dataset.toml", "fields.image = { files = '{id}.npy', role = 'image' }").parent


def scan(page, verdict):
    page.get_by_role("button", name="reading about").click()
    expect(page.locator("#verdict")).to_have_text(verdict)


def with_nan(page):
    return page.locator("[data-filter='health=nan'] .link")


def test_a_second_scan_reads_the_files_as_they_are_now(page, source):
    with viewer(source) as url:
        page.goto(url + "?tab=health")
        scan(page, "1 error and 0 warnings")
        expect(with_nan(page)).to_have_text(["b", "c"])
        write_image(source / "b.npy", 11)
        write_image(source / "d.npy", 12, has_nan=True)
        scan(page, "1 error and 0 warnings")
        expect(with_nan(page)).to_have_text(["c", "d"])


def test_a_scan_leaves_changes_to_the_recipe_to_be_undone(page, tmp_path):
    write_knees(tmp_path / "knee")
    with viewer(tmp_path / "knee") as url:
        page.goto(url + "?recipe=volume-patches&set.shape=20")
        page.get_by_label("Run step 5").uncheck()
        page.get_by_role("tab", name="Health").click()
        page.get_by_role("button", name="reading about").click()
        expect(page.locator("#verdict")).to_be_visible()
        open_tab(page, "Sample")
        page.get_by_label("Undo").click()
        expect(page.get_by_label("Run step 5")).to_be_checked()


def test_a_scan_outlasts_a_reload_and_says_when_it_is_out_of_date(page, source):
    with viewer(source) as url:
        page.goto(url + "?tab=health")
        scan(page, "1 error and 0 warnings")
        page.goto(url + "?tab=gallery&filter=health%3Dnan&sort=image.width")
        expect(page.locator(".card b")).to_have_text(["c", "b"])
        open_tab(page, "Health")
        expect(page.locator("#verdict")).to_have_text("1 error and 0 warnings")
        expect(page.locator(".health p.warning")).to_have_count(0)

        # Neither the size nor the time of writing shows this change.
        before = (source / "a.npy").stat()
        os.utime(write_image(source / "a.npy", 9, has_nan=True), ns=(before.st_atime_ns, before.st_mtime_ns))
        page.reload()
        expect(page.locator("#verdict")).to_have_text("Out of date: 1 error and 0 warnings")
        open_tab(page, "Gallery")
        expect(page.locator(".facets")).to_contain_text("out of date")

        (source / "b.npy").rename(source / "e.npy")
        page.goto(url + "?tab=health")
        expect(page.locator("#verdict")).to_have_text("These files have not been checked")
        expect(page.locator(".health p.warning")).to_contain_text("changed too much")


def test_a_changed_chunk_makes_a_scan_out_of_date(page, tmp_path):
    array = zarr.create_array(tmp_path / "set/a.zarr", data=np.arange(64, dtype="f4").reshape(8, 8), chunks=(4, 4))
    write(tmp_path / "set/dataset.toml", "fields.image = { files = '{id}.zarr', role = 'image' }")
    with viewer(tmp_path / "set") as url:
        page.goto(url + "?tab=health")
        scan(page, "Nothing is wrong in 1 sample")
        array[7, 7] = np.nan
        page.reload()
        expect(page.locator("#verdict")).to_contain_text("Out of date")
        scan(page, "1 error and 0 warnings")


def test_the_scan_of_dropped_files_comes_back_with_them(page, app, source):
    page.goto(app + "?tab=health")
    drop(page, source)
    scan(page, "1 error and 0 warnings")
    page.reload()
    drop(page, source)
    expect(page.locator("#verdict")).to_have_text("1 error and 0 warnings")
    write_image(source / "b.npy", 11)
    page.reload()
    drop(page, source)
    expect(page.locator("#verdict")).to_contain_text("Out of date")


def test_a_loaded_report_is_kept_until_it_is_forgotten(page, source, tmp_path):
    finding = {"kind": "nan", "severity": "error", "message": "NaN", "example": "", "samples": ["c"]}
    report = write(tmp_path / "mine.json", json.dumps({"samples": 3, "findings": [finding], "balance": []}))
    with viewer(source) as url:
        page.goto(url + "?tab=health")
        page.locator(".health input[type=file]").set_input_files(report)
        expect(with_nan(page)).to_have_text(["c"])
        page.locator(".health input[type=file]").set_input_files(write(tmp_path / "other.json", "[]"))
        page.get_by_role("button", name="Try again").click()
        expect(with_nan(page)).to_have_text(["c"])
        page.reload()
        expect(page.locator(".health")).to_contain_text("saved report mine.json")
        page.get_by_role("button", name="Forget").click()
        expect(page.locator("#verdict")).to_have_text("These files have not been checked")
        page.reload()
        expect(page.locator("#verdict")).to_have_text("These files have not been checked")


def test_a_cut_tar_is_an_error_on_every_tab_whatever_a_report_says(page, tmp_path):
    tar = write_tar(tmp_path / "set/shard.tar", {f"{n}.png": encoded(photo(40, 30, n)) for n in range(6)})
    healthy = write(tmp_path / "healthy.json", patchlens("check", tar.parent, "--json").stdout)
    whole = tar.read_bytes()
    tar.write_bytes(whole[: whole.index(b"4.png\0") + 600])
    with viewer(tar.parent) as url:
        page.goto(url)
        page.get_by_role("button", name="Samples are lost").click()
        expect(page.locator("#verdict")).to_have_text("Samples are lost, and the rest have not been checked")
        expect(page.locator(".findings li")).to_contain_text("shard.tar")
        page.locator(".health input[type=file]").set_input_files(healthy)
        expect(page.locator("#verdict")).to_contain_text("1 error")
        scan(page, "1 error and 0 warnings")
        expect(page.locator(".findings li")).to_contain_text("an archive is damaged")


def test_a_loaded_report_does_not_replace_the_scan(page, source, tmp_path):
    report = write(tmp_path / "mine.json", json.dumps({"samples": 3, "findings": [], "balance": []}))
    with viewer(source) as url:
        page.goto(url + "?tab=health")
        scan(page, "1 error and 0 warnings")
        page.locator(".health input[type=file]").set_input_files(report)
        expect(page.locator("#verdict")).to_have_text("The report has no findings")
        page.reload()
        expect(page.locator("#verdict")).to_have_text("The report has no findings")
        page.get_by_role("button", name="Forget").click()
        expect(with_nan(page)).to_have_text(["b", "c"])
        page.get_by_role("button", name="Forget").click()
        expect(page.locator("#verdict")).to_have_text("These files have not been checked")
