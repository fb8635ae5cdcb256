"""Groups of steps, and draws for each channel."""

import collections

import numpy as np
import pytest
from conftest import batches, patchlens, write
from test_steps import recipe

COUNT = 2000


@pytest.fixture(scope="module")
def ones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    np.save(folder / "a.npy", np.ones((2, 2, 3), "u1"))
    write(folder / "dataset.toml", b'[fields.image]\nfiles = "{id}.npy"\naxes = "yxc"\n')
    return folder


def draws(source, *steps):
    patches = {"op": "sample_patch", "shape": 2, "count": COUNT}
    (batch,) = batches(source, f"--batch-size={COUNT}", recipe=recipe(patches, *steps, outputs=["image"]))
    return batch["image"]


def times(factor, group, **more):
    return {"op": "scale", "field": "image", "factor": factor, "group": group, **more}


def group(name, **more):
    return {"op": "group", "name": name, **more}


@pytest.mark.parametrize(
    ("steps", "shares"),
    [
        ([group("g", probability=0.3), times(2, "g"), times(3, "g")], {1: 0.7, 6: 0.3}),
        ([group("g", probability=0.5), times(2, "g"), times(3, "g", probability=0.5)], {1: 0.5, 2: 0.25, 6: 0.25}),
        ([group("g", apply="one", weights=[1, 3]), times(2, "g"), times(3, "g")], {2: 0.25, 3: 0.75}),
        ([group("g", apply="one"), times(2, "g", when=False), times(3, "g"), times(5, "g")], {3: 0.5, 5: 0.5}),
        (
            [group("g", apply="one"), times(2, "g"), group("pair", group="g"), times(3, "pair"), times(5, "pair")],
            {2: 0.5, 15: 0.5},
        ),
    ],
)
def test_a_group_applies_its_steps_together_or_one_of_them(ones, steps, shares):
    counts = collections.Counter(draws(ones, *steps)[:, 0, 0, 0].tolist())
    assert {factor: count / COUNT for factor, count in counts.items()} == pytest.approx(shares, abs=0.04)


def test_each_channel_has_its_own_draws(ones):
    step = {"op": "scale", "field": "image", "factor": [2, 3], "each": "c", "each_probability": 0.25}
    made = draws(ones, step)
    assert (made == made[:, :1, :1]).all()
    factors = made[:, 0, 0]
    assert (factors != 1).mean(axis=0) == pytest.approx([0.25] * 3, abs=0.04)
    assert np.abs(np.corrcoef(factors.T) - np.eye(3)).max() < 0.1


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([times(2, "g"), group("g")], "no earlier step opens the group `g`"),
        ([group("colour"), times(2, "colur")], "colour"),
        ([group("g"), group("g")], "an earlier group is called `g` too"),
        ([group("g", apply="one", weights=[1, 2]), times(2, "g")], "1 steps, but there are 2 weights"),
        ([group("g", weights=[1]), times(2, "g")], "`weights` are for"),
    ],
)
def test_a_mistake_in_a_group_is_named(ones, tmp_path, steps, cause):
    path = write(tmp_path / "recipe.toml", recipe(*steps, outputs=["image"]).encode())
    assert cause in patchlens("run", ones, "--recipe", path, status=1).stderr
