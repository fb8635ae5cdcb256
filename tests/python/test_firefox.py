"""A smoke test of the viewer in Firefox, on both tiers: it opens files, draws their slices and runs a recipe."""

import re

import numpy as np
import pytest
from conftest import viewer, write_h5
from firefox import WEBGPU, firefox
from pages import BARE, eventually, grey

SHAPE = (12, 12, 12)
RECIPE = """version = 1
[[step]]
op = "sample_patch"
fields = ["image"]
shape = 8
position = "centre"
[[step]]
op = "clip"
fields = ["image"]
min = 100
max = 700
[[step]]
op = "normalise"
fields = ["image"]
"""


def shows(window, selector, colours, share=1):
    """Whether a square of `colours`, indexed across and then down, takes `share` of an element's shorter side."""
    bounds = window.bounds(selector)
    offsets = ((np.indices(colours.shape[:2]) + 0.5) / len(colours) - 0.5) * share
    xs, ys = offsets * min(bounds["width"], bounds["height"])
    xs, ys = xs + bounds["x"] + bounds["width"] / 2, ys + bounds["y"] + bounds["height"] / 2
    return np.abs(window.pixels()[ys.astype(int), xs.astype(int)] - colours).max() <= 2


@pytest.mark.parametrize(("tier", "query"), [("WebGL2 + CPU", ""), ("WebGPU", "&device=gpu")])
def test_firefox_draws_slices_and_runs_a_recipe(tmp_path, tier, query):
    image = np.random.default_rng(0).integers(0, 1000, SHAPE).astype("f4")
    write_h5(tmp_path / "set/a.h5", image=image.T)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    patch = image[2:10, 2:10, 2:10].clip(100, 700)
    patch = (patch - patch.mean()) / patch.std()

    with (
        viewer(tmp_path / "set", "--recipe", tmp_path / "recipe.toml") as url,
        firefox(tmp_path, WEBGPU if tier == "WebGPU" else None) as window,
    ):
        window.goto(f"{url}?window=0,1000{query}")
        eventually(lambda: len(window.texts(".pane[data-state=ready]")) == 3)
        window.evaluate("document.head.appendChild(document.createElement('style')).append(arguments[0])", BARE)
        for normal, plane in ((2, image[:, :, 6]), (1, image[:, 6]), (0, image[6].T)):
            pane = f".pane[data-normal='{normal}']"
            eventually(lambda pane=pane, plane=plane: shows(window, pane, grey(plane, 0, 1000), share=0.94))

        eventually(lambda: re.match(f"{re.escape(tier)} · recipe", window.texts("#tier")[0]))
        shown = [float(end) for end in window.texts("#output-range span")]
        assert shown == pytest.approx([patch.min(), patch.max()], rel=1e-3)
        middle = patch[:, :, 3]
        eventually(lambda: shows(window, ".cell .picture", grey(middle, middle.min(), middle.max())))
