"""An example's classes have the colours that the legend gives them, however the recipe encodes them."""

from urllib.parse import quote

import numpy as np
import pytest
from conftest import viewer
from pages import LABEL_COLOURS, assert_drawn, show
from test_layers import image_field, labels_field, write_set

ONE_HOT = '{ op = "one_hot", field = "mask", classes = 3 }'
CHANNELS_FIRST = '{ op = "channels_first", fields = "mask" }'
IDS = np.repeat([[0, 1, 2, 0, 0]], 5, 0).astype("u1")


def assert_classes_have(colours, page, folder, field, mask, steps):
    image = np.repeat([[0, 0, 0, 0, 1]], 5, 0).astype("f4")
    source = write_set(folder, {"image": image_field(), "mask": field}, a={"image": image, "mask": mask})
    recipe = f'outputs = ["image", "mask"]\nstep = [{steps}]'
    with viewer(source) as url:
        show(page, f"{url}?sample=a&fill=60#toml={quote(recipe)}")
        box = page.locator(".picture[data-place='0']").bounding_box()
        xs = box["x"] + box["width"] / 2 + np.arange(-2, 3) * min(box["width"], box["height"]) / 5
        ys = np.full(5, box["y"] + box["height"] / 2)
        assert_drawn(page, xs, ys, [[0] * 3, *(0.6 * colours), [0] * 3, [255] * 3])


@pytest.mark.parametrize(("axes", "steps"), [("yx", ONE_HOT), ("yx", f"{ONE_HOT}, {CHANNELS_FIRST}"), ("yxc", ONE_HOT)])
def test_the_background_of_one_hot_labels_is_no_class(page, tmp_path, axes, steps):
    mask = IDS if axes == "yx" else np.eye(3, dtype="u1")[IDS][..., 1:]
    assert_classes_have(LABEL_COLOURS[:2], page, tmp_path / "set", labels_field(axes), mask, steps)


def test_classes_keep_their_colours_when_a_stored_background_is_dropped(page, tmp_path):
    field = labels_field("yxc") + '\nclasses = ["background", "liver", "spleen"]'
    steps = '{ op = "encode_labels", field = "mask", as = "labels" }'
    assert_classes_have(LABEL_COLOURS[1:3], page, tmp_path / "set", field, np.eye(3, dtype="u1")[IDS], steps)
