"""Patches balanced over classes, statistics within a mask, regions, each slice as an example, and subsets of bags."""

import collections
import itertools
import json

import nibabel
import numpy as np
import patchlens as package
import pytest
from conftest import examples, pack, patchlens, refusal, same, write
from PIL import Image
from test_dataset_json import MASK, write_nnunet

# Large enough to have facts, and for a survey to have several blocks.
LARGE = (139, 131, 122)
IGNORED = 200

LAYOUT = f"""
[fields]
image = {{ files = "{{id}}.image.npy", axes = "cxyz", spacing = [1, 1, 2], invalid = -999 }}
ids = {{ files = "{{id}}.ids.npy", axes = "xyz", spacing = [1, 1, 2], role = "labels", invalid = {IGNORED} }}
floats = {{ files = "{{id}}.floats.npy", axes = "xyz", role = "labels", invalid = {IGNORED} }}
hot = {{ files = "{{id}}.hot.npy", axes = "xyzc", role = "labels", classes = ["a", "b", "c", "d"] }}
full = {{ files = "{{id}}.full.npy", axes = "cxyz", role = "labels", classes = ["background", "a", "b", "c", "d"] }}
"""


def step(op, **arguments):
    return f'[[step]]\nop = "{op}"\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in arguments.items())


def recipe(*steps, outputs):
    return f"version = 1\noutputs = {json.dumps(outputs)}\n" + "".join(steps)


def write_sample(folder, shape):
    """Class 1 is large, 2 is a thin sheet, 3 is absent, 4 is two voxels, and much is ignored."""
    rng = np.random.default_rng(0)
    ids = np.zeros(shape, "u1")
    ids[3:-9, 2:-7, 5:] = rng.random(ids[3:-9, 2:-7, 5:].shape) < 0.7
    ids[1:, -3, :-1] = 2
    ids[0, 0, 0] = ids[-1, -2, 3] = 4
    ids[-6:-2] = IGNORED
    image = rng.integers(1, 900, (2, *shape), "i2") + np.int16(500) * (ids == 1)
    image[0, :, :4] = image[1, :5] = 0
    image[:, ::7, 3::5] = -999
    full = (ids == np.arange(5)[:, None, None, None]).astype("u1")
    arrays = {"image": image, "ids": ids, "floats": np.where(ids == IGNORED, IGNORED, ids * 1.004).astype("f4")}
    arrays |= {"full": full, "hot": np.ascontiguousarray(np.moveaxis(full[1:], 0, -1))}
    write(folder / "dataset.toml", LAYOUT)
    for name, values in arrays.items():
        np.save(folder / f"a.{name}.npy", values)
    return arrays


Sample = collections.namedtuple("Sample", "arrays files store")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "files"
    return Sample(write_sample(folder, (37, 20, 18)), folder, pack(folder))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large") / "files"
    return Sample(write_sample(folder, LARGE), folder, pack(folder))


@pytest.fixture(params=["small", "large"])
def sample(request):
    return request.getfixturevalue(request.param)


def drawn(sample, text):
    """The examples, which must have the same bytes from the files and from the store."""
    direct, stored = (examples(source, recipe=text) for source in (sample.files, sample.store))
    for ours, theirs in zip(direct, stored, strict=True):
        for name in ours:
            assert ours[name].tobytes() == theirs[name].tobytes(), name
    return direct


def voxel_draws(name, count, **arguments):
    return step("sample_patch", fields=[name], shape=1, position="foreground", count=count, **arguments)


def origins(made):
    return np.array([example["origin"] for example in made])


def voxels_of(source, name, count, *first_steps, **arguments):
    """The voxels on which patches are centred, as an index for NumPy."""
    text = recipe(*first_steps, voxel_draws(name, count, **arguments), outputs=["origin"])
    return tuple(origins(examples(source, "--batch-size", count, recipe=text)).T)


def assert_shares(values, expected):
    counts = collections.Counter(np.asarray(values).tolist())
    assert counts.keys() == expected.keys()
    for key, share in expected.items():
        assert abs(counts[key] - share * len(values)) < 4 * np.sqrt(share * (1 - share) * len(values)) + 1e-9, counts


def test_a_balanced_patch_draws_a_class_that_is_there_and_then_any_of_its_voxels(small):
    ids = small.arrays["ids"]
    voxels = voxels_of(small.files, "ids", 600, balance=True)
    assert_shares(ids[voxels], {1: 1 / 3, 2: 1 / 3, 4: 1 / 3})
    assert_shares(voxels[0][ids[voxels] == 4], {0: 0.5, 36: 0.5})
    everywhere = np.nonzero(ids == 1)
    for ours, theirs in zip(voxels, everywhere, strict=True):
        is_low = theirs < 10
        assert_shares(ours[ids[voxels] == 1] < 10, {True: is_low.mean(), False: 1 - is_low.mean()})


def test_weights_may_name_the_background_and_absent_classes_and_leave_out_later_ones(small):
    ids = small.arrays["ids"]
    assert_shares(ids[voxels_of(small.files, "ids", 400, class_weights=[1, 0, 3, 50])], {0: 0.25, 2: 0.75})
    assert_shares(ids[voxels_of(small.files, "ids", 20, class_weights=[0, 0, 1] + [0] * 197 + [9])], {2: 1})
    uniform = voxels_of(small.files, "ids", 20, foreground=0)
    same(voxels_of(small.files, "ids", 20, class_weights=[0, 0, 0, 1]), uniform)


def test_every_encoding_and_storage_gives_the_same_voxels(sample):
    balanced = voxels_of(sample.files, "ids", 16, balance=True)
    assert set(sample.arrays["ids"][balanced]) == {1, 2, 4}
    for name in ("floats", "hot"):
        same(voxels_of(sample.store, name, 16, balance=True), balanced)
    # The ignored voxels set no channel, and are not the background where that has a channel of its own.
    weights = [3, 1, 1, 1, 1]
    weighted = voxels_of(sample.store, "ids", 16, class_weights=weights)
    same(voxels_of(sample.files, "full", 16, class_weights=weights), weighted)
    assert not sample.arrays["hot"][voxels_of(sample.files, "hot", 16, class_weights=[1])].any()


@pytest.mark.parametrize("seed", range(3))
def test_a_surveyed_mask_in_any_orientation_gives_the_voxels_of_one_that_is_stored_so(large, tmp_path, seed):
    rng = np.random.default_rng(seed)
    name = ["ids", "full", "ids"][seed]
    flipped, order = rng.permutation(3)[: 1 + seed].tolist(), [[2, 0, 1], [1, 2, 0], [0, 2, 1]][seed]
    letters = "".join("xyz"[axis] for axis in order) + ("c" if name == "full" else "")
    steps = step("resample", fields=[name], spacing=[1.1, 0.9, 2.3]) if seed == 2 else ""
    steps += step("flip", fields=[name], axes=flipped, probability=1) + step("transpose", field=name, order=letters)
    made = drawn(large, recipe(steps, voxel_draws(name, 12, balance=True), outputs=["origin"]))

    ids = np.flip(large.arrays["ids"], flipped).transpose(order)
    if seed == 2:
        ids = examples(large.store, recipe=recipe(steps, outputs=["ids"]))[0]["ids"]
    write(tmp_path / "dataset.toml", LAYOUT.split("image =")[0] + LAYOUT.splitlines()[3])
    np.save(tmp_path / "a.ids.npy", ids)
    # A random step leaves the mask no facts, so that it is counted whole.
    unchanged = step("crop", fields=["ids"], shape=ids.shape, position="random")
    same(origins(made).T, voxels_of(tmp_path, "ids", 12, unchanged, balance=True))


def test_a_class_within_another_is_drawn_too(small):
    regions = step("regions", field="ids", ids=[[1, 2, 4], [4]], invalid_channel=False)
    assert set(small.arrays["ids"][voxels_of(small.files, "ids", 20, regions, class_weights=[0, 0, 1])]) == {4}


def test_colours_of_a_picture_are_balanced_once_they_have_names(tmp_path):
    ids = np.zeros((90, 150), "u1")
    ids[10:80, :100], ids[85, 140:], ids[:4] = 1, 2, 3
    Image.fromarray(np.uint8([[0, 0, 0], [128, 64, 128], [0, 10, 142], [9, 200, 90]])[ids]).save(tmp_path / "a.png")
    layout = '[fields.mask]\nfiles = "{id}.png"\nrole = "labels"\n'
    write(tmp_path / "dataset.toml", layout)
    recipe_file = write(tmp_path / "recipe.toml", recipe(voxel_draws("mask", 1, balance=True), outputs=["mask"]))
    assert "holds colours, which have no ids" in refusal("run", tmp_path, "--recipe", recipe_file)
    colours = 'invalid = 255\ncolours = { road = "#804080", car = "#000a8e", ignore = "#09c85a" }'
    write(tmp_path / "dataset.toml", layout + colours)
    assert_shares(ids[voxels_of(tmp_path, "mask", 100, balance=True)], {1: 0.5, 2: 0.5})


def test_a_foreground_patch_is_uniform_only_if_the_absent_labels_are_optional(tmp_path):
    write(tmp_path / "dataset.toml", '[fields.image]\nfiles = "{id}.npy"\naxes = "xyz"')
    np.save(tmp_path / "a.npy", np.ones((9, 8, 7), "f4"))

    def text(position, fields):
        patch = step("sample_patch", fields=fields, shape=2, position=position, balance=True, count=5)
        return 'optional = ["mask"]\n' + recipe(patch, outputs=["origin"])

    both = ["image", "mask"]
    same(*(origins(examples(tmp_path, recipe=text(position, both))) for position in ("foreground", "uniform")))
    recipe_file = write(tmp_path / "recipe.toml", text("foreground", ["image"]))
    assert "needs a field of labels" in refusal("run", tmp_path, "--recipe", recipe_file)


def normalised(image, is_measured, axes):
    valid = np.where(image == -999, np.nan, image)
    measured = np.where(is_measured, valid, np.nan)
    result = (valid - np.nanmean(measured, axes, keepdims=True)) / np.nanstd(measured, axes, keepdims=True)
    return np.where(image == -999, -999, result)


def assert_patches_of(whole, sample, *steps):
    patch = step("sample_patch", fields=["image"], shape=17, origin=[2, 1, 0])
    (example,) = drawn(sample, recipe(*steps, patch, outputs=["image"]))
    np.testing.assert_allclose(example["image"], whole[:, 2:19, 1:18, :17], 1e-6, 1e-6)


@pytest.mark.parametrize(("mask", "each"), [("ids", {}), ("full", {"each": "c"})])
def test_statistics_within_a_mask_leave_out_its_background_and_what_is_ignored(sample, mask, each):
    image, ids = (sample.arrays[name][..., ::-1, :] for name in ("image", "ids"))
    whole = normalised(image, (ids > 0) & (ids != IGNORED), (1, 2, 3) if each else None)
    steps = step("flip", fields=["image", mask], axes="y", probability=1)
    steps += step("transpose", field=mask, order="zxy" + ("c" if mask == "full" else ""))
    assert_patches_of(whole, sample, steps, step("normalise", field="image", within=mask, **each))


def test_zeros_stay_out_of_each_channels_statistics_and_stay_zero(sample):
    image = sample.arrays["image"]
    whole = np.where(image == 0, 0, normalised(image, image != 0, (1, 2, 3)))
    assert_patches_of(whole, sample, step("normalise", field="image", non_zero=True, each="c"))


def test_a_measurement_may_leave_out_both_zeros_and_what_is_outside_a_mask(sample):
    image = sample.arrays["image"]
    whole = normalised(image, (image != 0) & sample.arrays["hot"].any(-1), None)
    steps = step("measure", field="image", name="tissue", within="hot", non_zero=True)
    assert_patches_of(whole, sample, steps, step("normalise", field="image", mean="tissue", std="tissue"))


def test_where_a_mask_is_empty_all_is_measured_with_a_note(small, tmp_path):
    # The first slice's mask is a single voxel, which has no spread.
    image, ids = small.arrays["image"][:, 1:], small.arrays["ids"][1:]
    mask = (ids > 0) & (ids != IGNORED)
    is_empty = ~mask.any((1, 2), keepdims=True)
    assert is_empty.any()
    text = recipe(step("normalise", field="image", within="ids", each="x"), outputs=["image"])
    (example,) = examples(small.files, recipe=text)
    np.testing.assert_allclose(example["image"][:, 1:], normalised(image, mask | is_empty, (0, 2, 3)), 1e-6, 1e-6)
    done = patchlens("run", small.files, "--recipe", write(tmp_path / "recipe.toml", text))
    assert "where `ids` holds nothing to measure" in done.stderr


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_an_image_of_zeros_has_no_statistics_and_stays_zeros(tmp_path, device):
    write(tmp_path / "dataset.toml", '[fields.image]\nfiles = "{id}.npy"\naxes = "yx"')
    np.save(tmp_path / "a.npy", np.zeros((4, 5), "f4"))
    steps = step("normalise", field="image", non_zero=True, into="own")
    steps += step("measure", field="image", name="none", non_zero=True)
    steps += step("normalise", field="image", mean="none", std="none")
    (example,) = examples(tmp_path, "--device", device, recipe=recipe(steps, outputs=["image", "own"]))
    for name in ("image", "own"):
        same(example[name], np.zeros((4, 5), "f4"))


def test_regions_come_from_dataset_json_and_mark_what_is_ignored(tmp_path):
    labels = {"background": 0, "whole": [1, 4], "core": 4, "ignore": 5}
    files = write_nnunet(tmp_path / "set", {"labels": labels})
    text = recipe(step("regions", field="mask"), step("channels_first", field="mask"), outputs=["mask"])
    (example,) = drawn(Sample(None, files, pack(files)), text)
    same(example["mask"], np.stack([np.isin(MASK, ids) for ids in ([1, 4], [4], [5])]).astype("f4"))

    changed = recipe(step("remap", field="mask", map=[[4, 1]]), step("regions", field="mask"), outputs=["mask"])
    assert "list the regions as `ids`" in refusal("run", files, "--recipe", write(tmp_path / "recipe.toml", changed))


def test_regions_of_a_large_mask_are_cut_like_any_other_field(large):
    steps = step("regions", field="floats", ids=[[1, 2], 2])
    steps += step("sample_patch", fields=["floats"], shape=9, origin=[127, 121, 0])
    (example,) = drawn(large, recipe(steps, outputs=["floats"]))
    ids = large.arrays["ids"][127:136, 121:130, :9]
    same(example["floats"], np.stack([np.isin(ids, region) for region in ([1, 2], [2], [IGNORED])], -1).astype("f4"))


@pytest.mark.parametrize("axis", range(3))
def test_each_slice_of_each_sample_is_an_example_with_its_place(tmp_path, axis):
    affine = np.array([[0, -2, 0, 9], [1.5, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1]])
    volumes = {id_: np.random.default_rng(0).random(shape, "f4") for id_, shape in [("a", (4, 5, 3)), ("b", (2, 3, 6))]}
    for id_, volume in volumes.items():
        for kind, values in [("imagesTr", volume), ("labelsTr", np.uint8(volume > 0.5))]:
            nibabel.save(nibabel.Nifti1Image(values, affine), write(tmp_path / kind / f"{id_}.nii", b""))
    steps = step("flip", axes="xyz", probability=1), step("each_slice", axis="xyz"[axis])
    dataset = package.Dataset(tmp_path, recipe(*steps, outputs=["image", "mask", "slice_index", "affine"]))
    slices = [(id_, index) for id_, volume in volumes.items() for index in range(volume.shape[axis])]
    assert len(dataset) == len(slices)
    for number, (id_, index) in enumerate(slices):
        example = dataset[number]
        assert (example["id"], example["slice_index"]) == (id_, index)
        same(example["image"], np.flip(volumes[id_]).take(index, axis))
        same(example["mask"], np.uint8(example["image"] > 0.5))
        pixels = np.argwhere(np.ones_like(example["image"]))
        places = nibabel.affines.apply_affine(example["affine"], np.pad(pixels, [(0, 0), (0, 1)]))
        voxels = np.rint(nibabel.affines.apply_affine(np.linalg.inv(affine), places)).astype(int)
        same(volumes[id_][tuple(voxels.T)], example["image"].ravel())


def test_a_subset_keeps_rows_together_and_in_order_with_every_set_as_likely(tmp_path):
    fields = (f'[fields.{name}]\nfiles = "{{id}}.{name}.npy"\nrole = "array"\n' for name in ("features", "coords"))
    write(tmp_path / "dataset.toml", "".join(fields))
    features = np.random.default_rng(0).random((5, 3), "f4")
    for id_, rows in [("long", 5), ("short", 2), ("void", 0)]:
        np.save(tmp_path / f"{id_}.features.npy", features[:rows])
        np.save(tmp_path / f"{id_}.coords.npy", np.arange(2 * rows).reshape(rows, 2))
    both = ["features", "coords"]
    dataset = package.Dataset(tmp_path, recipe(step("subset", fields=both, size=3), outputs=both))
    subsets = []
    for epoch in range(400):
        dataset.set_epoch(epoch)
        example = dataset[0]
        rows = example["coords"][:, 0] // 2
        same(example["features"], features[rows])
        subsets.append("".join(map(str, rows)))
    assert_shares(subsets, {"".join(rows): 0.1 for rows in itertools.combinations("01234", 3)})
    same(dataset[1]["features"], features[:2])
    same(dataset[2]["features"], features[:0])


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (step("normalise", field="image", within="ids", mean=0, std=1), "`within` has no effect"),
        (step("crop", fields=["ids"], shape=5) + step("normalise", field="image", within="ids"), "does not fit it"),
        (
            step("flip", fields=["image"], probability=1) + step("measure", field="image", name="m", within="ids"),
            "`image` no longer lines up with its mask",
        ),
        (step("regions", field="ids"), "`ids` has no regions from a dataset.json"),
        (step("regions", field="hot", ids=[1]), "`hot` has a channel for each class"),
        (step("regions", field="ids", ids=[[1], []]), "expected lists of ids"),
        (step("each_slice", axis="t"), "has no axis t"),
        (step("crop", fields=["ids"], shape=5) + step("each_slice"), "but `image` has 18 slices along z"),
        (step("subset", fields=["image", "ids"], size=1), "`ids` has 37 rows, but `image` has 2"),
    ],
)
def test_a_step_that_cannot_work_says_why(small, tmp_path, steps, message):
    recipe_file = write(tmp_path / "recipe.toml", recipe(steps, outputs=["image"]))
    assert message in patchlens("run", small.files, "--recipe", recipe_file, status=1).stderr
