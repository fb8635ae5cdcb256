"""Random steps, and steps in combination. `tests/common/steps.rs` holds each one alone to its fixtures."""

import collections
import itertools
import json

import numpy as np
import pytest
from conftest import examples, h5_bytes, pack, patchlens, refusal, same, write
from PIL import Image

SHAPE = (9, 12, 14)
IMAGE = np.arange(1, 1 + np.prod(SHAPE), dtype="i2").reshape(SHAPE)


def recipe(*steps, outputs=("image", "mask")):
    tables = (", ".join(f"{key} = {json.dumps(value)}" for key, value in step.items()) for step in steps)
    return f"outputs = {json.dumps(outputs)}\nstep = [{', '.join(f'{{ {table} }}' for table in tables)}]"


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    """Its mask is its image, so the two must stay equal."""
    return write(tmp_path_factory.mktemp("steps") / "set/a.h5", h5_bytes(image=IMAGE, mask=IMAGE)).parent


def draws(volume, step, count=400):
    return examples(
        volume, f"--batch-size={count}", recipe=recipe({"op": "sample_patch", "shape": SHAPE, "count": count}, step)
    )


def random_step(rng, values):
    """A step, and what NumPy makes of `values` with it."""
    lens, axis = np.array(values.shape), int(rng.integers(3))
    match rng.integers(7):
        case 0:
            origin, shape = rng.integers(-2, lens), rng.integers(1, 9, 3)
            box = tuple(slice(start + 9, start + 9 + len_) for start, len_ in zip(origin, shape, strict=True))
            return {"op": "crop", "origin": origin.tolist(), "shape": shape.tolist(), "pad": True}, np.pad(values, 9)[
                box
            ]
        case 1:
            margin, mode = rng.integers(0, 4, 3), str(rng.choice(["edge", "reflect"]))
            return {"op": "pad", "margin": margin.tolist(), "mode": mode}, np.pad(values, np.c_[margin, margin], mode)
        case 2:
            value = int(rng.integers(3))
            return {"op": "pad", "margin": 1, "value": value}, np.pad(values, 1, constant_values=value)
        case 3:
            return {"op": "flip", "axes": axis, "probability": 1}, np.flip(values, axis)
        case 4:
            turns, plane = int(rng.integers(4)), [axis, (axis + 1) % 3]
            return {"op": "quarter_turns", "turns": turns, "plane": plane}, np.rot90(values, turns, plane)
        case 5:
            lens[axis] = rng.integers(1, 20)
            places = Image.fromarray(np.arange(values.shape[axis], dtype="i4")[None]).resize((lens[axis], 1), 0)
            return {"op": "resize", "shape": lens.tolist(), "filter": "nearest"}, values.take(
                np.asarray(places)[0], axis
            )
    return {"op": "remap", "field": "image", "map": [[0, 5], [1, 0]]}, np.select(
        [values == 0, values == 1], [5, 0], values
    ).astype("i2")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_fused_steps_give_what_they_would_one_by_one(volume, device):
    for seed in range(150 if device == "cpu" else 12):
        rng, values, steps = np.random.default_rng(seed), IMAGE, []
        for _ in range(6):
            step, values = random_step(rng, values)
            steps.append(step)
        (got,) = examples(volume, f"--device={device}", recipe=recipe(*steps, outputs=["image"]))
        np.testing.assert_array_equal(got["image"], values, strict=True, err_msg=str(steps))


def test_flips_and_turns_keep_labels_with_their_image_and_to_their_chances(volume):
    flips = draws(volume, {"op": "flip", "axes": "zx", "probability": 0.25})
    seen = collections.Counter(example["image"][0, 0, 0] for example in flips)
    for corner, share in {(0, 0): 9 / 16, (0, -1): 3 / 16, (-1, 0): 3 / 16, (-1, -1): 1 / 16}.items():
        assert seen[IMAGE[corner[0], 0, corner[1]]] / 400 == pytest.approx(share, abs=0.06)
    square = {"op": "sample_patch", "shape": 9, "count": 400}
    turns = examples(volume, "--batch-size=400", recipe=recipe(square, {"op": "quarter_turns", "probability": 0.8}))
    shares = sorted(
        count / 400 for count in collections.Counter(example["image"][0, 0, 0] for example in turns).values()
    )
    assert shares == pytest.approx([0.2, 0.2, 0.2, 0.4], abs=0.06)
    crops = draws(volume, {"op": "crop", "shape": [9, 12, 11], "position": "random"})
    shares = [count / 400 for count in collections.Counter(example["image"][0, 0, 0] for example in crops).values()]
    assert shares == pytest.approx([0.25] * 4, abs=0.06)
    for example in flips + turns + crops:
        same(example["image"], example["mask"])


def test_an_affine_moves_labels_with_their_image_and_never_blends_them(volume):
    made = draws(
        volume, {"op": "affine", "rotate": [-30, 30], "scale": [0.9, 1.2], "shift": [-1, 1], "probability": 0.7}, 200
    )
    assert np.mean([np.array_equal(example["image"], IMAGE) for example in made]) == pytest.approx(0.3, abs=0.08)
    for example in made:
        assert (example["image"].dtype, example["mask"].dtype) == ("f4", "i2")
        # The image is linear in its indices, so the nearest voxel is within half a step along each axis.
        middle = (slice(3, 6), slice(4, 8), slice(5, 9))
        assert np.abs(example["image"][middle] - example["mask"][middle]).max() <= (168 + 14 + 1) / 2 + 0.1


def test_noise_is_gaussian_and_numbers_are_drawn_from_their_ranges(volume):
    noises = np.array(
        [
            example["image"] - IMAGE
            for example in draws(volume, {"op": "noise", "field": "image", "std": 3, "probability": 0.5}, 200)
        ]
    )
    noisy = noises[noises.any((1, 2, 3))] / 3
    assert len(noisy) == pytest.approx(100, abs=20)
    assert [np.mean(noisy**power) for power in (1, 2, 3, 4)] == pytest.approx([0, 1, 0, 3], abs=0.06)
    assert abs(np.mean(noisy[..., 1:] * noisy[..., :-1])) + abs(np.mean(noisy[1:] * noisy[:-1])) < 0.02
    factors = [
        example["image"][0, 0, 0] for example in draws(volume, {"op": "scale", "field": "image", "factor": [2, 4]})
    ]
    assert np.percentile(factors, [0, 25, 50, 100]) == pytest.approx([2, 2.5, 3, 4], abs=0.15)


def test_foreground_patches_are_centred_on_labelled_voxels(tmp_path):
    mask = np.zeros((40, 50, 60, 2), "u1")
    mask[20, 30, 40, 1] = mask[1, 49, 10, 0] = 1
    write(tmp_path / "set/a.h5", h5_bytes(image=np.zeros(mask.shape[:3]), mask=mask))
    write(tmp_path / "set/b.h5", h5_bytes(image=np.zeros(mask.shape[:3]), mask=0 * mask))
    step = {"op": "sample_patch", "shape": 6, "position": "foreground", "foreground": 0.6, "count": 300}
    made = examples(pack(tmp_path / "set"), "--batch-size=300", recipe=recipe(step, outputs=["origin"]))
    origins = collections.Counter(tuple(example["origin"].tolist()) for example in made[:300])
    assert [origins[17, 27, 37], origins[0, 44, 7]] == pytest.approx([90, 90], abs=22)
    assert len({tuple(example["origin"]) for example in made[300:]}) > 290


def test_a_grid_of_patches_covers_each_sample_whatever_its_size(tmp_path):
    for name, values in {"a": IMAGE, "b": IMAGE[:6, :7, :6]}.items():
        write(tmp_path / f"{name}.h5", h5_bytes(image=values))
    text = recipe({"op": "sample_patch", "shape": 6, "position": "grid"}, outputs=["image", "origin"])
    expected = [("a", *origin) for origin in itertools.product([0, 3], [0, 6], [0, 6, 8])] + [
        ("b", 0, 0, 0),
        ("b", 0, 1, 0),
    ]
    in_order, shuffled = examples(tmp_path, recipe=text), examples(tmp_path, "--shuffle", "--batch-size=5", recipe=text)
    assert [(example["id"], *example["origin"]) for example in in_order] == expected
    assert sorted((example["id"], *example["origin"]) for example in shuffled) == expected
    for example in shuffled:
        same(example["image"], IMAGE[tuple(slice(start, start + 6) for start in example["origin"])])


def test_a_step_that_leaves_the_labels_behind_is_noted(volume, tmp_path):
    path = write(tmp_path / "recipe.toml", recipe({"op": "flip", "field": "image"}))
    assert "step 1 moves only one of `image` and `mask`" in patchlens("run", volume, "--recipe", path).stderr


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"op": "resize"}, "`resize` needs either `shape` or `short_side`"),
        ({"op": "resize", "shape": [3, 4]}, "has 3 spatial axes, but `shape` has 2"),
        ({"op": "resize", "shape": 100000}, "more than the limit"),
        ({"op": "resample", "spacing": 1}, "the spacing of `image` is unknown"),
        ({"op": "crop", "shape": 10}, "the box 10×10×10 at [0, 1, 2] does not fit `image`, which is 9×12×14"),
        ({"op": "pad", "margin": 1, "value": 0.5}, "is int16, which cannot hold 0.5"),
        ({"op": "flip", "axes": "c"}, "those of `image` are zyx"),
        ({"op": "affine", "rotate": [5, -5]}, "expected a number or [low, high]"),
        ({"op": "noise", "field": "mask", "std": 1}, "`mask` is labels"),
        ({"op": "one_hot", "field": "mask", "classes": 4}, "`mask` holds the id 4, which has no channel"),
        ({"op": "cast", "field": "mask", "dtype": "uint8"}, "`mask` holds the id 256, which uint8 would change"),
        ({"op": "normalise", "field": "image", "mean": [1, 2]}, "does not fit a list of 2 numbers"),
        ({"op": "reshape", "field": "image", "shape": [0, -1, -1]}, "is 9×12×14, which cannot become"),
        ({"op": "copy", "field": "image{level}", "into": "a"}, "unknown parameter `level`"),
        ({"op": "encode_column", "column": "site", "into": "a"}, "unknown column `site`"),
    ],
)
def test_a_step_that_cannot_work_says_why(volume, tmp_path, step, message):
    assert message in refusal("run", volume, "--recipe", write(tmp_path / "recipe.toml", recipe(step)))


def test_a_pair_is_not_swapped_away_from_a_field_without_a_twin(tmp_path):
    write(tmp_path / "set/a.h5", h5_bytes(rgb_left=IMAGE[0], rgb_right=IMAGE[1], seg_left=IMAGE[:3].transpose(1, 2, 0)))
    path = write(tmp_path / "recipe.toml", 'step = [{ op = "flip" }]')
    assert "`seg_left` has no twin" in refusal("run", tmp_path / "set", "--recipe", path)
    patchlens("run", tmp_path / "set", "--recipe", path, "--set=1.swap=false")


@pytest.mark.parametrize("before", [[], [{"op": "one_hot", "field": "mask", "classes": 2}]])
def test_background_and_ignored_labels_are_not_foreground(tmp_path, before):
    mask = np.zeros((20, 20), "u1")
    mask[:10], mask[15, 15] = 255, 1
    write(tmp_path / "a.h5", h5_bytes(mask=mask))
    write(tmp_path / "dataset.toml", 'fields.mask = { files = "{id}.h5", role = "labels", invalid = 255 }')
    step = {"op": "sample_patch", "shape": 2, "position": "foreground", "foreground": 1, "count": 20}
    made = examples(tmp_path, recipe=recipe(*before, step, outputs=["origin"]))
    assert {tuple(example["origin"].tolist()) for example in made} == {(14, 14)}


def test_the_patches_of_a_grid_share_the_draws_before_it(volume):
    steps = {"op": "quarter_turns", "plane": "yx"}, {"op": "sample_patch", "shape": 5, "position": "grid"}
    for seed in range(4):
        made = examples(volume, f"--seed={seed}", recipe=recipe(*steps))
        same(np.unique([example["image"] for example in made]), IMAGE.ravel())


def test_labels_are_padded_with_their_invalid_value_in_a_batch(tmp_path):
    for name, width in (("a", 2), ("b", 3)):
        write(tmp_path / f"{name}.h5", h5_bytes(mask=np.ones((1, width), "u1")))
    write(tmp_path / "dataset.toml", 'fields.mask = { files = "{id}.h5", role = "labels", invalid = 255 }')
    made = examples(tmp_path, "--batch-size=2", recipe='collate = [{ op = "pad", field = "mask" }]')
    assert made[0]["mask"].tolist() == [[1, 1, 255]]
