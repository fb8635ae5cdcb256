"""The viewer on a pair of files, and on a photograph whose EXIF orientation is applied."""

import nibabel
import numpy as np
import pytest
from conftest import encoded, pack, photo, viewer, write
from pages import assert_flat, drop, settle
from PIL import Image, ImageOps
from playwright.sync_api import expect

# The workers decode, so the tier makes no difference.
pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def test_a_dropped_pair(page, app, tmp_path):
    values = np.random.default_rng(0).integers(0, 999, (9, 11, 13), "i2")
    nibabel.save(nibabel.Nifti2Pair(values, np.eye(4)), tmp_path / "a.img.gz")
    page.goto(app)
    expect(page.locator(".drop-zone")).to_be_visible()
    drop(page, tmp_path / "a.hdr.gz", tmp_path / "a.img.gz")
    settle(page)
    expect(page.locator("[data-field=image] b")).to_have_text(str(values[4, 5, 6]))


def test_a_turned_photograph_in_place_and_packed(page, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    path = write(tmp_path / "set/a.png", encoded(photo(90, 60), exif=exif))
    write(tmp_path / "set/dataset.toml", "fields.image = { files = '{id}.png', role = 'image', apply_exif = true }")
    for source in [tmp_path / "set", pack(tmp_path / "set")]:
        with viewer(source) as url:
            page.goto(url)
            settle(page)
            assert_flat(page, np.asarray(ImageOps.exif_transpose(Image.open(path))))
            page.goto("about:blank")
