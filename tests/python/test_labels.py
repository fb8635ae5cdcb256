"""The encodings of labels: what is decided from the values, what each step makes of it, and what `check` finds."""

import io
import json
import shutil

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from conftest import ROOT, encoded, examples, info, pack, patchlens, refusal, same, write, write_h5
from patchlens import Dataset
from PIL import Image

PALETTE = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0], [128, 128, 128]])
TABLE = 'colours = { a = "#800000", b = "#008000", c = "#808000", d = "#808080" }'
IDS = '{ op = "encode_labels", field = "mask", as = "labels" }'
ANY = '{ op = "encode_labels", field = "mask", as = "any" }'
TO_INTEGERS = '{ op = "cast", field = "mask", dtype = "int64" }'


def blocks(seed, count=4, shape=(24, 32), side=4):
    """Squares or cubes with ids from 0 to `count`, each of which occurs."""
    coarse = [length // side for length in shape]
    ids = np.random.default_rng(seed).permutation(np.arange(np.prod(coarse)) % (count + 1)).reshape(coarse)
    return np.kron(ids, np.ones([side] * len(shape), "i8")).astype("u1" if count < 256 else "u2")


def with_alpha(pixels, alpha=255):
    return np.dstack([pixels, np.broadcast_to(np.uint8(alpha), pixels.shape[:2])])


def grey_as_rgb(ids):
    return np.dstack([ids] * 3)


def write_masks(folder, masks, kind="png", keys=""):
    for number, mask in enumerate(masks):
        path = write(folder / f"s{number}.{kind}", b"")
        if kind == "png":
            write(path, encoded(mask))
        elif kind == "tif":
            tifffile.imwrite(path, mask, photometric="rgb")
        elif kind == "npy":
            np.save(path, mask)
        else:
            nibabel.save(mask if isinstance(mask, nibabel.Nifti1Image) else nibabel.Nifti1Image(mask, np.eye(4)), path)
    write(folder / "dataset.toml", f'[fields.mask]\nfiles = "{{id}}.{kind}"\nrole = "labels"\n{keys}\n')
    return folder


def recipe(*steps):
    return f'outputs = ["mask"]\nstep = [{", ".join(steps)}]'


def masks_of(source, *steps, flags=()):
    return [example["mask"] for example in examples(source, "--batch-size=1", *flags, recipe=recipe(*steps))]


def assert_masks(source, steps, expected):
    """The masks are these, from the files and from their store."""
    for place in (source, pack(source, "--overwrite")):
        for got, wanted in zip(masks_of(place, *steps), expected, strict=True):
            assert got.shape == wanted.shape
            np.testing.assert_array_equal(got, wanted)


def failure(source, *steps):
    path = write(source.parent / "recipe.toml", recipe(*steps))
    return patchlens("run", source, "--recipe", path, "--batch-size=1", status=1).stderr


def report(source, status=0):
    return json.loads(patchlens("check", source, "--json", status=status).stdout)


def findings(source, status=0):
    """The samples of each kind of finding about labels, which are the same in the files and in their store."""

    def of(place):
        found = report(place, status)["findings"]
        return {each["kind"]: each["samples"] for each in found if each["kind"] not in ("dtype", "shape", "balance")}

    assert of(source) == of(pack(source, "--overwrite"))
    return of(source)


def encoding(source, *flags):
    return info(source, *flags)["fields"]["mask"]["encoding"]


def scaled_by_header(ids):
    image = nibabel.Nifti1Image(ids.astype("f8"), np.eye(4))
    image.set_data_dtype("u1")
    return image


def test_ids_that_a_header_scales_are_whole_in_every_step_and_kept_as_they_are(tmp_path):
    ids = blocks(0, 7, (72, 12, 8))
    source = write_masks(tmp_path / "set", [scaled_by_header(ids)], "nii.gz")
    stored = np.asarray(nibabel.load(source / "s0.nii.gz").dataobj)
    assert (stored != ids).any()
    assert_masks(source, [], [ids])
    assert_masks(source, [TO_INTEGERS], [ids])
    assert_masks(source, ['{ op = "one_hot", field = "mask", classes = 8 }'], [np.eye(8)[ids]])
    assert_masks(source, ['{ op = "remap", field = "mask", map = { 1 = 9 } }'], [np.where(ids == 1, 9, ids)])
    assert findings(source) == {}

    segment = zarr.open_group(tmp_path / "set.zarr/segments/0", mode="r")
    same(segment["samples/s0/mask/0"][...], stored)
    assert set(np.unique(segment["samples/s0/mask/1"][...])) == set(range(8))
    assert segment["index/fields/mask/classes/data"][...].tolist() == [[n, (ids == n).sum()] for n in range(1, 8)]
    thumbnail = Image.open(io.BytesIO(segment["index/fields/mask/thumbnail/data"][...].tobytes()))
    assert set(np.unique(thumbnail)) <= set(range(8))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_near_ids_are_those_ids(tmp_path, dtype):
    ids = blocks(1)
    noisy = (ids + np.random.default_rng(1).uniform(-0.045, 0.045, ids.shape)).astype(dtype)
    source = write_masks(tmp_path / "set", [noisy], "npy")
    assert_masks(source, [TO_INTEGERS], [ids])
    assert_masks(source, [ANY], [ids > 0])


def test_probabilities_pass_unchanged_but_are_no_ids(tmp_path):
    soft = np.random.default_rng(2).random((24, 32), "f4")
    source = write_masks(tmp_path / "set", [blocks(0).astype("f4"), soft], "npy")
    assert_masks(source, ['{ op = "cast", field = "mask", dtype = "float32" }'], [blocks(0), soft])
    assert_masks(source, [TO_INTEGERS.replace(" }", ", round = true }"), IDS], [blocks(0), soft.round()])
    for step in (IDS, ANY, TO_INTEGERS, '{ op = "one_hot", field = "mask", classes = 5 }'):
        assert "s1: `mask` holds 0." in failure(source, step)
    assert findings(source) == {"fractional": ["s1"]}


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        ("png", grey_as_rgb),
        ("png", with_alpha),
        ("png", lambda ids: with_alpha(grey_as_rgb(ids))),
        ("png", lambda ids: with_alpha(grey_as_rgb(ids), 255 * (ids > 0))),
        ("tif", lambda ids: with_alpha(grey_as_rgb(ids))),
        ("tif", lambda ids: with_alpha(grey_as_rgb(ids), 200)),
        ("npy", lambda ids: np.stack([ids] * 3).astype("i8")),
    ],
)
def test_alpha_is_no_class_and_equal_channels_are_ids(tmp_path, kind, stored):
    ids = [0 * blocks(0), blocks(1), blocks(2, shape=(160, 200))]
    source = write_masks(tmp_path / "set", map(stored, ids), kind)
    assert_masks(source, [IDS], ids)
    assert_masks(source, [ANY], [each > 0 for each in ids])
    assert_masks(source, ['{ op = "one_hot", field = "mask", classes = 5 }'], [np.eye(5)[each] for each in ids])
    assert_masks(source, [], [stored(each) for each in ids])
    assert encoding(source) == encoding(tmp_path / "set.zarr") == "ids"
    assert findings(source) == {"empty": ["s0"]}
    assert [each["name"] for each in report(tmp_path / "set.zarr")["balance"][0]["classes"]] == ["1", "2", "3", "4"]


def test_masks_of_one_dataset_may_be_grey_rgb_or_rgba_and_name_as_many_classes_as_channels(tmp_path):
    ids = [blocks(seed, 3) for seed in range(3)]
    masks = [ids[0], grey_as_rgb(ids[1]), with_alpha(grey_as_rgb(ids[2]))]
    assert_masks(write_masks(tmp_path / "set", masks, keys='classes = ["a", "b", "c"]'), [IDS], ids)


@pytest.mark.parametrize("colours", [1, 3])
def test_the_alpha_of_masks_that_are_black_throughout_is_the_mask(tmp_path, colours):
    alphas = [np.zeros((24, 32), "u1"), 255 * blocks(0, 1), 85 * blocks(1, 3)]
    masks = [with_alpha(np.zeros((24, 32, colours), "u1"), alpha) for alpha in alphas]
    source = write_masks(tmp_path / "set", masks)
    assert_masks(source, [ANY], [alpha > 0 for alpha in alphas])
    assert_masks(source, ['{ op = "encode_labels", field = "mask", as = "channels" }'], masks)
    assert_masks(source, ['{ op = "slice", field = "mask", axis = "c", index = -1 }'], alphas)
    assert findings(source) == {"empty": ["s0"]}


@pytest.mark.parametrize("value", [1, 255])
def test_a_png_may_have_a_class_in_each_of_four_channels(tmp_path, value):
    ids = [blocks(0), blocks(1)]
    masks = [value * np.eye(5, dtype="u1")[one][..., 1:] for one in ids]
    assert_masks(write_masks(tmp_path / "set", masks), [IDS], ids)


@pytest.mark.parametrize("colour", [1, 255])
def test_a_mask_that_is_only_in_alpha_is_refused_with_the_way_to_take_it(tmp_path, colour):
    ids = blocks(0, 1)
    source = write_masks(tmp_path / "set", [with_alpha(grey_as_rgb(0 * ids + colour), 255 * ids)])
    assert "`mask` varies only in its alpha" in failure(source, ANY)
    assert findings(source, status=1)["encoding"] == ["s0"]
    assert_masks(source, ['{ op = "slice", field = "mask", axis = "c", index = -1 }', ANY], [ids])


def test_a_foreground_patch_does_not_take_alpha_for_a_label(tmp_path):
    mask = np.zeros((24, 32), "u1")
    mask[15, 20] = 255
    source = write_masks(tmp_path / "set", [with_alpha(grey_as_rgb(mask))])
    patch = '{ op = "sample_patch", shape = 1, position = "foreground", foreground = 1, count = 5 }'
    assert_masks(source, [patch, IDS], [np.uint8([[255]])] * 5)


@pytest.mark.parametrize("frames", [2, 3, 7])
def test_ids_in_frames_keep_their_frames(tmp_path, frames):
    varied = np.stack([blocks(seed, 3, (8, 12, 8)) for seed in range(frames)], -1)
    masks = [0 * varied, np.minimum(varied, 1), varied]
    source = write_masks(tmp_path / "set", masks, "nii")
    assert_masks(source, [IDS], masks)
    assert_masks(source, ['{ op = "one_hot", field = "mask", classes = 4 }'], [np.eye(4)[each] for each in masks])
    assert encoding(source) == "frames"


@pytest.mark.parametrize("value", [1, 100, 255])
def test_one_value_in_several_channels_is_a_channel_for_each_class(tmp_path, value):
    ids = blocks(3, 3)
    channels = value * np.eye(4, dtype="u1")[ids][..., 1:]
    assert_masks(write_masks(tmp_path / "rgb", [channels]), [IDS], [ids])
    assert_masks(write_masks(tmp_path / "rgba", [with_alpha(channels)]), [IDS], [ids])
    assert encoding(tmp_path / "rgba") == "channels"


def test_overlapping_classes_stay_channels_in_arrays_and_where_each_has_a_name(tmp_path):
    regions = np.dstack([blocks(4, 3) >= least for least in (1, 2, 3)]).astype("u1")
    step = '{ op = "one_hot", field = "mask", background = false }'
    assert_masks(write_masks(tmp_path / "arrays", [regions], "npy"), [step], [regions])
    assert_masks(write_masks(tmp_path / "named", [255 * regions], keys='classes = ["a", "b", "c"]'), [step], [regions])
    assert_masks(write_masks(tmp_path / "stated", [255 * regions], keys='encoding = "channels"'), [step], [regions])
    assert encoding(write_masks(tmp_path / "unnamed", [255 * regions])) == "colours"


def test_colours_are_refused_until_init_has_written_their_table(tmp_path):
    # By themselves the first three would be empty, one-hot and repeated ids.
    ids = [0 * blocks(0), np.minimum(blocks(1), 1), 4 * np.minimum(blocks(2), 1), blocks(3)]
    source = tmp_path / "set"
    for number, each in enumerate(ids):
        write(source / f"images/s{number}.png", encoded(blocks(number + 9)))
        write(source / f"masks/s{number}.png", encoded(PALETTE[each]))
    store = pack(source, "--where=id=s1")
    assert encoding(source, "--where=id=s2") == encoding(store) == "colours"
    assert "encoding: colours" in patchlens("info", source).stdout
    for place in (source, store):
        assert 'colours = { road = "#804080" }' in failure(place, IDS)
    assert_masks(source, [ANY], [each > 0 for each in ids])
    assert findings(source) == {"empty": ["s0"], "colour": ["s1", "s2", "s3"]}

    patchlens("init", source, "-o", source / "dataset.toml")
    shutil.rmtree(store)
    in_sorted_order = np.uint8([0, 2, 1, 3, 4])
    assert_masks(source, [IDS], [in_sorted_order[each] for each in ids])


@pytest.mark.parametrize(("kind", "stored"), [("png", np.asarray), ("png", with_alpha), ("tif", np.asarray)])
def test_named_colours_are_ids_in_every_step(tmp_path, kind, stored):
    ids = blocks(5, shape=(150, 180), side=3)
    source = write_masks(tmp_path / "set", [stored(PALETTE[ids])], kind, TABLE)
    assert_masks(source, [], [ids])
    crop = '{ op = "crop", shape = [50, 60] }'
    assert_masks(source, [crop, '{ op = "one_hot", field = "mask" }'], [np.eye(5)[ids[50:100, 60:120]]])
    same(Dataset(source, recipe(IDS))[0]["mask"], ids)
    shares = {each["name"]: each["share"] for each in report(tmp_path / "set.zarr")["balance"][0]["classes"]}
    assert shares == pytest.approx({name: (ids == n).sum() / (ids > 0).sum() for n, name in enumerate("abcd", 1)})
    if kind == "tif":
        coarse = zarr.open_array(tmp_path / "set.zarr/segments/0/samples/s0/mask/1", mode="r")[...]
        same(np.moveaxis(coarse, 0, -1), PALETTE[ids[::2, ::2]])


def test_a_table_may_name_the_background_the_ignored_colour_and_a_palette(tmp_path):
    ids = blocks(6)
    paletted = Image.fromarray(ids)
    paletted.putpalette(PALETTE.ravel().tolist())
    table = 'background = "#800000", a = ["#000000", "#008000"], ignore = "#808000", b = "808080"'
    keys = f"invalid = 255\ncolors = {{ {table} }}"
    source = write_masks(tmp_path / "set", [paletted, PALETTE[ids]], keys=keys)
    assert_masks(source, [IDS], [np.uint8([1, 0, 1, 255, 2])[ids]] * 2)


def test_a_colour_that_the_table_lacks_is_an_error_and_a_finding(tmp_path):
    odd = PALETTE[blocks(7)]
    odd[3, 5] = 1, 2, 3
    source = write_masks(tmp_path / "set", [PALETTE[blocks(8)], odd], keys=TABLE)
    assert "s1: `mask` has #010203, which the layout's `colours` lack" in failure(source)
    assert findings(source, status=1) == {"colour": ["s1"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('colours = { a = "red" }', '"red" is no colour'),
        ('colours = { a = "#010101", b = "#010101" }', "#010101 is given twice"),
        ('classes = ["road"]\ncolours = { raod = "#010101" }', "did you mean `road`?"),
        ('encoding = "ids"\npacked = true', "`packed` does not go with"),
        ('encoding = "one-hot"', "unknown encoding"),
    ],
)
def test_a_mistake_in_the_keys_of_labels_is_named(tmp_path, keys, message):
    assert message in refusal("info", write_masks(tmp_path / "set", [blocks(0)], keys=keys))


@pytest.mark.parametrize(
    ("kind", "usual", "odd"),
    [
        ("png", grey_as_rgb(blocks(0)), PALETTE[blocks(1)]),
        ("png", PALETTE[blocks(0, 2)], PALETTE[blocks(1)]),
        ("png", PALETTE[blocks(0, 2)], PALETTE[blocks(1, 2)] // 2),
        ("nii", np.eye(5, dtype="u1")[blocks(0, 4, (8, 8, 8))], np.stack([blocks(1, 3, (8, 8, 8))] * 5, -1)),
    ],
)
def test_a_mask_that_contradicts_the_decision_is_never_read_by_it(tmp_path, kind, usual, odd):
    # The decision is made from the 16 samples with even numbers.
    source = write_masks(tmp_path / "set", [usual] * 31 + [odd], kind)
    assert findings(source, status=1) == {"encoding": ["s31"]}
    for place in (source, tmp_path / "set.zarr"):
        assert "s31: `mask` was taken to have" in failure(place, IDS)
        same(masks_of(place, flags=["--where=id=s31"])[0], odd)


@pytest.mark.parametrize(
    ("mask", "kind", "keys"),
    [
        (with_alpha(grey_as_rgb(blocks(0))), "png", ""),
        (PALETTE[blocks(0)], "png", TABLE),
        (blocks(0) * np.float32(0.996), "npy", ""),
    ],
)
def test_the_gpu_gives_the_same_ids(tmp_path, mask, kind, keys):
    source = write_masks(tmp_path / "set", [mask], kind, keys)
    steps = '{ op = "flip", probability = 1 }', '{ op = "one_hot", field = "mask", classes = 5 }'
    same(masks_of(source, *steps, flags=["--device=gpu"])[0], np.eye(5, dtype="f4")[blocks(0)[:, ::-1]])


def test_many_empty_masks_do_not_decide(tmp_path):
    masks = [PALETTE[0 * blocks(0)]] * 39 + [PALETTE[blocks(1)]]
    assert encoding(write_masks(tmp_path / "set", masks), "--where=id=s0") == "colours"


def test_a_store_of_empty_masks_takes_the_encoding_of_those_that_are_added(tmp_path):
    channels = 255 * np.eye(4, dtype="u1")[blocks(1, 3)][..., 1:]
    store = pack(write_masks(tmp_path / "set", [0 * channels]))
    pack(write_masks(tmp_path / "set", [0 * channels, channels]), "--resume")
    assert encoding(store) == "channels"
    np.testing.assert_array_equal(masks_of(store, IDS), [0 * blocks(1), blocks(1, 3)])


def test_a_store_without_encodings_gives_the_right_ids():
    """This store was packed before encodings were kept, so its index counts every channel as a class."""
    store = ROOT / "tests/fixtures/labels-1.zarr"
    fields = info(store)["fields"]
    assert {name: field["encoding"] for name, field in fields.items()} == {
        "repeated": "ids",
        "scaled": "ids",
        "frames": "frames",
        "painted": "colours",
    }
    ids = np.arange(48).reshape(6, 8) // 12
    steps = ", ".join(IDS.replace("mask", name) for name in ("repeated", "scaled", "frames"))
    (example,) = examples(store, recipe=f"step = [{steps}]")
    np.testing.assert_array_equal([example["repeated"], example["scaled"]], [ids, ids])
    np.testing.assert_array_equal(example["frames"], np.dstack([ids, ids[::-1]]))
    names = {each["name"]: [entry["name"] for entry in each["classes"]] for each in report(store)["balance"]}
    assert names == {name: ["1", "2", "3"] for name in fields} | {"painted": ["#008000", "#800000", "#808000"]}


def test_images_and_smoothly_resized_masks_are_findings(tmp_path):
    rng = np.random.default_rng(0)
    sound = 255 * blocks(0, 1, (48, 64), 8)
    blurred = np.asarray(Image.fromarray(sound).resize((100, 70), Image.Resampling.BICUBIC))
    scan = rng.normal(0, 300, (48, 64)).astype("i2")
    photograph = rng.integers(0, 256, (48, 64), "u1")
    doubled = np.asarray(Image.fromarray(sound).resize((128, 96), Image.Resampling.BILINEAR))
    source = write_masks(tmp_path / "set", [sound, blurred, scan, photograph, doubled, sound], "npy")
    assert findings(source) == {"intensities": ["s1", "s2", "s3", "s4"]}


def test_instances_are_no_finding_but_are_said_to_be_unchecked(tmp_path):
    source = tmp_path / "set"
    for number in range(3):
        write_h5(source / f"s{number}.h5", image=blocks(number), mask=blocks(number, 40 + 3 * number))
    write_h5(source / "s3.h5", image=blocks(3, shape=(48, 64)), mask=blocks(3, 150, (48, 64)))
    assert findings(source) == {}
    assert any("`mask` has 150 different ids" in note for note in report(source)["unjudged"])
