"""The draws of the random changes of intensity. `tests/fixtures/step_cases/intensity.py` holds their arithmetic."""

import itertools

import numpy as np
import pytest
from conftest import examples, h5_bytes, refusal, write
from test_steps import recipe

SHAPE = (7, 9, 11)
# Its mean is a half, and so is its value at the middle index.
RAMP = np.linspace(0, 1, np.prod(SHAPE), dtype="f4").reshape(SHAPE)
MIDDLE = (3, 4, 5)
THREE_CHANNELS = [
    {"op": "copy", "field": "image", "into": "second"},
    {"op": "copy", "field": "image", "into": "third"},
    {"op": "join_channels", "fields": ["image", "second", "third"], "into": "image"},
    {"op": "channels_first", "field": "image"},
]


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    return write(tmp_path_factory.mktemp("intensity") / "set/a.h5", h5_bytes(image=RAMP)).parent


def images(source, *steps, count=500):
    repeat = {"op": "sample_patch", "shape": SHAPE, "count": count}
    made = examples(source, f"--batch-size={count}", recipe=recipe(repeat, *steps, outputs=["image"]))
    return np.array([example["image"] for example in made], "f8")


def step(op, **arguments):
    return {"op": op, "field": "image", **arguments}


def exponents(changed):
    return np.log(changed[(..., *MIDDLE)]) / np.log(0.5)


@pytest.mark.parametrize(
    ("arguments", "quartiles"),
    [
        ({"gamma": [0.7, 1.5]}, [0.7, 0.9, 1.1, 1.3, 1.5]),
        ({"gamma": [0.7, 1.5], "balanced": True}, [0.7, 0.85, 1, 1.25, 1.5]),
        ({"gamma": [0.4, 0.8], "balanced": True}, [0.4, 0.5, 0.6, 0.7, 0.8]),
        ({"gamma": [1.2, 2.0], "balanced": True}, [1.2, 1.4, 1.6, 1.8, 2]),
    ],
)
def test_gamma_is_drawn_from_its_range(ramp, arguments, quartiles):
    drawn = exponents(images(ramp, step("gamma", **arguments), count=1000))
    assert np.percentile(drawn, [0, 25, 50, 75, 100]) == pytest.approx(quartiles, abs=0.04)


def test_contrast_is_drawn_from_its_range_and_keeps_that_of_the_field(ramp):
    changed = images(ramp, step("contrast"))
    factors = (changed[:, 1, 0, 0] - 0.5) / (RAMP[1, 0, 0] - 0.5)
    assert np.percentile(factors, [0, 25, 50, 100]) == pytest.approx([0.75, 0.875, 1, 1.25], abs=0.03)
    assert (changed.min(), changed.max()) == (0, 1)


@pytest.mark.parametrize("invert", [False, True])
def test_gamma_keeps_the_statistics_of_each_channel_for_any_power(ramp, invert):
    gamma = step("gamma", gamma=[0.01, 100], balanced=True, invert=invert, keep_statistics=True, each="c")
    steps = [*THREE_CHANNELS, step("scale", factor=[1, 9], offset=[-5, 5], each="c")]
    before, after = images(ramp, *steps, count=40), images(ramp, *steps, gamma, count=40)
    assert np.abs(after - before).max() > 1
    for statistic in (np.mean, np.std):
        assert statistic(after, (2, 3, 4)) == pytest.approx(statistic(before, (2, 3, 4)), abs=1e-5)


@pytest.mark.parametrize(
    "change",
    [step("gamma", gamma=[2, 3]), step("contrast", factor=[0.2, 0.8]), step("noise", std=[1, 2]), step("bias_field")],
    ids=lambda change: change["op"],
)
def test_each_channel_has_its_own_chance_and_draws(ramp, change):
    changed = images(ramp, *THREE_CHANNELS, {**change, "each": "c", "each_probability": 0.5, "probability": 0.8})
    is_changed = (changed != RAMP).any((2, 3, 4))
    shares = np.bincount(is_changed.sum(1)) / len(changed)
    assert shares == pytest.approx([0.3, 0.3, 0.3, 0.1], abs=0.06)
    both = changed[is_changed[:, 0] & is_changed[:, 1]]
    assert (both[:, 0] != both[:, 1]).any((1, 2, 3)).all()


def test_noise_has_one_spread_for_all_channels_or_one_for_each(ramp):
    for each, correlation in (({}, 1), ({"each": "c"}, 0)):
        noise = images(ramp, *THREE_CHANNELS, step("noise", std=[1, 5], **each), count=300) - RAMP
        spreads = noise.std((2, 3, 4))
        assert np.percentile(spreads, [25, 50, 75]) == pytest.approx([2, 3, 4], abs=0.3)
        assert np.corrcoef(spreads[:, 0], spreads[:, 1])[0, 1] == pytest.approx(correlation, abs=0.15)
        assert np.corrcoef(noise[:, 0].ravel(), noise[:, 1].ravel())[0, 1] == pytest.approx(0, abs=0.03)


def test_a_bias_field_has_independent_coefficients_from_their_range(ramp):
    logarithms = np.log(images(ramp, step("scale", factor=0, offset=1), step("bias_field"), count=300))
    grid = np.meshgrid(*(np.linspace(-1, 1, length) for length in SHAPE), indexing="ij")
    powers = [powers for powers in itertools.product(range(4), repeat=3) if sum(powers) <= 3]
    basis = np.array([grid[0] ** i * grid[1] ** j * grid[2] ** k for i, j, k in powers]).reshape(20, -1).T
    coefficients, residuals, *_ = np.linalg.lstsq(basis, logarithms.reshape(300, -1).T)
    assert residuals.max() < 1e-9
    assert coefficients.min(1) == pytest.approx(-0.5, abs=0.03)
    assert coefficients.max(1) == pytest.approx(0.5, abs=0.03)
    assert np.abs(np.corrcoef(coefficients) - np.eye(20)).max() < 0.25


@pytest.mark.parametrize(
    "change",
    [step("bias_field"), step("contrast", factor=[1.1, 2]), step("gamma", gamma=[0.5, 2], invert=True)],
    ids=lambda change: change["op"],
)
def test_a_patch_of_a_large_volume_is_that_of_the_whole_result(tmp_path, change):
    image = np.random.default_rng(0).integers(-100, 900, (130, 130, 130), "i2")
    source = write(tmp_path / "set/a.h5", h5_bytes(image=image)).parent
    crop = {"op": "crop", "origin": [3, 100, 57], "shape": [9, 30, 11]}
    (whole,) = examples(source, recipe=recipe(change, outputs=["image"]))
    (patch,) = examples(source, recipe=recipe(change, crop, outputs=["image"]))
    assert np.abs(whole["image"] - image).max() > 1
    np.testing.assert_allclose(patch["image"], whole["image"][3:12, 100:, 57:68], rtol=0, atol=2e-4)


def test_a_bias_field_needs_spatial_axes_even_if_it_is_not_applied(ramp, tmp_path):
    text = recipe(step("reshape", shape=[-1]), step("bias_field", probability=0), outputs=["image"])
    assert "`image` has no spatial axes" in refusal("run", ramp, "--recipe", write(tmp_path / "flat.toml", text))


def test_gamma_and_noise_keep_the_draws_of_the_first_release(ramp):
    """The numbers are what that release gave. The noise runs on from an odd number of voxels into a second field."""
    noise = {"op": "noise", "fields": ["image", "second"], "std": [1, 2]}
    steps = [step("crop", shape=[1, 1, 3]), step("copy", into="second"), step("gamma", gamma=[0.5, 2]), noise]
    (example,) = examples(ramp, "--seed=5", recipe=recipe(*steps, outputs=["image", "second"]))
    assert example["image"].ravel() == pytest.approx([0.20230046, 0.73224962, 0.38218319], abs=5e-7)
    assert example["second"].ravel() == pytest.approx([0.83997118, 3.26320171, -0.51926547], abs=1e-6)
