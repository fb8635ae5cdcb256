"""A crop of a JPEG image decodes only a part of the file, and must have the pixels of the whole image all the same."""

import numpy as np
import patchlens
import pytest
from conftest import encoded, pack, photo, same, write
from PIL import Image

SHAPE = (203, 277)

# Pillow's mode and its options for saving. The last two kinds are always decoded whole.
KINDS = {
    "444": ("RGB", {"subsampling": 0, "quality": 100}),
    "422": ("RGB", {"subsampling": 1, "optimize": True}),
    "420": ("RGB", {"subsampling": 2}),
    "restarts": ("RGB", {"restart_marker_blocks": 5, "optimize": True}),
    "rgb": ("RGB", {"keep_rgb": True}),
    "grey": ("L", {"restart_marker_rows": 1}),
    "progressive": ("RGB", {"progressive": True}),
    "cmyk": ("CMYK", {}),
}


def grainy_photo():
    grain = np.random.default_rng(0).normal(0, 12, (*SHAPE, 3))
    return Image.fromarray((np.asarray(photo(*SHAPE[::-1])) + grain).clip(0, 255).astype("u1"))


def images(source, steps=""):
    return [example["image"] for example in patchlens.Dataset(source, f"version = 1\nstep = [{steps}]")]


def crop(top, left, height, width):
    return f'{{ op = "crop", origin = [{top}, {left}], shape = [{height}, {width}] }}'


@pytest.mark.parametrize("kind", KINDS)
def test_a_crop_is_a_box_of_the_whole_image(tmp_path, kind):
    mode, options = KINDS[kind]
    path = write(tmp_path / "set/a.jpg", encoded(grainy_photo().convert(mode), "JPEG", **options))
    (whole,) = images(path.parent)
    by_pillow = np.asarray(Image.open(path).convert("L" if mode == "L" else "RGB"))
    np.testing.assert_allclose(whole, by_pillow, atol=2)

    boxes = [(0, 0, 1, 1), (202, 276, 1, 1), (16, 32, 48, 64), (15, 31, 50, 66), (101, 3, 102, 170), (7, 273, 190, 4)]
    for source in (path.parent, pack(path.parent)):
        for top, left, height, width in boxes:
            (cropped,) = images(source, crop(top, left, height, width))
            same(cropped, whole[top : top + height, left : left + width])


def test_a_crop_of_a_truncated_file_fails_even_if_its_own_rows_are_there(tmp_path):
    path = write(tmp_path / "set/a.jpg", encoded(grainy_photo(), "JPEG")[:-500])
    with pytest.raises(patchlens.Error, match=r"a\.jpg.*truncated"):
        images(path.parent, crop(0, 0, 16, 16))
