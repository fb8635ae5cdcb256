"""The collation rules `mixup` and `cutmix`, by every way in which a batch is made."""

import pickle

import numpy as np
import patchlens
import pytest
from conftest import batches, same, write
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning")

LAYOUT = """
[fields]
image = { files = "{kind}/{id}.npz", path = "image", axes = "yxc" }
mask = { files = "{kind}/{id}.npz", path = "mask", axes = "xy", role = "labels" }
scan = { files = "{kind}/{id}.npz", path = "scan", axes = "zyx" }
"""
ENCODE = '[[step]]\nop = "encode_column"\ncolumn = "kind"\ninto = "class"\n'
MIXUP = '[[collate]]\nop = "mixup"\n'
CUTMIX = '[[collate]]\nop = "cutmix"\n'
IMAGES = np.random.default_rng(0).integers(0, 40, (6, 16, 20, 3), "u1") + 40 * np.arange(6, dtype="u1").reshape(
    6, 1, 1, 1
)
ONE_HOT = np.eye(3, dtype="f4").repeat(2, axis=0)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Six samples in three classes. No two share a value, and a mask or a scan is its sample's number throughout."""
    folder = write(tmp_path_factory.mktemp("mixing") / "dataset.toml", LAYOUT).parent
    for number, image in enumerate(IMAGES):
        (folder / "abc"[number // 2]).mkdir(exist_ok=True)
        others = {"mask": np.full((20, 16), number, "u1"), "scan": np.full((8, 10, 12), number, "i2")}
        np.savez(folder / "abc"[number // 2] / f"{number}.npz", image=image, **others)
    return folder


def recipe(rules, outputs="'image', 'class'", steps=ENCODE):
    return f"outputs = [{outputs}]\n{steps}{rules}"


def epochs(photos, text, count):
    """The one batch of each epoch."""
    data = patchlens.Dataset(photos, text)
    for epoch in range(count):
        data.set_epoch(epoch)
        yield data.collate(list(data))


def blend(rows, share):
    return share * rows + (1 - share) * np.roll(rows, 1, axis=0)


@pytest.mark.parametrize("alpha", [0.2, 4])
def test_mixup_blends_neighbours_by_a_share_from_the_beta_distribution(photos, alpha):
    shares = []
    for batch in epochs(photos, recipe(f"{MIXUP}alpha = {alpha}"), 150):
        assert list(batch) == ["id", "image", "class"]
        shares.append(batch["class"][0, 0])
        np.testing.assert_allclose(batch["class"], blend(ONE_HOT, shares[-1]), atol=1e-6, strict=True)
        np.testing.assert_allclose(batch["image"], blend(IMAGES.astype("f4"), shares[-1]), atol=1e-4, strict=True)
    assert stats.kstest(shares, stats.beta(alpha, alpha).cdf).pvalue > 0.01


def test_cutmix_pastes_one_box_into_images_and_masks_and_weighs_classes_by_it(photos):
    shares = []
    for batch in epochs(photos, recipe(CUTMIX, "'image', 'mask', 'class'"), 150):
        box = batch["mask"][0].T != 0
        same(box, np.outer(box.any(axis=1), box.any(axis=0)))
        same(batch["image"], np.where(box[..., None], np.roll(IMAGES, 1, axis=0), IMAGES))
        same(batch["mask"].transpose(0, 2, 1), batch["image"][..., 0] // 40)
        np.testing.assert_allclose(batch["class"], blend(ONE_HOT, 1 - box.mean()), atol=1e-6)
        shares.append(box.mean())

    rng = np.random.default_rng(0)
    half_side, expected = np.sqrt(rng.random(5000)) / 2, 1.0
    for length in (16, 20):
        centre, half = rng.integers(length, size=5000), (half_side * length).astype(int)
        expected *= (np.minimum(centre + half, length) - np.maximum(centre - half, 0)) / length
    assert stats.ks_2samp(np.round(shares, 6), np.round(expected, 6)).pvalue > 0.01


def test_cutmix_cuts_a_volume_along_every_axis(photos):
    boxes = []
    for batch in epochs(photos, recipe(CUTMIX + "classes = 5", "'scan', 'class'"), 10):
        boxes.append(batch["scan"][0] == 5)
        np.testing.assert_allclose(batch["class"][0], [1 - boxes[-1].mean(), 0, boxes[-1].mean(), 0, 0], atol=1e-6)
    assert any(box.any() and not any(box.all(axis).any() for axis in range(3)) for box in boxes)


def test_one_rule_is_chosen_for_a_batch_and_then_has_its_probability(photos):
    kinds = []
    for batch in epochs(photos, recipe(f"{MIXUP}alpha = 50\nprobability = 0.5\n{CUTMIX}alpha = 50"), 120):
        assert [batch["image"].dtype, batch["class"].dtype, batch["class"].shape] == ["f4", "f4", (6, 3)]
        is_own = batch["image"][0] == IMAGES[0]
        kinds.append("neither" if is_own.all() else "cutmix" if is_own.any() else "mixup")
    assert [kinds.count(kind) for kind in ("neither", "mixup", "cutmix")] == pytest.approx([30, 30, 60], abs=15)


def test_every_way_of_making_a_batch_gives_the_same_bytes(photos):
    patches = '[[step]]\nop = "sample_patch"\nshape = 12\ncount = 8\n'
    text = recipe(MIXUP + CUTMIX, steps=patches + ENCODE)
    expected = batches(photos, "--batch-size=4", "--seed=3", "--threads=1", recipe=text)

    data = patchlens.Dataset(photos, text, seed=3)
    rebuilt = patchlens.Dataset(
        photos, text, seed=3, transform=lambda example: {name: example[name] for name in ("id", "image", "class")}
    )
    sent = pickle.loads(pickle.dumps(list(data)))
    ways = [
        batches(photos, "--batch-size=4", "--seed=3", "--threads=3", recipe=text),
        patchlens.Loader(data, batch_size=4, shuffle=False),
        patchlens.Loader(rebuilt, batch_size=4, shuffle=False),
        [rebuilt.collate([rebuilt[start + row] for row in range(4)]) for start in range(0, 48, 4)],
        [pickle.loads(pickle.dumps(data)).collate(sent[start : start + 4]) for start in range(0, 48, 4)],
    ]
    for way in ways:
        for got, batch in zip(way, expected, strict=True):
            assert list(got) == list(batch) == ["id", "image", "class"]
            same(got["image"], batch["image"])
            same(got["class"], batch["class"])


def test_the_draw_follows_the_seed_and_the_examples_and_not_only_their_ids(photos):
    text = recipe(MIXUP, steps='[[step]]\nop = "sample_patch"\nshape = 12\ncount = 2\n' + ENCODE)
    shares = set()
    for seed in (0, 1):
        data = patchlens.Dataset(photos, text, seed=seed)
        shares |= {data.collate([data[first], data[11]])["class"][0, 0] for first in (0, 1)}
    assert len(shares) == 4


def test_mixup_blends_a_mask_that_has_a_channel_for_each_class(photos):
    one_hot = '[[step]]\nop = "one_hot"\nfield = "mask"\nclasses = 6\n'
    (batch,) = epochs(photos, recipe(MIXUP + "alpha = 50", "'image', 'mask'", one_hot), 1)
    assert batch["mask"][3, 0, 0].nonzero()[0].tolist() == [2, 3]
    np.testing.assert_allclose(batch["mask"].sum(axis=-1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (recipe(MIXUP, "'image', 'mask', 'class'"), "`mask` holds ids"),
        (recipe(MIXUP, "'image', 'kind'", ""), "no output is a class's number"),
        (recipe(MIXUP, "'class'"), "no output has spatial axes"),
        (recipe(MIXUP + "classes = 2"), "4: `class` is 2, and the classes to mix run from 0 to 1"),
        (recipe(MIXUP + CUTMIX + "classes = 4"), "`class` is mixed in two different ways"),
        (recipe(MIXUP + CUTMIX + "fields = ['scan']"), "the same `fields`"),
        (recipe(CUTMIX, "'image', 'scan', 'class'"), "to have one size"),
        (recipe(CUTMIX + "[[collate]]\nop = 'pad'\nfield = 'image'"), "both mixed and padded"),
        (recipe("[[collate]]\nop = 'pad'\nfield = 'image'\n" + CUTMIX), "both mixed and padded"),
    ],
)
def test_a_recipe_that_cannot_be_mixed_is_refused(photos, text, cause):
    with pytest.raises(patchlens.Error, match=cause):
        list(epochs(photos, text, 1))


@pytest.mark.parametrize(
    ("rule", "change", "cause"),
    [
        (MIXUP, lambda example: {"image": example["image"], "class": example["class"]}, "have lost `_mix_key`"),
        (MIXUP, lambda example: example | {"image": None, "pixels": example["image"]}, "have lost `image`"),
        (MIXUP, lambda example: example | {"class": None, "target": example["class"]}, "have lost `class`"),
        (MIXUP, lambda example: example | {"image": example["image"].astype("u1")}, "needs floats"),
        (CUTMIX, lambda example: example | {"image": example["image"].T}, "which axes are spatial"),
    ],
)
def test_examples_that_can_no_longer_be_mixed_are_refused(photos, rule, change, cause):
    data = patchlens.Dataset(photos, recipe(rule))
    with pytest.raises(patchlens.Error, match=cause):
        data.collate([change(example) for example in data])


def test_the_key_is_of_no_type_that_another_collate_function_would_stack(photos):
    key = patchlens.Dataset(photos, recipe(MIXUP))[0]["_mix_key"]
    assert type(key).__name__ == "NeedsDatasetCollateAsCollateFn"
    assert type(key).__bases__ == (object,)


def test_a_mask_that_is_left_out_and_a_batch_of_one_are_warned_of(photos):
    data = patchlens.Dataset(photos, recipe(CUTMIX + "fields = ['image']", "'image', 'mask', 'class'"))
    with pytest.warns(patchlens.DataWarning, match="mixes the images but not `mask`"):
        example = data[0]
    with pytest.warns(patchlens.DataWarning, match="no other to be mixed with"):
        same(data.collate([example])["class"], ONE_HOT[:1])
