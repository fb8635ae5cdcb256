"""`elastic`, rotation about each axis, and `one_resampling`, against SciPy at the positions that the results reveal."""

import json
import re

import numpy as np
import pytest
from conftest import examples, pack, patchlens, refusal, same, write
from scipy import ndimage
from scipy.spatial.transform import Rotation

# The ramps start here, so that a position cannot be mistaken for the fill.
RAMP_START = 100


def step(op, **arguments):
    return f'[[step]]\nop = "{op}"\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in arguments.items())


def recipe(*steps, merged=False, outputs=("image", "mask", "ramps", "ones")):
    return f"one_resampling = {json.dumps(merged)}\noutputs = {json.dumps(outputs)}\n" + "".join(steps)


class Scene:
    """A sample with an image, its labels, and a channel of `ramps` that holds each voxel's index along each axis."""

    def __init__(self, folder, shape, spacing=None, invalid=None):
        self.folder = folder
        noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
        self.image = (noise / noise.std() * 300 + 200).astype("i2")
        self.mask = np.digitize(self.image, [100, 400]).astype("u1")
        arrays = {"image": self.image, "mask": self.mask, "ramps": np.indices(shape, "f4") + RAMP_START}
        arrays["ones"] = np.ones(shape, "i2")
        axes = "xyz" if len(shape) == 3 else "yx"
        spaced = f", spacing = {spacing}" if spacing else ""
        marked = "" if invalid is None else f", invalid = {invalid}"
        rest = {
            "image": f'axes = "{axes}"{spaced}{marked}',
            "mask": f'axes = "{axes}", role = "labels"{spaced}',
            "ones": f'axes = "{axes}"{spaced}',
            "ramps": f'axes = "c{axes}"{spaced}',
        }
        fields = "".join(f'{name} = {{ files = "{{id}}.{name}.npy", {rest[name]} }}\n' for name in arrays)
        write(folder / "dataset.toml", f"[fields]\n{fields}".encode())
        for name, values in arrays.items():
            np.save(folder / f"a.{name}.npy", values)

    def run(self, *steps, seed=0, **options):
        return examples(self.folder, "--seed", seed, recipe=recipe(*steps, **options))

    def check(self, example, image=None):
        """Checks that the image and the labels were sampled once, where the ramps were."""
        at = example["ramps"] - RAMP_START
        # A ramp that is blended with the fill no longer tells its position.
        inside = example["ones"] == 1
        assert inside.mean() > 0.3
        image = self.image.astype("f4") if image is None else image
        expected = ndimage.map_coordinates(image, at[:, inside], order=1)
        np.testing.assert_allclose(example["image"][inside], expected, atol=2e-5 * np.ptp(image))
        is_clear = inside & np.all(abs(at % 1 - 0.5) > 1e-3, axis=0)
        same(example["mask"][is_clear], ndimage.map_coordinates(self.mask, at[:, is_clear], order=0))


def displacements(example, margin):
    """The displacement of each voxel but those near the edge, which may be blended with the fill."""
    ramps = example["ramps"]
    moved = ramps - RAMP_START - np.indices(ramps.shape[1:])
    return moved[(slice(None), *[slice(margin, -margin)] * len(moved))]


@pytest.mark.parametrize(("shape", "least"), [((48, 48, 48), 1.5), ((224, 224), 8)])
def test_elastic_moves_visibly_and_smoothly_without_folding(tmp_path, shape, least):
    scene = Scene(tmp_path, shape)
    limit = 0.4 * (shape[0] - 1) / 4
    [first], [second] = (scene.run(step("elastic"), seed=seed) for seed in (0, 1))
    assert not np.array_equal(first["mask"], second["mask"])
    for example in (first, second):
        scene.check(example)
        moved = displacements(example, int(limit) + 1)
        assert least < abs(moved).max() <= limit
        slopes = np.moveaxis([np.gradient(component) for component in moved], (0, 1), (-2, -1))
        assert np.linalg.det(slopes + np.eye(len(shape))).min() > 0.2


def test_elastic_is_a_cubic_spline_of_uniform_control_points(tmp_path):
    scene = Scene(tmp_path, (97, 129))
    [example] = scene.run(step("elastic", control_points=7, displacement=[2, 0]))
    moved = displacements(example, 3)
    assert abs(moved[1]).max() == 0
    at = np.indices((97, 129))[:, 3:-3, 3:-3] / np.reshape([96, 128], (2, 1, 1)) * 4 + 1
    basis = [ndimage.map_coordinates(unit.reshape(7, 7), at, order=3, prefilter=False) for unit in np.eye(49)]
    basis = np.reshape(basis, (49, -1)).T
    points = np.linalg.lstsq(basis, moved[0].ravel(), rcond=None)[0]
    assert abs(basis @ points - moved[0].ravel()).max() < 0.02
    inner = points.reshape(7, 7)[1:-1, 1:-1]
    assert -2.05 < inner.min() < -1
    assert 1 < inner.max() < 2.05


def test_elastic_shares_one_interpolation_with_the_warps_around_it(tmp_path):
    scene = Scene(tmp_path, (40, 36, 32))
    rotate = step("affine", rotate=[-20, 20])
    rotated_patch = step("sample_patch", shape=24, rotate=20)
    for steps in ([rotate, step("elastic"), rotate, step("flip"), rotate], [rotated_patch, step("elastic")]):
        scene.check(*scene.run(*steps))


def test_a_part_of_a_deformed_field_is_that_part_of_the_whole(tmp_path):
    scene = Scene(tmp_path, (41, 36, 30))
    [whole] = scene.run(step("elastic"))
    cut = [step("crop", shape=[9, 20, 11], origin=[30, 3, 8]), step("flip", axes="z", probability=1)]
    [part] = scene.run(step("elastic"), *cut)
    [padded] = scene.run(step("elastic"), step("pad", margin=2))
    for name in ("image", "mask"):
        same(part[name], whole[name][30:39, 3:23, 18:7:-1])
        same(padded[name], np.pad(whole[name], 2))


def test_elastic_brings_back_what_a_crop_cut_off_only_when_asked(tmp_path):
    scene = Scene(tmp_path, (60, 60))
    steps = [step("crop", shape=30), step("elastic", displacement=6)]
    [apart] = scene.run(*steps)
    [merged] = scene.run(*steps, merged=True)
    assert apart["ramps"].min() == 0
    assert apart["ramps"].max() <= RAMP_START + 44.001
    assert merged["ramps"].min() > RAMP_START
    scene.check(merged)


def test_two_deformations_follow_each_other(tmp_path):
    scene = Scene(tmp_path, (64, 64))
    [once] = scene.run(step("elastic"))
    [twice] = scene.run(step("elastic"), step("elastic", displacement=0), merged=True)
    for name in ("image", "mask"):
        same(twice[name], once[name])


def test_a_deformed_field_has_no_affine_whatever_is_drawn(tmp_path):
    Scene(tmp_path / "data", (20, 20))
    write(tmp_path / "r.toml", recipe(step("elastic", probability=0), outputs=["image", "affine"]).encode())
    assert "is bent by `elastic`" in refusal("run", tmp_path / "data", "--recipe", tmp_path / "r.toml")


@pytest.mark.parametrize("exact", [True, False])
def test_every_spatial_step_shares_one_resampling(tmp_path, exact):
    scene = Scene(tmp_path, (50, 44, 30), spacing=[0.8, 1.1, 2])
    steps = [
        step("flip", axes="y", probability=1),
        step("resample", spacing=1.3, exact=exact),
        step("normalise", field="image", mean=200, std=300),
        step("sample_patch", shape=20, position="uniform", count=3),
        step("affine", rotate_each=[-30, 30]),
        step("quarter_turns"),
        step("elastic"),
        step("affine", scale_each=[0.8, 1.2]),
    ]
    for example in scene.run(*steps, merged=True):
        scene.check(example, (scene.image - 200) / 300)


def test_a_resampling_after_a_warp_is_merged_too(tmp_path):
    scene = Scene(tmp_path, (40, 40), spacing=[1, 1])
    scene.check(*scene.run(step("affine", rotate=20), step("resample", spacing=0.7), merged=True))


def test_a_step_between_two_spatial_ones_ends_the_resampling(tmp_path):
    scene = Scene(tmp_path, (40, 40))
    steps = [step("crop", shape=20), step("clip", field="image", min=0, max=300), step("affine", rotate=20)]
    [merged], [apart] = (scene.run(*steps, merged=merged) for merged in (True, False))
    np.testing.assert_allclose(merged["image"], apart["image"], atol=1e-3)


def test_padding_keeps_its_own_value_and_invalid_voxels_stay_so(tmp_path):
    scene = Scene(tmp_path, (20, 20), invalid=-9999)
    warp = step("affine", rotate=30)
    [example] = scene.run(step("pad", margin=10, value=-5000), warp, merged=True)
    assert (example["image"][0, 0], example["image"][20, 4]) == (-9999, -5000)
    [example] = scene.run(step("pad", margin=10), warp, merged=True)
    is_valid = example["image"] != -9999
    assert 300 < is_valid.sum() < 400
    assert example["image"][is_valid].min() >= scene.image.min()


@pytest.mark.parametrize(
    ("warps", "merged"),
    [
        ([step("elastic")], False),
        ([step("affine", rotate=20), step("elastic"), step("crop", shape=16)], False),
        ([step("elastic"), step("pad", margin=2)], False),
        ([step("affine", rotate=20), step("resample", spacing=0.8)], True),
        ([step("resample", spacing=0.8)], True),
    ],
)
def test_is_valid_marks_what_a_warp_has_blended_with_invalid_voxels(tmp_path, warps, merged):
    scene = Scene(tmp_path, (24, 24), spacing=[1, 1], invalid=-9999)
    scene.image[4::5, 4::5] = -9999
    np.save(tmp_path / "a.image.npy", scene.image)
    steps = [*warps, step("is_valid", field="image", into="valid")]
    [example] = scene.run(*steps, merged=merged, outputs=["image", "valid"])
    is_valid = example["image"] != -9999
    assert 0.3 < is_valid.mean() < 0.95
    same(example["valid"], is_valid.astype("f4"))

    # A later warp moves that very mask, and is not merged with the interpolation under it.
    [turned] = scene.run(*steps, step("affine", field="valid", rotate=90), merged=merged, outputs=["valid"])
    same(turned["valid"], np.rot90(example["valid"]))


CUT = step("crop", shape=16)
TURN = step("affine", rotate=40, scale=0.7)
DOUBLE = step("scale", field="image", factor=2)
RENUMBER = step("remap", field="mask") + "map = { 1 = 2 }\n"


@pytest.mark.parametrize(
    ("steps", "merged"),
    [
        ([CUT, DOUBLE, TURN], True),
        ([CUT, step("noise", field="image", std=0), step("pad", margin=3)], True),
        ([CUT, step("blur", field="image", sigma=1), step("crop", shape=14), TURN], True),
        ([CUT, RENUMBER, TURN], True),
        ([step("affine", scale=2), RENUMBER, step("resample", spacing=0.8), TURN], True),
        ([step("crop", shape=20, origin=[-2, -2], pad=True, value=-1), TURN], True),
        ([step("affine", scale=2), step("gamma", field="image", gamma=2), step("resample", spacing=0.8), TURN], True),
        ([step("elastic", displacement=12), step("blur", field="image", sigma=0.2), TURN], False),
        ([step("elastic", displacement=12, value=-1), TURN], False),
        ([step("affine", scale=2), DOUBLE, step("elastic", displacement=12)], False),
    ],
)
def test_an_image_and_its_mask_start_a_new_resampling_together(tmp_path, steps, merged):
    scene = Scene(tmp_path, (40, 40), spacing=[1, 1])
    np.save(tmp_path / "a.image.npy", np.full((40, 40), 100, "i2"))
    np.save(tmp_path / "a.mask.npy", np.ones((40, 40), "u1"))
    [example] = scene.run(*steps, merged=merged, outputs=["image", "mask"])
    is_outside = example["image"] <= 0
    assert is_outside.any()
    assert not example["mask"][is_outside].any()
    assert example["mask"][example["image"] > 99.9].all()


def test_padding_between_a_deformation_and_a_warp_stays_padding(tmp_path):
    steps = [step("elastic", displacement=12), step("pad", margin=4), step("affine", rotate=90, shift=0.25)]
    [example] = Scene(tmp_path, (24, 24)).run(*steps)
    assert np.count_nonzero(example["ones"]) == np.count_nonzero(example["ones"][3:-3, 3:-3]) > 0


def test_a_patch_wholly_outside_is_the_fill(tmp_path):
    scene = Scene(tmp_path, (12, 12, 12))
    steps = [step("scale", field="image", factor=2), step("crop", shape=8, origin=[90, 0, -70], pad=True)]
    [example] = scene.run(*steps, step("affine", rotate=10), step("elastic"), merged=True)
    assert not any(example[name].any() for name in ("image", "mask", "ramps"))


def test_a_large_volume_is_interpolated_as_stored_and_normalised_afterwards(tmp_path):
    scene = Scene(tmp_path / "data", (110, 104, 100))
    steps = [
        step("clip", field="image", min=-100, max=500),
        step("normalise", field="image"),
        step("sample_patch", shape=[24, 24, 110], position="uniform", pad=True),
        step("affine", rotate_each=[-10, 10]),
    ]
    [example] = scene.run(*steps, merged=True)
    clipped = scene.image.clip(-100, 500)
    scene.check(example, (clipped - clipped.mean()) / clipped.std())
    is_outside = example["ramps"][0] == 0
    assert is_outside.any()
    assert not example["image"][is_outside].any()
    [stored] = examples(pack(scene.folder), recipe=recipe(*steps, merged=True))
    same(stored["image"], example["image"])

    write(tmp_path / "r.toml", recipe(*steps, merged=True, outputs=["image"]).encode())
    done = patchlens("run", scene.folder, "--recipe", tmp_path / "r.toml")
    assert len(re.findall("gather: .*affine", done.stdout + done.stderr)) == 1


def test_angles_and_scales_are_drawn_for_each_axis(tmp_path):
    spacing = np.array([1, 2, 0.5])
    scene = Scene(tmp_path, (8, 8, 8), spacing=spacing.tolist())
    draws = step("sample_patch", shape=4, count=200)
    warp = step("affine", rotate_each=[-30, 30], scale_each=[0.7, 1.4], inverse_scale=True)
    made = scene.run(draws, warp, outputs=["image", "affine"])
    matrices = np.array([example["affine"][:3, :3] for example in made]) / spacing
    scales = np.linalg.norm(matrices, axis=1)
    rotations = matrices / scales[:, None]
    np.testing.assert_allclose(rotations @ rotations.swapaxes(1, 2), np.broadcast_to(np.eye(3), (200, 3, 3)), atol=1e-9)
    angles = Rotation.from_matrix(rotations).as_euler("xyz", degrees=True)
    shares = np.hstack([(angles + 30) / 60, (scales - 0.7) / 0.7])
    assert 0 <= shares.min() <= shares.max() <= 1
    assert abs(np.sort(shares, axis=0) - np.linspace(0, 1, 200)[:, None]).max() < 0.13
    assert abs(np.corrcoef(shares.T) - np.eye(6)).max() < 0.25
