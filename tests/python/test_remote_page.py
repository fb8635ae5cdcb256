"""The viewer on servers that refuse, compress or change their files, and on an OME-Zarr plate."""

import gzip

import numpy as np
import pytest
from conftest import patchlens, write
from ome import Writer
from pages import drop, settle, show
from playwright.sync_api import expect
from servers import serve
from test_remote_changes import bucket, compressing, npy, send, write_sparse

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def value(page, field="image"):
    return page.locator(f"[data-field={field}] b")


def alert(page):
    return page.locator("[role=alert]").first


def test_a_buckets_absent_shard_is_fill_and_a_refused_one_is_an_error(page, app, tmp_path):
    write_sparse(tmp_path / "a.zarr", shards=(32, 32))
    gzipped = compressing("gzip", gzip.compress)
    with serve(tmp_path) as site:
        url = f"{app}?source={site.url}/a.zarr&at=3,3,0"
        site.intercept = lambda request: bucket(request) or (request.path.endswith(".json") and gzipped(request))
        show(page, url)
        expect(value(page)).to_have_text("7")
        site.intercept = lambda request: request.path.endswith("c/1/1") and request.reply(404)
        page.goto(url)
        expect(alert(page)).to_contain_text("the server lists this file, but answers with status 404")


def test_a_range_of_a_compressed_file_is_not_taken_for_its_bytes(page, app, tmp_path):
    image = np.random.default_rng(0).integers(0, 255, (300, 400), "u1")
    write(tmp_path / "a.npy", npy(image))
    with serve(tmp_path, intercept=compressing("gzip", gzip.compress)) as site:
        show(page, f"{app}?source={site.url}/a.npy")
        expect(value(page)).to_have_text(str(image[150, 200]))


def test_a_file_that_changes_between_two_ranges_is_an_error(page, app, tmp_path):
    def answer(request):
        is_new = not request.headers["Range"].startswith("bytes=0-32767")
        return send(request, npy(np.full((600, 600), is_new, "u1")), Last_Modified=f"version {is_new}")

    write(tmp_path / "a.npy", npy(np.zeros((600, 600), "u1")))
    with serve(tmp_path) as site:
        site.intercept = lambda request: "Range" in request.headers and answer(request)
        page.goto(f"{app}?source={site.url}/a.npy")
        expect(alert(page)).to_contain_text("the file changed while it was read")


def test_a_store_that_is_replaced_is_an_error(page, app, tmp_path):
    for name, level in (("old", 1), ("new", 2)):
        for number in range(8):
            write(tmp_path / f"{name}/{number}.npy", npy(np.full((80, 80, 80), level, "u1")))
        patchlens("pack", tmp_path / name, "-o", tmp_path / f"{name}.zarr")
    with serve(tmp_path) as site:
        show(page, f"{app}?source={site.url}/old.zarr")
        expect(value(page)).to_have_text("1")
        site.intercept = lambda request: setattr(request, "path", request.path.replace("old", "new"))
        page.locator(".row").nth(7).click()
        expect(alert(page)).to_contain_text("open the dataset again")


def test_a_plate_from_a_bucket_and_dropped(page, app, tmp_path):
    writer = Writer(tmp_path / "p.zarr", "0.4")
    writer.plate({"A/2": 2, "C/3": 1}, labelled=["C/3/0"])
    with serve(tmp_path, intercept=bucket) as site:
        for is_dropped in (False, True):
            page.goto(app if is_dropped else f"{app}?source={site.url}/p.zarr")
            if is_dropped:
                expect(page.locator(".drop-zone")).to_be_visible()
                drop(page, writer.path)
            settle(page)
            expect(page.locator(".row")).to_have_count(3)
            page.locator(".row").nth(2).click()
            expect(value(page)).to_have_text(str(writer.written["C/3/0"]["image"][12, 16]))
            expect(value(page, "cells")).to_contain_text(str(writer.written["C/3/0"]["cells"][12, 16]))
