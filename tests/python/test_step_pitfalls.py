"""What steps do with stray NaNs, padded one-hot labels and fields that are moved apart, and what errors advise."""

import numpy as np
import pytest
from conftest import batches, encoded, examples, pack, patchlens, photo, refusal, same, write
from test_filters import dataset
from test_steps import recipe
from test_training_recipes import SHAPE, organs, scan, write_nifti, write_pair

BOTH = ["image", "mask"]
MISALIGNED = "no longer line up"


def notes(source, *steps, outputs=BOTH):
    path = source / "recipe.txt"
    write(path, recipe(*steps, outputs=outputs))
    return patchlens("run", source, "--recipe", path).stderr


@pytest.mark.parametrize(
    "step",
    [
        {"op": "pad", "margin": 2},
        {"op": "crop", "shape": 16, "pad": True},
        {"op": "sample_patch", "shape": 16, "pad": True},
        {"op": "affine", "shift": 2},
    ],
)
def test_the_outside_is_background_before_one_hot_and_has_no_channel_after_it(tmp_path, step):
    write_pair(tmp_path)
    one_hot = {"op": "one_hot", "field": "mask", "classes": 3}
    regions = {"op": "regions", "field": "mask", "ids": [[0, 1], [1, 2]]}

    def mask(*steps):
        return examples(tmp_path, recipe=recipe(*steps, outputs=BOTH))[0]["mask"]

    ids = mask(step)
    same(mask(step, one_hot), np.eye(3, dtype="f4")[ids])
    is_inside = mask({"op": "remap", "field": "mask", "map": [[0, 1]]}, step)[..., None] > 0
    assert not is_inside.all()
    same(mask(one_hot, step), np.eye(3, dtype="f4")[ids] * is_inside)
    same(mask(regions, step), np.stack([ids < 2, ids > 0], -1).astype("f4") * is_inside)


def contrast(values):
    mean = np.nanmean(values)
    return np.clip(mean + 1.5 * (values - mean), np.nanmin(values), np.nanmax(values))


def gamma(values):
    raised = ((values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))) ** 2
    return (raised - np.nanmean(raised)) / np.nanstd(raised) * np.nanstd(values) + np.nanmean(values)


CONTRAST = {"op": "contrast", "field": "image", "factor": 1.5}
GAMMA = {"op": "gamma", "field": "image", "gamma": 2, "keep_statistics": True}


def image_with_nan(shape):
    image = np.random.default_rng(0).random(shape, "f4")
    image.flat[1] = np.nan
    return image


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize(("step", "change"), [(CONTRAST, contrast), (GAMMA, gamma)])
def test_a_nan_does_not_spread_through_a_change_of_contrast(tmp_path, step, change, device):
    image = image_with_nan((9, 8, 2))
    source = dataset(tmp_path, "yxc", image)
    by_channel = np.stack([change(image[..., channel]) for channel in range(2)], -1)
    for each, expected in (({}, change(image)), ({"each": "c"}, by_channel)):
        (made,) = examples(source, f"--device={device}", recipe=recipe(step | each, outputs=["image"]))
        np.testing.assert_allclose(made["image"], expected, atol=1e-4)


def test_a_nan_stays_out_of_the_facts_that_contrast_takes_of_a_large_volume(tmp_path):
    image = image_with_nan((104, 104, 104))
    (tmp_path / "set").mkdir()
    source = dataset(tmp_path / "set", "zyx", image)
    steps = recipe(CONTRAST, {"op": "crop", "shape": 8, "origin": [0, 0, 0]}, outputs=["image"])
    for path in (source, pack(source)):
        np.testing.assert_allclose(examples(path, recipe=steps)[0]["image"], contrast(image)[:8, :8, :8], atol=1e-5)


@pytest.mark.parametrize("order", ["channels_first", "channels_last"])
def test_one_channel_that_comes_out_all_nan_is_noted(tmp_path, order):
    source = dataset(tmp_path, "yxc", image_with_nan((9, 8, 3)))
    reorder = {"op": order, "field": "image"}
    normalise = {"op": "normalise", "field": "image", "each": "c"}
    assert "channel 1 of `image` is all NaN" in notes(source, normalise, reorder, outputs=["image"])
    assert "NaN" not in notes(source, reorder, outputs=["image"])


@pytest.mark.parametrize(
    "step", [{"op": "regions", "ids": [[1]]}, {"op": "one_hot", "classes": 2, "background": False}]
)
def test_mixup_blends_a_mask_of_one_channel(tmp_path, step):
    for name, number in (("a", 0), ("b", 1)):
        write_nifti(tmp_path / f"images/{name}.nii", np.full(SHAPE, number + 1, "f4"))
        write_nifti(tmp_path / f"labels/{name}.nii", np.full(SHAPE, number, "u1"))
    later = [{"op": "flip"}, {"op": "resize", "shape": 4}, {"op": "channels_first", "fields": BOTH}]
    mixup = '\n[[collate]]\nop = "mixup"\nalpha = 100\n'
    (batch,) = batches(
        tmp_path, "--batch-size=2", recipe=recipe(step | {"field": "mask"}, *later, outputs=BOTH) + mixup
    )
    assert ((batch["mask"] > 0.1) & (batch["mask"] < 0.9)).all()
    np.testing.assert_allclose(batch["mask"], batch["image"] - 1, atol=1e-5)

    write(tmp_path / "ids.txt", recipe(*later, outputs=BOTH) + mixup)
    assert "`mask` holds ids" in refusal("run", tmp_path, "--recipe", tmp_path / "ids.txt")


def test_a_recipe_for_another_rank_points_to_its_counterpart(tmp_path):
    write(tmp_path / "photos/images/a.png", encoded(photo(20, 16)))
    write(tmp_path / "photos/masks/a.png", encoded(np.eye(16, 20, dtype="u1")))
    for flags in ([], ["--set=shape=[8,8,8]"]):
        message = refusal("run", tmp_path / "photos", "--recipe=volume-segmentation", *flags)
        assert "`image` is 2-D, which this recipe is not for; use `image-segmentation`" in message
    write_pair(tmp_path / "scans")
    message = refusal("run", tmp_path / "scans", "--recipe=image-segmentation", "--set=size=[8,8]")
    assert "`image` is 3-D, which this recipe is not for; use `volume-segmentation`" in message


@pytest.mark.parametrize("train", ["true", "false"])
def test_an_id_that_is_too_large_names_the_setting_that_helps(tmp_path, train):
    mask = np.full(SHAPE, 63351, "u2")
    write_nifti(tmp_path / "images/a.nii", scan(0))
    write_nifti(tmp_path / "labels/a.nii", mask)
    message = refusal("run", tmp_path, "--recipe=volume-segmentation", "--set=shape=4", f"--set=train={train}")
    assert message.endswith("63351, which int16 would change; choose a wider dtype with --set mask_dtype=int32")
    made = examples(tmp_path, recipe="volume-segmentation", shape=4, train=train, mask_dtype="int32")
    assert made[0]["mask"].max() == 63351


@pytest.mark.parametrize(
    ("move", "other_move"),
    [
        ({"op": "orient", "to": "LPS"}, {"to": "LAS"}),
        ({"op": "crop_foreground", "source": "whole"}, {"margin": 1}),
        ({"op": "flip", "probability": 1}, {"axes": "y"}),
        ({"op": "quarter_turns", "turns": 2}, {"turns": 0}),
        ({"op": "affine", "rotate": 10, "plane": "xy"}, {"rotate": 11}),
    ],
)
def test_fields_that_separate_steps_move_alike_are_not_noted(tmp_path, move, other_move):
    write_pair(tmp_path)
    copy = {"op": "copy", "field": "image", "into": "whole"}
    image, mask = move | {"field": "image"}, move | {"field": "mask"}
    assert MISALIGNED not in notes(tmp_path, copy, image, mask, {"op": "elastic", "fields": BOTH})
    assert MISALIGNED in notes(tmp_path, copy, image, mask | other_move)
    assert MISALIGNED in notes(tmp_path, copy, image)
    (apart,) = examples(tmp_path, recipe=recipe(copy, image, mask, outputs=BOTH))
    (together,) = examples(tmp_path, recipe=recipe(copy, move | {"fields": BOTH}, outputs=BOTH))
    same(apart["mask"], together["mask"])
    assert set(apart["mask"].flat) == set(organs().flat)


def test_fields_that_line_up_only_by_chance_are_noted(tmp_path):
    write_pair(tmp_path)
    flips = [{"op": "flip", "field": field, "probability": 0.999} for field in BOTH]
    assert MISALIGNED in notes(tmp_path, *flips)
    orients = [{"op": "orient", "field": field} for field in BOTH]
    assert MISALIGNED in notes(tmp_path, flips[0], *orients)
