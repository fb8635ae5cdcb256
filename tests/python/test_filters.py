"""The draws of `resized_crop`, `blur` and `low_resolution`, and what those steps and `pyramid` refuse."""

import numpy as np
import pytest
from conftest import batches, refusal, same, write
from PIL import Image
from scipy import ndimage
from test_steps import recipe

RNG = np.random.default_rng(0)
PHOTO = RNG.integers(0, 256, (45, 60, 3), "u1")
IDS = RNG.integers(0, 9, (45, 60), "u1")
VOLUME = RNG.normal(size=(12, 40, 50)).astype("f4")


def dataset(folder, axes, image, mask=None, image_keys=""):
    np.savez(folder / "a.npz", image=image, **({} if mask is None else {"mask": mask}))
    layout = f'[fields.image]\nfiles = "{{id}}.npz"\npath = "image"\naxes = "{axes}"\n{image_keys}\n'
    if mask is not None:
        layout += f'[fields.mask]\nfiles = "{{id}}.npz"\npath = "mask"\naxes = "{axes.strip("c")}"\nrole = "labels"\n'
    write(folder / "dataset.toml", layout)
    return folder


def draws(source, shape, count, *steps, outputs=("image",), device="cpu"):
    whole = {"op": "sample_patch", "shape": shape, "count": count}
    flags = f"--batch-size={count}", f"--device={device}"
    (batch,) = batches(source, *flags, recipe=recipe(whole, *steps, outputs=outputs))
    return batch


def boxes(affines, shape):
    """The origins and the lengths that `affine` gives, along axes that are stored in the reverse of x, y, z."""
    rank = len(shape)
    scales = np.stack([affines[:, rank - 1 - axis, axis] for axis in range(rank)], 1)
    origins, lens = affines[:, :rank, 3][:, ::-1] - (scales - 1) / 2, scales * shape
    np.testing.assert_allclose([origins, lens], np.rint([origins, lens]), atol=1e-9)
    return np.rint(origins).astype(int), np.rint(lens).astype(int)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_resized_crop_is_pillows_of_the_box_that_its_affine_gives(tmp_path, device):
    source = dataset(tmp_path, "yxc", PHOTO, IDS)
    crop = {"op": "resized_crop", "shape": [33, 24]}
    made = draws(source, [45, 60], 30, crop, outputs=["image", "mask", "affine"], device=device)
    for image, mask, origin, lens in zip(made["image"], made["mask"], *boxes(made["affine"], [33, 24]), strict=True):
        box = (*origin[::-1], *(origin + lens)[::-1])
        same(image, np.asarray(Image.fromarray(PHOTO).crop(box).resize((24, 33), Image.Resampling.BILINEAR)))
        same(mask, np.asarray(Image.fromarray(IDS).crop(box).resize((24, 33), Image.Resampling.NEAREST)))


def test_boxes_are_spread_as_torchvisions_are(tmp_path):
    source = dataset(tmp_path, "yxc", PHOTO)
    made = draws(source, [45, 60], 2000, {"op": "resized_crop", "shape": 2}, outputs=["affine"])
    origins, lens = boxes(made["affine"], [2, 2])
    # Its rule is to keep the draws that fit.
    rng = np.random.default_rng(1)
    area, ratio = 45 * 60 * rng.uniform(0.08, 1, 10**5), np.exp(rng.uniform(-1, 1, 10**5) * np.log(4 / 3))
    expected = np.rint(np.sqrt([area / ratio, area * ratio])).T
    expected = expected[(expected <= [45, 60]).all(1)]
    shares = [0.01, 0.25, 0.5, 0.75, 0.99]
    np.testing.assert_allclose(np.quantile(lens, shares, 0), np.quantile(expected, shares, 0), atol=1)
    assert origins.min(0).tolist() == [0, 0]
    assert (origins + lens).max(0).tolist() == [45, 60]
    np.testing.assert_allclose((origins + lens / 2).mean(0), [22.5, 30], atol=0.5)


def test_a_box_in_a_volume_has_its_share_of_it(tmp_path):
    source = dataset(tmp_path, "zyx", VOLUME)
    made = draws(source, VOLUME.shape, 200, {"op": "resized_crop", "shape": 2, "area": 0.3}, outputs=["affine"])
    shares = boxes(made["affine"], [2, 2, 2])[1] / VOLUME.shape
    np.testing.assert_allclose(shares.prod(1), 0.3, rtol=0.1)
    ratios = shares[:, 2:] / shares[:, :2]
    np.testing.assert_allclose([ratios.min(0), ratios.max(0)], [[3 / 4] * 2, [4 / 3] * 2], rtol=0.08)


def test_a_volume_of_one_slice_is_cut_as_a_plane(tmp_path):
    source = dataset(tmp_path, "zyx", VOLUME[:1])
    crop = {"op": "resized_crop", "shape": [1, 2, 2], "area": 0.2, "ratio": 1}
    made = draws(source, [1, 40, 50], 5, crop, outputs=["affine"])
    assert boxes(made["affine"], [1, 2, 2])[1].tolist() == [[1, 20, 20]] * 5


@pytest.mark.parametrize("each_axis", [False, True])
def test_sigma_is_drawn_for_each_channel_and_perhaps_each_axis(tmp_path, each_axis):
    points = np.zeros((2, 17, 17), "f4")
    points[:, 8, 8] = 1
    blur = {"op": "blur", "field": "image", "sigma": [1, 2], "each": "c", "each_probability": 0.5}
    made = draws(dataset(tmp_path, "cyx", points), 17, 300, {**blur, "each_axis": each_axis})["image"]
    sigmas = np.sqrt(np.stack([made.sum(axis) @ (np.arange(17) - 8) ** 2 for axis in (3, 2)], -1))
    is_blurred = sigmas[..., 0] > 0
    assert [is_blurred.mean(), is_blurred.all(1).mean()] == pytest.approx([0.5, 0.25], abs=0.07)
    assert [sigmas[is_blurred].min(), sigmas.max()] == pytest.approx([1, 2], abs=0.03)
    assert np.allclose(sigmas[..., 0], sigmas[..., 1], atol=1e-4) != each_axis


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_flipped_patch_of_a_blur_is_scipys(tmp_path, device):
    steps = [
        {"op": "blur", "field": "image", "sigma": 1.2},
        {"op": "flip", "axes": "zx", "probability": 1},
        {"op": "crop", "shape": [5, 44, 35], "origin": [1, -2, 20], "pad": True},
    ]
    (got,) = draws(dataset(tmp_path, "zyx", VOLUME), VOLUME.shape, 1, *steps, device=device)["image"]
    expected = np.pad(ndimage.gaussian_filter(VOLUME, 1.2)[::-1, :, ::-1], [(0, 0), (2, 2), (0, 5)])[1:6, :, 20:]
    np.testing.assert_allclose(got, expected, atol=1e-6)


def test_a_blurred_photo_keeps_its_scale(tmp_path):
    steps = {"op": "blur", "field": "image", "sigma": 2}, {"op": "to_unit", "field": "image"}
    (got,) = draws(dataset(tmp_path, "yxc", PHOTO), [45, 60], 1, *steps)["image"]
    np.testing.assert_allclose(got, ndimage.gaussian_filter(PHOTO / 255, [2, 2, 0]), atol=1 / 255)


def test_a_blur_that_touches_an_invalid_value_is_invalid(tmp_path):
    image = np.full((9, 9), 10, "u1")
    image[4, 4] = 255
    source = dataset(tmp_path, "yx", image, image_keys="invalid = 255")
    (got,) = draws(source, 9, 1, {"op": "blur", "field": "image", "sigma": 0.5})["image"]
    same(got, ndimage.maximum_filter(image, 5).astype("f4"))


def test_a_low_resolution_has_one_scale_for_its_axes(tmp_path):
    # Each voxel holds the square of its index, so a profile bends only at the voxels that were kept.
    squares = np.arange(40, dtype="f4") ** 2
    source = dataset(tmp_path, "yx", squares[:, None] + squares)
    made = draws(source, 40, 200, {"op": "low_resolution", "field": "image"})["image"]
    np.testing.assert_allclose(made, made.transpose(0, 2, 1), atol=1e-3)
    # There is one result for each length from 20 to 40.
    assert len(np.unique(made, axis=0)) == 21


def test_the_levels_of_an_absent_or_unbuilt_pyramid_are_left_out(tmp_path):
    source = dataset(tmp_path, "yxc", PHOTO)
    pyramid = {"op": "pyramid", "field": "mask", "levels": 2}
    outputs = ["image", "mask_1", "mask_2"]
    for text in (
        'optional = ["mask"]\n' + recipe(pyramid, outputs=outputs),
        recipe({**pyramid, "when": False}, outputs=outputs),
    ):
        (batch,) = batches(source, recipe=text)
        assert set(batch) == {"id", "image"}


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([{"op": "blur", "field": "mask", "sigma": 1, "probability": 0}], "`mask` is labels, which `blur` would make"),
        ([{"op": "low_resolution", "field": "mask"}], "`mask` is labels, which `low_resolution` would make"),
        ([{"op": "low_resolution", "field": "image", "axes": "c"}], "`axes` must be different spatial axes"),
        ([{"op": "pyramid", "field": "mask", "levels": 2, "strides": [2, 2, 2]}], "takes 1, 2 or 4 numbers"),
        ([{"op": "pyramid", "field": "mask", "levels": 1}] * 2, "`mask_1` is taken"),
        (
            [{"op": "pad", "shape": [1, 30000]}, {"op": "blur", "field": "image", "sigma": [0, 100]}],
            "too long for so wide a `blur`",
        ),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, steps, cause):
    source = dataset(tmp_path, "yxc", PHOTO, IDS)
    assert cause in refusal("run", source, "--recipe", write(tmp_path / "recipe.toml", recipe(*steps)))
