"""Without a recipe of the user's, the viewer makes batches of ordinary datasets whose samples differ."""

import io

import nibabel
import numpy as np
import pytest
from conftest import encoded, photo, same, viewer, write
from pages import downloaded, show
from PIL import Image
from playwright.sync_api import expect
from test_export import run_offered

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def write_nifti(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)


def whole_batch(page, source, folder, query=""):
    """Every sample as one batch, which the command that the page offers must make too."""
    with viewer(source) as url:
        page.goto(url + "?tab=batch&size=64" + query)
        expect(page.locator(".batch :is(table, .error)").first).to_be_visible()
        assert page.locator(".batch .error").all_inner_texts() == []
        page.get_by_role("button", name="Export").click()
        batch = downloaded(page, page.get_by_role("button", name="Batch 0 as npz"))
        assert run_offered(page, folder) == {"batch-000000.npz": batch}
    return np.load(io.BytesIO(batch))


@pytest.mark.parametrize("count", [2, 18])
def test_a_ct_that_is_smaller_than_the_patch_is_padded_with_air(page, tmp_path, count):
    for number in range(count):
        scan = np.full((12, 10, 4 if number == 1 else 8), -1000, "f4" if number % 2 else "i2")
        scan[4:8, 4:8, 1:3] = 40
        write_nifti(tmp_path / f"set/images/{number}.nii.gz", scan)
        write_nifti(tmp_path / f"set/labels/{number}.nii.gz", (scan > 0).astype(scan.dtype))
    batch = whole_batch(page, tmp_path / "set", tmp_path, "&recipe=volume-patches")
    expected = np.full((12, 10, 8), -1000.0)
    expected[4:8, 4:8, 3:5] = 40
    assert len(batch["id"]) == count
    np.testing.assert_allclose(batch["image"][1, ..., 0], (expected - expected.mean()) / expected.std(), atol=2e-2)
    same(batch["mask"][1, ..., 0], (expected > 0).astype("f4"))


@pytest.mark.parametrize(
    ("has_masks", "query", "shape"),
    [
        (True, "", (3, 36, 36)),
        (False, "", (3, 36, 36)),
        (True, "&recipe=volume-patches", (32, 32, 3)),
        (False, "&recipe=image-batches", (3, 36, 36)),
    ],
)
def test_images_of_mixed_modes_and_sizes_make_one_batch(page, tmp_path, has_masks, query, shape):
    for number, mode in enumerate(["L", "RGB", "RGBA", "P", "LA", "1", "I;16"]):
        size = (40 - 3 * number, 36)
        image = photo(*size, number).convert("L" if mode == "I;16" else mode).convert(mode)
        write(tmp_path / f"set/{'images' if has_masks else f'class{number % 2}'}/{number}.png", encoded(image))
        if has_masks:
            write(tmp_path / f"set/masks/{number}.png", encoded(Image.fromarray(np.eye(36, size[0], dtype="u1"))))
    batch = whole_batch(page, tmp_path / "set", tmp_path, query)
    assert batch["image"].shape == (7, *shape)
    assert ("example" in batch) == (query == "")


@pytest.fixture
def scans(tmp_path):
    """Two modalities and a mask of instances, in volumes of two sizes."""
    rng = np.random.default_rng(0)
    for name, shape in (("a", (20, 35, 9)), ("b", (14, 30, 12))):
        for modality in range(2):
            write_nifti(tmp_path / f"set/imagesTr/{name}_000{modality}.nii", rng.random(shape, "f4"))
        write_nifti(tmp_path / f"set/labelsTr/{name}.nii", rng.choice(np.array([0, 300, 40_000], "u2"), shape))
    return tmp_path / "set"


def recipe_menu(page):
    return page.get_by_label("Recipe to start from")


def test_scans_start_with_training_patches_of_every_modality(page, scans, tmp_path):
    batch = whole_batch(page, scans, tmp_path)
    expect(recipe_menu(page)).to_have_value("volume-segmentation")
    assert batch["image"].shape == (2, 2, 16, 32, 9)
    assert np.unique(batch["mask"]).tolist() == [0, 300, 40_000]


def test_the_link_names_the_recipe_and_neither_undo_nor_back_loses_it(page, scans):
    with viewer(scans) as url:
        show(page, url)
        page.wait_for_url(url + "?recipe=volume-segmentation")
        expect(page.get_by_label("Undo")).to_be_disabled()
        expect(page.get_by_role("button", name="Reset")).to_be_disabled()
        page.get_by_label("train", exact=True).uncheck()
        page.wait_for_url(lambda link: "set.train=false" in link)
        page.reload()
        expect(page.locator(".cell .figure")).to_contain_text(["0,0,0", "0,3,0", "4,0,0", "4,3,0"])
        page.go_back()
        assert page.url == "about:blank"


@pytest.mark.parametrize("query", ["set.shape=6", "step=2", "origin=1,2,0", "seed=3"])
def test_a_link_into_an_unnamed_recipe_keeps_its_meaning(page, scans, query):
    with viewer(scans) as url:
        show(page, f"{url}?{query}")
        expect(recipe_menu(page)).to_have_value("volume-patches")
        expect(page.locator("[role=alert]")).to_have_count(0)
        page.wait_for_url(lambda link: "recipe=volume-patches" in link and query in link)


def test_masks_whose_colours_have_no_ids_start_with_a_recipe_that_needs_none(page, tmp_path):
    mask = np.zeros((36, 40, 3), "u1")
    mask[:9], mask[20:] = (128, 64, 128), (70, 70, 200)
    write(tmp_path / "set/images/a.png", encoded(photo(40, 36)))
    write(tmp_path / "set/masks/a.png", encoded(mask))
    assert whole_batch(page, tmp_path / "set", tmp_path)["mask"].max() == 1
    expect(recipe_menu(page)).to_have_value("volume-patches")
