"""The outputs `affine` and `example`, and the steps that use the world, in combination and on awkward scans."""

import io
import json
import re

import nibabel
import numpy as np
import patchlens
import pytest
import torch
from conftest import ROOT, batches, encoded, examples, pack, photo, same, write
from scipy import ndimage
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.filterwarnings("ignore::patchlens.DataWarning", "ignore:This process .* is multi-threaded")

SHAPE = (17, 14, 12)
NAN = float("nan")


def recipe(*steps, outputs=("image", "affine"), rules=()):
    def tables(items):
        pairs = (", ".join(f"{key} = {json.dumps(value)}" for key, value in item.items()) for item in items)
        return ", ".join(f"{{ {table} }}" for table in pairs).replace("NaN", "nan")

    return f"outputs = {json.dumps(outputs)}\nstep = [{tables(steps)}]\ncollate = [{tables(rules)}]"


def step(op, **arguments):
    return {"op": op, **arguments}


def scan(path, values, affine):
    """Saves a NIfTI file, and returns its affine as the header's float32 has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return nibabel.load(path).affine


def affine_of(spacing, degrees=(0, 0, 0), shear=0):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() @ np.diag(spacing)
    affine[:3, 2] += shear * affine[:3, 1]
    affine[:3, 3] = (-30, 12, 7)
    return affine


def coordinates(folder, affine):
    """A scan whose three channels are the world coordinates of each voxel."""
    affine = affine.astype("f4").astype("f8")
    scan(
        folder / "a.nii",
        nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(SHAPE), 0, -1)).astype("f4"),
        affine,
    )
    return folder


def places(affine, shape):
    """The world coordinates that an affine gives to each index, along a last axis."""
    indices = np.moveaxis(np.indices(shape), 0, -1)
    return indices @ affine[:3, : len(shape)].T + affine[:3, 3]


def first(source, *steps, **options):
    return patchlens.Dataset(source, recipe(*steps, **options))[0]


def random_steps(rng):
    """One spatial step. If it repeats the edge, a margin of NaN comes first, so that no repeated coordinate is left."""

    def lengths(low, high):
        return rng.integers(low, high, 3).tolist()

    image = {"field": "image"}
    margin = step("pad", margin=1, value=NAN)
    spacing = rng.uniform(0.7, 2, 3).tolist()
    plane = rng.permutation(3)[:2].tolist()
    choices = [
        [step("crop", shape=lengths(9, 15), position="random", pad=True, value=NAN)],
        [
            step(
                "sample_patch",
                shape=lengths(9, 15),
                position="uniform",
                pad=True,
                rotate=int(rng.choice([0, 30])),
                value=NAN,
            )
        ],
        [step("crop_foreground", above=float(rng.uniform(5, 15)), margin=3, pad=True, value=NAN)],
        [step("pad", margin=lengths(0, 3), value=NAN)],
        [margin, step("pad", multiple=4, mode="edge")],
        [step("flip", axes="xyz")],
        [step("quarter_turns", plane=plane)],
        [step("affine", rotate=[-40, 40], scale=[0.8, 1.3], shift=[-2, 2], value=NAN)],
        [step("affine", rotate=[-40, 40], plane=plane, value=NAN)],
        [step("transpose", order="".join(rng.permutation(list("xyz"))) + "c", **image)],
        [step("orient", to="".join(rng.permutation([rng.choice(list(pair)) for pair in ("RL", "AP", "SI")])))],
        [margin, step("resize", shape=lengths(10, 24), antialias=False)],
        [margin, step("bound_size", max=14, antialias=False)],
        [margin, step("resample", spacing=spacing)],
        [margin, step("resample", spacing=spacing, exact=True)],
        [step("pad", shape=3, value=NAN), step("pool", size=lengths(1, 4), stride=lengths(1, 3), **image)],
        [step("pad", shape=12, value=NAN), step("crop", shape=12), step("pool", to=[6, 12, 4], **image)],
        [step("noise", std=0, **image), step("join_channels", into="image", **image)],
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("shear", [0, 0.3])
def test_the_affine_follows_random_chains_of_steps(tmp_path, shear):
    source = coordinates(tmp_path, affine_of([-1, 1.25, 1.5], (12, -20, 100), shear))
    rng = np.random.default_rng(int(10 * shear))
    endings = [[], [step("slice", field="image", axis="y")], [step("tile", shape=7, overlap=0.2, value=NAN)]]
    checked = 0
    for number in range(120):
        steps = [one for _ in range(rng.integers(1, 5)) for one in random_steps(rng)] + endings[number % 3]
        example = first(source, *steps)
        has_tiles = number % 3 == 2
        images, affines = (example[name] if has_tiles else [example[name]] for name in ("image", "affine"))
        for image, affine in zip(images, affines, strict=True):
            same(affine[3], np.array([0.0, 0, 0, 1]))
            inside = ~np.isnan(image)
            assert np.abs(image - places(affine, image.shape[:-1]))[inside].max(initial=0) < 2e-3, steps
        checked += not np.isnan(example["image"]).all()
    assert checked > 110


def test_a_plane_has_the_axis_that_it_lacks_as_its_third_column(tmp_path):
    stored = scan(tmp_path / "scans/a.nii", np.ones(SHAPE, "u1"), affine_of([1, 2, 3], (10, 20, 30)))
    for dropped, index in (
        (step("slice", field="image", axis="x", index=4), 4),
        (step("any", field="image", axis="x"), 8),
    ):
        expected = stored @ [[0, 0, 1, index], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
        np.testing.assert_allclose(first(tmp_path / "scans", dropped)["affine"], expected, atol=1e-12)

    write(tmp_path / "photos/a.png", encoded(photo(30, 20)))
    cropped = first(tmp_path / "photos", step("crop", shape=4, origin=[3, 5]))
    same(cropped["affine"], np.array([[0.0, 1, 0, 5], [1, 0, 0, 3], [0, 0, 1, 0], [0, 0, 0, 1]]))


def test_the_affines_of_tiles_are_joined_as_the_tiles_are(tmp_path):
    write(tmp_path / "a.png", encoded(photo(8, 4)))
    write(tmp_path / "b.png", encoded(photo(4, 12)))
    tiles = step("tile", shape=4)
    (batch,) = batches(tmp_path, "--batch-size=2", recipe=recipe(tiles, rules=[step("concat", field="image")]))
    assert batch["affine"][:, :2, 3].tolist() == [[0, 0], [4, 0], [0, 0], [0, 4], [0, 8]]
    one = first(tmp_path, tiles, step("slice", field="image", axis="n", index=1))
    same(one["affine"], batch["affine"][1])


@pytest.mark.parametrize(
    ("steps", "rules", "cause"),
    [
        ([step("reshape", field="image", shape=[-1, 12, 3], axes="xyc")], [], "has been given other axes"),
        ([step("tile", shape=8), step("any", field="image", axis="n")], [], "has had its tiles merged"),
        ([], [step("pad", field="image", side="left")], "padded on the left"),
        ([step("cast", field="affine", dtype="float32")], [], "made after the last step"),
        (
            [
                step("copy", field="image", into="mirrored"),
                step("flip", field="mirrored", probability=1),
                step("join_channels", fields=["image", "mirrored"], into="image"),
            ],
            [],
            "fields that do not line up",
        ),
    ],
)
def test_an_affine_that_would_be_wrong_is_refused(tmp_path, steps, rules, cause):
    with pytest.raises(patchlens.Error, match=cause):
        first(coordinates(tmp_path, np.eye(4)), *steps, rules=rules)


def test_a_field_or_a_column_takes_the_name_of_an_added_output(tmp_path):
    saved = io.BytesIO()
    np.savez(saved, image=np.ones((3, 4), "u1"), affine=np.arange(6))
    write(tmp_path / "north/a.npz", saved.getvalue())
    rule = '[fields.{0}]\nfiles = "{{example}}/{{id}}.npz"\npath = "{0}"\n'
    (tmp_path / "dataset.toml").write_text(rule.format("image") + rule.format("affine") + 'role = "array"')
    example = first(tmp_path, outputs=["image", "affine", "example"])
    same(example["affine"], np.arange(6))
    assert example["example"] == "north"


def test_an_example_can_be_made_again_from_its_name(tmp_path):
    for number, name in enumerate("abc"):
        scan(tmp_path / f"scans/{name}.nii", np.random.default_rng(number).random(SHAPE, "f4"), np.eye(4))
    source = tmp_path / "scans"
    patch = step("sample_patch", shape=5, position="uniform", count=3, rotate=10)
    text = recipe(patch, outputs=["image", "affine", "example"])
    assert patchlens.Dataset(source)[0].keys() == {"id", "image"}

    seed = 2**64 - 1
    written = examples(pack(source), f"--seed={seed}", "--epoch=4", "--shuffle", "--batch-size=2", recipe=text)
    data = patchlens.Dataset(source, text, seed=seed)
    data.set_epoch(4)
    (collated,) = torch.utils.data.DataLoader(data, batch_size=9)
    assert collated["affine"].dtype == torch.float64
    assert list(collated["example"]) == sorted(str(example["example"]) for example in written)
    assert list(next(iter(patchlens.Loader(data, batch_size=9)))["example"]) == list(collated["example"])

    for example in written:
        id_, seed, epoch, number = example["example"].rsplit(":", 3)
        again = patchlens.Dataset(source, text, ids=[id_], seed=int(seed))
        again.set_epoch(int(epoch))
        same(again[int(number)]["image"], example["image"])


def test_orienting_leaves_time_and_channels_and_takes_an_oblique_scan_to_its_nearest_axes(tmp_path):
    values = np.random.default_rng(0).integers(0, 999, (5, 4, 3, 2, 6), "i2")
    scan(tmp_path / "a.nii", values, affine_of([1, -2, 3], (70, 25, 160)))
    expected = nibabel.as_closest_canonical(nibabel.load(tmp_path / "a.nii"))
    example = first(tmp_path, step("channels_first", field="image"), step("orient"))
    same(example["image"], np.moveaxis(np.asarray(expected.dataobj), -1, 0))
    np.testing.assert_allclose(example["affine"], expected.affine, atol=1e-9)


def test_a_field_that_is_left_on_its_own_grid_is_oriented_by_its_own_affine(tmp_path):
    values = np.arange(60, dtype="u1").reshape(5, 4, 3)
    elsewhere = np.diag([1.0, -2, 2, 1])
    elsewhere[:3, 3] = 500
    scan(tmp_path / "images/a.nii", np.ones(SHAPE, "u1"), affine_of([-1, 1, 1]))
    scan(tmp_path / "labels/a.nii", values, elsewhere)
    same(first(tmp_path, step("orient"), outputs=["image", "mask"])["mask"], values[:, ::-1])


def test_orienting_needs_an_anatomical_affine(tmp_path):
    write(tmp_path / "a.png", encoded(photo(8, 4)))
    with pytest.raises(patchlens.Error, match="which way the patient lay"):
        first(tmp_path, step("orient"))


@pytest.mark.parametrize(
    ("degrees", "shear"), [((0, 0, 0), 0), ((15, -25, 40), 0), ((0, 0, 0), 0.4), ((15, 0, 40), -0.4)]
)
def test_an_exact_spacing_is_exact_and_repeats_the_edge(tmp_path, degrees, shear):
    rng = np.random.default_rng(1)
    image = rng.integers(-1000, 1000, SHAPE, "i2")
    mask = rng.integers(0, 9, SHAPE, "u1")
    stored = scan(tmp_path / "images/a.nii", image, affine_of([0.8, -1, 2.5], degrees, shear))
    scan(tmp_path / "labels/a.nii", mask, stored)
    spacing = [1.31, 0.77, 1.93]
    example = first(tmp_path, step("resample", spacing=spacing, exact=True), outputs=["image", "mask", "affine"])

    steps = example["affine"][:3, :3]
    np.testing.assert_allclose(steps.T @ steps, np.diag(spacing) ** 2, atol=1e-5)
    indices = np.moveaxis(places(np.linalg.inv(stored) @ example["affine"], example["image"].shape), -1, 0)
    smooth = ndimage.map_coordinates(image.astype("f8"), indices, order=1, mode="nearest")
    np.testing.assert_allclose(example["image"], smooth, atol=0.5 if shear else 1e-3)
    is_clear = (np.abs(indices % 1 - 0.5) > 1e-3).all(0)
    same(example["mask"][is_clear], ndimage.map_coordinates(mask, indices, order=0, mode="nearest")[is_clear])


@pytest.mark.parametrize(("old", "new"), [(1, 1.5), (1, 0.5), (2, 1), (1, 2.5)])
def test_a_label_half_way_between_two_voxels_is_the_one_that_pytorch_picks(tmp_path, old, new):
    ids = np.arange(np.prod(SHAPE), dtype="i2").reshape(SHAPE)
    for name in ("images", "labels"):
        scan(tmp_path / name / "a.nii", ids, np.diag([old, old, old, 1]))
    mask = first(tmp_path, step("resample", spacing=new, exact=True), outputs=["mask"])["mask"]
    assert mask.shape == tuple(np.rint((np.array(SHAPE) - 1) * old / new + 1))

    def units_from_indices(shape):
        lengths = np.array(shape[::-1])
        return nibabel.affines.from_matvec(np.diag(2 / lengths), 1 / lengths - 1)

    theta = units_from_indices(SHAPE) @ np.diag([new / old] * 3 + [1]) @ np.linalg.inv(units_from_indices(mask.shape))
    grid = torch.nn.functional.affine_grid(torch.tensor(theta[None, :3]), (1, 1, *mask.shape), align_corners=False)
    source = torch.tensor(ids[None, None], dtype=torch.float64)
    picked = torch.nn.functional.grid_sample(source, grid, "nearest", "border", align_corners=False)
    same(mask, picked[0, 0].numpy().astype("i2"))


@pytest.mark.parametrize("shear", [0, 0.3])
def test_a_patch_of_a_large_scan_is_that_part_of_the_whole(tmp_path, shear):
    image = np.zeros((130, 110, 90), "i2")
    image[3:, 2:, :-1] = np.random.default_rng(2).integers(-5, 900, (127, 108, 89))
    scan(tmp_path / "a.nii", image, affine_of([1, -1, 2], (0, 90, 0), shear))
    steps = [
        step("crop_foreground", margin=3, pad=True, value="min"),
        step("orient"),
        step("resample", spacing=[4.1, 3, 2.3], exact=True),
    ]
    whole = first(tmp_path, *steps)["image"]
    patch = first(tmp_path, *steps, step("sample_patch", shape=9, origin=[20, 0, 31]))["image"]
    same(patch, whole[20:29, :9, 31:40])


def test_a_single_slice_gets_the_exact_spacing_too(tmp_path):
    scan(tmp_path / "a.nii", np.ones((5, 7, 1), "u1"), np.diag([1, 1, 5, 1]))
    example = first(tmp_path, step("resample", spacing=2, exact=True))
    assert example["image"].shape == (3, 4, 1)
    np.testing.assert_allclose(example["affine"], np.diag([2, 2, 2, 1]))


def test_pooling_multiplies_the_spacing_by_its_stride(tmp_path):
    scan(tmp_path / "a.nii", np.ones((5, 7, 9), "u1"), np.eye(4))
    pooled = step("pool", field="image", size=[2, 3, 2], stride=[2, 1, 3])
    assert first(tmp_path, pooled, step("resample", spacing=1))["image"].shape == (4, 5, 9)


def test_an_empty_foreground_is_kept_with_a_warning(tmp_path):
    scan(tmp_path / "a.nii", np.full(SHAPE, np.nan, "f4"), np.eye(4))
    with pytest.warns(patchlens.DataWarning, match="no value above 0"):
        assert first(tmp_path, step("crop_foreground"))["image"].shape == SHAPE


@pytest.mark.filterwarnings("error::patchlens.DataWarning")
def test_a_grid_over_a_box_that_differs_with_each_draw_is_warned_of(tmp_path):
    scan(tmp_path / "a.nii", np.ones(SHAPE, "u1"), np.eye(4))
    zoom, box = step("affine", scale=[0.6, 0.9]), step("crop_foreground")
    grid = step("sample_patch", shape=4, position="grid")
    for steps in ([box, zoom, grid], [step("flip"), box, grid], [zoom, box, grid | {"position": "uniform"}]):
        first(tmp_path, *steps)
    with pytest.warns(patchlens.DataWarning, match="may miss or repeat some"):
        first(tmp_path, zoom, box, grid)


def test_the_minimum_is_that_of_the_whole_field_at_the_step_and_labels_keep_their_own_fill(tmp_path):
    image = np.full(SHAPE, 40, "i2")
    image[-1, -1, -1] = -1000
    scan(tmp_path / "images/a.nii", image, np.eye(4))
    scan(tmp_path / "labels/a.nii", np.ones(SHAPE, "u1"), np.eye(4))
    corner = step("sample_patch", shape=2, origin=[-1, 0, 0], pad=True, value="min")
    example = first(tmp_path, step("clip", field="image", min=-175), corner, outputs=["image", "mask"])
    assert example["image"][:, 0, 0].tolist() == [-175, 40]
    assert example["mask"][:, 0, 0].tolist() == [0, 1]
    with pytest.raises(patchlens.Error, match="int16, which cannot hold 0.5"):
        first(tmp_path, corner | {"value": 0.5})


def test_the_spleen_tutorial_of_the_manual_runs(tmp_path):
    (text,) = re.findall("```toml\n(# spleen.toml.*?)```", (ROOT / "docs/world.md").read_text(), re.S)
    mask = np.zeros((40, 36, 20), "u1")
    mask[12:20, 10:18, 6:12] = 1
    image = np.full(mask.shape, -1000, "i2")
    image[4:36, 6:30] = 60
    scan(tmp_path / "imagesTr/spleen_2.nii.gz", image + 104 * mask, np.diag([-0.9, -0.9, 5, 1]))
    scan(tmp_path / "labelsTr/spleen_2.nii.gz", mask, np.diag([-0.9, -0.9, 5, 1]))
    whole = patchlens.Dataset(tmp_path, text, params={"train": False})[0]
    assert whole["image"].shape == whole["mask"].shape == (1, 20, 15, 48)
    np.testing.assert_allclose([whole["image"].min(), whole["image"].max()], [117 / 221, 1], atol=1e-6)
    np.testing.assert_allclose(np.diag(whole["affine"]), [1.5, 1.5, 2, 1])
    assert patchlens.Dataset(tmp_path, text)[3]["image"].shape == (1, 96, 96, 96)
