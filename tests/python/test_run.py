"""Batches against NumPy and SciPy, on both devices."""

import json
import re

import numpy as np
import pytest
from conftest import ROOT, examples, pack, patchlens, write_h5
from scipy import ndimage

DEVICES = ["cpu", "gpu"]


def box(origin, shape):
    return tuple(slice(start, start + len_) for start, len_ in zip(origin, shape, strict=True))


def normalised(patch, clip=0.01):
    clipped = np.minimum(patch, np.float32(clip)).astype("f8")
    return (clipped - patch.mean(dtype="f8")) / clipped.std()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("encoding", ["any", "labels", "channels"])
@pytest.mark.parametrize("centre_slice", [False, True])
def test_volume_patches(knees, device, encoding, centre_slice):
    store, samples = knees
    shape = (37, 40, 40)
    params = {"shape": list(shape), "position": "uniform", "count": 2, "mask": encoding, "centre_slice": centre_slice}
    made = examples(store, "--device", device, "--batch-size", 4, **params)
    assert [example["id"] for example in made] == [name for name in samples for _ in range(2)]
    for got in made:
        image, mask = (values[box(got["origin"], shape)] for values in samples[got["id"]])
        ids = np.where(mask.any(-1), mask.argmax(-1) + 1, 0)[..., None]
        mask = {"any": ids > 0, "labels": ids, "channels": mask}[encoding]
        np.testing.assert_allclose(got["image"], normalised(image)[..., None], atol=2e-5)
        np.testing.assert_array_equal(got["mask"], (mask[:, :, 19] if centre_slice else mask).astype("f4"), strict=True)
        position = [2 * (got["origin"][0] / 33 - 0.5), 2 * (got["origin"][1] / 40 - 0.5), 0]
        np.testing.assert_array_equal(got["position"], np.float32(position), strict=True)
        assert (got["image"].dtype, got["origin"].dtype) == (np.float32, np.int64)


def test_positions_follow_their_distributions(knees):
    store, _ = knees
    last, centre = np.array([66, 75, 34]), np.array([33, 37, 17])

    def origins(position):
        params = {"shape": [4, 5, 6], "position": position, "count": 4000, "skip_empty": False}
        return np.array([one["origin"] for one in examples(store, "--where=id=valid_1", "--batch-size=4000", **params)])

    rng = np.random.default_rng(0)
    assert (origins("centre") == centre).all()
    expected = {"uniform": rng.uniform(0, last, (99999, 3)), "normal": rng.normal(centre, centre // 4, (99999, 3))}
    for position, reals in expected.items():
        got, want = origins(position), np.rint(np.clip(reals, 0, last))
        gaps = [np.abs((got <= n).mean(0) - (want <= n).mean(0)).max() for n in range(-1, 77)]
        assert max(gaps) < 0.03
        assert np.abs(np.corrcoef(got.T) - np.eye(3)).max() < 0.06


def test_an_empty_mask_is_redrawn_twice(knees):
    def empty_share(skip_empty):
        made = examples(knees[0], "--batch-size=999", shape=12, position="uniform", count=600, skip_empty=skip_empty)
        return np.mean([not example["mask"].any() for example in made])

    once = empty_share(False)
    assert 0.4 < once < 0.9
    assert empty_share(True) == pytest.approx(once**3, abs=0.04)


def test_an_example_depends_only_on_its_address(knees):
    def origins(*flags):
        made = examples(knees[0], *flags, shape=9, position="uniform", count=4)
        return [(str(example["id"]), *example["origin"], example["image"].tobytes()) for example in made]

    plain, shuffled = origins("--seed=3"), origins("--seed=3", "--shuffle", "--threads=3", "--batch-size=5")
    assert shuffled != plain
    assert sorted(shuffled) == sorted(plain)
    assert origins("--seed=3", "--where=split=valid") == plain[8:]
    assert origins("--seed=3", "--limit=5") == plain[:5]
    assert not set(plain) & {*origins("--seed=4"), *origins("--seed=3", "--epoch=1")}


@pytest.mark.parametrize("device", DEVICES)
def test_a_large_patch_is_padded_and_a_constant_one_is_zeros(tmp_path, device):
    ids = np.arange(5 * 6 * 7).reshape(5, 6, 7)
    store = pack(write_h5(tmp_path / "a.h5", raw=np.full(ids.shape, 300, "u2"), label=ids))
    (got,) = examples(store, "--device", device, shape=[8, 4, 9], pad=True, mask="labels", normalise=False, clip="inf")
    assert got["origin"].tolist() == [-1, 1, -1]
    np.testing.assert_array_equal(got["mask"][..., 0], np.pad(ids[:, 1:5], [(1, 2), (0, 0), (1, 1)]))
    assert got["image"].sum() == 300 * 5 * 4 * 7
    (got,) = examples(store, "--device", device, shape=4)
    assert not got["image"].any()


@pytest.mark.parametrize("device", DEVICES)
def test_rotation_is_rigid_in_space_and_keeps_labels_aligned(tmp_path, device):
    rng, spacing = np.random.default_rng(1), np.array([0.5, 0.6, 1.5])
    noise, ids = rng.random((60, 50, 30), "f4"), rng.integers(0, 5, (60, 50, 30), "u1")
    # Interpolating ramps tells where each voxel came from.
    write_h5(tmp_path / "set/a.h5", image=np.stack([*np.indices(noise.shape, "f4"), noise]), mask=ids)
    layout = '[fields.{0}]\nfiles = "{{id}}.h5"\npath = "{0}"\naxes = "{1}"\nrole = "{2}"\nspacing = [0.5, 0.6, 1.5]\n'
    (tmp_path / "set/dataset.toml").write_text(
        layout.format("image", "cxyz", "image") + layout.format("mask", "xyz", "labels")
    )
    params = {"shape": [14, 13, 6], "rotate": 30, "count": 20, "mask": "labels", "clip": "inf", "normalise": False}
    angles = []
    for got in examples(pack(tmp_path / "set"), "--device", device, **params):
        places = np.moveaxis(got["image"][..., :3], -1, 0).astype("f8")
        np.testing.assert_allclose(places.mean((1, 2, 3)), got["origin"] + [6.5, 6, 2.5], atol=1e-3)
        steps = np.stack([np.diff(places, axis=axis).mean((1, 2, 3)) for axis in (1, 2, 3)], 1)
        rotation = steps * spacing[:, None] / spacing
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-4)
        angles.append(np.degrees(np.arccos(min(1, (np.trace(rotation) - 1) / 2))))
        np.testing.assert_allclose(got["image"][..., 3], ndimage.map_coordinates(noise, places, order=1), atol=1e-4)
        is_clear = (np.abs(places % 1 - 0.5) > 1e-3).all(0)
        assert (got["mask"][..., 0] == ndimage.map_coordinates(ids, places, order=0))[is_clear].all()
    assert 20 < max(angles) <= 30.01


def random_step(rng, values, axes):
    """A step that fits `values`, and NumPy's result of it with the axes that are left."""
    space = [n for n, letter in enumerate(axes) if letter != "c"]
    lens = np.array(values.shape)[space]
    match rng.choice(["sample_patch", "sample_patch", "slice", "clip", "normalise", "pool", "channels_last", "any"]):
        case "sample_patch" if space:
            shape, origin = rng.integers(1, lens + 2), rng.integers(-2, lens // 2 + 1)
            cut = np.pad(values, [(0, 0) if letter == "c" else (2, 99) for letter in axes])
            for axis, start, len_ in zip(space, origin, shape, strict=True):
                cut = cut.take(range(start + 2, start + 2 + len_), axis)
            return {"op": "sample_patch", "shape": shape.tolist(), "origin": origin.tolist(), "pad": True}, cut, axes
        case "slice" if axes:
            axis = int(rng.integers(len(axes)))
            index = int(rng.integers(-values.shape[axis], values.shape[axis]))
            return (
                {"op": "slice", "axis": axes[axis], "index": index},
                values.take(index, axis),
                axes.replace(axes[axis], ""),
            )
        case "any" if len(axes) > 2:
            axis = int(rng.integers(len(axes)))
            return {"op": "any", "axis": axis}, values.any(axis).astype("f8"), axes.replace(axes[axis], "")
        case "normalise":
            return {"op": "normalise", "mean": 0.25, "std": 2}, (values - 0.25) / 2, axes
        case "pool" if space and lens.min() >= 2:
            for axis in space:
                values = np.maximum(*(values.take(range(n, values.shape[axis] // 2 * 2, 2), axis) for n in (0, 1)))
            return {"op": "pool", "mode": "max", "size": 2}, values, axes
        case "channels_last":
            moved = np.moveaxis(values, axes.index("c"), -1) if "c" in axes else values[..., None]
            return {"op": "channels_last"}, moved, axes.replace("c", "") + "c"
    return {"op": "clip", "min": 1, "max": 40}, np.clip(values, 1, 40), axes


@pytest.mark.parametrize("device", DEVICES)
def test_any_sequence_of_steps_is_what_numpy_gives(tmp_path, device):
    """The planner reorders and fuses steps, and none of that may show."""
    rng = np.random.default_rng(5)
    source = (rng.integers(-9, 60, (3, 7, 36, 9)) * (rng.random((3, 7, 36, 9)) < 0.3)).astype("i2")
    names = [f"f{n}" for n in range(40)]
    write_h5(tmp_path / "set/a.h5", data=source)
    (tmp_path / "set/dataset.toml").write_text(
        "".join(f'[fields.{name}]\nfiles = "{{id}}.h5"\npath = "data"\n' for name in names)
    )
    store = pack(tmp_path / "set")
    for _ in range(4):
        lines, expected = [], {}
        for name in names:
            values, axes = source.astype("f8"), "czyx"
            for _ in range(rng.integers(1, 7)):
                step, values, axes = random_step(rng, np.asarray(values), axes)
                lines += [
                    "[[step]]",
                    f'field = "{name}"',
                    *(f"{key} = {json.dumps(value)}" for key, value in step.items()),
                ]
            expected[name] = values
        (tmp_path / "recipe.toml").write_text("\n".join(lines))
        (got,) = examples(store, "--device", device, recipe=tmp_path / "recipe.toml")
        for name, values in expected.items():
            np.testing.assert_array_equal(got[name].astype("f8"), values, err_msg=name, strict=True)


def test_fields_with_other_names_stand_in_by_their_role(tmp_path):
    ids = np.arange(64).reshape(4, 4, 4) % 3
    write_h5(tmp_path / "set/a.h5", ct=ids + 0.5, organs=ids)
    fields = "".join(
        f'[fields.{name}]\nfiles = "{{id}}.h5"\npath = "{name}"\naxes = "zyx"\n' for name in ("ct", "organs")
    )
    (tmp_path / "set/dataset.toml").write_text(fields + 'role = "labels"\nclasses = ["liver", "spleen"]')
    (got,) = examples(tmp_path / "set", shape=4, mask="channels", clip="inf", normalise=False)
    np.testing.assert_array_equal(got["mask"], np.stack([ids == 1, ids == 2], -1))
    np.testing.assert_array_equal(got["image"][..., 0], ids + 0.5)


def test_a_dataset_without_labels_gives_no_mask(tmp_path):
    (got,) = examples(pack(write_h5(tmp_path / "a.h5", volume=np.ones((9, 9, 9)))), shape=5)
    assert list(got) == ["id", "image", "origin", "position"]


def test_without_an_output_the_steps_are_timed(knees):
    printed = patchlens("run", knees[0], "--recipe", "volume-patches", "--set", "shape=8").stdout
    assert re.match(r"3 examples in 3 batches in .* examples a second", printed)
    assert "read image" in printed
    assert "5 clip + 6 normalise" in printed


def test_the_recipe_in_the_docs_runs(knees, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        re.search(r"```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)[1]
    )
    got = examples(knees[0], recipe=tmp_path / "recipe.toml")[0]
    np.testing.assert_allclose(
        got["image"], normalised(knees[1]["train_2"][0][box(got["origin"], (32, 32, 8))], np.inf), atol=1e-5
    )


@pytest.mark.parametrize("dtype", ["u1", "?", "f4"])
def test_labels_follow_their_image_in_axis_order_and_spacing(tmp_path, dtype):
    ids = np.random.default_rng(0).integers(0, 2, (12, 14, 16))
    write_h5(tmp_path / "set/a.h5", image=ids * 1.0, mask=ids.T.astype(dtype))
    field = '[fields.{0}]\nfiles = "{{id}}.h5"\npath = "{0}"\naxes = "{1}"\n{2}\n'
    layout = field.format("image", "zyx", "spacing = [5, 2, 1]") + field.format("mask", "xyz", 'role = "labels"')
    (tmp_path / "set/dataset.toml").write_text(layout)
    store = pack(tmp_path / "set")
    described = json.loads(patchlens("info", store, "--json").stdout)
    assert (described["fields"]["mask"]["forms"][0]["spacing"], described["notes"]) == ([1, 2, 5], [])

    (got,) = examples(store, shape=8, clip="inf", normalise=False, centre_slice=True)
    np.testing.assert_array_equal(got["mask"], got["image"][:, :, 3])
    settings = {"shape": 8, "rotate": 40, "clip": "inf", "1.fields": '["mask", "image"]'}
    packed, in_place = (examples(source, **settings)[0] for source in (store, tmp_path / "set"))
    assert all(np.array_equal(packed[key], in_place[key]) for key in packed)


def test_a_ruined_image_and_an_unused_array_are_noted(tmp_path):
    values = 500 + np.arange(512.0).reshape(8, 8, 8)
    write_h5(tmp_path / "a.h5", raw=values, annotation=values)
    write_h5(tmp_path / "b.h5", raw=np.where(values == 700, np.nan, values))
    notes = patchlens("run", tmp_path, "--recipe", "volume-patches", "--set", "shape=8").stderr
    for part in ("from a, `image` is all zeros", "from b, `image` is all NaN", "no field uses /annotation, in a"):
        assert part in notes
