"""The random side of `colour_jitter` and `erase`, and what they refuse."""

import collections
import colorsys
import itertools
import json

import numpy as np
import patchlens
import pytest
from conftest import photo, write
from PIL import Image, ImageEnhance

PHOTO = np.asarray(photo(40, 30))
RNG = np.random.default_rng(0)
FIELDS = {
    "image": (PHOTO, 'axes = "yxc"'),
    "mask": (np.ones((40, 30), "u1"), 'axes = "xy"\nrole = "labels"'),
    "unit": (PHOTO.astype("f4") / 255, 'axes = "yxc"'),
    "wide": (PHOTO.astype("f4"), 'axes = "yxc"'),
    "rgba": (RNG.integers(0, 256, (4, 5, 6), "u1"), 'axes = "cyx"'),
    "ct": (RNG.integers(-1000, 2000, (20, 24, 28), "i2"), 'axes = "zyx"'),
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colour")
    np.savez(folder / "a.npz", **{name: values for name, (values, _) in FIELDS.items()})
    rules = (f'[fields.{name}]\nfiles = "{{id}}.npz"\npath = "{name}"\n{rest}\n' for name, (_, rest) in FIELDS.items())
    return write(folder / "dataset.toml", "\n".join(rules)).parent


def step(op, **keys):
    return f'[[step]]\nop = "{op}"\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def draws(sample, steps, count=1, outputs=("image",)):
    data = patchlens.Dataset(sample, f"outputs = {json.dumps(outputs)}\n{steps}")
    made = []
    for epoch in range(count):
        data.set_epoch(epoch)
        made.append(data[0])
    return made


def enhanced(kind, factor):
    return lambda values: np.asarray(kind(Image.fromarray(values)).enhance(factor))


def turned(values, turn):
    def pixel(rgb):
        hue, saturation, value = colorsys.rgb_to_hsv(*map(float, rgb))
        return colorsys.hsv_to_rgb((hue + turn) % 1, saturation, value)

    return np.apply_along_axis(pixel, -1, values)


@pytest.mark.filterwarnings("ignore::patchlens.DataWarning")
class TestSteps:
    def test_each_change_is_within_a_level_of_pillow_and_colorsys(self, sample):
        kinds = {"brightness": ImageEnhance.Brightness, "contrast": ImageEnhance.Contrast}
        for name, kind in (kinds | {"saturation": ImageEnhance.Color}).items():
            for factor in [0, 100, *np.random.default_rng(1).uniform(0, 3, 4).tolist()]:
                (got,) = draws(sample, step("colour_jitter", **{name: factor}))
                assert got["image"].dtype == "u1"
                assert np.abs(got["image"].astype(int) - enhanced(kind, factor)(PHOTO)).max() <= 1, (name, factor)
        for turn in (-0.5, -0.27, -1e-9, 0.04, 0.41):
            (got,) = draws(sample, step("colour_jitter", hue=turn), outputs=["image", "unit"])
            assert np.abs(got["image"] - turned(PHOTO, turn)).max() < 0.51
            assert np.abs(got["unit"] * 255 - turned(PHOTO, turn)).max() < 1e-3

    def test_the_changes_come_in_every_order_alike(self, sample):
        changes = [
            enhanced(ImageEnhance.Brightness, 1.75),
            enhanced(ImageEnhance.Contrast, 0.5),
            enhanced(ImageEnhance.Color, 2.5),
        ]
        orders = []
        for first, second, third in itertools.permutations(changes):
            orders.append(third(second(first(PHOTO))).tobytes())
        made = draws(sample, step("colour_jitter", brightness=1.75, contrast=0.5, saturation=2.5), 300)
        counts = collections.Counter(orders.index(example["image"].tobytes()) for example in made)
        assert len(counts) == 6
        assert all(25 < count < 75 for count in counts.values())

    def test_white_follows_the_scale_of_the_image(self, sample):
        brighter = step("colour_jitter", brightness=2)
        expected = np.minimum(PHOTO.astype("f4") * 2, 255)
        (got,) = draws(sample, step("cast", field="image", dtype="float32") + brighter)
        np.testing.assert_array_equal(got["image"], expected, strict=True)
        (got,) = draws(sample, step("colour_jitter", brightness=2, white=255), outputs=["wide"])
        np.testing.assert_array_equal(got["wide"], expected, strict=True)
        (got,) = draws(sample, step("min_max", field="image", **{"from": [0, 255]}) + brighter)
        np.testing.assert_allclose(got["image"], expected / 255, atol=1e-6)
        gamma = step("gamma", field="image", gamma=1, keep_statistics=True)
        np.testing.assert_allclose(draws(sample, gamma + brighter)[0]["image"], expected, atol=1e-2)
        back = step("to_unit", field="image") + step("scale", field="image", factor=255)
        (got,) = draws(sample, back + step("cast", field="image", dtype="uint8", round=True) + brighter)
        np.testing.assert_array_equal(got["image"], expected.astype("u1"), strict=True)

    @pytest.mark.parametrize(
        ("field", "steps", "cause"),
        [
            ("image", step("normalise", field="image") + step("colour_jitter", probability=0), "before any that norm"),
            ("image", step("scale", field="image", probability=0) + step("colour_jitter"), "the image's own `white`"),
            ("wide", step("colour_jitter"), "give the image's own `white`"),
            ("ct", step("solarise"), "int16, which has no white"),
            ("ct", step("to_unit", field="ct") + step("colour_jitter"), "int16, which has no white"),
            ("rgba", step("grey"), "has 4 channels"),
            ("mask", step("colour_jitter", field="mask"), "is labels"),
            ("mask", step("colour_jitter"), "no image"),
            ("image", step("solarise", threshold=0.5), "runs from 0 to 255"),
            ("unit", step("solarise", threshold=128), "runs from 0 to 1"),
            ("image", step("erase", value=-1), "cannot hold -1"),
            ("image", step("erase", value=1, noise=True), "not both"),
            ("ct", step("erase", noise=True), "noise is for uint8 or floats"),
            ("image", step("erase", fields=["image", "rgba"]), "but `image` is"),
        ],
    )
    def test_what_would_be_nonsense_is_refused(self, sample, field, steps, cause):
        with pytest.raises(patchlens.Error, match=cause):
            draws(sample, steps, outputs=[field])

    def test_a_box_has_its_area_and_ratio_and_may_lie_anywhere(self, sample):
        corners = set()
        steps = step("cast", field="image", dtype="int16") + step("erase", area=0.24, ratio=0.5, value=-1)
        for example in draws(sample, steps, 200, ["image", "mask"]):
            top, left, _ = np.argwhere(example["image"] == -1)[0]
            expected = PHOTO.astype("i2")
            expected[top : top + 12, left : left + 24] = -1
            np.testing.assert_array_equal(example["image"], expected, strict=True)
            assert (example["image"] == -1).sum() == 12 * 24 * 3
            assert example["mask"].all()
            corners.add((top, left))
        assert [(min(along), max(along)) for along in zip(*corners, strict=True)] == [(0, 18), (0, 16)]

    def test_listed_labels_lose_the_same_box(self, sample):
        steps = step("channels_first", field="unit") + step("erase", fields=["unit", "mask"], value=9)
        for example in draws(sample, steps, 10, ["unit", "mask"]):
            assert 0.015 < np.mean(example["mask"] == 0) < 0.35
            assert ((example["unit"] == 9) == (example["mask"].T == 0)).all()

    def test_a_volume_loses_a_box_of_its_share(self, sample):
        for example in draws(sample, step("erase", area=0.125, ratio=12 / 14, value=-2000), 10, ["ct"]):
            erased = example["ct"] == -2000
            assert (np.ptp(np.argwhere(erased), axis=0) + 1).tolist() == [10, 12, 14]
            assert erased.sum() == 10 * 12 * 14
            assert (example["ct"] == FIELDS["ct"][0])[~erased].all()

    def test_noise_is_standard_normal_or_any_byte(self, sample):
        (got,) = draws(sample, step("erase", area=0.6, ratio=0.75, noise=True), outputs=["image", "unit"])
        erased = got["unit"] != FIELDS["unit"][0]
        assert (got["unit"][erased].mean(), got["unit"][erased].std()) == pytest.approx((0, 1), abs=0.08)
        assert (got["image"][erased].mean(), got["image"][erased].std()) == pytest.approx((127.5, 73.9), abs=5)
        assert (got["image"] == PHOTO)[~erased].all()


def test_a_factor_that_was_meant_as_a_range_is_pointed_out(sample):
    with pytest.warns(patchlens.DataWarning) as warnings:
        draws(sample, step("colour_jitter", brightness=0.4))
    assert any("exactly 0.4" in str(each.message) and "0.6" in str(each.message) for each in warnings)
