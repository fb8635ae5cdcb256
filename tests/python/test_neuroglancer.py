"""Neuroglancer shows a volume and its labels straight from a store."""

import time

import neuroglancer
import numpy as np
from conftest import SPACING, pack, pixels
from grids import reoriented, scaled, shifted, volume, write_sample
from servers import serve


def assert_drawn(launch, group, image, mask, first_voxel=(0, 0, 0)):
    """The sample's `group` shows `image` with the class of `mask` over it. `first_voxel` is its origin in voxels."""
    with serve(group) as site:
        shader = "void main() { emitGrayscale(toRaw(getDataValue()) / 0.016); }"
        labels = {"localPosition": [0], "segmentColors": {"1": "#ff0000"}, "selectedAlpha": 1, "hoverHighlight": False}
        state = {
            "dimensions": {axis: [step * 1e-3, "m"] for axis, step in zip("xyz", SPACING, strict=True)},
            "position": np.add([35, 40, 20], first_voxel).tolist(),
            "crossSectionScale": 1 / 6,
            "layout": "xy",
            "showAxisLines": False,
            "showScaleBar": False,
            "layers": [
                {
                    "name": "image",
                    "type": "image",
                    "source": f"{site.url}/image/|zarr3:",
                    "shader": shader,
                    "opacity": 1,
                },
                {"name": "mask", "type": "segmentation", "source": f"{site.url}/image/labels/mask/|zarr3:", **labels},
            ],
        }
        page = launch(False).new_page(viewport={"width": 800, "height": 700})
        viewer = neuroglancer.Viewer()
        viewer.set_state(neuroglancer.ViewerState(state))
        page.goto(viewer.get_viewer_url())
        panel = page.locator(".neuroglancer-rendered-data-panel")
        expected = np.where(mask[:, :, 20, :1], [255, 0, 0], image[:, :, 20, None] / 0.016 * 255)
        deadline, error = time.monotonic() + 90, np.inf
        while error > 2 and time.monotonic() < deadline:
            bounds = panel.bounding_box()
            xs = (bounds["x"] + bounds["width"] / 2 + (np.arange(70) - 35) * 6).astype(int)
            ys = (bounds["y"] + bounds["height"] / 2 + (np.arange(80) - 40) * 6).astype(int)
            error = np.abs(pixels(page)[ys[None, :], xs[:, None]] - expected).max()
        page.close()
        neuroglancer.stop()
    assert mask[:, :, 20, 0].any()
    assert error <= 2


def test_neuroglancer_draws_the_image_and_a_class(launch, knees):
    store, samples = knees
    assert_drawn(launch, store / "segments/0/samples/train_2", *samples["train_2"])


def test_neuroglancer_draws_a_reoriented_mask_on_its_translated_image(launch, knees, tmp_path):
    image, mask = knees[1]["train_2"]
    affine = scaled(*SPACING) @ shifted(16, -32, 0)
    turned = reoriented(volume(mask[..., 0].astype("u1"), affine), "PIL")
    store = pack(write_sample(tmp_path / "scans", "a", image=volume(image, affine), mask=turned))
    assert_drawn(launch, store / "segments/0/samples/a", image, mask, (16, -32, 0))
