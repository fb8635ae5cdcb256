"""Without a recipe of the user's, the viewer makes batches of ordinary datasets whose samples differ."""

import io

import nibabel
import numpy as np
import pytest
from conftest import encoded, photo, same, viewer, write
from pages import downloaded
from PIL import Image
from playwright.sync_api import expect
from test_export import run_offered

pytestmark = pytest.mark.parametrize("tier", ["WebGL2 + CPU"])


def write_nifti(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)


def whole_batch(page, source, folder):
    """Every sample as one batch, which the command that the page offers must make too."""
    with viewer(source) as url:
        page.goto(url + "?tab=batch&size=64")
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
    batch = whole_batch(page, tmp_path / "set", tmp_path)
    expected = np.full((12, 10, 8), -1000.0)
    expected[4:8, 4:8, 3:5] = 40
    assert len(batch["id"]) == count
    np.testing.assert_allclose(batch["image"][1, ..., 0], (expected - expected.mean()) / expected.std(), atol=2e-2)
    same(batch["mask"][1, ..., 0], (expected > 0).astype("f4"))


@pytest.mark.parametrize("has_masks", [True, False])
def test_images_of_mixed_modes_and_sizes_make_one_batch(page, tmp_path, has_masks):
    for number, mode in enumerate(["L", "RGB", "RGBA", "P", "LA", "1", "I;16"]):
        size = (40 - 3 * number, 36)
        image = photo(*size, number).convert("L" if mode == "I;16" else mode).convert(mode)
        write(tmp_path / f"set/{'images' if has_masks else f'class{number % 2}'}/{number}.png", encoded(image))
        if has_masks:
            write(tmp_path / f"set/masks/{number}.png", encoded(Image.fromarray(np.eye(36, size[0], dtype="u1"))))
    batch = whole_batch(page, tmp_path / "set", tmp_path)
    assert batch["image"].shape == ((7, 32, 32, 3) if has_masks else (7, 3, 36, 36))
