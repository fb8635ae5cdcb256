"""Facts of a sample: a patch of a large volume is what NumPy cuts from the whole, from its files and from a store."""

import json
import os
import shutil
import signal

import nibabel
import numpy as np
import patchlens as package
import pytest
import zarr
from conftest import examples, flip_bit, pack, patchlens, refusal, same, write
from servers import serve

# This is more than one block of a survey, and no length is a multiple of a chunk's.
SHAPE = (141, 131, 123)
SIDE = 12
INVALID = -999

LAYOUT = f"""
[fields]
image = {{ files = "{{id}}.image.npy", axes = "xyz", spacing = [1, 1, 2] }}
pair = {{ files = "{{id}}.pair.npy", axes = "cxyz", invalid = {INVALID} }}
ids = {{ files = "{{id}}.ids.npy", axes = "xyz", role = "labels" }}
floats = {{ files = "{{id}}.floats.npy", axes = "xyz", role = "labels", invalid = 9 }}
hot = {{ files = "{{id}}.hot.npy", axes = "xyzc", role = "labels", classes = ["a", "b"] }}
full = {{ files = "{{id}}.full.npy", axes = "cxyz", role = "labels", classes = ["background", "a", "b"] }}
"""


def step(op, **arguments):
    return f'[[step]]\nop = "{op}"\n' + "".join(f"{key} = {json.dumps(value)}\n" for key, value in arguments.items())


def recipe(*steps, outputs):
    return f"version = 1\noutputs = {json.dumps([*outputs, 'origin'])}\n" + "".join(steps)


def patch(fields, position="uniform", **arguments):
    return step("sample_patch", **{"fields": fields, "shape": SIDE, "position": position, "count": 4} | arguments)


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    """The arrays, and the folder of their files and of their store."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("facts") / "files"
    image = np.zeros(SHAPE, "f4")
    image[4:-7, 9:, :-2] = rng.gamma(2, 300, (130, 122, 121))
    pair = np.stack([rng.integers(-900, 50, SHAPE, "i2"), rng.integers(0, 3000, SHAPE, "i2")])
    pair[:, ::7, 3::5] = INVALID
    ids = np.zeros(SHAPE, "u1")
    ids[20:100, 30:110, 10:117] = rng.choice(3, (80, 80, 107), p=[0.9, 0.06, 0.04])
    floats = ids * np.float32(1.004) + np.float32(0.01)
    floats[:25] = 9
    full = (ids == np.arange(3)[:, None, None, None]).astype("u1")
    arrays = {"image": image, "pair": pair, "ids": ids, "floats": floats, "full": full}
    arrays["hot"] = np.ascontiguousarray(np.moveaxis(full[1:], 0, -1))
    write(folder / "dataset.toml", LAYOUT)
    for name, values in arrays.items():
        np.save(folder / f"a.{name}.npy", np.asfortranarray(values) if name == "image" else values)
    return arrays, folder, pack(folder)


def drawn(volume, text):
    """The examples, which must have the same bytes from the files and from the store."""
    _, files, store = volume
    direct, stored = (examples(source, recipe=text) for source in (files, store))
    for ours, theirs in zip(direct, stored, strict=True):
        for name in ours:
            assert ours[name].tobytes() == theirs[name].tobytes(), name
    return direct


def assert_cut_from(whole, made, name):
    for example in made:
        expected = whole[(..., *(slice(start, start + SIDE) for start in example["origin"]))]
        np.testing.assert_allclose(example[name], expected, 2e-7, 1e-6 * (np.nanmax(whole) - np.nanmin(whole)))


def foreground_of(values, above):
    return values[tuple(slice(indices.min(), indices.max() + 1) for indices in np.nonzero(values > above))]


def standardised(values, axes=None):
    return (values - np.nanmean(values, axes, keepdims=True)) / np.nanstd(values, axes, keepdims=True)


STEPS = [
    (step("normalise", field="image"), standardised),
    (step("normalise", field="image", each="y"), lambda x: standardised(x, (0, 2))),
    (step("min_max", field="image"), lambda x: (x - x.min()) / np.ptp(x)),
    (step("clip_percentiles", field="image", lower=20, upper=97), lambda x: x.clip(*np.percentile(x, [20, 97]))),
    (step("flip", axes="yz", probability=1), lambda x: x[:, ::-1, ::-1]),
    (step("pad", margin=[5, 0, 40], value="min"), lambda x: np.pad(x, [[5], [0], [40]], constant_values=x.min())),
    (step("scale", field="image", factor=0.5, offset=3), lambda x: x * 0.5 + 3),
]


@pytest.mark.parametrize("seed", range(8))
def test_a_patch_after_a_chain_of_steps_is_that_of_the_whole_volume(volume, seed):
    text, whole = step("crop_foreground", above=0), foreground_of(volume[0]["image"], 0).astype("f8")
    for number in np.random.default_rng(seed).permutation(len(STEPS))[:4]:
        text, whole = text + STEPS[number][0], STEPS[number][1](whole)
    assert_cut_from(whole, drawn(volume, recipe(text, patch(["image"]), outputs=["image"])), "image")


@pytest.mark.parametrize("each", [{}, {"each": "c"}])
def test_invalid_values_stay_out_of_a_volumes_statistics(volume, each):
    pair = volume[0]["pair"]
    whole = standardised(np.where(pair == INVALID, np.nan, pair), (1, 2, 3) if each else None)
    steps = step("normalise", field="pair", **each), patch(["pair"]), step("replace_nan", field="pair", value=-7)
    assert_cut_from(np.nan_to_num(whole, nan=-7), drawn(volume, recipe(*steps, outputs=["pair"])), "pair")


def test_a_resampled_volume_has_the_statistics_of_all_of_it(volume):
    resample = step("resample", fields=["image"], spacing=[0.9, 1.3, 1.7])
    (whole,) = examples(volume[1], recipe='version = 1\noutputs = ["image"]\n' + resample)
    steps = resample, step("measure", field="image", name="all"), step("clip", field="image", max=900)
    steps += step("normalise", field="image", mean="all"), patch(["image"])
    whole = whole["image"].astype("f8")
    expected = (whole.clip(max=900) - whole.mean()) / whole.clip(max=900).std()
    assert_cut_from(expected, drawn(volume, recipe(*steps, outputs=["image"])), "image")


def voxel_draws(name, count=12):
    return patch([name], "foreground", shape=1, count=count)


@pytest.fixture(scope="module")
def shares(tmp_path_factory):
    """How far through the labelled voxels each draw lies, to within 1e-6: where it falls in a small, full mask."""
    folder = tmp_path_factory.mktemp("full")
    write(folder / "dataset.toml", '[fields.ids]\nfiles = "{id}.npy"\naxes = "xyz"\nrole = "labels"')
    np.save(folder / "a.npy", np.ones((128, 128, 64), "u1"))
    made = examples(folder, recipe=recipe(voxel_draws("ids"), outputs=[]))
    return np.array([example["origin"] @ [128 * 64, 64, 1] for example in made]) / 2**20


def assert_are_nth(made, is_labelled, shares):
    voxels = np.argwhere(is_labelled)
    for example, share in zip(made, shares, strict=True):
        first, last = (int(len(voxels) * end) for end in (share, share + 2**-20))
        assert example["origin"].tolist() in voxels[first : last + 1].tolist()


@pytest.mark.parametrize("seed", range(8))
def test_a_foreground_draw_is_the_nth_labelled_voxel_in_any_orientation(volume, shares, seed):
    rng = np.random.default_rng(seed)
    name = ["ids", "floats", "hot", "full"][seed % 4]
    is_labelled = volume[0]["ids"] > 0
    is_labelled[:25] &= name != "floats"

    # The first crop leaves in every label, and the second does not.
    origin, shape = ([3, 17, 5], [130, 100, 115]) if seed < 5 else ([40, 0, 0], [100, 131, 100])
    is_labelled = is_labelled[tuple(slice(start, start + side) for start, side in zip(origin, shape, strict=True))]
    flipped, order = rng.permutation(3)[: 1 + seed % 3].tolist(), rng.permutation(3).tolist()
    letters = "".join("xyz"[axis] for axis in order) + ("c" if name in ("hot", "full") else "")
    steps = step("crop", fields=[name], origin=origin, shape=shape)
    steps += step("flip", fields=[name], axes=flipped, probability=1) + step("transpose", field=name, order=letters)
    made = drawn(volume, recipe(steps, voxel_draws(name), outputs=[name]))
    assert_are_nth(made, np.flip(is_labelled, flipped).transpose(order), shares)


def test_a_foreground_draw_follows_what_steps_have_made_of_the_labels(volume, shares):
    ids = volume[0]["ids"]
    padded = step("pad", fields=["ids"], margin=[1, 0, 0], value=1)
    second_class = step("slice", field="hot", axis="c", index=1)
    for name, steps, is_labelled in [
        ("ids", padded, np.pad(ids, [[1], [0], [0]], constant_values=1) > 0),
        ("ids", step("clip", field="ids", min=1) + step("min_max", field="ids", **{"from": [1, 2]}), ids == 2),
        ("hot", second_class, ids == 2),
        ("hot", step("encode_labels", field="hot", **{"as": "labels"}), ids > 0),
    ]:
        assert_are_nth(drawn(volume, recipe(steps, voxel_draws(name), outputs=[name])), is_labelled, shares)


def test_probabilities_are_not_rounded_in_the_blocks_that_have_only_small_ones(tmp_path, shares):
    mask = np.zeros(SHAPE, "f4")
    mask[:3], mask[-1] = 0.02, 0.5
    write(tmp_path / "files/dataset.toml", '[fields.mask]\nfiles = "{id}.npy"\naxes = "xyz"\nrole = "labels"')
    np.save(tmp_path / "files/a.npy", mask)
    sources = None, tmp_path / "files", pack(tmp_path / "files")
    assert_are_nth(drawn(sources, recipe(voxel_draws("mask", 2), outputs=["mask"])), mask > 0, shares[:2])


def normalised_foreground(image="image", mask="ids", *first_steps):
    steps = *first_steps, step("normalise", field=image), patch([image, mask], "foreground", count=1)
    return recipe(*steps, outputs=[image, mask])


def test_the_first_patch_of_a_store_reads_no_more_than_a_few_chunks(volume):
    _, _, store = volume
    image_bytes = sum(path.stat().st_size for path in store.glob("segments/*/samples/a/image/0/c*"))
    turned = step("flip", axes="xz", probability=1), step("transpose", fields=["image", "ids"], order="zxy")
    with serve(store.parent) as site:
        examples(f"{site.url}/{store.name}", recipe=normalised_foreground("image", "ids", *turned))
        assert site.sent < image_bytes / 3
        examples(f"{site.url}/{store.name}", recipe=normalised_foreground("image", "ids", step("clip", field="image")))
        assert site.sent > image_bytes


def test_a_stores_facts_are_plain_zarr(volume):
    arrays, _, store = volume
    (segment,) = store.glob("segments/*/")
    fields = zarr.open_group(segment, mode="r").attrs["patchlens"]["fields"]
    moments, image = fields["image"][0]["facts"]["moments"], arrays["image"].astype("f8")
    expected = {"count": image.size, "mean": image.mean(), "squares": image.var() * image.size}
    assert moments == pytest.approx(expected | {"min": 0, "max": image.max()}, rel=1e-12)

    counts = zarr.open_group(segment / fields["ids"][0]["path"] / "label_counts", mode="r")
    is_labelled = arrays["ids"] > 0
    same(counts["planes"][:], np.concatenate([is_labelled.sum(axes, "u8") for axes in [(1, 2), (0, 2), (0, 1)]]))
    for axis, length in enumerate(SHAPE):
        same(counts[f"along_{axis}"][:], np.add.reduceat(is_labelled, range(0, length, 32), axis, "u1"))


def test_damaged_counts_are_an_error(volume, tmp_path):
    store = shutil.copytree(volume[2], tmp_path / "store")
    flip_bit(next(store.glob("segments/*/samples/a/**/ids/label_counts/planes/c*")), 20)
    recipe_file = write(tmp_path / "recipe.toml", normalised_foreground())
    assert "label_counts/planes" in refusal("run", store, "--recipe", recipe_file)


def write_scan(folder, id_, seed, mask_flips=False):
    rng = np.random.default_rng(seed)
    mask, affine = np.zeros((110, 100, 100), "u1"), np.eye(4)
    mask[5:30, 40:80, 20:60] = rng.random((25, 40, 40)) < 0.5
    mask_affine = nibabel.affines.from_matvec(np.diag([-1, 1, 1]), [109, 0, 0]) if mask_flips else affine
    for kind, values, matrix in [
        ("imagesTr", rng.integers(0, 100 * seed, mask.shape, "i2"), affine),
        ("labelsTr", mask[::-1] if mask_flips else mask, mask_affine),
    ]:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(values, matrix), folder / kind / f"{id_}.nii")
    return mask


def test_a_mask_in_another_orientation_is_drawn_from_on_its_images_grid(tmp_path, shares):
    mask = write_scan(tmp_path / "files", "a", 1, mask_flips=True)
    sources = None, tmp_path / "files", pack(tmp_path / "files")
    assert_are_nth(drawn(sources, recipe(voxel_draws("mask"), outputs=["mask"])), mask > 0, shares)


def test_facts_stay_with_their_samples_when_a_store_grows(tmp_path):
    write_scan(tmp_path / "files", "b", 1)
    store = pack(tmp_path / "files")
    write_scan(tmp_path / "files", "a", 2)
    patchlens("pack", tmp_path / "files", "-o", store, "--resume")
    made = drawn((None, tmp_path / "files", store), normalised_foreground("image", "mask"))
    assert [abs(example["image"].mean()) < 0.2 for example in made] == [True, True]


def test_fields_whose_invalid_value_is_nan_are_packed_with_their_facts(tmp_path, shares):
    files, rng = tmp_path / "files", np.random.default_rng(0)
    layout = """
    [fields]
    image = { files = "{id}.image.npy", axes = "xyz", invalid = nan }
    mask = { files = "{id}.mask.npy", axes = "xyz", role = "labels", invalid = nan }
    """
    write(files / "dataset.toml", layout)
    image, mask = rng.random((110, 100, 100), "f4"), np.zeros((110, 100, 100), "f4")
    mask[5:30, 40:80, 20:60] = 1
    image[::3] = mask[::3] = np.nan
    np.save(files / "a.image.npy", image)
    np.save(files / "a.mask.npy", mask)
    sources = None, files, pack(files)
    made = drawn(sources, recipe(step("normalise", field="image"), patch(["image"]), outputs=["image"]))
    assert_cut_from(standardised(image.astype("f8")), made, "image")
    assert_are_nth(drawn(sources, recipe(voxel_draws("mask"), outputs=["mask"])), mask > 0, shares)

    for name in ("image", "mask"):
        shutil.copy(files / f"a.{name}.npy", files / f"b.{name}.npy")
    patchlens("pack", files, "-o", sources[2], "--resume")
    assert len(package.Dataset(sources[2])) == 2


def test_a_changed_file_is_not_normalised_with_its_old_mean(tmp_path):
    write_scan(tmp_path, "a", 1)
    text = normalised_foreground("image", "mask")
    dataset = package.Dataset(tmp_path, text)
    assert abs(dataset[0]["image"].mean()) < 0.2
    write_scan(tmp_path, "a", 9)
    with pytest.raises(Exception, match="changed since it was opened"):
        dataset[0]
    assert abs(package.Dataset(tmp_path, text)[0]["image"].mean()) < 0.2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_survey_does_not_wait_for_it(tmp_path):
    for seed, id_ in enumerate("abc", 1):
        write_scan(tmp_path, id_, seed)
    text = normalised_foreground("image", "mask", step("clip_percentiles", field="image"))
    dataset = package.Dataset(tmp_path, text)
    batches = iter(package.Loader(dataset, 1, threads=2))
    next(batches)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(120)
            np.save(tmp_path / "child.npy", dataset[2]["image"])
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    same(np.load(tmp_path / "child.npy"), list(batches)[-1]["image"][0])


def test_an_id_that_a_cast_would_change_is_refused_in_a_resampled_patch(tmp_path):
    write(tmp_path / "dataset.toml", '[fields.mask]\nfiles = "{id}.npy"\naxes = "xyz"\nrole = "labels"')
    np.save(tmp_path / "a.npy", np.full(SHAPE, 200, "u1"))
    steps = step("resize", shape=130), step("cast", field="mask", dtype="int8"), patch(["mask"])
    recipe_file = write(tmp_path / "recipe.toml", recipe(*steps, outputs=["mask"]))
    assert "holds the id 200, which int8 would change" in refusal("run", tmp_path, "--recipe", recipe_file)


def test_a_patch_that_lies_in_the_padding_is_the_same_on_the_gpu(volume):
    steps = step("normalise", field="pair", each="c") + step("replace_nan", field="pair")
    steps += step("pad", fields=["pair"], margin=20, value=5)
    for origin in ([0, 30, 30], [15, 30, 30]):
        text = recipe(steps, patch(["pair"], origin=origin, count=1), outputs=["pair"])
        (cpu,), (gpu,) = (examples(volume[2], "--device", device, recipe=text) for device in ("cpu", "gpu"))
        assert (cpu["pair"][:, : 20 - origin[0]] == 5).all()
        np.testing.assert_allclose(gpu["pair"], cpu["pair"], 1e-6)
