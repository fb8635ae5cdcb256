"""The built-in recipes for training against NumPy, SciPy and Pillow, on ordinary data and with no setting."""

import itertools
import json
import re

import nibabel
import numpy as np
import pytest
from conftest import ROOT, encoded, examples, pack, patchlens, photo, refusal, same, write, write_h5, write_tar
from PIL import Image
from scipy import ndimage

VOLUMES = "volume-segmentation"
CLASSES = "image-classification"
MASKS = "image-segmentation"
SHAPE = (12, 10, 6)
MODALITIES = ("flair", "t1", "t2")


def write_nifti(path, values, spacing=(1, 1, 1)):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, np.diag([*spacing, 1])), path)


def scan(seed, shape=SHAPE):
    """Noise on a scale of its own, with zeros in its first two planes."""
    values = np.random.default_rng(seed).integers(1, 200 * (seed + 1), shape).astype("i2")
    values[:2] = 0
    return values


def organs(shape=SHAPE):
    mask = np.zeros(shape, "u1")
    mask[2:6, 1:5, 1:4] = 1
    mask[7:11, 4:9, 2:5] = 2
    return mask


def z_score(values):
    return (values - values.mean()) / values.std()


def close(got, expected, tolerance=1e-5):
    assert got.dtype == "f4"
    np.testing.assert_allclose(got, np.asarray(expected, "f4"), atol=tolerance, strict=True)


def whole(source, **params):
    """Each sample as one patch, without augmentation."""
    return examples(source, recipe=VOLUMES, train="false", shape=list(SHAPE), **params)


def notes(source, recipe, *flags):
    return patchlens("run", source, "--recipe", recipe, *flags).stderr


def write_pair(folder, image=None, spacing=(1, 1, 1)):
    write_nifti(folder / "images/a.nii", scan(0) if image is None else image, spacing)
    write_nifti(folder / "labels/a.nii", organs(), spacing)
    return folder


@pytest.fixture
def brains(tmp_path):
    for name in "ab":
        for seed, modality in enumerate(MODALITIES):
            write_nifti(tmp_path / f"set/{name}/{name}_{modality}.nii", scan(seed))
        write_nifti(tmp_path / f"set/{name}/{name}_seg.nii", organs())
    return tmp_path / "set"


def test_a_small_volume_needs_no_setting_and_is_centred_in_zeros(tmp_path):
    source = write_pair(tmp_path)
    (example,) = examples(source, recipe=VOLUMES, train="false")
    margins = [((96 - length) // 2,) * 2 for length in SHAPE]
    assert list(example) == ["id", "image", "mask", "example"]
    close(example["image"], np.pad(z_score(scan(0)), margins)[None])
    same(example["mask"], np.pad(organs(), margins)[None].astype("i2"))
    (example,) = examples(source, recipe=VOLUMES)
    assert example["image"].shape == example["mask"].shape == (1, 96, 96, 96)
    assert np.unique(example["mask"]).tolist() == [0, 1, 2]


def test_a_grid_covers_the_volume_with_the_statistics_of_all_of_it(tmp_path):
    made = examples(write_pair(tmp_path), recipe=VOLUMES, train="false", shape=6)
    for example, (x, y) in zip(made, itertools.product((0, 3, 6), (0, 3, 4)), strict=True):
        close(example["image"], z_score(scan(0))[None, x : x + 6, y : y + 6])
        same(example["mask"], organs()[None, x : x + 6, y : y + 6].astype("i2"))


def test_modalities_are_the_same_channels_from_files_of_their_own_or_from_one(brains, tmp_path):
    scans = [scan(seed) for seed in range(3)]
    write_nifti(tmp_path / "task/imagesTr/a.nii", np.stack(scans, -1))
    write_nifti(tmp_path / "task/labelsTr/a.nii", organs())
    for seed, values in enumerate(scans):
        write_nifti(tmp_path / f"raw/imagesTr/a_000{seed}.nii", values)
    write_nifti(tmp_path / "raw/labelsTr/a.nii", organs())
    drawn = []
    for source in (brains, pack(brains), tmp_path / "task", tmp_path / "raw"):
        close(whole(source)[0]["image"], [z_score(values) for values in scans])
        drawn.append(examples(source, "--where=id=a", recipe=VOLUMES, shape=8, count=30))
    for first, *others in zip(*drawn, strict=True):
        for other in others:
            close(other["image"], first["image"], 1e-4)
            same(other["mask"], first["mask"])
    assert "`image` is `flair`, `t1`, `t2`, in that order" in notes(brains, VOLUMES, "--set=shape=4")
    assert "note:" not in notes(tmp_path / "raw", VOLUMES, "--set=shape=4")


def test_a_setting_chooses_the_modalities_and_their_order(brains):
    close(whole(brains, **{"fields.image": "t2"})[0]["image"], [z_score(scan(2))])
    close(whole(brains, **{"fields.image": "t2,flair"})[0]["image"], [z_score(scan(2)), z_score(scan(0))])
    assert "unknown field `t3`" in refusal("run", brains, "--recipe", VOLUMES, "--set=fields.image=t1,t3")


def write_sites(folder, **samples):
    """HDF5 files with any of three optional images."""
    rule = '[fields.{0}]\nfiles = "{{id}}.h5"\npath = "{0}"\naxes = "xyz"\nrole = "image"\noptional = true\n'
    write(folder / "dataset.toml", "".join(rule.format(modality) for modality in MODALITIES))
    for name, modalities in samples.items():
        write_h5(folder / f"{name}.h5", **{modality: scan(MODALITIES.index(modality)) for modality in modalities})
    return folder


def test_an_optional_image_that_no_sample_has_is_no_channel(tmp_path):
    source = write_sites(tmp_path / "set", a=["flair", "t2"], b=["flair", "t2"])
    for each in (source, pack(source)):
        close(whole(each)[1]["image"], [z_score(scan(0)), z_score(scan(2))])


@pytest.mark.parametrize("flags", [[], ["--set=fields.image=t1"]])
def test_a_sample_that_lacks_a_modality_is_an_error(tmp_path, flags):
    source = write_sites(tmp_path / "set", a=["flair", "t2"], b=MODALITIES)
    for each in (source, pack(source)):
        assert "a: the sample has no `t1`" in refusal("run", each, "--recipe", VOLUMES, "--set=shape=4", *flags)
        (kept,) = examples(each, "--on-error=skip", *flags, recipe=VOLUMES, shape=4)
        assert kept["id"] == "b"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("", "`image` stands for flair and t1 and t2, and one field is needed"),
        ('{ op = "measure", field = "image", name = "m" }', "`image` stands for flair and t1 and t2"),
        ('{ op = "clip", field = "image", into = "low" }', "`into` names one result, so join the images first"),
    ],
)
def test_several_images_cannot_stand_where_one_is_needed(brains, tmp_path, steps, message):
    text = f'outputs = ["image"]\nroles = {{ image = "all images" }}\nstep = [{steps}]'
    assert message in refusal("run", brains, "--recipe", write(tmp_path / "recipe.toml", text))


def test_a_step_without_fields_moves_all_the_images_before_and_after_they_are_joined(brains):
    steps = [
        '{ op = "flip", axes = "y", probability = 1 }',
        '{ op = "join_channels", fields = ["image"], into = "image" }',
        '{ op = "crop", shape = 4, origin = 1, fields = ["image", "mask"] }',
        '{ op = "crop", shape = 2, origin = 1 }',
    ]
    text = f'outputs = ["image", "mask"]\nroles = {{ image = "all images" }}\nstep = [{", ".join(steps)}]'
    example = examples(brains, recipe=text)[0]
    same(example["image"], np.stack([scan(seed) for seed in range(3)], -1)[:, ::-1][2:4, 2:4, 2:4])
    same(example["mask"], organs()[:, ::-1][2:4, 2:4, 2:4])


def test_each_kind_of_normalisation(tmp_path):
    source, values = write_pair(tmp_path), scan(0).astype("f8")
    inside = values[values != 0]
    non_zero = np.where(values != 0, (values - inside.mean()) / inside.std(), 0)
    close(whole(source, normalisation="non_zero")[0]["image"], [non_zero])
    ct = whole(source, normalisation="ct", clip_min=20, clip_max=150, mean=70, std=30)
    close(ct[0]["image"], [(values.clip(20, 150) - 70) / 30])
    close(whole(source, normalisation="none")[0]["image"], [values], 0)


def test_a_spacing_resamples_what_has_been_normalised(tmp_path):
    source = write_pair(tmp_path, spacing=(1, 1, 3))
    (example,) = examples(source, recipe=VOLUMES, train="false", spacing=1, shape=[12, 10, 18])
    close(example["image"], [ndimage.zoom(z_score(scan(0)), (1, 1, 3), order=1, mode="nearest", grid_mode=True)])
    same(example["mask"], organs().repeat(3, 2)[None].astype("i2"))


def test_one_hot_masks_become_ids_in_the_order_of_the_images_axes(tmp_path):
    layout = '[fields.scan]\nfiles = "{id}.h5"\npath = "scan"\naxes = "zyx"\nrole = "image"\n'
    layout += '[fields.truth]\nfiles = "{id}.h5"\npath = "truth"\naxes = "xyzc"\nrole = "labels"\n'
    write(tmp_path / "dataset.toml", layout)
    write_h5(tmp_path / "a.h5", scan=scan(0), truth=np.eye(3, dtype="u1")[organs().T][..., 1:])
    same(whole(tmp_path)[0]["mask"], organs()[None].astype("i2"))
    same(whole(tmp_path, mask="any", mask_dtype="uint8")[0]["mask"], (organs()[None] > 0).astype("u1"))
    drawn = examples(tmp_path, recipe=VOLUMES, shape=4, count=20)
    assert np.unique([example["mask"] for example in drawn]).tolist() == [0, 1, 2]


def test_volumes_without_masks_give_images_alone(tmp_path):
    write_nifti(tmp_path / "a.nii", scan(0))
    made = examples(tmp_path, recipe=VOLUMES, shape=4, count=8)
    assert all(list(example) == ["id", "image", "example"] for example in made)
    assert len({example["image"].tobytes() for example in made}) == 8


def test_the_mask_stays_on_its_image_and_paired_classes_keep_their_ids(tmp_path):
    mask = np.kron(organs(), np.ones((3, 3, 3), "u1"))
    np.savez(tmp_path / "a.npz", image=100.0 * mask, mask=mask)
    rule = '[fields.{0}]\nfiles = "{{id}}.npz"\npath = "{0}"\naxes = "xyz"\n'
    write(
        tmp_path / "dataset.toml",
        rule.format("image") + rule.format("mask") + 'role = "labels"\nclass_pairs = [[1, 2]]',
    )
    made = examples(tmp_path, recipe=VOLUMES, shape=[36, 30, 18], count=40)
    for example in made:
        background, first, second = (np.median(example["image"][example["mask"] == label]) for label in range(3))
        assert background < first < second
    assert len({example["mask"].tobytes() for example in made}) > 12


@pytest.mark.parametrize("spacing", [0, 1.5])
def test_a_turned_patch_of_large_modalities_is_one_interpolation_of_each(tmp_path, spacing):
    """The volumes are large enough for their facts to be stored, and thinner than the patch."""
    shape = (256, 256, 17)
    scans = [scan(seed, shape) for seed in range(2)]
    mask = (scans[0] % 3).astype("u1")
    for name, values in zip(("t1", "t2", "seg"), [*scans, mask], strict=True):
        write_nifti(tmp_path / f"set/a/a_{name}.nii", values)
    text = patchlens("init", "--recipe", VOLUMES).stdout.replace('"example"]', '"affine"]')
    # Steps 9 and 10 rotate and scale, and 14 to 20 change the intensities.
    chances = {f"{number}.probability": int(number < 14) for number in (9, 10, *range(14, 21))}
    direct, stored = (
        examples(source, recipe=text, shape=20, spacing=spacing, count=3, **chances)
        for source in (tmp_path / "set", pack(tmp_path / "set"))
    )
    np.testing.assert_equal(direct, stored)
    for example in stored:
        places = example["affine"][:3, :3] @ np.indices((20, 20, 20)).reshape(3, -1) + example["affine"][:3, 3:]
        is_inside = (places[2] > 0) & (places[2] < 16) & ((places[:2] > 0) & (places[:2] < 255)).all(0)
        is_outside = (places[2] < -2) | (places[2] > 18)
        assert is_inside.any()
        for channel, values in zip(example["image"], scans, strict=True):
            expected = ndimage.map_coordinates(z_score(values), places, order=1)
            close(channel.ravel()[is_inside], expected[is_inside], 1e-2)
            assert not channel.ravel()[is_outside].any()
        assert np.mean((example["mask"].ravel() == ndimage.map_coordinates(mask, places, order=0))[is_inside]) > 0.99


def test_an_ignored_id_is_kept_and_is_no_class_to_centre_on(tmp_path):
    mask = np.full(SHAPE, 9, "u1")
    mask[5, 5, 3] = 1
    np.savez(tmp_path / "a.npz", image=scan(0), mask=mask)
    rule = '[fields.{0}]\nfiles = "{{id}}.npz"\npath = "{0}"\naxes = "xyz"\n'
    write(tmp_path / "dataset.toml", rule.format("image") + rule.format("mask") + 'role = "labels"\ninvalid = 9')
    for example in examples(tmp_path, recipe=VOLUMES, shape=3, foreground=1, count=12):
        assert example["mask"][0, 1, 1, 1] == 1
        assert set(example["mask"].ravel()) <= {1, 9}


def as_model_input(image):
    values = np.asarray(image)
    values = np.dstack([values / 65535] * 3) if values.dtype == "u2" else np.asarray(image.convert("RGB")) / 255
    return ((values - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)


def in_mode(image, mode):
    return Image.fromarray(np.asarray(image.convert("L")).astype("u2") * 250) if mode == "I;16" else image.convert(mode)


def resized(image, size):
    """In float32 for 16 bits, so that nothing is rounded."""
    if image.mode != "I;16":
        return as_model_input(image.convert("RGB").resize(size, Image.Resampling.BILINEAR))
    grey = np.asarray(image.convert("F").resize(size, Image.Resampling.BILINEAR)) / 65535
    return (grey - np.reshape([0.485, 0.456, 0.406], (3, 1, 1))) / np.reshape([0.229, 0.224, 0.225], (3, 1, 1))


MODES = ["RGB", "L", "RGBA", "LA", "P", "1", "I;16"]


def test_photos_of_any_mode_are_resized_and_cropped_as_for_imagenet(tmp_path):
    images = [in_mode(photo(90, 60, number), mode) for number, mode in enumerate(MODES)]
    for number, image in enumerate(images):
        write(tmp_path / f"{'cat' if number < 3 else 'dog'}/{number}.png", encoded(image))
    made = examples(tmp_path, "--batch-size=7", recipe=CLASSES, train="false")
    for example, image in zip(made, images, strict=True):
        close(example["image"], resized(image, (384, 256))[:, 16:240, 80:304])
    same(np.array([example["label"] for example in made]), np.array([0, 0, 0, 1, 1, 1, 1]))
    for example in examples(tmp_path, "--batch-size=7", recipe=CLASSES):
        assert set(example) == {"id", "image", "label", "example"}
        assert example["image"].shape == (3, 224, 224)
        assert -2.2 < example["image"].min() < example["image"].max() < 2.7


def test_a_training_photo_is_a_box_of_it_that_is_resized_and_perhaps_mirrored(tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 10, 3), "u1"))
    for number in range(30):
        write(tmp_path / f"cat/{number}.png", encoded(image))
    spans = [list(itertools.combinations(range(length + 1), 2)) for length in image.size]
    boxes = [(left, top, right, bottom) for (left, right), (top, bottom) in itertools.product(*spans)]
    crops = np.array([resized(image.crop(box), (6, 6)) for box in boxes])
    candidates = np.concatenate([crops, crops[..., ::-1]])
    found = []
    for example in examples(tmp_path, recipe=CLASSES, size=6):
        errors = np.abs(candidates - example["image"]).max((1, 2, 3))
        assert errors.min() < 1e-5
        found.append(errors.argmin())
    assert len(set(found)) > 20
    assert 5 < sum(index >= len(boxes) for index in found) < 25


def labels_of(source, **params):
    return [example["label"].item() for example in examples(source, recipe=CLASSES, size=4, **params)]


def write_table(folder, column, cells):
    for number in range(len(cells)):
        write(folder / f"{number}.png", encoded(photo(8, 8)))
    rows = "".join(f"{number}.png,{cell}\n" for number, cell in enumerate(cells))
    write(folder / "metadata.csv", f"file_name,{column}\n{rows}")
    return folder


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("label", ["dog", "cat", "Emu"], [2, 1, 0]),
        ("Category", ["dog", "", "cat"], [1, -1, 0]),
        ("class", [10, 2, 700], [10, 2, 700]),
        ("target", [10, "", "2.0"], [10, -1, 2]),
    ],
)
def test_a_column_of_classes_is_found_and_numbered(tmp_path, column, cells, expected):
    source = write_table(tmp_path / "set", column, cells)
    assert labels_of(source) == labels_of(pack(source)) == expected


def test_the_classes_of_shards_keep_their_numbers(tmp_path):
    members = {"a.png": encoded(photo(8, 8)), "a.cls": b"10", "b.png": encoded(photo(8, 8)), "b.cls": b"9"}
    assert labels_of(write_tar(tmp_path / "0.tar", members).parent) == [10, 9]


def test_a_column_of_another_name_is_not_guessed(tmp_path):
    source = write_table(tmp_path, "dx", ["well", "sick"])
    assert list(examples(source, recipe=CLASSES, size=4)[0]) == ["id", "image", "example"]
    assert re.search("there is no `label`; choose among .*dx.* with --set 1.column", notes(source, CLASSES))
    assert "as 0 = `sick`, 1 = `well`" in notes(source, CLASSES, "--set=1.column=dx")
    assert labels_of(source, **{"1.column": "dx"}) == [1, 0]
    assert labels_of(source, **{"1.column": "dx", "1.values": "well,sick"}) == [0, 1]
    assert "unknown column `dz`" in refusal("run", source, "--recipe", CLASSES, "--set=1.column=dz")


def test_a_fraction_is_no_class(tmp_path):
    source = write_table(tmp_path, "target", [0.5, 1])
    assert "its `target` is 0.5, and a class needs a whole number" in refusal("run", source, "--recipe", CLASSES)


def blocks():
    return np.kron(np.random.default_rng(0).integers(0, 3, (4, 6), "u1"), np.ones((15, 15), "u1"))


def test_photos_of_any_mode_are_resized_whole_with_their_masks(tmp_path):
    images = [in_mode(photo(90, 60, number), mode) for number, mode in enumerate(MODES)]
    for number, image in enumerate(images):
        write(tmp_path / f"images/{number}.png", encoded(image))
        write(tmp_path / f"masks/{number}.png", encoded(blocks()))
    mask = np.asarray(Image.fromarray(blocks()).resize((48, 32), Image.Resampling.NEAREST))
    for example, image in zip(examples(tmp_path, recipe=MASKS, train="false", size=[32, 48]), images, strict=True):
        close(example["image"], resized(image, (48, 32)))
        same(example["mask"], mask[None].astype("i2"))
    example = examples(tmp_path, "--where=id=0", recipe=MASKS)[0]
    assert (example["image"].shape, example["mask"].shape) == ((3, 512, 512), (1, 512, 512))


@pytest.mark.parametrize(
    ("mask", "rule"),
    [
        (blocks(), ""),
        (
            np.array([[0, 0, 0], [128, 64, 128], [9, 9, 200]], "u1")[blocks()],
            'colours = { a = "#804080", b = "#0909c8" }',
        ),
        (np.eye(3, dtype="u1")[blocks()][..., 1:], 'classes = ["a", "b"]'),
    ],
    ids=["ids", "colours", "one-hot"],
)
@pytest.mark.parametrize("is_paired", [False, True])
def test_a_training_mask_stays_on_its_photo_and_only_declared_pairs_are_swapped(tmp_path, mask, rule, is_paired):
    layout = '[fields.image]\nfiles = "{id}.png"\n[fields.mask]\nfiles = "{id}.npy"\nrole = "labels"\n'
    layout += f'axes = "{"yxc"[: mask.ndim]}"\n{rule}\n{"class_pairs = [[1, 2]]" if is_paired else ""}'
    write(tmp_path / "dataset.toml", layout)
    for number in range(4):
        write(tmp_path / f"{number}.png", encoded(100 * blocks()))
        np.save(tmp_path / f"{number}.npy", mask)
    for mirror in (0, 1):
        for example in examples(tmp_path, recipe=MASKS, size=64, mirror=mirror, mean=0, std=100 / 255):
            ids = np.array([0, 2, 1] if is_paired and mirror else [0, 1, 2])[example["mask"][0]]
            assert np.mean(np.rint(example["image"][0]) == ids) > 0.95


def test_photos_without_masks_give_images_alone(tmp_path):
    write(tmp_path / "a.png", encoded(photo(20, 20)))
    assert list(examples(tmp_path, recipe=MASKS, size=8)[0]) == ["id", "image", "example"]


@pytest.mark.parametrize("recipe", [VOLUMES, CLASSES, MASKS])
def test_the_gpu_agrees(brains, tmp_path, recipe):
    for number, mode in enumerate(MODES):
        write(tmp_path / f"photos/images/{number}.png", encoded(in_mode(photo(90, 60, number), mode)))
        write(tmp_path / f"photos/masks/{number}.png", encoded(blocks()))
    source, params = (brains, {"shape": 8, "count": 25}) if recipe == VOLUMES else (tmp_path / "photos", {"size": 24})
    on_cpu, on_gpu = (examples(source, "--device", device, recipe=recipe, **params) for device in ("cpu", "gpu"))
    for expected, got in zip(on_cpu, on_gpu, strict=True):
        image = expected.pop("image")
        close(got.pop("image"), image, 1e-5 * np.abs(image).max())
        np.testing.assert_equal(got, expected)


def suggestion(source):
    found = re.findall("suits the recipe: (.+)", patchlens("info", source).stdout)
    return found[0] if found else None


def test_info_suggests_the_recipe_for_each_kind_of_data(brains, knees, tmp_path):
    picture = encoded(photo(8, 8))
    for path in ("classes/cat/a.png", "classes/dog/b.png", "flat/a.png", "pairs/images/a.png", "own/cat/a.png"):
        write(tmp_path / path, picture)
    write(tmp_path / "pairs/masks/a.png", encoded(np.eye(8, dtype="u1")))
    write(tmp_path / "own/dataset.toml", 'recipe = "image-batches"\n[fields.image]\nfiles = "{label}/{id}.png"')
    write_h5(tmp_path / "rows/a.h5", images=np.ones((3, 28, 28), "u1"), labels=np.arange(3))
    write_h5(tmp_path / "bands/a.h5", images=np.ones((3, 28, 28), "f4"), labels=np.arange(3))
    write(tmp_path / "gan/a.png", picture)
    write(tmp_path / "gan/dataset.json", json.dumps({"labels": [["a.png", 1]]}))
    expected = {
        "set": VOLUMES,
        "classes": CLASSES,
        "rows": CLASSES,
        "pairs": MASKS,
        "flat": "image-batches",
        "own": "image-batches",
        "gan": "image-batches",
        "bands": None,
    }
    for name, recipe in expected.items():
        assert suggestion(tmp_path / name) == suggestion(pack(tmp_path / name)) == recipe, name
    assert suggestion(knees[0]) == "volume-patches"
    assert suggestion(ROOT / "tests/fixtures/stereo") == "stereo-scenes"
